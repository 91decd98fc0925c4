package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/internal/records"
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
	c.Matches = append(c.Matches, Match{phase, len(pairs), len(baseline), len(candidate)})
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
	befores, afters := records.Gather(pairs, before), records.Gather(pairs, after)
	row := Row{Group: group, Figure: figure.Label, Unit: "ms", Baseline: befores.Mean(), Candidate: afters.Mean(), Gated: figure.Headline}

	// A jackknife, since stretches of large batches weigh far more than the others.
	totalBefore, totalAfter := befores.Sum(), afters.Sum()
	whole, count := growth(totalBefore, totalAfter), stretchCount(len(pairs), 2)
	growths := records.Gather(cut(pairs, count), func(stretch []pair) value {
		without := growth(totalBefore-records.Gather(stretch, before).Sum(), totalAfter-records.Gather(stretch, after).Sum())
		return whole + value(count-1)*(whole-without)
	})
	c.add(row, marginOf(whole, growths))
}
