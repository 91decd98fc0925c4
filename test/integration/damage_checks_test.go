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

// damageCheck holds the spans of damaged files against those of the whole recording.
type damageCheck struct {
	t     *testing.T
	whole testkit.Spans
	// spared counts the requests that had to survive.
	spared int
}

// newDamageCheck fails the test if no request had to survive, as empty output would then pass.
func newDamageCheck(t *testing.T, whole testkit.Spans) *damageCheck {
	c := &damageCheck{t: t, whole: whole}
	t.Cleanup(func() { assert.Positive(t, c.spared, "no request had to survive any damage") })
	return c
}

// survivors says what must be left after some damage.
type survivors struct {
	// whole requests keep every figure.
	whole testkit.Spans
	// present requests still have a span, which may lack figures.
	present testkit.Spans
}

// check requires that no figure is false, and that the survivors are there.
func (c *damageCheck) check(damage string, damaged testkit.Spans, want survivors) {
	c.t.Helper()
	c.spared += len(want.whole) + len(want.present)
	faults := slices.Concat(falseFigures(c.whole, damaged), want.losses(damaged))
	require.Empty(c.t, faults[:min(len(faults), 2)], damage)
}

// farFrom returns the requests that ended before a time range or began after it.
func (c *damageCheck) farFrom(from, to int64) testkit.Spans {
	// A request's last rows, such as the freeing of its blocks, can follow its span's end.
	const margin = 100e6
	return slices.DeleteFunc(c.whole.Named("request"), func(request *testkit.Span) bool {
		end := request.End
		if request.Attrs[semconv.Outcome] != semconv.Completed {
			end += 2e9 // Its outcome rests on no response following, and a damaged row could be that response.
		}
		return end+margin > from && request.Start-margin < to
	})
}

// namedIn returns the requests whose id stands in a row of one of some kinds.
func (c *damageCheck) namedIn(processes []testkit.Process, kinds ...string) testkit.Spans {
	return slices.DeleteFunc(c.whole.Named("request"), func(request *testkit.Span) bool {
		quoted := fmt.Sprintf("%q", request.Attrs[semconv.RequestID])
		names := func(r testkit.Row) bool { return slices.Contains(kinds, r.Name) && strings.Contains(r.Text, quoted) }
		return !slices.ContainsFunc(processes, func(p testkit.Process) bool {
			sameHost := p.LinesFile != "" || p.Host == request.Resource[semconv.HostName]
			return sameHost && slices.ContainsFunc(p.Rows, names)
		})
	})
}

// counts are the figures of a request that are exact. Its latencies may be off by slack.
var counts = []string{
	semconv.InputTokens, semconv.CachedTokens, semconv.OutputTokens, semconv.Outcome, semconv.Steps, semconv.Preemptions,
}

func isLatency(key string) bool { return strings.HasPrefix(key, "gen_ai.latency.") }

// losses lists the survivors and the figures that are missing. Their values are for falseFigures to check.
func (s survivors) losses(damaged testkit.Spans) (faults []string) {
	requests := damaged.Named("request")
	for i, want := range slices.Concat(s.whole, s.present) {
		got := nearest(requests.Requests(want.Attrs[semconv.RequestID].(string)), want)
		if got == nil {
			faults = append(faults, fmt.Sprint("lost: ", want))
			continue
		}
		if i >= len(s.whole) {
			continue
		}
		if got.Attrs[semconv.Partial] != want.Attrs[semconv.Partial] {
			faults = append(faults, fmt.Sprint("partial: ", got))
		}
		for key := range want.Attrs {
			if (slices.Contains(counts, key) || isLatency(key)) && got.Attrs[key] == nil {
				faults = append(faults, fmt.Sprintf("%s is lost: %v", key, got))
			}
		}
	}
	return faults
}

// slack allows for a row that stands in for a lost one, such as a reply for the workers' end.
const slack = 0.012

// falseFigures lists the figures that the damaged files give, and that differ from the whole recording's.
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
			wrongCount := slices.Contains(keys, key) && value != want.Attrs[key]
			wrongLatency := isLatency(key) && math.Abs(got.Number(key)-want.Number(key)) > slack
			if want.Attrs[key] != nil && (wrongCount || wrongLatency) {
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

func TestTheDamageChecksNoticeLostAndFalseFigures(t *testing.T) {
	whole := derive(t, testkit.Prof(t, "serve-chunked"))
	requests := whole.Named("request")
	assert.Empty(t, survivors{whole: requests}.losses(whole))
	assert.Empty(t, falseFigures(whole, whole))
	assert.Len(t, survivors{whole: requests}.losses(nil), len(requests))
	assert.Len(t, survivors{present: requests}.losses(nil), len(requests))

	changed := derive(t, testkit.Prof(t, "serve-chunked"))
	first := changed.Named("request")[0]
	delete(first.Attrs, semconv.InputTokens)
	first.Attrs[semconv.Partial] = true
	assert.Len(t, survivors{whole: requests}.losses(changed), 2)
	assert.Empty(t, survivors{present: requests}.losses(changed))

	first.Attrs[semconv.Steps] = int64(first.Number(semconv.Steps)) + 1
	first.Attrs[semconv.EndToEnd] = first.Number(semconv.EndToEnd) + 2*slack
	changed.Named("execute_model")[0].End += 2 * slack * 1e9
	assert.Len(t, falseFigures(whole, changed), 3)
}
