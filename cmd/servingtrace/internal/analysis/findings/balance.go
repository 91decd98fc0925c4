package findings

import (
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

const (
	leastLoadRatio = 1.5
	// With fewer requests, chance alone makes one scheduler busier.
	leastRequestsEach = 10
	leastForwardRatio = 1.2
)

// unevenLoad compares each scheduler with the others of its role, over the time in which both ran.
func (a analysis) unevenLoad() *Finding {
	var found *Finding
	var highest value
	for _, busy := range a.Schedulers {
		var own, others records.Sample
		first, last := int64(math.MaxInt64), int64(0)
		for _, peer := range a.Schedulers {
			from, to := commonTime(busy, peer)
			if steps := records.StepsBetween(busy.Steps, from, to); peer != busy && peer.Role == busy.Role && len(steps) >= leastSteps {
				own.Add(tokensOf(steps))
				others.Add(tokensOf(records.StepsBetween(peer.Steps, from, to)))
				first, last = min(first, from), max(last, to)
			}
		}
		ratio := (own.Mean() / others.Mean()).Or(0)
		if ratio < max(leastLoadRatio, highest) || a.requestsDuring(first, last) < leastRequestsEach*(len(others)+1) {
			continue
		}
		highest = ratio
		found = &Finding{
			Kind: "uneven_load", Title: "One rank or instance gets more of the load", Share: records.Unknown,
			Evidence: []string{fmt.Sprintf("While the others ran too, %s computed %s tokens, %s times their mean of %s.", busy, own.Mean().Short(), ratio.Short(), others.Mean().Short())},
			Try:      "Check how the router or the data-parallel balancer spreads requests: sticky sessions, or counting requests of very different lengths alike.",
		}
	}
	return found
}

// commonTime is empty for one engine before and after a restart.
func commonTime(a, b *records.Scheduler) (from, to int64) {
	end := func(s *records.Scheduler) int64 { return s.Steps[len(s.Steps)-1].Execute.End }
	return max(a.Steps[0].Execute.Start, b.Steps[0].Execute.Start), min(end(a), end(b))
}

func tokensOf(steps []*records.Step) value {
	return records.Gather(steps, func(s *records.Step) value { return s.Tokens }).Sum()
}

func (a analysis) requestsDuring(from, to int64) (count int) {
	for _, r := range a.Requests {
		if r.Start < to && r.End > from {
			count++
		}
	}
	return count
}

// slowWorker compares the workers of one scheduler, which run the same batches.
func (a analysis) slowWorker() *Finding {
	medians := map[*records.Worker]value{}
	for _, w := range a.Workers {
		medians[w] = records.Gather(w.Forwards, records.Forward.Duration).Median()
	}
	var found *Finding
	var highest value
	for _, slow := range a.Workers {
		peers := slices.DeleteFunc(slices.Clone(a.Workers), func(w *records.Worker) bool {
			// A worker that was recorded for another stretch ran other batches.
			return w == slow || w.Scheduler != slow.Scheduler || 10*min(len(w.Forwards), len(slow.Forwards)) < 9*max(len(w.Forwards), len(slow.Forwards))
		})
		usual := records.Gather(peers, func(w *records.Worker) value { return medians[w] }).Median()
		ratio := (medians[slow] / usual).Or(0)
		if ratio < max(leastForwardRatio, highest) || len(slow.Forwards) < leastSteps {
			continue
		}
		highest = ratio
		found = &Finding{
			Kind: "uneven_ranks", Title: "The ranks' forward passes differ in length", Share: records.Unknown,
			Evidence: []string{fmt.Sprintf("The median forward pass of %s takes %s, and that of the other ranks %s.", slow.Process, medians[slow].Duration(), usual.Duration())},
			Try: "Ranks wait for each other inside the pass, so the late one may be the one with the shortest. Check each rank's CPU binding and device clocks. " +
				a.advice("For experts try --enable-eplb; for pipeline stages, VLLM_PP_LAYER_PARTITION.", "For experts, try expert load balancing."),
		}
	}
	return found
}
