package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Each doubling of a size is divided into this many classes. Sizes in one class are alike.
const (
	tokenClasses   = 16
	contextClasses = 8
)

// Match says how many of a phase's steps found a like one in the other run.
type Match struct {
	Phase     string `json:"phase"`
	Pairs     int    `json:"pairs"`
	Baseline  int    `json:"baseline_steps"`
	Candidate int    `json:"candidate_steps"`
	// Reason says why there is no pair.
	Reason string `json:"reason,omitempty"`
}

// batchClass is equal for steps whose batches are alike.
type batchClass struct{ requests, tokens, prefillTokens, context int }

func classOf(s *step) batchClass {
	class := func(size value, classes float64) int {
		if size.Or(0) < 1 {
			return -1
		}
		return int(math.Round(classes * math.Log2(float64(size))))
	}
	return batchClass{
		requests:      int(s.Get(measure.BatchRequests)),
		tokens:        class(s.Get(measure.BatchTokens), tokenClasses),
		prefillTokens: class(s.Get(measure.BatchPrefillTokens), tokenClasses),
		context:       class(s.Get(measure.BatchContext), contextClasses),
	}
}

func anyBatchKnown(steps []*step) bool {
	return slices.ContainsFunc(steps, (*step).batchKnown)
}

func anyCertain(steps []*step) bool {
	return slices.ContainsFunc(steps, func(s *step) bool { return !s.uncertain })
}

type pair = pairOf[*step]

// pairUp matches steps whose batches are alike, and whose times are certain.
func pairUp(baseline, candidate []*step) []pair {
	usable := func(steps []*step) []*step {
		return slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.uncertain || !s.batchKnown() })
	}
	return pairAlike(usable(baseline), usable(candidate), classOf)
}

func (c *Comparison) addSteps(phase string, baseline, candidate []*step) {
	if len(baseline)+len(candidate) == 0 {
		return
	}
	pairs := pairUp(baseline, candidate)
	match := Match{Phase: phase, Pairs: len(pairs), Baseline: len(baseline), Candidate: len(candidate)}
	switch {
	case len(pairs) > 0:
	case len(baseline) == 0 || len(candidate) == 0:
		match.Reason = "only one run has such steps"
	case !anyBatchKnown(baseline) || !anyBatchKnown(candidate):
		match.Reason = "the recording does not give their batch sizes, so like steps cannot be found"
	case !anyCertain(baseline) || !anyCertain(candidate):
		match.Reason = "the recording cannot pin down their times"
	default:
		match.Reason = "no shape is in both runs"
	}
	c.Matches = append(c.Matches, match)
	execute := records.DurationMetric(semconv.ExecuteModel, func(s *step) value { return s.execute })
	execute.Headline = true
	metrics := slices.Concat(
		[]records.Metric[*step]{execute},
		records.StageMetrics(slices.Concat(baseline, candidate)),
		comparedMetrics[*step](measure.OfStep, records.DeviceIDs))
	// A lasting change is sought in the candidate's order: its partners can lie anywhere in the baseline.
	byCandidate := slices.Clone(pairs)
	slices.SortStableFunc(byCandidate, func(a, b pair) int { return cmp.Compare(a.candidate.start, b.candidate.start) })
	for _, metric := range metrics {
		c.addStepMetric(stepGroup(phase), metric, pairs, byCandidate)
	}
}

func stepGroup(phase string) string { return fmt.Sprint(phase, " steps") }

// addStepMetric takes the same pairs in two orders.
func (c *Comparison) addStepMetric(group string, metric records.Metric[*step], byBaseline, byCandidate []pair) {
	before := func(p pair) value { return metric.Of(p.baseline) }
	after := func(p pair) value { return metric.Of(p.candidate) }
	if !slices.ContainsFunc(byBaseline, func(p pair) bool { return before(p).Known() || after(p).Known() }) {
		return
	}
	inBoth := func(all []pair) []pair {
		both := slices.DeleteFunc(slices.Clone(all), func(p pair) bool { return !(before(p) + after(p)).Known() })
		if len(both) == 0 {
			return all // One run at most has the stage, and its value is still worth showing.
		}
		return both
	}
	pairs := inBoth(byBaseline)
	row := newRow(group, metric)
	row.Baseline = records.Gather(pairs, before).Mean()
	row.Candidate = records.Gather(pairs, after).Mean()
	margin := jackknife(pairs, before, after)

	pairs = inBoth(byCandidate)
	growths := records.Gather(split(pairs, sliceCount), func(slice []pair) value {
		return records.Gather(slice, func(p pair) value { return growth(before(p), after(p)) }).Median()
	})
	if part, found := findLastingChange(growths, row.Candidate-row.Baseline); found && len(pairs) >= 2*sliceCount {
		margin = smallerMargin(margin, jackknife(outside(pairs, part), before, after))
	}
	c.add(row, margin)
}

// jackknife returns the margin of the pairs' growth, from leaving out one stretch at a time.
// That weighs each stretch by its total, as the growth itself does.
func jackknife(pairs []pair, before, after func(pair) value) value {
	totalBefore := records.Sum(pairs, before)
	totalAfter := records.Sum(pairs, after)
	whole := growth(totalBefore, totalAfter)
	count := stretchCount(len(pairs), 2)
	return marginOf(whole, records.Gather(split(pairs, count), func(stretch []pair) value {
		restBefore := totalBefore - records.Sum(stretch, before)
		restAfter := totalAfter - records.Sum(stretch, after)
		without := growth(restBefore, restAfter)
		return whole + value(count-1)*(whole-without)
	}))
}
