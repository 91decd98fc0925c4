package findings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// fullCache is the KV cache use below which preemptions are not put down to a lack of blocks.
	fullCache = 0.9
	// The greatest decode batch is taken for a limit if so many steps reach it.
	leastStepsAtLimit = 3

	leastShortageShare = 0.02
	leastQueueShare    = 0.1
)

// heldFor returns the requests whose wait in the queue had one of some causes.
func (a analysis) heldFor(causes ...string) []*records.Request {
	return slices.DeleteFunc(slices.Clone(a.queued), func(r *records.Request) bool {
		return !slices.Contains(causes, r.Queue.Cause)
	})
}

func queueTime(requests []*records.Request) value {
	return records.Sum(requests, timeIn(semconv.Queue))
}

func queueLimit(requests []*records.Request) value {
	return records.Gather(requests, func(r *records.Request) value { return value(r.Queue.Limit) }).Max()
}

// noteHolder names the tenant or model that held most of what some requests waited for, if one did.
func (f *Finding) noteHolder(requests []*records.Request) {
	held := map[string]value{}
	for _, r := range requests {
		held[r.Queue.HeldBy] += r.Queue.HeldShare * r.TimeIn(semconv.Queue).Or(0)
	}
	name, most := worst(slices.Sorted(maps.Keys(held)), func(name string) value { return held[name] })
	if share := most / queueTime(requests); share > 0.5 {
		f.note("%q held %s of what they waited for.", name, share.Percent())
	}
}

// leftOut returns how long running requests were left out of full decode batches, and the size of those.
// That happens in an engine that admits more requests than it decodes at once.
func (a analysis) leftOut() (lost, full value) {
	steps := records.StepsIn(a.Steps, semconv.Decode)
	full = records.Gather(steps, (*records.Step).BatchSize).Max()
	steps = slices.DeleteFunc(steps, func(s *records.Step) bool { return s.BatchSize() != full })
	if len(steps) < leastStepsAtLimit {
		return 0, full
	}
	admitsBeyondBatch := engine.NamedOrBlank(steps[0].Scheduler.Engine).AdmitsBeyondBatch
	for _, step := range steps {
		// In a pipeline, the other running requests are in the steps that overlap this one.
		pipelined := step.Overlapped() && !admitsBeyondBatch
		if running := step.Get(measure.Running); running > full && !pipelined {
			lost += (running - full) * step.Duration()
		}
	}
	return min(lost, a.TimeIn(semconv.BetweenSteps)), full
}

func (a analysis) kvShortage() *Finding {
	lost := a.TimeIn(semconv.Preempted) + a.TimeIn(semconv.Recompute)
	held := a.heldFor(semconv.KVCache)
	queued := queueTime(held)
	usage := records.Gather(a.Steps, (*records.Step).KVUsage)
	share := (lost + queued) / a.total
	// Requests are also preempted for their priority, with blocks to spare.
	if share.Or(0) < leastShortageShare || (queued == 0 && usage.Max() < fullCache) {
		return nil
	}
	f := &Finding{
		Kind: "kv_shortage", Title: "The KV cache is too small for this load", Share: share,
		Try: cmp.Or(a.advice(engine.MoreKVCache), "Give the cache more room, or run fewer requests at once."),
	}
	if len(usage) > 0 {
		f.note("KV cache use has a median of %s and peaks at %s.", usage.Median().Percent(), usage.Max().Percent())
	}
	if example, _ := worst(a.Requests, timeIn(semconv.Preempted)); example != nil {
		f.Example = example.Trace
		f.note("Preemptions: %s. Requests spent %s waiting to resume and %s recomputing.",
			records.GatherMeasurement(a.Requests, measure.Preemptions).Sum().Short(),
			a.TimeIn(semconv.Preempted).Duration(), a.TimeIn(semconv.Recompute).Duration())
	}
	if queued > 0 {
		f.note("Requests queued for %s while the cache had no room for them.", queued.Duration())
		f.noteHolder(held)
	}
	return f
}

func (a analysis) batchLimit() *Finding {
	held := a.heldFor(semconv.BatchLimit, semconv.TokenBudget)
	leftOut, fullBatch := a.leftOut()
	share := (queueTime(held) + leftOut) / a.total
	if share.Or(0) < leastQueueShare {
		return nil
	}
	f := &Finding{Kind: "batch_limit", Title: "Requests queue while the batch is at its limit", Share: share}
	if leftOut > 0 {
		f.note("Running requests sat out decode steps for %s in all, while the batch had %s, the most seen.",
			leftOut.Duration(), fullBatch.Short())
	}
	if example, longest := worst(held, timeIn(semconv.Queue)); example != nil {
		f.Example = example.Trace
		f.note("Requests queued for %s in all, and one for %s.", queueTime(held).Duration(), longest.Duration())
	}
	forSlots, forTokens := a.heldFor(semconv.BatchLimit), a.heldFor(semconv.TokenBudget)
	if len(forSlots) > 0 {
		f.note("For %s of the waiting, %s requests were running, the most seen.",
			(queueTime(forSlots) / queueTime(held)).Percent(), queueLimit(forSlots).Short())
	}
	if len(forTokens) > 0 {
		f.note("For %s of the waiting, the step had %s tokens, the most seen.",
			(queueTime(forTokens) / queueTime(held)).Percent(), queueLimit(forTokens).Short())
	}
	f.noteHolder(held)
	if peak := records.Gather(a.Steps, (*records.Step).KVUsage).Max(); peak.Known() {
		f.note("KV cache use peaks at %s.", peak.Percent())
	}
	setting := cmp.Or(a.advice(engine.BatchSizeSetting), "the limit on a step's requests")
	if queueTime(forTokens) > queueTime(forSlots)+leftOut {
		setting = cmp.Or(a.advice(engine.StepTokensSetting), "the limit on a step's tokens")
		f.stepTokens = 1
	}
	f.Try = "Raise " + setting + " while the KV cache has room, at the price of slower steps, or add an instance."
	return f
}
