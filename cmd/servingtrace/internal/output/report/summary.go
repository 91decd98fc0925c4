package report

import (
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/groups"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/incidents"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/sweep"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/page"
	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type statistics = map[string]records.Statistics

// summaryFile is summary.json. Programs read it: add keys freely, rename none.
type summaryFile struct {
	Warnings  []string                 `json:"warnings,omitempty"`
	Input     account.Statement        `json:"input,omitzero"`
	Service   *records.Totals          `json:"service,omitempty"`
	Requests  statistics               `json:"requests,omitempty"`
	Budget    map[string]records.Value `json:"request_time_ms,omitempty"`
	Steps     map[string]phaseSummary  `json:"steps,omitempty"`
	SLO       *slo.Result              `json:"slo,omitempty"`
	Groups    *groups.Table            `json:"groups,omitempty"`
	Incidents []incidents.Incident     `json:"incidents"`
	Findings  []findings.Finding       `json:"findings"`
	HeatMaps  []heatmap.Map            `json:"heat_maps,omitempty"`
	Sweep     []sweep.Result           `json:"sweep,omitempty"`
	Timeline  string                   `json:"perfetto_left_out,omitempty"`
}

type phaseSummary struct {
	Execute  records.Statistics `json:"execute_model_ms"`
	Requests records.Statistics `json:"batch_size"`
	Tokens   records.Statistics `json:"tokens"`
	Stages   statistics         `json:"stages_ms,omitempty"`
	Device   statistics         `json:"device_ms,omitempty"`
	// Others holds the measurements that have no key above.
	Others statistics `json:"measurements,omitempty"`
}

func summarize(content page.Content) summaryFile {
	rec := content.Recording
	s := summaryFile{
		Warnings: content.Warnings, Input: content.Input,
		Findings: content.Findings, HeatMaps: content.HeatMaps, Sweep: content.Sweep,
		Incidents: append([]incidents.Incident{}, content.Incidents...), Timeline: content.TimelineNote,
	}
	if rec.Empty() {
		return s
	}
	s.Service = new(rec.Totals())
	s.SLO, s.Groups = content.SLO, content.Groups
	s.Requests = summarizeRequests(rec.Requests)
	s.Budget = map[string]records.Value{}
	for _, part := range semconv.BudgetParts {
		if sum := rec.TimeIn(part); sum > 0 {
			s.Budget[part] = sum
		}
	}
	s.Steps = map[string]phaseSummary{}
	for _, phase := range records.Phases {
		if steps := records.StepsIn(rec.Steps, phase); len(steps) > 0 {
			s.Steps[phase] = summarizePhase(steps)
		}
	}
	return s
}

func summarizeRequests(requests []*records.Request) statistics {
	listed := append([]measure.ID{measure.InputTokens, measure.OutputTokens}, records.LatencyIDs...)
	s := summarizeKnown(requests, records.OtherIDs(measure.OfRequest, listed...))
	// These keys are there even with no values.
	s["input_tokens"] = records.GatherMeasurement(requests, measure.InputTokens).Statistics()
	s["output_tokens"] = records.GatherMeasurement(requests, measure.OutputTokens).Statistics()
	for _, metric := range records.Latencies {
		s[keyOf(metric)] = records.Gather(requests, metric.Of).Statistics()
	}
	return s
}

func summarizePhase(steps []*records.Step) phaseSummary {
	listed := append([]measure.ID{measure.BatchRequests, measure.BatchTokens}, records.DeviceIDs...)
	s := phaseSummary{
		Execute:  records.Gather(steps, (*records.Step).Duration).Statistics(),
		Requests: records.Gather(steps, (*records.Step).BatchSize).Statistics(),
		Tokens:   records.Gather(steps, (*records.Step).Tokens).Statistics(),
		Stages:   statistics{},
		Device:   statistics{},
		Others:   summarizeKnown(steps, records.OtherIDs(measure.OfStep, listed...)),
	}
	for _, metric := range records.StageMetrics(steps) {
		s.Stages[metric.Key] = records.Gather(steps, metric.Of).Statistics()
	}
	for _, metric := range records.DeviceMetrics {
		if sample := records.Gather(steps, metric.Of); len(sample) > 0 {
			s.Device[metric.Key] = sample.Statistics()
		}
	}
	return s
}

// summarizeKnown leaves out a measurement that none of the items has.
func summarizeKnown[T records.Measured](items []T, ids []measure.ID) statistics {
	s := statistics{}
	for _, metric := range records.Metrics[T](ids...) {
		if sample := records.Gather(items, metric.Of); len(sample) > 0 {
			s[keyOf(metric)] = sample.Statistics()
		}
	}
	return s
}

func keyOf[T any](metric records.Metric[T]) string {
	if metric.Unit == measure.Seconds {
		return metric.Key + "_ms"
	}
	return metric.Key
}
