package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/compare"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/groups"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report"
)

type compareOptions struct {
	input    input
	json     bool
	failOver percentage
}

var sideNames = [2]string{"baseline", "candidate"}

// both holds a result of each recording.
type both[T any] struct {
	Baseline  *T `json:"baseline"`
	Candidate *T `json:"candidate"`
}

// percentage is a flag that insists on its sign: 0.1 could mean 10% or 0.1%.
type percentage struct {
	text  string
	share records.Value
}

func (p *percentage) String() string { return p.text }
func (*percentage) Type() string     { return "percentage" }

func (p *percentage) Set(text string) error {
	digits, hasSign := strings.CutSuffix(text, "%")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if !hasSign || err != nil || number < 0 || !records.Value(number).Known() {
		return errors.New("expected a percentage, such as 10%")
	}
	p.text, p.share = text, records.Value(number/100)
	return nil
}

func newCompareCommand() *cobra.Command {
	var options compareOptions
	command := &cobra.Command{
		Use:   "compare BASELINE CANDIDATE",
		Short: "Say what changed between two recordings",
		Long: "Gives each figure of both recordings, its change, and whether that exceeds the noise.\n" +
			"Steps and their stages are compared at like batch shapes.",
		Example: "  servingtrace compare before/ after/\n  servingtrace compare before/ after/ --fail-over 10% --json",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, paths []string) error {
			return options.compare(command.Context(), paths, command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.json, "json", false, "print JSON")
	flags.Var(&options.failOver, "fail-over", "fail if latency, throughput, step time or the share of answered requests "+
		"is worse by more than this, such as 10%, and more than the noise; exit with 3 if it cannot tell")
	options.input.addBreakdownFlags(flags)
	options.input.addFlags(flags)
	return command
}

func (o *compareOptions) compare(ctx context.Context, paths []string, stdout io.Writer, console *console) error {
	var sides [2]loaded
	var runs [2]compare.Run
	var warnings []string
	for i, side := range sideNames {
		var err error
		sides[i], err = o.input.load(ctx, paths[i:i+1], console, runs[i].Consumer(), nil)
		if err == nil && runs[i].Empty() {
			err = o.input.emptyError(paths[i : i+1])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", side, err)
		}
		runs[i].Window = sides[i].window
		for _, warning := range sides[i].warnings {
			warnings = append(warnings, side+": "+warning)
		}
	}
	result := struct {
		compare.Comparison
		Gate   *compare.Gate      `json:"gate,omitempty"`
		SLO    both[slo.Result]   `json:"slo,omitzero"`
		Groups both[groups.Table] `json:"groups,omitzero"`
	}{
		Comparison: compare.Runs(&runs[0], &runs[1]),
		SLO:        both[slo.Result]{sides[0].table.SLO(), sides[1].table.SLO()},
		Groups:     both[groups.Table]{sides[0].table.Groups(), sides[1].table.Groups()},
	}
	for _, warning := range result.Warnings {
		console.warn(warning)
	}
	result.Warnings = append(warnings, result.Warnings...)
	if o.failOver.text != "" {
		result.Gate = new(result.Comparison.Gate(o.failOver.share))
	}

	var err error
	if o.json {
		err = report.WriteJSON(stdout, result)
	} else {
		var out strings.Builder
		for _, line := range result.Lines() {
			fmt.Fprintln(&out, printable(line))
		}
		for i, side := range sides {
			if text := side.table.BreakdownText(); text != "" {
				fmt.Fprintf(&out, "\n%s:%s", sideNames[i], text)
			}
		}
		_, err = io.WriteString(stdout, out.String())
	}
	if err := errors.Join(err, sides[0].incomplete, sides[1].incomplete, o.enforce(result.Gate, console)); err != nil {
		return err
	}
	return undecided(result.Gate)
}

// errCannotTell ends the command with an exit status of its own.
var errCannotTell = errors.New("--fail-over cannot tell")

func undecided(gate *compare.Gate) error {
	switch {
	case gate == nil || gate.Result != compare.CannotTell:
		return nil
	case gate.Judged == 0:
		return fmt.Errorf("%w: the recordings have too little in common to judge any figure", errCannotTell)
	}
	return fmt.Errorf("%w: record for longer, or send both servers the same requests at the same times", errCannotTell)
}

func (o *compareOptions) enforce(gate *compare.Gate, console *console) error {
	if gate == nil {
		return nil
	}
	for _, figure := range gate.Doubtful {
		console.warn(fmt.Sprintf("%s is over %s, but cannot be told from noise or the arrivals", figure, o.failOver.text))
	}
	for _, steps := range gate.Unpaired {
		console.warn("not judged: " + steps)
	}
	var errs []error
	if len(gate.Failures) > 0 {
		failures := strings.Join(gate.Failures, "\n  ")
		errs = append(errs, fmt.Errorf("worse by more than %s:\n  %s", o.failOver.text, failures))
	}
	if len(gate.Missing) > 0 {
		missing := strings.Join(gate.Missing, "\n  ")
		errs = append(errs, fmt.Errorf("--fail-over: the candidate lacks figures that the baseline has:\n  %s", missing))
	}
	return errors.Join(errs...)
}
