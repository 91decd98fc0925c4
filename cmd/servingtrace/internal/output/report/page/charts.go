package page

import (
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/incidents"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// charts is the data that the scripts draw. Moments are seconds after the run's start.
type charts struct {
	// Origin is the run's start in milliseconds, on a clock that reads the report's time zone as UTC.
	Origin  int64 `json:"origin"`
	Seconds value `json:"seconds"`
	// Edges are those of the bins of Load.
	Edges      []value         `json:"edges"`
	Incidents  []mark          `json:"incidents"`
	Restarts   []mark          `json:"restarts"`
	Idle       [][2]value      `json:"idle"`
	FirstToken []requestPoints `json:"firstToken"`
	PerToken   []requestPoints `json:"perToken"`
	Hosts      []hostRow       `json:"hosts"`
	Budget     []amount        `json:"budget"`
	Waterfall  []waterfall     `json:"waterfall"`
	Timeline   timeline        `json:"timeline"`
	Load       []load          `json:"load"`
	Stages     []stages        `json:"stages"`
	HeatMaps   []heatmap.Map   `json:"heatMaps"`
	Experts    []expertCharts  `json:"experts"`
}

// mark is a stretch of time that is shown in every chart.
type mark struct {
	From  value    `json:"from"`
	To    value    `json:"to"`
	Hosts []string `json:"hosts"`
}

type amount struct {
	Name string `json:"name"`
	Sum  value  `json:"ms"`
}

type waterfall struct {
	ID       string    `json:"id"`
	Link     string    `json:"link"`
	At       value     `json:"at"`
	Owner    string    `json:"owner"`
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
	c := charts{HeatMaps: content.HeatMaps, Experts: newExpertCharts(rec.Experts)}
	if !rec.Empty() {
		c.addTimeCharts(content)
	}
	for _, part := range semconv.BudgetParts {
		if sum := rec.TimeIn(part); sum > 0 {
			c.Budget = append(c.Budget, amount{part, sum})
		}
	}
	for _, r := range slowest(rec) {
		c.Waterfall = append(c.Waterfall, waterfall{
			ID: r.ID, Link: content.Link(r.Trace), At: secondsInto(rec, r.Start), Owner: incidents.Owner(r), Segments: segments(r),
		})
	}
	for _, phase := range records.Phases {
		if split := newStages(phase, records.StepsIn(rec.Steps, phase)); len(split.Stages) > 0 {
			c.Stages = append(c.Stages, split)
		}
	}
	return c
}

func (c *charts) addTimeCharts(content Content) {
	rec, b := content.Recording, newBins(content)
	_, offset := content.local(rec.Start).Zone()
	c.Origin, c.Seconds = rec.Start/1e6+1000*int64(offset), secondsInto(rec, rec.End)
	c.Edges = records.Gather(b, func(edge int64) value { return secondsInto(rec, edge) })
	c.FirstToken = newRequestPoints(content, b, measure.TimeToFirstToken)
	c.PerToken = newRequestPoints(content, b, measure.TimePerOutputToken)
	c.Timeline, c.Load = newTimeline(content, b), newLoads(rec, b)
	c.Hosts, c.Idle = newHostRows(rec), idleStretches(rec)
	for _, i := range content.ShownIncidents() {
		c.Incidents = append(c.Incidents, mark{secondsInto(rec, i.Start.UnixNano()), secondsInto(rec, i.End.UnixNano()), i.Hosts})
	}
	for _, r := range rec.Restarts() {
		c.Restarts = append(c.Restarts, mark{secondsInto(rec, r.From), secondsInto(rec, r.To), []string{r.Host}})
	}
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
