package torch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/kernel"
)

// strayTolerance is how much work of unknown origin may lie beside a step, as a share of its own.
const strayTolerance = 0.02

const withheld = "The steps concerned lack device times, and their execute_model may be only the time of the launch. "

// The ways in which a trace may not be understood.
var (
	unknownMarker = &account.Cause{
		Kind: account.Markers, Problem: "are of an unknown form",
		Advice: "Their batches are left out, and for SGLang their steps too. The engine may be newer than this servingtrace.",
	}
	uncheckedDraft = &account.Cause{
		Kind: account.Markers, Problem: "seem to be of a draft model, and no step is seen to check its tokens",
		Advice: "They are left out. The engine may have renamed the marker of that step.",
	}
	missingMarker = &account.Cause{
		Kind: account.Markers, Problem: "are missing around a run of the model",
		Advice: "Those steps are left out. The engine may have renamed their marker.",
	}
	otherReplica = &account.Cause{
		Kind: account.Markers, Problem: "are of further data-parallel ranks",
		Advice: "Only the first rank of a merged trace is read. Give the ranks' own files instead.",
	}
	noWork = &account.Cause{
		Kind: account.Markers, Problem: "have no device work, although the trace lists a device",
		Advice: withheld + "The profiler may have recorded only the CPU, or another profiler held the device.",
	}
	missingWork = &account.Cause{
		Kind: account.Markers, Problem: "launched device work that the trace lacks",
		Advice: "The device times that it would change are left out, and those steps may be too short. " +
			"The profiler's buffer may have filled up, or it cannot see into graphs.",
	}
	noLaunch = &account.Cause{
		Kind: account.DeviceTime, Problem: "has no launch in the trace",
		Advice: withheld + "This device may record its launches in an unknown way.",
	}
	otherThread = &account.Cause{
		Kind: account.DeviceTime, Problem: "was launched by another thread during a step",
		Advice: withheld + "The engine may split its batches over threads.",
	}
	unknownCategory = &account.Cause{
		Kind: account.DeviceTime, Problem: "is of an unknown category",
		Advice: withheld + "The profiler may be newer than this servingtrace.",
	}
	unmarkedPass = &account.Cause{
		Kind: account.DeviceTime, Problem: "is of passes of a model that have no step marker",
		Advice: "They are left out, and so is the sampling that cannot be told from them. " +
			"They may be a draft model's graphs, dummy batches, or steps whose marker was renamed.",
	}
	outsideSteps = &account.Cause{
		Kind: account.DeviceTime, Tolerance: 0.05, Problem: "belongs to no step",
		Advice: "It is in no figure. The process may do other work on the device, such as moving weights or the KV cache.",
	}
	unknownKind = &account.Cause{
		Kind: account.DeviceTime, Tolerance: 0.1, Problem: "is in kernels whose names do not tell their kind",
		Advice: "It counts as other, so the times of attention, matmul and communication may be too low.",
	}

	// strayCauses matter only if they cost a step its device times.
	strayCauses = []*account.Cause{noLaunch, otherThread, unknownCategory}
)

// tally is what became of a trace's markers, and of its device work in nanoseconds.
type tally struct {
	usedMarkers, foldedMarkers, ignoredMarkers int
	used, ignored                              int64
	gaps                                       []gap
	// unknownKinds is the part of used that is in kernels of no known kind, by operator.
	unknownKinds map[uint16]int64
	strayMatters bool
}

// gap is the amount of one cause. It is named after its largest piece.
type gap struct {
	cause           *account.Cause
	name            string
	amount, largest int64
}

func (t *tally) addMarker(cause *account.Cause, name string) { t.addWork(cause, name, 1) }

func (t *tally) addWork(cause *account.Cause, name string, amount int64) {
	i := slices.IndexFunc(t.gaps, func(g gap) bool { return g.cause == cause })
	if i < 0 {
		i, t.gaps = len(t.gaps), append(t.gaps, gap{cause: cause})
	}
	g := &t.gaps[i]
	g.amount += amount
	if amount > g.largest {
		g.name, g.largest = name, amount
	}
}

func (t *tally) has(cause *account.Cause) bool {
	return slices.ContainsFunc(t.gaps, func(g gap) bool { return g.cause == cause })
}

func (t *tally) entries(operators []kernel.Operator) (entries []account.Entry) {
	for _, g := range t.gaps {
		cause, amount := g.cause, float64(g.amount)
		if cause.Kind == account.DeviceTime {
			amount /= 1e9
		}
		if !t.strayMatters && slices.Contains(strayCauses, cause) {
			cause = outsideSteps
		}
		entries = append(entries, cause.Entry(g.name, amount))
	}
	used := t.used
	longestFirst := func(a, b uint16) int {
		return cmp.Or(cmp.Compare(t.unknownKinds[b], t.unknownKinds[a]), cmp.Compare(a, b))
	}
	for _, operator := range slices.SortedFunc(maps.Keys(t.unknownKinds), longestFirst) {
		entries = append(entries, unknownKind.Entry(operators[operator].Name, float64(t.unknownKinds[operator])/1e9))
		used -= t.unknownKinds[operator]
	}
	return append(entries,
		account.Used(account.Markers, float64(t.usedMarkers+t.foldedMarkers)),
		account.Ignored(account.Markers, float64(t.ignoredMarkers)),
		account.Used(account.DeviceTime, float64(used)/1e9),
		account.Ignored(account.DeviceTime, float64(t.ignored)/1e9))
}

// judge enters a step in the account, and withholds the figures that are in doubt.
func (c *capture) judge(s *step) {
	t, d := &c.tally, &s.device
	isEmpty := c.expectsDeviceWork() && !d.hasKernel()
	hasStray := float64(s.stray) > strayTolerance*float64(d.total())
	s.spanUnclear = float64(d.span.join(s.straySpan).length()) > (1+strayTolerance)*float64(d.span.length())
	// One cause is enough, and stray work is the more telling.
	explained := hasStray || s.spanUnclear || (isEmpty && t.has(noLaunch))
	t.strayMatters = t.strayMatters || explained
	switch {
	case s.shape != nil && s.shape.pass == unknownPass:
		t.addMarker(unknownMarker, s.shape.name)
	case isEmpty && !explained:
		t.addMarker(noWork, "")
	case (s.lacksWork || s.lacksSampling) && !explained:
		t.addMarker(missingWork, "")
	default:
		t.usedMarkers++
	}
	s.deviceUnknown = isEmpty || hasStray || s.lacksWork
	s.samplingUnclear = s.samplingUnclear || s.lacksSampling
	s.incomplete = s.incomplete || s.deviceUnknown || s.spanUnclear || s.samplingUnclear
}

// dismiss enters a marker that gives no step in the account, with its work.
func (c *capture) dismiss(s *step, work launched) {
	switch {
	case s.shape != nil && s.shape.pass == unknownPass:
		c.tally.addMarker(unknownMarker, s.shape.name)
	case s.shape != nil && s.shape.isDraft() && !s.shape.cutOff:
		c.tally.addMarker(uncheckedDraft, "")
	default:
		c.tally.ignoredMarkers++
	}
	for _, i := range work.in {
		c.tally.ignored += c.work.at(int(i)).length()
	}
}

// leaveOut enters work that was launched between steps in the account. It reports whether that is a pass of a model.
func (c *capture) leaveOut(indexes []int32, beside census) bool {
	cause := outsideSteps
	if c.isPass(c.censusOf(indexes), beside) {
		cause = unmarkedPass
	}
	for _, i := range indexes {
		w := c.work.at(int(i))
		c.tally.addWork(cause, c.nameOf(w), w.length())
	}
	return cause == unmarkedPass
}

// findMissingMarkers looks for runs of the model that only frames or scopes show.
func (c *capture) findMissingMarkers(frames []hostSpan) {
	if c.tally.has(unmarkedPass) || frames[0].shape == nil {
		return
	}
	for _, run := range c.unmarkedFrames() {
		if !meetsAny(frames, run) && meetsAny(c.spans[forwardSign], run) {
			c.tally.addMarker(missingMarker, "")
		}
	}
}
