package integration_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// A wrong number is worse than none. So these tests damage each recording, and
// hold every figure that is still given against the whole recording's. Giving
// nothing is no way out: the requests that the damage did not touch must be whole.

func without(processes []testkit.Process, drop func(testkit.Row) bool) (rest []testkit.Process) {
	for _, p := range processes {
		rest = append(rest, p.Without(drop))
	}
	return rest
}

var damagedRecordings = []string{
	"serve-async", "serve-chunked", "serve-dp", "serve-mp", "serve-preempt", "serve-spec", "offline-nostats",
	"mindie-async", "mindie-basic", "mindie-pd", "mindie-splitfuse-preempt", "mindie-swap",
	"sglang-mixed", "sglang-retract", "sglang-no-overlap", "sglang-0.5.18",
}

func forEachDamaged(t *testing.T, test func(t *testing.T, name string, c *damageCheck, processes []testkit.Process)) {
	for _, name := range damagedRecordings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, newDamageCheck(t, derive(t, testkit.Prof(t, name))), testkit.Load(t, name))
		})
	}
}

const damageTrials = 8

// schedulerRows are the kinds of row that list a step's members. A request in one of them must get a span.
var schedulerRows = []string{"batchFrameworkProcessing", "modelExec", "BatchSchedule", "scheduled"}

func TestAHoleFalsifiesNothing(t *testing.T) {
	forEachDamaged(t, func(t *testing.T, name string, c *damageCheck, processes []testkit.Process) {
		random, steps := seeded(name, 5), c.whole.Named("step")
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
			rest := without(processes, func(r testkit.Row) bool { return r.End > from && r.End < to })
			c.check(fmt.Sprint("a hole from ", from, " to ", to), deriveRows(t, rest...), survivors{whole: c.farFrom(from, to)})
		}
	})
}

func TestABrokenRowFalsifiesNothing(t *testing.T) {
	forEachDamaged(t, func(t *testing.T, name string, c *damageCheck, processes []testkit.Process) {
		random := seeded(name, 6)
		for _, kind := range []string{
			"batchFrameworkProcessing", "modelExec", "detokenize", "Free", "httpRes", "BatchSchedule", "Execute", "sendResponse", "sample",
			"postprocess", "DecodeEnd",
		} {
			var rows []*testkit.Row
			for _, p := range processes {
				for i := range p.Rows {
					if p.Rows[i].Name == kind {
						rows = append(rows, &p.Rows[i])
					}
				}
			}
			for range min(len(rows), 2) {
				r := rows[random.IntN(len(rows))]
				sound := r.Text
				r.Text = "{"
				want := survivors{whole: c.farFrom(r.Start, r.End), present: c.namedIn(processes, schedulerRows...)}
				c.check(fmt.Sprint("broken: ", kind, r.End, sound), deriveRows(t, processes...), want)
				r.Text = sound
			}
		}
	})
}

func TestAMissingFileFalsifiesNothing(t *testing.T) {
	forEachDamaged(t, func(t *testing.T, _ string, c *damageCheck, processes []testkit.Process) {
		for i, p := range processes {
			if slices.ContainsFunc(p.Rows, func(r testkit.Row) bool { return r.Name == "GenerateOutput" }) && len(processes) > 2 {
				continue // Without MindIE's rank 0, a step rightly ends when another rank is done.
			}
			rest := slices.Delete(slices.Clone(processes), i, i+1)
			c.check(fmt.Sprint("without ", p.PID), deriveRows(t, rest...), survivors{present: c.namedIn(rest, schedulerRows...)})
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
