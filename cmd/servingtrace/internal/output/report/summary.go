package report

import (
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/sweep"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/page"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type statistics = map[string]records.Statistics

// summaryFile is summary.json. Programs read it: add keys freely, rename none.
type summaryFile struct {
	Warnings []string                 `json:"warnings,omitempty"`
	Service  *records.Service         `json:"service,omitempty"`
	Requests statistics               `json:"requests,omitempty"`
	Budget   map[string]records.Value `json:"request_time_ms,omitempty"`
	Steps    map[string]phaseSummary  `json:"steps,omitempty"`
	Findings []findings.Finding       `json:"findings"`
	HeatMaps []heatmap.Map            `json:"heat_maps,omitempty"`
	Sweep    []sweep.Result           `json:"sweep,omitempty"`
}

type phaseSummary struct {
	Execute  records.Statistics `json:"execute_model_ms"`
	Requests records.Statistics `json:"batch_size"`
	Tokens   records.Statistics `json:"tokens"`
	Stages   statistics         `json:"stages_ms,omitempty"`
	Device   statistics         `json:"device_ms,omitempty"`
}

func summarize(content page.Content) summaryFile {
	run := content.Run
	s := summaryFile{Warnings: content.Warnings, Findings: content.Findings, HeatMaps: content.HeatMaps, Sweep: content.Sweep}
	if run.Empty() {
		return s
	}
	s.Service = new(run.Service())
	s.Requests = statistics{
		"input_tokens":  records.Gather(run.Requests, func(r *records.Request) records.Value { return r.InputTokens }).Statistics(),
		"output_tokens": records.Gather(run.Requests, func(r *records.Request) records.Value { return r.OutputTokens }).Statistics(),
	}
	for _, figure := range records.Latencies {
		s.Requests[figure.Key+"_ms"] = records.Gather(run.Requests, figure.Of).Statistics()
	}
	s.Budget = map[string]records.Value{}
	for _, part := range semconv.BudgetParts {
		if sum := run.Part(part); sum > 0 {
			s.Budget[part] = sum
		}
	}
	s.Steps = map[string]phaseSummary{}
	for _, phase := range records.Phases {
		if steps := records.StepsIn(run.Steps, phase); len(steps) > 0 {
			s.Steps[phase] = summarizePhase(steps)
		}
	}
	return s
}

func summarizePhase(steps []*records.Step) phaseSummary {
	s := phaseSummary{
		Execute:  records.Gather(steps, (*records.Step).Duration).Statistics(),
		Requests: records.Gather(steps, func(s *records.Step) records.Value { return s.Requests }).Statistics(),
		Tokens:   records.Gather(steps, func(s *records.Step) records.Value { return s.Tokens }).Statistics(),
		Stages:   statistics{},
		Device:   statistics{},
	}
	for _, figure := range records.StageFigures(steps) {
		s.Stages[figure.Key] = records.Gather(steps, figure.Of).Statistics()
	}
	for _, figure := range records.DeviceFigures() {
		if sample := records.Gather(steps, figure.Of); len(sample) > 0 {
			s.Device[figure.Key] = sample.Statistics()
		}
	}
	return s
}
