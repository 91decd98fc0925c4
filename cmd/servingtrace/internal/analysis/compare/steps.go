package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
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

func classOf(s *records.Step) batchClass {
	class := func(size value, classes float64) int {
		if size.Or(0) < 1 {
			return -1
		}
		return int(math.Round(classes * math.Log2(float64(size))))
	}
	return batchClass{
		requests:      int(s.BatchSize()),
		tokens:        class(s.Tokens(), tokenClasses),
		prefillTokens: class(s.PrefillTokens(), tokenClasses),
		context:       class(s.ContextTokens(), contextClasses),
	}
}

func anyBatchKnown(steps []*records.Step) bool {
	return slices.ContainsFunc(steps, func(s *records.Step) bool { return s.BatchSize().Known() })
}

type pair = pairOf[*records.Step]

// pairUp matches steps whose batches are alike, and whose times are certain.
func pairUp(baseline, candidate []*records.Step) []pair {
	usable := func(steps []*records.Step) []*records.Step {
		return slices.DeleteFunc(records.Certain(steps), func(s *records.Step) bool { return !s.BatchSize().Known() })
	}
	return pairAlike(usable(baseline), usable(candidate), classOf)
}

func (c *Comparison) addSteps(phase string, baseline, candidate []*records.Step) {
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
	case len(records.Certain(baseline)) == 0 || len(records.Certain(candidate)) == 0:
		match.Reason = "the recording cannot pin down their times"
	default:
		match.Reason = "no shape is in both runs"
	}
	c.Matches = append(c.Matches, match)
	execute := records.ExecuteMetric
	execute.Headline = true
	metrics := slices.Concat(
		[]records.Metric[*records.Step]{execute},
		records.StageMetrics(slices.Concat(baseline, candidate)),
		comparedMetrics[*records.Step](measure.OfStep, records.DeviceIDs))
	for _, metric := range metrics {
		c.addStepMetric(stepGroup(phase), metric, pairs)
	}
}

func stepGroup(phase string) string { return fmt.Sprint(phase, " steps") }

func (c *Comparison) addStepMetric(group string, metric records.Metric[*records.Step], all []pair) {
	before := func(p pair) value { return metric.Of(p.baseline) }
	after := func(p pair) value { return metric.Of(p.candidate) }
	pairs := slices.DeleteFunc(slices.Clone(all), func(p pair) bool { return !(before(p) + after(p)).Known() })
	if len(pairs) == 0 {
		// One run at most has the stage, and its value is still worth showing.
		pairs = all
	}
	row := newRow(group, metric)
	row.Baseline = records.Gather(pairs, before).Mean()
	row.Candidate = records.Gather(pairs, after).Mean()
	if !row.Baseline.Known() && !row.Candidate.Known() {
		return
	}
	margin := jackknife(pairs, before, after)

	// A lasting change is sought in the candidate's order: its partners can lie anywhere in the baseline.
	pairs = slices.SortedStableFunc(slices.Values(pairs), func(a, b pair) int {
		return cmp.Compare(a.candidate.Execute.Start, b.candidate.Execute.Start)
	})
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
	totalBefore := records.Gather(pairs, before).Sum()
	totalAfter := records.Gather(pairs, after).Sum()
	whole := growth(totalBefore, totalAfter)
	count := stretchCount(len(pairs), 2)
	return marginOf(whole, records.Gather(split(pairs, count), func(stretch []pair) value {
		restBefore := totalBefore - records.Gather(stretch, before).Sum()
		restAfter := totalAfter - records.Gather(stretch, after).Sum()
		without := growth(restBefore, restAfter)
		return whole + value(count-1)*(whole-without)
	}))
}
