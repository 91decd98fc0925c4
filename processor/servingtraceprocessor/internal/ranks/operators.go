package ranks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/kernel"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	// maxKernels bounds those of one rank that wait for their step. A step has a few thousand.
	maxKernels = 1 << 15
	maxNames   = 1 << 12
)

// device holds a rank's kernels until their step is known.
type device struct {
	kernels []timedKernel
	// lostThrough is the latest start of a kernel for which there was no room.
	lostThrough int64
	// passStart and passEnd are of the open forward pass that no scheduler knows of, or zero.
	passStart, passEnd int64
}

type timedKernel struct {
	Start, End int64
	Kind       kernel.Kind
	Part       kernel.ExpertPart
}

// Work is what a rank's device did in one step. Times are nanoseconds.
type Work struct {
	Start, End int64
	// Values holds the device's times, as a torch trace gives them.
	Values measure.Values
	// LayerTimes holds the time of the experts' products in each layer that has experts.
	LayerTimes []int64
	// Exchanges holds the length of each call that sent tokens to experts or fetched them back.
	Exchanges []int64
}

// AddOperator takes an event.KernelRan or an event.Communicated.
func (t *Tracker) AddOperator(e *event.Event) {
	operator, known := t.operators[e.Name]
	if !known {
		if len(t.operators) == maxNames {
			clear(t.operators)
		}
		operator = kernel.Parse(e.Name)
		t.operators[strings.Clone(e.Name)] = operator
	}
	added := timedKernel{Start: e.Start, End: e.End, Kind: operator.Kind, Part: operator.Part}
	if e.Kind == event.Communicated {
		added.Kind = kernel.Communication
	} else if added.Kind == kernel.Communication {
		added.Part = kernel.NoPart // The call that it is the kernel of is counted.
	}
	r := t.Of(e)
	r.Device = e.Thread
	if len(r.device.kernels) == maxKernels {
		r.device.sort()
		r.device.lostThrough = r.device.kernels[maxKernels/2-1].Start
		t.discardKernels(r, maxKernels/2)
	}
	r.device.kernels = append(r.device.kernels, added)
}

func (d *device) sort() {
	slices.SortStableFunc(d.kernels, func(a, b timedKernel) int { return cmp.Compare(a.Start, b.Start) })
}

// countBefore returns how many of the sorted kernels start before a time.
func (d *device) countBefore(at int64) int {
	count, _ := slices.BinarySearchFunc(d.kernels, at, func(k timedKernel, at int64) int {
		return cmp.Compare(k.Start, at)
	})
	return count
}

func timeOf(kernels []timedKernel) (time int64) {
	for _, k := range kernels {
		time += k.End - k.Start
	}
	return time
}

func (t *Tracker) discardKernels(r *Rank, count int) {
	t.env.Totals.OutsideSteps += timeOf(r.device.kernels[:count])
	r.device.kernels = slices.Delete(r.device.kernels, 0, count)
}

// take returns the work of the kernels that start within a time, or nil, and lets go of them and all earlier ones.
func (t *Tracker) take(r *Rank, start, end int64) *Work {
	d := &r.device
	d.sort()
	if start <= d.lostThrough {
		start = end
	}
	t.discardKernels(r, d.countBefore(start))
	t.unsaved = true
	count := d.countBefore(end)
	if count == 0 {
		return nil
	}
	t.env.Totals.InSteps += timeOf(d.kernels[:count])
	work := sumUp(d.kernels[:count])
	d.kernels = slices.Delete(d.kernels, 0, count)
	return work
}

// closePass gives out the open pass's work, from the start of the pass.
func (t *Tracker) closePass(r *Rank) {
	start, end := r.device.passStart, r.device.passEnd
	if end == 0 {
		return
	}
	r.device.passStart, r.device.passEnd = 0, 0
	if work := t.take(r, start, end); work != nil {
		work.Start, work.End = start, max(work.End, end)
		t.env.Pass(r, work)
	}
}

// Leads reports whether a rank is the first with operators of those that run the same batches.
func (t *Tracker) Leads(r *Rank) bool {
	at := slices.IndexFunc(t.all, func(other *Rank) bool {
		sameBatches := other.Process.Rank == r.Process.Rank && other.Process.Side == r.Process.Side
		// A rank whose file ends early hands over to the next.
		return other.Device != event.Unknown && sameBatches && other.lastHeard >= r.lastHeard-goneFromStep
	})
	return at >= 0 && t.all[at] == r
}

// goneFromStep is how far a rank's last event may lie behind another's, if both still run.
const goneFromStep = 60 * passWait

// Settle visits the work of each of a step's ranks, in order of host and pid. The kernels that start during
// execute_model are the step's: that also holds where the workers launch one step ahead of the device.
func (t *Tracker) Settle(step *steps.Step, schedulerHost string, visit func(*Rank, *Work)) {
	for _, r := range t.all {
		if len(r.device.kernels) == 0 {
			continue
		}
		worker := r.worker()
		ran := func(stage steps.Stage) bool { return stage.Role.IsForward() && stage.Worker == worker }
		if !slices.ContainsFunc(step.Stages, ran) {
			continue
		}
		start, end := step.Start, step.End
		if worker.Host != schedulerHost {
			start, end = timeOnOwnClock(step, worker)
		}
		if work := t.take(r, start, end); work != nil {
			work.End = min(work.End, end)
			visit(r, work)
		}
	}
}

// timeOnOwnClock returns the time of a worker's stages in a step.
func timeOnOwnClock(step *steps.Step, worker steps.Worker) (start, end int64) {
	start = event.EndOfTime
	for _, stage := range step.Stages {
		if stage.Worker == worker {
			start, end = min(start, stage.Start), max(end, stage.End)
		}
	}
	return start, end
}

// union measures the time that sorted kernels cover.
type union struct{ time, end int64 }

func (u *union) add(k timedKernel) {
	u.time += max(k.End-max(k.Start, u.end), 0)
	u.end = max(u.end, k.End)
}

func sumUp(kernels []timedKernel) *Work {
	work := &Work{Start: kernels[0].Start, LayerTimes: layerTimes(kernels)}
	var byKind [kernel.Kinds]int64
	var busy, communication union
	for _, k := range kernels {
		busy.add(k)
		if byKind[k.Kind] += k.End - k.Start; k.Kind == kernel.Communication {
			communication.add(k)
		}
		if k.Part == kernel.Dispatch || k.Part == kernel.Combine {
			work.Exchanges = append(work.Exchanges, k.End-k.Start)
		}
	}
	// A call can be recorded both as communication and as its kernel.
	byKind[kernel.Communication] = communication.time
	work.End = busy.end
	work.Values.SetNanoseconds(measure.DeviceTime, work.End-work.Start)
	work.Values.SetNanoseconds(measure.DeviceBusyTime, busy.time)
	for kind, time := range byKind {
		if time > 0 {
			work.Values.SetNanoseconds(measure.OperatorTime[kernel.Kind(kind).String()], time)
		}
	}
	return work
}

// layerTimes sums the experts' products by layer. A layer runs from a dispatch to a combine, so that one
// lost row shifts no later layer. Without those calls, two products make a layer.
func layerTimes(kernels []timedKernel) (times []int64) {
	var products []int64
	open := false
	for _, k := range kernels {
		if k.Part == kernel.Dispatch || (!open && k.Part != kernel.NoPart) {
			times = append(times, 0)
		}
		if k.Part == kernel.Product {
			times[len(times)-1] += k.End - k.Start
			products = append(products, k.End-k.Start)
		}
		if k.Part != kernel.NoPart {
			open = k.Part != kernel.Combine
		}
	}
	exchanges := slices.ContainsFunc(kernels, func(k timedKernel) bool { return k.Part == kernel.Combine })
	switch {
	case len(products) == 0, !exchanges && len(products)%2 != 0:
		return nil
	case exchanges:
		return times
	}
	times = nil
	for pair := range slices.Chunk(products, 2) {
		times = append(times, pair[0]+pair[1])
	}
	return times
}
