package findings

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
)

const leastForwardRatio = 1.2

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
