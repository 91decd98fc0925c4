package integration_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// delayed returns the processes as if everything had stood still for a while at one moment.
func delayed(processes []testkit.Process, at, by int64) (result []testkit.Process) {
	for _, p := range processes {
		p.Rows = slices.Clone(p.Rows)
		for i := range p.Rows {
			r := &p.Rows[i]
			if r.Start > at {
				r.Start += by
			}
			if r.End > at {
				r.End += by
			}
		}
		result = append(result, p)
	}
	return result
}

func TestAWorkersStallOfAnyLengthIsASlowStep(t *testing.T) {
	for _, stalledStep := range []float64{40, 59} {
		for _, seconds := range []float64{0.8, 1, 45} {
			m := testkit.NewMindIE(1)
			m.Serve(0, 0, 10, 60, "a")
			m.Daemon = byEnd(m.Daemon)
			spans := deriveRows(t, delayed(m.Processes(), testkit.At(2+stalledStep*10+1.15), int64(seconds*1e9))...)

			name := fmt.Sprint(seconds, " s in step ", stalledStep)
			executions := spans.Named("execute_model")
			require.Len(t, executions.Names(), 60, name)
			assert.InDelta(t, seconds+0.008, executions[int(stalledStep)].Seconds(), 1e-6, name)
			assert.Equal(t, true, executions[int(stalledStep)].Attrs[semconv.StepSlow], name)
			request := only(t, spans.Requests("a"))
			assert.NotContains(t, request.Attrs, semconv.Partial, name)
			assert.Equal(t, semconv.SlowSteps, request.Attrs[semconv.Bottleneck], name)
		}
	}
}

// The engine stalls just before a forward pass of a step that decodes.
func TestAStallInARecordingCostsNoStepAndNoRequest(t *testing.T) {
	const stall = 3e9
	for _, name := range []string{"mindie-basic", "mindie-async", "mindie-splitfuse", "mindie-swap", "serve-mp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whole, processes, random := derive(t, testkit.Prof(t, name)), testkit.Load(t, name), seeded(name, 9)
			steps := whole.Named("step")
			for trial := 0; trial < 10; {
				step := steps[random.IntN(len(steps))]
				forwards := step.Descendants().Named("forward")
				if step.Attrs[semconv.StepPhase] != semconv.Decode || step.Number(semconv.StepRequests) < 2 {
					continue
				}
				trial++
				at := forwards[0].Start - 1
				stalled := deriveRows(t, delayed(processes, at, stall)...)
				assert.Zero(t, len(steps)-len(stalled.Named("step")), "steps lost to a stall at %d", at)
				assert.Equal(t, countPartial(whole), countPartial(stalled), "partial requests, with a stall at %d", at)
			}
		})
	}
}

func countPartial(spans testkit.Spans) (count int) {
	for _, request := range spans.Named("request") {
		if request.Attrs[semconv.Partial] == true {
			count++
		}
	}
	return count
}

func TestAPauseThatHidesStepsIsNoStall(t *testing.T) {
	m := testkit.NewMindIE(1)
	m.Serve(0, 0, 10, 300, "a")
	m.Daemon = byEnd(m.Daemon)
	// Recording stops and starts at the same point of two steps, so that the rows around it look like one step's.
	from, to := testkit.At(2+40*10+1.15), testkit.At(2+190*10+1.15)
	spans := deriveRows(t, without(m.Processes(), func(r testkit.Row) bool { return r.End > from && r.End < to })...)
	executions := spans.Named("execute_model")
	require.Len(t, executions.Names(), 300-151)
	for _, execution := range executions {
		assert.InDelta(t, 0.008, execution.Seconds(), 1e-6)
	}
	assert.Equal(t, true, only(t, spans.Requests("a")).Attrs[semconv.Partial])
}
