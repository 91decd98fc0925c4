package findings

import (
	"fmt"
	"slices"

	"github.com/servingtrace/servingtrace/internal/records"
)

const (
	leastLoadRatio = 1.5
	// With fewer requests, chance alone makes one scheduler busier.
	leastRequestsEach = 10
	leastForwardRatio = 1.2
)

// unevenLoad compares schedulers of one role that ran at the same time.
func (a analysis) unevenLoad() *Finding {
	tokens := map[*records.Scheduler]value{}
	for _, s := range a.Schedulers {
		tokens[s] = records.Gather(s.Steps, func(s *records.Step) value { return s.Tokens }).Sum()
	}
	var found *Finding
	var highest value
	for _, busy := range a.Schedulers {
		peers := slices.DeleteFunc(slices.Clone(a.Schedulers), func(s *records.Scheduler) bool {
			return s == busy || s.Role != busy.Role || !concurrent(s, busy)
		})
		usual := records.Gather(peers, func(s *records.Scheduler) value { return tokens[s] }).Mean()
		ratio := (tokens[busy] / usual).Or(0)
		if ratio < max(leastLoadRatio, highest) || len(busy.Steps) < leastSteps || len(a.Requests) < leastRequestsEach*(len(peers)+1) {
			continue
		}
		highest = ratio
		found = &Finding{
			Kind: "uneven_load", Title: "One rank or instance gets more of the load", Share: records.Unknown,
			Evidence: []string{fmt.Sprintf("%s computed %s tokens, %s times the others' mean of %s.", busy, tokens[busy].Short(), ratio.Short(), usual.Short())},
			Try:      "Check how the router or the data-parallel balancer spreads requests: sticky sessions, or counting requests of very different lengths alike.",
		}
	}
	return found
}

// concurrent tells peers from one engine before and after a restart.
func concurrent(a, b *records.Scheduler) bool {
	end := func(s *records.Scheduler) int64 { return s.Steps[len(s.Steps)-1].Execute.End }
	return a.Steps[0].Start < end(b) && b.Steps[0].Start < end(a)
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
