package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/incidents"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const shownRequests = 20

type value = records.Value

// view is what the template shows as text.
type view struct {
	Content
	Subtitle string
	Shown    []incidents.Incident
	// Further holds the smaller incidents, which get a row each.
	Further     []incidents.Incident
	Restarts    []records.Restart
	GroupTables []groupTable
	Tiles       []tile
	Latencies   []latency
	Slowest     []*records.Request
	Schedulers  []schedulerRow
	Workers     []workerRow
}

type tile struct{ Label, Text, Detail string }

type latency struct {
	Label string
	records.Statistics
}

type schedulerRow struct {
	Name                                    string
	Steps, Slow                             int
	Tokens, Batch, Prefill, Decode, KVUsage value
}

type workerRow struct {
	Name            string
	Passes          int
	Prefill, Decode value
}

func newView(content Content) view {
	rec := content.Recording
	v := view{Content: content, Slowest: slowest(rec)}
	if rec.Empty() {
		return v
	}
	totals := rec.Totals()
	start := content.local(rec.Start)
	v.Subtitle = fmt.Sprintf("%s · %s to %s %s · %s", strings.Join(rec.Engines, ", "),
		start.Format(time.DateTime), content.Clock(rec.End), start.Format("MST"), length(1000*totals.Seconds))
	v.Shown = content.ShownIncidents()
	v.Further = content.Incidents[len(v.Shown):]
	v.Restarts, v.GroupTables = rec.Restarts(), groupTables(content)
	v.Tiles = tiles(rec, totals)
	if s := content.SLO; s != nil {
		v.Tiles = append(v.Tiles, tile{"met the SLO", slo.Percent(s.Met), "goodput " + s.Goodput.Short() + " requests/s"})
	}
	for _, metric := range records.Latencies {
		v.addLatency(metric.Label, records.Gather(rec.Requests, metric.Of))
	}
	for _, phase := range records.Phases {
		v.addLatency("execute_model, "+phase, durations(rec.Steps, phase))
	}
	for _, scheduler := range rec.Schedulers {
		v.Schedulers = append(v.Schedulers, newSchedulerRow(scheduler))
	}
	for _, worker := range rec.Workers {
		v.Workers = append(v.Workers, workerRow{
			Name: worker.String(), Passes: len(worker.Forwards),
			Prefill: medianForward(worker, semconv.Prefill), Decode: medianForward(worker, semconv.Decode),
		})
	}
	return v
}

func (v *view) addLatency(label string, sample records.Sample) {
	if len(sample) > 0 {
		v.Latencies = append(v.Latencies, latency{label, sample.Statistics()})
	}
}

func tiles(rec *records.Recording, totals records.Totals) (shown []tile) {
	if totals.Requests > 0 {
		var counts []string
		for _, outcome := range slices.Sorted(maps.Keys(totals.Outcomes)) {
			counts = append(counts, fmt.Sprint(totals.Outcomes[outcome], " ", outcome))
		}
		if totals.Partial > 0 {
			counts = append(counts, fmt.Sprint(totals.Partial, " recorded in part"))
		}
		rate := "not recorded in full"
		if totals.RequestRate.Known() {
			rate = totals.RequestRate.Short() + " requests/s"
		}
		shown = append(shown,
			tile{"requests", fmt.Sprint(totals.Requests), strings.Join(counts, ", ")},
			tile{"output tokens/s", totals.OutputTokenRate.Short(), rate})
		for _, metric := range records.Latencies {
			if metric.Headline {
				shown = append(shown, medianTile(metric.Label, records.Gather(rec.Requests, metric.Of)))
			}
		}
	} else {
		for _, phase := range records.Phases {
			if sample := durations(rec.Steps, phase); len(sample) > 0 {
				shown = append(shown, medianTile(phase+" step", sample))
			}
		}
	}
	if totals.Steps > 0 {
		shown = append(shown, tile{"steps", fmt.Sprint(totals.Steps), fmt.Sprint(totals.Slow, " marked slow")})
	}
	return shown
}

func medianTile(label string, sample records.Sample) tile {
	if len(sample) == 0 {
		return tile{label, records.NoValue, "not recorded"}
	}
	return tile{label, sample.Median().Duration(), "median; p99 " + sample.Percentile(99).Duration()}
}

func durations(steps []*records.Step, phase string) records.Sample {
	return records.Gather(records.StepsIn(steps, phase), (*records.Step).Duration)
}

func slowest(rec *records.Recording) []*records.Request {
	longestFirst := func(a, b *records.Request) int { return cmp.Compare(b.Duration(), a.Duration()) }
	sorted := slices.SortedStableFunc(slices.Values(rec.Requests), longestFirst)
	return sorted[:min(len(sorted), shownRequests)]
}

func newSchedulerRow(scheduler *records.Scheduler) schedulerRow {
	steps := scheduler.Steps
	row := schedulerRow{
		Name: scheduler.String(), Steps: len(steps), Tokens: records.Unknown,
		Batch:   records.Gather(steps, (*records.Step).BatchSize).Mean(),
		Prefill: durations(steps, semconv.Prefill).Median(),
		Decode:  durations(steps, semconv.Decode).Median(),
		KVUsage: 100 * records.Gather(steps, (*records.Step).KVUsage).Max(),
	}
	if tokens := records.Gather(steps, (*records.Step).Tokens); len(tokens) == len(steps) {
		row.Tokens = tokens.Sum()
	}
	for _, step := range steps {
		if step.Slow {
			row.Slow++
		}
	}
	return row
}

func medianForward(worker *records.Worker, phase string) value {
	return records.Gather(worker.Forwards, func(f *records.Forward) value {
		if f.Step.Phase != phase {
			return records.Unknown
		}
		return f.Duration()
	}).Median()
}
