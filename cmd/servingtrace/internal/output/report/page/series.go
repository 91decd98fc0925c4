package page

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

const maxSlowPoints = 1000

// timeline is execute_model over time.
type timeline struct {
	Phases []points   `json:"phases"`
	Slow   []slowStep `json:"slow"`
	// SlowOmitted counts the shorter slow steps that are not marked.
	SlowOmitted int `json:"-"`
}

type points struct {
	Phase  string  `json:"phase"`
	Points []point `json:"points"`
}

// point is a step's moment, duration, requests and tokens.
type point [4]value

type slowStep struct {
	Point    point  `json:"value"`
	Expected value  `json:"expected"`
	Stage    string `json:"stage"`
	Suspect  string `json:"suspect"`
	Link     string `json:"link"`
}

func byDuration(a, b *records.Step) int { return cmp.Compare(a.Duration(), b.Duration()) }

func newTimeline(content Content, b bins) (t timeline) {
	rec := content.Recording
	pointOf := func(s *records.Step) point {
		return point{secondsInto(rec, s.Execute.Start), s.Duration(), s.BatchSize(), s.Tokens()}
	}
	for _, phase := range records.Phases {
		steps := records.StepsIn(rec.Steps, phase)
		steps = downsample(steps, b, func(s *records.Step) int64 { return s.Execute.Start }, (*records.Step).Duration)
		series := points{Phase: phase}
		for _, step := range steps {
			series.Points = append(series.Points, pointOf(step))
		}
		if len(steps) > 0 {
			t.Phases = append(t.Phases, series)
		}
	}
	slow := slices.DeleteFunc(slices.Clone(rec.Steps), func(s *records.Step) bool { return !s.Slow })
	slices.SortStableFunc(slow, byDuration)
	t.SlowOmitted = max(len(slow)-maxSlowPoints, 0)
	for _, step := range slow[t.SlowOmitted:] {
		t.Slow = append(t.Slow, slowStep{
			Point: pointOf(step), Expected: step.Expected(),
			Stage: step.SlowStage, Suspect: step.Suspect, Link: content.Link(step.Trace),
		})
	}
	return t
}
