package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const shownRequests = 20

type value = records.Value

// view is what the template shows as text.
type view struct {
	Content
	Subtitle   string
	Tiles      []tile
	Latencies  []latency
	Slowest    []*records.Request
	Schedulers []schedulerRow
	Workers    []workerRow
}

type tile struct{ Label, Figure, Detail string }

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
	run := content.Run
	v := view{Content: content, Slowest: slowest(run)}
	if run.Empty() {
		return v
	}
	service := run.Service()
	v.Subtitle = fmt.Sprintf("%s · %s · %s", strings.Join(run.Engines, ", "),
		time.Unix(0, run.Start).Format("2006-01-02 15:04:05 MST"), (1000 * service.Seconds).Duration())
	v.Tiles = tiles(run, service)
	for _, figure := range records.Latencies {
		v.addLatency(figure.Label, records.Gather(run.Requests, figure.Of))
	}
	for _, phase := range records.Phases {
		v.addLatency("execute_model, "+phase, durations(run.Steps, phase))
	}
	for _, scheduler := range run.Schedulers {
		v.Schedulers = append(v.Schedulers, newSchedulerRow(scheduler))
	}
	for _, worker := range run.Workers {
		v.Workers = append(v.Workers, workerRow{
			worker.String(), len(worker.Forwards), medianForward(worker, semconv.Prefill), medianForward(worker, semconv.Decode),
		})
	}
	return v
}

func (v *view) addLatency(label string, sample records.Sample) {
	if len(sample) > 0 {
		v.Latencies = append(v.Latencies, latency{label, sample.Statistics()})
	}
}

func tiles(run *records.Run, service records.Service) (shown []tile) {
	if service.Requests > 0 {
		var counts []string
		for _, outcome := range slices.Sorted(maps.Keys(service.Outcomes)) {
			counts = append(counts, fmt.Sprint(service.Outcomes[outcome], " ", outcome))
		}
		if service.Partial > 0 {
			counts = append(counts, fmt.Sprint(service.Partial, " recorded in part"))
		}
		rate := "not recorded in full"
		if service.RequestRate.Known() {
			rate = service.RequestRate.Short() + " requests/s"
		}
		shown = append(shown,
			tile{"requests", fmt.Sprint(service.Requests), strings.Join(counts, ", ")},
			tile{"output tokens/s", service.OutputTokenRate.Short(), rate})
		for _, figure := range records.Latencies {
			if figure.Headline {
				shown = append(shown, medianTile(figure.Label, records.Gather(run.Requests, figure.Of)))
			}
		}
	} else {
		for _, phase := range records.Phases {
			if sample := durations(run.Steps, phase); len(sample) > 0 {
				shown = append(shown, medianTile(phase+" step", sample))
			}
		}
	}
	if service.Steps > 0 {
		shown = append(shown, tile{"steps", fmt.Sprint(service.Steps), fmt.Sprint(service.Slow, " marked slow")})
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

func slowest(run *records.Run) []*records.Request {
	sorted := slices.SortedStableFunc(slices.Values(run.Requests), func(a, b *records.Request) int { return cmp.Compare(b.Duration(), a.Duration()) })
	return sorted[:min(len(sorted), shownRequests)]
}

func newSchedulerRow(scheduler *records.Scheduler) schedulerRow {
	steps := scheduler.Steps
	row := schedulerRow{
		Name: scheduler.String(), Steps: len(steps), Tokens: records.Unknown,
		Batch:   records.Gather(steps, func(s *records.Step) value { return s.Requests }).Mean(),
		Prefill: durations(steps, semconv.Prefill).Median(),
		Decode:  durations(steps, semconv.Decode).Median(),
		KVUsage: 100 * records.Gather(steps, func(s *records.Step) value { return s.KVUsage }).Max(),
	}
	if tokens := records.Gather(steps, func(s *records.Step) value { return s.Tokens }); len(tokens) == len(steps) {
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
	return records.Gather(worker.Forwards, func(f records.Forward) value {
		if f.Step.Phase != phase {
			return records.Unknown
		}
		return f.Duration()
	}).Median()
}
