package findings

import (
	"fmt"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// fullCache is the KV cache use from which a waiting request is taken to wait for blocks.
	fullCache = 0.9
	// A batch size or token count is taken for a limit if it is the greatest, and this many steps
	// reach it or it is a multiple of roundSize, as settings are and prompts rarely.
	leastStepsAtLimit = 3
	roundSize         = 512

	leastShortageShare = 0.02
	leastQueueShare    = 0.1
)

// queues splits the time that requests waited during steps by what held them back.
type queues struct {
	all, forCache, forSlots, forTokens value
	// slots and tokens are the limits that were met.
	slots, tokens value
	// satOut is how long running requests were left out of full decode batches, of batch requests.
	satOut, batch value
}

func explainQueues(run *records.Run) (q queues) {
	occupied := func(s *records.Step) value { return max(s.Running.Or(0), s.Requests) }
	tokens := func(s *records.Step) value { return s.Tokens }
	for _, scheduler := range run.Schedulers {
		slotLimit, tokenLimit := limit(scheduler.Steps, occupied), limit(scheduler.Steps, tokens)
		q.addSatOut(scheduler)
		for _, step := range scheduler.Steps {
			waited := step.Waiting.Or(0) * step.Duration()
			q.all += waited
			switch {
			case waited == 0:
			case step.KVUsage >= fullCache:
				q.forCache += waited
			case occupied(step) == slotLimit:
				q.forSlots += waited
				q.slots = max(q.slots, slotLimit)
			case step.Tokens == tokenLimit:
				q.forTokens += waited
				q.tokens = max(q.tokens, tokenLimit)
			}
		}
	}
	return q
}

// addSatOut counts a queue that MindIE has after prefill: it admits more requests than it decodes at once.
func (q *queues) addSatOut(scheduler *records.Scheduler) {
	steps := records.StepsIn(scheduler.Steps, semconv.Decode)
	full := limit(steps, func(s *records.Step) value { return s.Requests })
	for _, step := range steps {
		// In a pipeline, the others are in the steps beside this one.
		pipelined := step.Overlapped && scheduler.Engine != mindie
		if step.Requests == full && step.Running > full && !pipelined {
			q.satOut += (step.Running - full) * step.Duration()
			q.batch = max(q.batch, full)
		}
	}
}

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
	return (a.Part(semconv.Queue) * part / a.queues.all).Or(0)
}

func (a analysis) kvShortage() *Finding {
	lost, queued := a.Part(semconv.Preempted)+a.Part(semconv.Recompute), a.queueTime(a.queues.forCache)
	usage := records.Gather(a.Steps, func(s *records.Step) value { return s.KVUsage })
	share := (lost + queued) / a.total
	// Requests are also preempted for their priority, with blocks to spare.
	if share.Or(0) < leastShortageShare || usage.Max() < fullCache {
		return nil
	}
	f := &Finding{
		Kind: "kv_shortage", Title: "The KV cache is too small for this load", Share: share,
		Try: a.advice(
			"Give the cache more room with --gpu-memory-utilization, --kv-cache-dtype fp8 or a larger --tensor-parallel-size. "+
				"A lower --max-num-seqs trades preemptions for queueing.",
			"Give the cache more room with npuMemSize or a larger worldSize. A lower maxBatchSize trades preemptions for queueing."),
	}
	if len(usage) > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("KV cache use has a median of %s and peaks at %s.", usage.Median().Percent(), usage.Max().Percent()))
	}
	if example, _ := worst(a.Requests, func(r *records.Request) value { return r.Part(semconv.Preempted) }); example != nil {
		f.Example = example.Trace
		f.Evidence = append(f.Evidence, fmt.Sprintf("Preemptions: %s. Requests spent %s waiting to resume and %s recomputing.",
			records.Gather(a.Requests, func(r *records.Request) value { return r.Preemptions }).Sum().Short(),
			a.Part(semconv.Preempted).Duration(), a.Part(semconv.Recompute).Duration()))
	}
	if queued > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Requests queued for %s in all. The cache was at least %s full for %s of the waiting.",
			a.Part(semconv.Queue).Duration(), value(fullCache).Percent(), (a.queues.forCache/a.queues.all).Percent()))
	}
	return f
}

func (a analysis) batchLimit() *Finding {
	q := a.queues
	queued, satOut := a.queueTime(q.forSlots+q.forTokens), min(q.satOut, a.Part(semconv.BetweenSteps))
	share := (queued + satOut) / a.total
	if share.Or(0) < leastQueueShare {
		return nil
	}
	f := &Finding{Kind: "batch_limit", Title: "Requests queue while the batch is at its limit", Share: share}
	if satOut > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Running requests sat out decode steps for %s in all, while the batch had %s, the most seen.", satOut.Duration(), q.batch.Short()))
	}
	if example, longest := worst(a.Requests, func(r *records.Request) value { return r.Part(semconv.Queue) }); queued > 0 {
		f.Example = example.Trace
		f.Evidence = append(f.Evidence, fmt.Sprintf("Requests queued for %s in all, and one for %s.", a.Part(semconv.Queue).Duration(), longest.Duration()))
	}
	if q.forSlots > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of the waiting, %s requests were running, the most seen.", (q.forSlots/q.all).Percent(), q.slots.Short()))
	}
	if q.forTokens > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("For %s of the waiting, the step had %s tokens, the most seen.", (q.forTokens/q.all).Percent(), q.tokens.Short()))
	}
	if peak := records.Gather(a.Steps, func(s *records.Step) value { return s.KVUsage }).Max(); peak.Known() {
		f.Evidence = append(f.Evidence, fmt.Sprintf("KV cache use peaks at %s.", peak.Percent()))
	}
	setting := a.advice("--max-num-seqs", "maxBatchSize")
	if a.queueTime(q.forTokens) > a.queueTime(q.forSlots)+satOut {
		setting = a.advice("--max-num-batched-tokens", "maxPrefillTokens")
	}
	f.Try = "Raise " + setting + " while the KV cache has room, at the price of slower steps, or add an instance."
	return f
}
