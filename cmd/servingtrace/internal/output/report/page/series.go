package page

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// These bound the page's size, however long the run.
const (
	maxPoints     = 3000
	maxSlowPoints = 1000
	maxLoadPoints = 800
	maxLoadLines  = 8
)

// idleMs is the pause between steps from which an engine is drawn as idle.
const idleMs = 100

// timeline is execute_model over time.
type timeline struct {
	Phases  []points   `json:"phases"`
	Slow    []slowStep `json:"slow"`
	Thinned bool       `json:"-"`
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

// load is one scheduler's moments, each with the queue's length, the batch size and KV use.
type load struct {
	Name    string  `json:"name"`
	Points  []point `json:"points"`
	Thinned bool    `json:"-"`
	Omitted int     `json:"-"`
}

func byDuration(a, b *records.Step) int { return cmp.Compare(a.Duration(), b.Duration()) }

func newTimeline(content Content) (t timeline) {
	rec := content.Recording
	pointOf := func(s *records.Step) point {
		return point{secondsInto(rec, s.Execute.Start), s.Duration(), s.BatchSize(), s.Tokens()}
	}
	for _, phase := range records.Phases {
		steps := records.StepsIn(rec.Steps, phase)
		if len(steps) > maxPoints {
			steps = downsample(steps)
			t.Thinned = true
		}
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

// downsample keeps the median and the longest of each group of consecutive steps, so that no spike is lost.
func downsample(steps []*records.Step) (kept []*records.Step) {
	for group := range slices.Chunk(steps, 1+2*len(steps)/maxPoints) {
		sorted := slices.SortedFunc(slices.Values(group), byDuration)
		kept = append(kept, sorted[(len(sorted)-1)/2], sorted[len(sorted)-1])
	}
	return kept
}

func newLoads(rec *records.Recording) (loads []load) {
	mostStepsFirst := func(a, b *records.Scheduler) int { return len(b.Steps) - len(a.Steps) }
	busiest := slices.SortedStableFunc(slices.Values(rec.Schedulers), mostStepsFirst)
	for _, scheduler := range busiest[:min(len(busiest), maxLoadLines)] {
		size := 1 + len(scheduler.Steps)/maxLoadPoints
		l := load{Name: scheduler.String(), Thinned: size > 1, Omitted: max(len(busiest)-maxLoadLines, 0)}
		groups := slices.Collect(slices.Chunk(scheduler.Steps, size))
		for i, group := range groups {
			peaks := point{
				secondsInto(rec, group[0].Execute.Start),
				records.GatherMeasurement(group, measure.Waiting).Max(),
				records.Gather(group, (*records.Step).BatchSize).Max(),
				records.Gather(group, func(s *records.Step) value { return 100 * s.KVUsage() }).Max(),
			}
			l.Points = append(l.Points, peaks)
			// Nothing is known of an idle engine, so the line breaks.
			end := group[len(group)-1].Execute.End
			if i+1 == len(groups) || records.Milliseconds(groups[i+1][0].Start-end) >= idleMs {
				peaks[0] = secondsInto(rec, end)
				l.Points = append(l.Points, peaks, point{peaks[0], records.Unknown, records.Unknown, records.Unknown})
			}
		}
		loads = append(loads, l)
	}
	return loads
}
