package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/tune"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/replay"
)

// trial is one start of the server by tune --launch.
type trial struct {
	// Flags is empty for the recorded settings.
	Flags []string `json:"flags"`
	// Predicted is nil for the options of --try, of which there is no model.
	Predicted *judged `json:"predicted"`
	// Measured is nil if there is an Error.
	Measured *measurement `json:"measured"`
	Error    string       `json:"error,omitempty"`
	Log      string       `json:"log"`
	// Resumed is whether an earlier, unfinished run measured it.
	Resumed bool `json:"resumed"`
}

// judged is figures with the share of the requests that met the SLO.
type judged struct {
	predict.Figures
	Met records.Value `json:"met"`
}

type measurement struct {
	judged
	Requests replay.Counts `json:"requests"`
	Warnings []string      `json:"warnings"`
}

// newMeasurement counts a request that failed as one that missed the SLO.
func newMeasurement(result *replay.Result, limits slo.Objectives) measurement {
	answered := records.Value(result.Sent-result.Failed) / records.Value(result.Sent)
	met := tune.MetShare(limits, result.Served.Requests, result.Outcomes) * answered
	return measurement{judged{result.Figures(), met}, result.Counts, result.Warnings()}
}

// UnmarshalJSON keeps an unknown figure, which is written as null, from coming back as zero.
func (m *measurement) UnmarshalJSON(text []byte) error {
	m.Met = records.Unknown
	for _, figure := range m.List() {
		*figure.Value = records.Unknown
	}
	type plain measurement
	return json.Unmarshal(text, (*plain)(m))
}

// planTrials returns the recorded settings, the best few candidates, and the best with each of --try.
// All get the load that the best is predicted to bear, so that they can be compared.
func (o *launchOptions) planTrials(model *predict.Model, result tune.Result, limits slo.Objectives) ([]trial, error) {
	for _, flag := range flagsOf(model, result.Best.Changes) {
		if !strings.HasPrefix(flag, "--") {
			return nil, fmt.Errorf("--launch can only add flags, and --set needs the server to start %s", flag)
		}
	}
	var trials []trial
	add := func(t trial) {
		if !slices.ContainsFunc(trials, func(other trial) bool { return slices.Equal(other.Flags, t.Flags) }) {
			trials = append(trials, t)
		}
	}
	best := result.Candidates[:min(o.candidates, len(result.Candidates))]
	for _, candidate := range append([]tune.Candidate{result.Current}, best...) {
		change := result.Best.Change()
		change.Settings = candidate.Changes
		prediction, err := model.Predict(change)
		if err != nil {
			return nil, err
		}
		load := model.LoadWith(change)
		run, _, err := model.Run(load, change, predict.Trial{})
		if err != nil {
			return nil, err
		}
		met := tune.MetShare(limits, load.Requests, run.Outcomes)
		add(trial{Flags: flagsOf(model, candidate.Changes), Predicted: &judged{prediction.Figures, met}})
	}
	for _, options := range o.tries {
		add(trial{Flags: append(flagsOf(model, result.Best.Changes), options...)})
	}
	return trials, nil
}

// flagsOf returns settings as arguments. Those of a config file become --NAME=VALUE, for a script to put there.
func flagsOf(model *predict.Model, settings predict.Settings) []string {
	if model.Engine.Scheduling.UsesFlags {
		return model.Options(settings)
	}
	flags, byName := []string{}, model.ByName(settings)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		flags = append(flags, fmt.Sprint("--", name, "=", byName[name]))
	}
	return flags
}

// text returns a heading, a line each for predicted and measured under trialColumns, and what else is to be known.
func (t *trial) text() string {
	lines := []string{t.name()}
	if t.Predicted != nil {
		lines = append(lines, t.Predicted.row("predicted"))
	}
	if t.Measured == nil {
		lines = append(lines, "  failed: "+t.Error, "  its log is "+t.Log)
	} else {
		lines = append(lines, t.Measured.row("measured"))
		for _, warning := range t.Measured.Warnings {
			lines = append(lines, "  warning: "+warning)
		}
	}
	if t.Resumed {
		lines = append(lines, "  taken from an earlier run that did not finish")
	}
	var out strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&out, printable(line))
	}
	return out.String()
}

func (t *trial) name() string { return cmp.Or(strings.Join(t.Flags, " "), "the recorded settings") }

const trialLayout = "  %-9s %9s %9s %9s %9s %9s %9s"

var trialColumns = fmt.Sprintf(trialLayout, "", "met SLO", "ttft p50", "ttft p90", "tpot p50", "tpot p90", "tokens/s")

func (j *judged) row(name string) string {
	duration := func(seconds records.Value) string { return (1000 * seconds).Duration() }
	return fmt.Sprintf(trialLayout, name, j.Met.Percent(),
		duration(j.TTFT.P50), duration(j.TTFT.P90), duration(j.TPOT.P50), duration(j.TPOT.P90), j.TokenRate.Short())
}
