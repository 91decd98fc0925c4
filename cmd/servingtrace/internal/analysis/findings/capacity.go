package findings

import (
	"cmp"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// fullCache is the KV cache use from which a waiting request is taken to wait for blocks.
	fullCache = 0.9
	// The greatest batch size or token count is taken for a limit if leastStepsAtLimit steps reach it,
	// or if it is a multiple of roundSize. Settings usually are such multiples, and prompts rarely.
	leastStepsAtLimit = 3
	roundSize         = 512

	leastShortageShare = 0.02
	leastQueueShare    = 0.1
)

// queues splits the time that requests waited during steps by what held them back.
type queues struct {
	// all is the whole. The others are its parts with the KV cache, the batch or the token budget full.
	all, forCache, forSlots, forTokens value
	// slots and tokens are the limits that were met.
	slots, tokens value
	// leftOut is how long running requests were left out of full decode batches.
	leftOut value
	// fullBatch is the size of those batches.
	fullBatch value
}

func explainQueues(rec *records.Recording) (q queues) {
	occupied := func(s *records.Step) value { return max(s.Get(measure.Running).Or(0), s.BatchSize()) }
	for _, scheduler := range rec.Schedulers {
		slotLimit := limit(scheduler.Steps, occupied)
		tokenLimit := limit(scheduler.Steps, (*records.Step).Tokens)
		q.addLeftOut(scheduler)
		for _, step := range scheduler.Steps {
			waited := step.Get(measure.Waiting).Or(0) * step.Duration()
			q.all += waited
			switch {
			case waited == 0:
			case step.KVUsage() >= fullCache:
				q.forCache += waited
			case occupied(step) == slotLimit:
				q.forSlots += waited
				q.slots = max(q.slots, slotLimit)
			case step.Tokens() == tokenLimit:
				q.forTokens += waited
				q.tokens = max(q.tokens, tokenLimit)
			}
		}
	}
	return q
}

// addLeftOut counts the waiting after prefill, in an engine that admits more requests than it decodes at once.
func (q *queues) addLeftOut(scheduler *records.Scheduler) {
	steps := records.StepsIn(scheduler.Steps, semconv.Decode)
	full := limit(steps, (*records.Step).BatchSize)
	admitsBeyondBatch := engine.NamedOrBlank(scheduler.Engine).AdmitsBeyondBatch
	for _, step := range steps {
		// In a pipeline, the other running requests are in the steps that overlap this one.
		pipelined := step.Overlapped() && !admitsBeyondBatch
		running := step.Get(measure.Running)
		if step.BatchSize() == full && running > full && !pipelined {
			q.leftOut += (running - full) * step.Duration()
			q.fullBatch = max(q.fullBatch, full)
		}
	}
}

// limit returns the greatest size if it looks like a setting, and otherwise Unknown.
func limit(steps []*records.Step, size func(*records.Step) value) value {
	sizes := records.Gather(steps, size)
	greatest, reached := sizes.Max(), 0
	for _, v := range sizes {
		if v == greatest {
			reached++
		}
	}
	if reached < leastStepsAtLimit && int(greatest.Or(1))%roundSize != 0 {
		return records.Unknown
	}
	return greatest
}

// queueTime returns the requests' queue time in proportion to a part of queues.all.
func (a analysis) queueTime(part value) value {
	return (a.TimeIn(semconv.Queue) * part / a.queues.all).Or(0)
}

func (a analysis) kvShortage() *Finding {
	lost := a.TimeIn(semconv.Preempted) + a.TimeIn(semconv.Recompute)
	queued := a.queueTime(a.queues.forCache)
	usage := records.Gather(a.Steps, (*records.Step).KVUsage)
	share := (lost + queued) / a.total
	// Requests are also preempted for their priority, with blocks to spare.
	if share.Or(0) < leastShortageShare || usage.Max() < fullCache {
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
		f.note("Requests queued for %s in all. The cache was at least %s full for %s of the waiting.",
			a.TimeIn(semconv.Queue).Duration(), value(fullCache).Percent(), (a.queues.forCache / a.queues.all).Percent())
	}
	return f
}

func (a analysis) batchLimit() *Finding {
	q := a.queues
	queued := a.queueTime(q.forSlots + q.forTokens)
	leftOut := min(q.leftOut, a.TimeIn(semconv.BetweenSteps))
	share := (queued + leftOut) / a.total
	if share.Or(0) < leastQueueShare {
		return nil
	}
	f := &Finding{Kind: "batch_limit", Title: "Requests queue while the batch is at its limit", Share: share}
	if leftOut > 0 {
		f.note("Running requests sat out decode steps for %s in all, while the batch had %s, the most seen.",
			leftOut.Duration(), q.fullBatch.Short())
	}
	if example, longest := worst(a.Requests, timeIn(semconv.Queue)); queued > 0 {
		f.Example = example.Trace
		f.note("Requests queued for %s in all, and one for %s.", a.TimeIn(semconv.Queue).Duration(), longest.Duration())
	}
	if q.forSlots > 0 {
		f.note("For %s of the waiting, %s requests were running, the most seen.",
			(q.forSlots / q.all).Percent(), q.slots.Short())
	}
	if q.forTokens > 0 {
		f.note("For %s of the waiting, the step had %s tokens, the most seen.",
			(q.forTokens / q.all).Percent(), q.tokens.Short())
	}
	if peak := records.Gather(a.Steps, (*records.Step).KVUsage).Max(); peak.Known() {
		f.note("KV cache use peaks at %s.", peak.Percent())
	}
	setting := cmp.Or(a.advice(engine.BatchSizeSetting), "the limit on a step's requests")
	if a.queueTime(q.forTokens) > a.queueTime(q.forSlots)+leftOut {
		setting = cmp.Or(a.advice(engine.StepTokensSetting), "the limit on a step's tokens")
	}
	f.Try = "Raise " + setting + " while the KV cache has room, at the price of slower steps, or add an instance."
	return f
}
