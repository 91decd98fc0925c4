package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/explain"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/window"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

type explainOptions struct {
	input input
	json  bool
}

func newExplainCommand() *cobra.Command {
	var options explainOptions
	command := &cobra.Command{
		Use:   "explain PATH... ID",
		Short: "Say where one request's time went",
		Long: "Finds a request in the recordings under each PATH, and says what it waited for and how it compares with like ones.\n" +
			"ID is the response's id, the X-Request-Id, the engine's id, a trace id, or a beginning of one that is unique.",
		Example: "  servingtrace explain prof/ chatcmpl-8f3a\n  servingtrace explain prof/ 4bf92f3577b34da6a3ce929d0e0e4736 --json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("explain needs a recording, and then a request's id")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			paths, id := args[:len(args)-1], args[len(args)-1]
			return options.explain(command.Context(), paths, id, command.OutOrStdout(), newConsole(command.ErrOrStderr()))
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.json, "json", false, "print JSON")
	options.input.addSelectionFlags(flags)
	options.input.addFlags(flags)
	return command
}

func (o *explainOptions) explain(ctx context.Context, paths []string, id string, stdout io.Writer, console *console) error {
	if id == "" {
		return errors.New("the id is empty")
	}
	s := search{id: id, query: explain.NewQuery(id)}
	o.input.narrow, o.input.omit = s.narrow, forFindings
	reader := records.NewReader(records.Consumer{Request: s.add, NeedsDetails: true})
	reading, err := o.input.read(ctx, paths, console, func(_ context.Context, traces ptrace.Traces) error {
		reader.Add(traces)
		return nil
	})
	if err != nil {
		return err
	}
	reader.Close(reading.window)
	request, err := s.choose(console)
	if err != nil {
		return errors.Join(err, incomplete(reading))
	}
	explanation := explain.Request(request, s.requests)
	if o.json {
		err = report.WriteJSON(stdout, explanation)
	} else {
		_, err = io.WriteString(stdout, explanation.String())
	}
	return errors.Join(err, incomplete(reading))
}

// search finds the request that an id names.
type search struct {
	id    string
	query explain.Query
	// selected is the part of the recording in which the request must have begun.
	selected servingtracereceiver.Part
	// requests holds all that were derived.
	requests []*records.Request
}

// candidate is a request that the id fits.
type candidate struct {
	id, trace string
	began     int64
}

func (s *search) add(r *records.Request) { s.requests = append(s.requests, r) }

// narrow finds the id among the requests' beginnings, which is cheap, so that only the time around it is derived.
func (s *search) narrow(survey servingtracereceiver.Survey, selected servingtracereceiver.Part) (servingtracereceiver.Part, error) {
	s.selected = selected
	found, beginnings := s.skim(survey)
	around, part := int64(explain.Surroundings), selected
	switch {
	case len(found) > 0:
		first, last := found[0].began, found[len(found)-1].began
		if last-first > 2*around {
			return part, s.ambiguous(found)
		}
		// On a busy server a shorter time holds enough like requests.
		const enoughBeginnings = 500
		length := min(selected.To, survey.To) - max(selected.From, survey.From)
		around = min(around, max(length/beginnings*enoughBeginnings, around/6))
		part.From, part.To = first-around, last+around+1
	case !survey.HasSpanFiles:
		// It may have been running when the recording began.
		part.To = min(part.To, max(part.From, survey.From)+around)
	}
	return part, nil
}

// skim returns the beginnings that fit best, in order of time, and how many there are in all.
func (s *search) skim(survey servingtracereceiver.Survey) (found []candidate, all int64) {
	best := explain.Prefix
	survey.Beginnings(s.selected.Runs, func(e event.Event) {
		began := cmp.Or(e.Start, e.End)
		if began < s.selected.From || began >= s.selected.To {
			return
		}
		all++
		fit := s.query.FitID(e.Name)
		if e.Details != nil {
			fit = max(fit, s.query.FitID(e.Details.ResponseID))
		}
		if s.query.MayBeTrace() {
			for _, trace := range servingtraceprocessor.PossibleTraces(&e) {
				fit = max(fit, s.query.FitTrace(trace))
			}
		}
		if fit > best {
			best, found = fit, nil
		}
		if fit == best {
			found = append(found, candidate{id: e.Name, began: began})
		}
	})
	slices.SortFunc(found, func(a, b candidate) int { return cmp.Compare(a.began, b.began) })
	// A request can begin twice under one id: in the front end, and in the scheduler.
	lastSeen := map[string]int64{}
	return slices.DeleteFunc(found, func(c candidate) bool {
		repeats := c.began-lastSeen[c.id] < int64(explain.Surroundings)
		lastSeen[c.id] = c.began
		return repeats
	}), all
}

// choose returns the one request that fits, or the slowest of those that one call made.
func (s *search) choose(console *console) (*records.Request, error) {
	found := s.query.Best(slices.DeleteFunc(slices.Clone(s.requests), func(r *records.Request) bool {
		return r.Start < s.selected.From || r.Start >= s.selected.To
	}))
	if len(found) == 0 {
		return nil, fmt.Errorf("no request in the recording has the id %q, or one that begins so. "+
			"Give the id of the response, the X-Request-Id or a trace id, and check the server and the time", s.id)
	}
	slices.SortFunc(found, func(a, b *records.Request) int { return cmp.Compare(a.Start, b.Start) })
	var candidates []candidate
	oneCall := true
	for i, r := range found {
		candidates = append(candidates, candidate{id: r.ID, trace: r.Trace.String(), began: r.Start})
		sameResponse := r.ResponseID != "" && r.ResponseID == found[0].ResponseID
		oneCall = oneCall && (i == 0 || sameResponse && r.ID != found[0].ID && r.Start < found[0].End)
	}
	if !oneCall {
		return nil, s.ambiguous(candidates)
	}
	if len(found) > 1 {
		console.warn(fmt.Sprintf("that call made %d requests; this is the one that ended last", len(found)))
	}
	return slices.MaxFunc(found, func(a, b *records.Request) int { return cmp.Compare(a.End, b.End) }), nil
}

func (s *search) ambiguous(found []candidate) error {
	const shown = 5
	var list strings.Builder
	for _, c := range found[:min(len(found), shown)] {
		fmt.Fprintf(&list, "\n  %s  %q", time.Unix(0, c.began).Format(window.Layout+".000"), c.id)
		if c.trace != "" {
			list.WriteString("  trace " + c.trace)
		}
	}
	if len(found) > shown {
		list.WriteString("\n  and more")
	}
	return fmt.Errorf("%q is ambiguous: give more of the id or a trace id, or choose with --from and --to. It fits:%s", s.id, &list)
}
