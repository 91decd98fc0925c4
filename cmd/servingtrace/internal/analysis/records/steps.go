package records

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// restStage names the part of execute_model that lies in no stage.
const restStage = "rest of execute_model"

const forwardStage = "forward"

var samplingStages = []string{semconv.Sample, "sample_token"}

type workerSpan struct {
	Interval
	worker Process
}

func (c *Collector) addStep(tree Tree) {
	step := newStep(tree.Root)
	step.Scheduler = c.scheduler(tree)
	c.stages = c.stages[:0]
	for _, span := range tree.Descendants {
		switch span.Name() {
		case semconv.Schedule:
			step.Schedule = intervalOf(span)
		case semconv.ExecuteModel:
			step.Execute = intervalOf(span)
		default:
			c.stages = append(c.stages, workerSpan{intervalOf(span), tree.ProcessOf(span)})
		}
	}
	for _, stage := range c.stages {
		if stage.Name == forwardStage {
			worker := c.worker(workerKey{stage.worker, step.Scheduler})
			worker.Forwards = append(worker.Forwards, Forward{step, stage.Start, stage.End})
		}
	}
	step.split(c.stages)
	c.run.Steps = append(c.run.Steps, step)
}

func newStep(span ptrace.Span) *Step {
	attrs := span.Attributes()
	step := &Step{
		Trace:         span.TraceID(),
		Start:         int64(span.StartTimestamp()),
		Phase:         cmp.Or(semconv.Text(attrs, semconv.StepPhase), noPhase),
		Requests:      number(attrs, semconv.StepRequests),
		Tokens:        number(attrs, semconv.StepTokens),
		PrefillTokens: number(attrs, semconv.StepPrefillTokens),
		ContextTokens: number(attrs, semconv.StepContextTokens),
		Waiting:       number(attrs, semconv.StepWaiting),
		Running:       number(attrs, semconv.StepRunning),
		Swapped:       number(attrs, semconv.StepSwapped),
		KVUsage:       number(attrs, semconv.StepCacheUsage),
		FreeBlocks:    number(attrs, semconv.StepFreeBlocks),
		Slow:          semconv.Flag(attrs, semconv.StepSlow),
		Overlapped:    number(attrs, semconv.StepInFlight).Known(),
		Expected:      duration(attrs, semconv.StepExpected),
		SlowStage:     semconv.Text(attrs, semconv.StepSlowStage),
		Suspect:       semconv.Text(attrs, semconv.StepSuspectID),
		Sampling:      Unknown,
		Device:        newDevice(attrs),
	}
	links := span.Links().Len()
	switch {
	case step.Phase == semconv.Prefill:
		step.PrefillRequests = step.Requests
	case step.Phase == semconv.Decode:
		step.PrefillRequests = 0
	case !step.Slow && links > 0 && links < semconv.MaxLinks:
		// Only a slow step links to more than the requests that it prefills.
		step.PrefillRequests = Value(links)
	default:
		step.PrefillRequests = Unknown
	}
	return step
}

func newDevice(attrs pcommon.Map) *Device {
	host, elapsed := duration(attrs, semconv.StepHostTime), duration(attrs, semconv.StepDeviceTime)
	if !host.Known() && !elapsed.Known() {
		return nil
	}
	device := &Device{Host: host, Elapsed: elapsed, Busy: duration(attrs, semconv.StepDeviceBusyTime)}
	for _, kind := range semconv.OperatorKinds {
		device.Operators = append(device.Operators, duration(attrs, semconv.OperatorTimePrefix+kind))
	}
	// In a step that was split by kind, a kind that is left out took no time.
	if slices.ContainsFunc(device.Operators, Value.Known) {
		for i, spent := range device.Operators {
			device.Operators[i] = spent.Or(0)
		}
	}
	return device
}

// split keeps the stages of the worker with the lowest pid among those with a
// forward pass: adding up ranks would count the same time several times.
func (s *Step) split(stages []workerSpan) {
	if len(stages) == 0 {
		return
	}
	lead := stages[0]
	for _, stage := range stages {
		if stage.Name == forwardStage && (lead.Name != forwardStage || stage.worker.PID < lead.worker.PID) {
			lead = stage
		}
	}
	stages = slices.DeleteFunc(stages, func(stage workerSpan) bool {
		wraps := lead.Name == forwardStage && stage.Name != forwardStage && stage.Start <= lead.Start && stage.End >= lead.End
		return wraps || stage.worker != lead.worker
	})
	slices.SortStableFunc(stages, func(a, b workerSpan) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	rest := s.Execute.End - s.Execute.Start
	var covered int64
	s.Stages = make([]Stage, 0, 5)
	for _, stage := range stages {
		if slices.Contains(samplingStages, stage.Name) {
			s.Sampling = max(s.Sampling.Or(0), stage.Duration())
		}
		if stage.End <= covered {
			continue
		}
		rest -= max(min(stage.End, s.Execute.End)-max(stage.Start, s.Execute.Start, covered), 0)
		covered = stage.End
		s.addStage(stage.Name, stage.Duration())
	}
	s.addStage(restStage, Milliseconds(rest))
}

func (s *Step) addStage(name string, duration Value) {
	if at := slices.IndexFunc(s.Stages, func(stage Stage) bool { return stage.Name == name }); at >= 0 {
		s.Stages[at].Duration += duration
	} else {
		s.Stages = append(s.Stages, Stage{name, duration})
	}
}

func (s *Step) stage(name string) Value {
	if name == semconv.Schedule {
		return s.Schedule.Duration()
	}
	for _, stage := range s.Stages {
		if stage.Name == name {
			return stage.Duration
		}
	}
	return Unknown
}

// StageFigures returns the stages that any of the steps has, in about the order in which they run.
func StageFigures(steps []*Step) (figures []Figure[*Step]) {
	var names []string
	for _, step := range steps {
		for _, stage := range step.Stages {
			if stage.Name != restStage && !slices.Contains(names, stage.Name) {
				names = append(names, stage.Name)
			}
		}
	}
	if len(names) > 0 {
		names = append(names, restStage)
	}
	if slices.ContainsFunc(steps, func(s *Step) bool { return s.Schedule.End != 0 }) {
		names = slices.Insert(names, 0, semconv.Schedule)
	}
	for _, name := range names {
		figures = append(figures, Figure[*Step]{Key: name, Label: name, Of: func(s *Step) Value { return s.stage(name) }})
	}
	return figures
}

func (c *Collector) scheduler(tree Tree) *Scheduler {
	process := tree.ProcessOf(tree.Root)
	scheduler := c.schedulers[process]
	if scheduler == nil {
		scheduler = &Scheduler{Process: process, Engine: semconv.Text(tree.Resource, semconv.Engine)}
		c.schedulers[process] = scheduler
		c.run.Schedulers = append(c.run.Schedulers, scheduler)
	}
	scheduler.Rank = cmp.Or(scheduler.Rank, semconv.Text(tree.Root.Attributes(), semconv.DataParallelRank))
	return scheduler
}

func (c *Collector) worker(key workerKey) *Worker {
	worker := c.workers[key]
	if worker == nil {
		worker = &Worker{Process: key.worker, Scheduler: key.scheduler}
		c.workers[key] = worker
		c.run.Workers = append(c.run.Workers, worker)
	}
	return worker
}
