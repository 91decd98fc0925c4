package findings

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
)

const (
	leastLoadRatio = 1.5
	// With fewer requests, chance alone makes one scheduler busier.
	leastRequestsEach = 10
	leastForwardRatio = 1.2
)

// unevenLoad compares each scheduler with the others of its role, over the time in which both ran.
func (a analysis) unevenLoad() *Finding {
	// Steps of no known rank are a leftover, and would pass for a rank with little load.
	schedulers := slices.DeleteFunc(slices.Clone(a.Schedulers), func(s *records.Scheduler) bool { return s.MixesRanks })
	var found *Finding
	var highest value
	for _, busy := range schedulers {
		var own, others records.Sample
		var compared records.Interval
		for _, peer := range schedulers {
			from, to := commonTime(busy, peer)
			steps := records.StepsBetween(busy.Steps, from, to)
			if peer == busy || peer.Role != busy.Role || len(steps) < leastSteps {
				continue
			}
			own.Add(tokensOf(steps))
			others.Add(tokensOf(records.StepsBetween(peer.Steps, from, to)))
			compared.Extend(from, to)
		}
		ratio := (own.Mean() / others.Mean()).Or(0)
		if ratio < max(leastLoadRatio, highest) {
			continue
		}
		if a.requestsDuring(compared.Start, compared.End) < leastRequestsEach*(len(others)+1) {
			continue
		}
		highest = ratio
		found = &Finding{
			Kind: "uneven_load", Title: "One rank or instance gets more of the load", Share: records.Unknown,
			Scheduler: busy.String(),
			Try: "Check how the router or the data-parallel balancer spreads requests: " +
				"sticky sessions, or counting requests of very different lengths alike.",
		}
		found.note("While the others ran too, %s computed %s tokens, %s times their mean of %s.",
			busy, own.Mean().Short(), ratio.Short(), others.Mean().Short())
	}
	return found
}

// commonTime returns when both ran. It is empty for one engine before and after a restart.
func commonTime(a, b *records.Scheduler) (from, to int64) {
	end := func(s *records.Scheduler) int64 { return s.Steps[len(s.Steps)-1].Execute.End }
	return max(a.Steps[0].Execute.Start, b.Steps[0].Execute.Start), min(end(a), end(b))
}

func tokensOf(steps []*records.Step) value {
	return records.Sum(steps, (*records.Step).Tokens)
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
		medians[w] = records.Gather(w.Forwards, (*records.Forward).Duration).Median()
	}
	var found *Finding
	var highest value
	for _, slow := range a.Workers {
		peers := slices.DeleteFunc(slices.Clone(a.Workers), func(w *records.Worker) bool {
			return w == slow || !ranSameBatches(w, slow)
		})
		usual := records.Gather(peers, func(w *records.Worker) value { return medians[w] }).Median()
		ratio := (medians[slow] / usual).Or(0)
		if ratio < max(leastForwardRatio, highest) || len(slow.Forwards) < leastSteps {
			continue
		}
		highest = ratio
		found = &Finding{
			Kind: "uneven_ranks", Title: "The ranks' forward passes differ in length", Share: records.Unknown,
			Try: sentences(
				"Ranks wait for each other inside the pass, so the late one may be the one with the shortest.",
				"Check each rank's CPU binding and device clocks.",
				a.advice(engine.EvenRanks)),
		}
		found.note("The median forward pass of %s takes %s, and that of the other ranks %s.",
			slow.Process, medians[slow].Duration(), usual.Duration())
	}
	return found
}

// ranSameBatches is false for workers whose numbers of passes differ by over a tenth:
// they were recorded over different times.
func ranSameBatches(a, b *records.Worker) bool {
	fewer := min(len(a.Forwards), len(b.Forwards))
	more := max(len(a.Forwards), len(b.Forwards))
	return a.Scheduler == b.Scheduler && 10*fewer >= 9*more
}
