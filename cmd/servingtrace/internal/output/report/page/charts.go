package page

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// charts is the data that the scripts draw. Moments are seconds after the run's start.
type charts struct {
	Seconds   value         `json:"seconds"`
	Budget    []amount      `json:"budget"`
	Waterfall []waterfall   `json:"waterfall"`
	Timeline  timeline      `json:"timeline"`
	Load      []load        `json:"load"`
	Stages    []stages      `json:"stages"`
	HeatMaps  []heatmap.Map `json:"heatMaps"`
}

type amount struct {
	Name string `json:"name"`
	Sum  value  `json:"ms"`
}

type waterfall struct {
	ID       string    `json:"id"`
	Link     string    `json:"link"`
	Segments []segment `json:"segments"`
}

// segment is in milliseconds after the request's start.
type segment struct {
	Name  string `json:"name"`
	From  value  `json:"from"`
	To    value  `json:"to"`
	Delay bool   `json:"delay"`
}

type stages struct {
	Phase   string  `json:"phase"`
	Steps   int     `json:"steps"`
	Execute value   `json:"execute"`
	Stages  []stage `json:"stages"`
}

type stage struct {
	Name string `json:"name"`
	// Traced is whether it comes from a torch trace, and so is no further part of the step.
	Traced bool `json:"traced"`
	records.Statistics
}

func newCharts(content Content) charts {
	rec := content.Recording
	c := charts{
		Seconds: secondsInto(rec, rec.End), HeatMaps: content.HeatMaps,
		Timeline: newTimeline(content), Load: newLoads(rec),
	}
	for _, part := range semconv.BudgetParts {
		if sum := rec.TimeIn(part); sum > 0 {
			c.Budget = append(c.Budget, amount{part, sum})
		}
	}
	for _, r := range slowest(rec) {
		c.Waterfall = append(c.Waterfall, waterfall{r.ID, content.Link(r.Trace), segments(r)})
	}
	for _, phase := range records.Phases {
		if split := newStages(phase, records.StepsIn(rec.Steps, phase)); len(split.Stages) > 0 {
			c.Stages = append(c.Stages, split)
		}
	}
	return c
}

func secondsInto(rec *records.Recording, at int64) value {
	return records.Milliseconds(at-rec.Start) / 1000
}

func segments(r *records.Request) (all []segment) {
	add := func(intervals []records.Interval, delay bool) {
		for _, i := range intervals {
			from, to := records.Milliseconds(i.Start-r.Start), records.Milliseconds(i.End-r.Start)
			all = append(all, segment{i.Name, from, to, delay})
		}
	}
	if len(r.Phases) == 0 {
		add([]records.Interval{{Name: semconv.Unrecorded, Start: r.Start, End: r.End}}, false)
	}
	add(r.Phases, false)
	add(r.Delays, true)
	return all
}

func newStages(phase string, steps []*records.Step) stages {
	split := stages{Phase: phase, Steps: len(steps), Execute: records.Gather(steps, (*records.Step).Duration).Mean()}
	metrics := records.StageMetrics(steps)
	if len(metrics) == 1 {
		// Without the workers' spans, scheduling is all that can be told apart.
		metrics = append(metrics, records.ExecuteMetric)
	}
	for i, metric := range slices.Concat(metrics, records.DeviceMetrics) {
		if sample := records.Gather(steps, metric.Of); len(sample) > 0 {
			split.Stages = append(split.Stages, stage{metric.Label, i >= len(metrics), sample.Statistics()})
		}
	}
	return split
}
