package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Sizes are alike if they fall in one of so many classes between a number and its double.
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

type shape struct{ requests, tokens, prefillTokens, context int }

func shapeOf(s *records.Step) shape {
	class := func(size value, classes float64) int {
		if size.Or(0) < 1 {
			return -1
		}
		return int(math.Round(classes * math.Log2(float64(size))))
	}
	return shape{int(s.Requests), class(s.Tokens, tokenClasses), class(s.PrefillTokens, tokenClasses), class(s.ContextTokens, contextClasses)}
}

func anyShaped(steps []*records.Step) bool {
	return slices.ContainsFunc(steps, func(s *records.Step) bool { return s.Requests.Known() })
}

type pair struct{ baseline, candidate *records.Step }

// pairUp matches steps of like shape, in the baseline's order. Where one run
// has more of a shape, they are taken at even distances.
func pairUp(baseline, candidate []*records.Step) (pairs []pair) {
	group := func(steps []*records.Step) map[shape][]*records.Step {
		groups := map[shape][]*records.Step{}
		for _, step := range steps {
			if step.Requests.Known() {
				groups[shapeOf(step)] = append(groups[shapeOf(step)], step)
			}
		}
		return groups
	}
	candidates := group(candidate)
	for shape, before := range group(baseline) {
		after := candidates[shape]
		count := min(len(before), len(after))
		for i := range count {
			pick := func(steps []*records.Step) *records.Step { return steps[(2*i+1)*len(steps)/(2*count)] }
			pairs = append(pairs, pair{pick(before), pick(after)})
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int {
		return cmp.Or(cmp.Compare(a.baseline.Execute.Start, b.baseline.Execute.Start), slices.Compare(a.baseline.Trace[:], b.baseline.Trace[:]))
	})
	return pairs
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
	case !anyShaped(baseline) || !anyShaped(candidate):
		match.Reason = "the recording does not give their batch sizes, so like steps cannot be found"
	default:
		match.Reason = "no shape is in both runs"
	}
	c.Matches = append(c.Matches, match)
	figures := slices.Concat(
		[]records.Figure[*records.Step]{{Label: semconv.ExecuteModel, Of: (*records.Step).Duration, Headline: true}},
		records.StageFigures(slices.Concat(baseline, candidate)), records.DeviceFigures())
	for _, figure := range figures {
		c.addStepFigure(stepGroup(phase), figure, pairs)
	}
}

func stepGroup(phase string) string { return fmt.Sprint(phase, " steps") }

func (c *Comparison) addStepFigure(group string, figure records.Figure[*records.Step], all []pair) {
	before := func(p pair) value { return figure.Of(p.baseline) }
	after := func(p pair) value { return figure.Of(p.candidate) }
	pairs := slices.DeleteFunc(slices.Clone(all), func(p pair) bool { return !(before(p) + after(p)).Known() })
	if len(pairs) == 0 {
		// One run at most has the stage, and its value is still worth showing.
		pairs = all
	}
	row := Row{
		Group: group, Figure: figure.Label, Unit: "ms", Gated: figure.Headline,
		Baseline: records.Gather(pairs, before).Mean(), Candidate: records.Gather(pairs, after).Mean(),
	}
	margin := jackknife(pairs, before, after)

	// A shift is a time of the candidate's, whose steps may be paired with ones from all over the baseline.
	pairs = slices.SortedStableFunc(slices.Values(pairs), func(a, b pair) int { return cmp.Compare(a.candidate.Execute.Start, b.candidate.Execute.Start) })
	growths := records.Gather(cut(pairs, sliceCount), func(slice []pair) value {
		return records.Gather(slice, func(p pair) value { return growth(before(p), after(p)) }).Median()
	})
	if part, found := findShift(growths, row.Candidate-row.Baseline); found && len(pairs) >= 2*sliceCount {
		margin = lesser(margin, jackknife(outside(pairs, part), before, after))
	}
	c.add(row, margin)
}

// jackknife returns the margin of the pairs' growth. Stretches of large batches weigh far more than the others.
func jackknife(pairs []pair, before, after func(pair) value) value {
	totalBefore, totalAfter := records.Gather(pairs, before).Sum(), records.Gather(pairs, after).Sum()
	whole, count := growth(totalBefore, totalAfter), stretchCount(len(pairs), 2)
	return marginOf(whole, records.Gather(cut(pairs, count), func(stretch []pair) value {
		without := growth(totalBefore-records.Gather(stretch, before).Sum(), totalAfter-records.Gather(stretch, after).Sum())
		return whole + value(count-1)*(whole-without)
	}))
}
