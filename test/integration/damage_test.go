package integration_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// A wrong number is worse than none. So these tests damage each recording, and
// hold every figure that is still given against the whole recording's.

// slack allows for a row that stands in for a lost one, such as a reply for the workers' end.
const slack = 0.012

func falseFigures(whole, damaged testkit.Spans) (faults []string) {
	fault := func(got *testkit.Span, key string, want any) {
		faults = append(faults, fmt.Sprintf("%s should be %v: %v", key, want, got))
	}
	requests, executions := whole.Named("request"), whole.Named("execute_model")
	for _, got := range damaged.Named("request") {
		want := nearest(requests.Requests(got.Attrs[semconv.RequestID].(string)), got)
		if want == nil {
			continue // A probe that lost its mark, or an arrival whose choices were cut.
		}
		keys := []string{semconv.InputTokens, semconv.CachedTokens}
		if got.Attrs[semconv.Outcome] != semconv.Unfinished { // Its counts are those until then.
			keys = append(keys, semconv.Outcome, semconv.Steps, semconv.Preemptions)
			if got.Attrs[semconv.MaxOutputTokens] == nil {
				keys = append(keys, semconv.OutputTokens)
			}
		}
		for key, value := range got.Attrs {
			if slices.Contains(keys, key) && want.Attrs[key] != nil && value != want.Attrs[key] ||
				strings.HasPrefix(key, "gen_ai.latency.") && want.Attrs[key] != nil && math.Abs(got.Number(key)-want.Number(key)) > slack {
				fault(got, key, want.Attrs[key])
			}
		}
	}
	for _, got := range damaged.Named("execute_model") {
		if want := nearest(executions, got); math.Abs(got.Seconds()-want.Seconds()) > slack {
			fault(got, "duration", want.Seconds())
		}
	}
	return faults
}

// nearest returns the span of the same host that overlaps a span most.
func nearest(spans testkit.Spans, to *testkit.Span) (found *testkit.Span) {
	apart := func(s *testkit.Span) int64 {
		return max(s.Start-to.Start, to.Start-s.Start) + max(s.End-to.End, to.End-s.End)
	}
	for _, span := range spans {
		if span.Resource[semconv.HostName] == to.Resource[semconv.HostName] && (found == nil || apart(span) < apart(found)) {
			found = span
		}
	}
	return found
}

func requireNoFalseFigure(t *testing.T, whole testkit.Spans, damage string, processes []testkit.Process) {
	t.Helper()
	faults := falseFigures(whole, deriveRows(t, processes...))
	require.Empty(t, faults[:min(len(faults), 2)], damage)
}

func without(processes []testkit.Process, drop func(testkit.Row) bool) (rest []testkit.Process) {
	for _, p := range processes {
		rest = append(rest, p.Without(drop))
	}
	return rest
}

var damagedRecordings = []string{
	"serve-async", "serve-chunked", "serve-dp", "serve-mp", "serve-preempt", "serve-spec", "offline-nostats",
	"mindie-async", "mindie-basic", "mindie-pd", "mindie-splitfuse-preempt", "mindie-swap",
}

func forEachDamaged(t *testing.T, test func(t *testing.T, name string, whole testkit.Spans, processes []testkit.Process)) {
	for _, name := range damagedRecordings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, derive(t, testkit.Prof(t, name)), testkit.Load(t, name))
		})
	}
}

const damageTrials = 8

func TestAHoleFalsifiesNothing(t *testing.T) {
	forEachDamaged(t, func(t *testing.T, name string, whole testkit.Spans, processes []testkit.Process) {
		random, steps := seeded(name, 5), whole.Named("step")
		first, last := steps[0].End, steps[len(steps)-1].End
		for trial := range damageTrials {
			from := first + random.Int64N(last-first)
			to := from + 1e9 + random.Int64N(5e8)
			switch trial % 4 {
			case 0:
				from, to = 0, min(from, steps[len(steps)-3].Start)
			case 1:
				to = math.MaxInt64
			}
			requireNoFalseFigure(t, whole, fmt.Sprint("a hole from ", from, " to ", to),
				without(processes, func(r testkit.Row) bool { return r.End > from && r.End < to }))
		}
	})
}

func TestABrokenRowFalsifiesNothing(t *testing.T) {
	forEachDamaged(t, func(t *testing.T, name string, whole testkit.Spans, processes []testkit.Process) {
		random := seeded(name, 6)
		for _, kind := range []string{"batchFrameworkProcessing", "modelExec", "detokenize", "Free", "httpRes", "BatchSchedule", "Execute", "sendResponse", "sample"} {
			var rows []*testkit.Row
			for _, p := range processes {
				for i := range p.Rows {
					if p.Rows[i].Name == kind {
						rows = append(rows, &p.Rows[i])
					}
				}
			}
			for range min(len(rows), damageTrials/8) {
				r := rows[random.IntN(len(rows))]
				sound := r.Text
				r.Text = "{"
				requireNoFalseFigure(t, whole, fmt.Sprint("broken: ", kind, r.End, sound), processes)
				r.Text = sound
			}
		}
	})
}

func TestAMissingFileFalsifiesNothing(t *testing.T) {
	forEachDamaged(t, func(t *testing.T, _ string, whole testkit.Spans, processes []testkit.Process) {
		for i, p := range processes {
			if slices.ContainsFunc(p.Rows, func(r testkit.Row) bool { return r.Name == "GenerateOutput" }) && len(processes) > 2 {
				continue // Without MindIE's rank 0, a step rightly ends when another rank is done.
			}
			requireNoFalseFigure(t, whole, fmt.Sprint("without ", p.PID), slices.Delete(slices.Clone(processes), i, i+1))
		}
	})
}

func TestARestartIntoTheSameFilesDoesNotProlongDeadRequests(t *testing.T) {
	killed := derive(t, testkit.Prof(t, "serve-killed"))
	processes := testkit.Load(t, "serve-killed")
	for i, p := range processes {
		for _, r := range p.Rows {
			r.Start, r.End, r.Text = r.Start+60e9, r.End+60e9, strings.ReplaceAll(r.Text, "cmpl-", "cmpl-again-")
			processes[i].Rows = append(processes[i].Rows, r)
		}
	}
	spans := deriveRows(t, processes...)
	for _, before := range killed.Named("request") {
		assert.LessOrEqual(t, only(t, spans.Requests(before.Attrs[semconv.RequestID].(string))).End, before.End)
	}
}
