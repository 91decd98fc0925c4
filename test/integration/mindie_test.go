package integration_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func daemonOf(t *testing.T, recording string) (daemons []testkit.Process) {
	return slices.DeleteFunc(testkit.Load(t, recording), func(p testkit.Process) bool { return p.Meta["Role"] == "" })
}

func byEnd(p testkit.Process) testkit.Process {
	slices.SortStableFunc(p.Rows, func(a, b testkit.Row) int { return cmp.Compare(a.End, b.End) })
	return p
}

func TestMindIEStepsHoldEachRanksStages(t *testing.T) {
	for _, name := range []string{"mindie-basic", "mindie-async", "mindie-pd"} {
		for _, step := range derive(t, testkit.Prof(t, name)).Named("step") {
			for _, stage := range []string{"GetInputMetadata", "preprocess", "forward", "sample"} {
				require.Len(t, step.Descendants().Named(stage), 2, "%s of %s", stage, name)
			}
			assert.Positive(t, step.Number(semconv.StepFreeBlocks))
			assert.Contains(t, step.Attrs, semconv.StepWaiting)
		}
	}
}

func TestWithOnlyTheDaemonsFileStepsEndAtTheReply(t *testing.T) {
	for _, name := range []string{"mindie-basic", "mindie-pd", "mindie-splitfuse"} {
		whole, alone := derive(t, testkit.Prof(t, name)), deriveRows(t, daemonOf(t, name)...)
		want, got := whole.Named("execute_model"), alone.Named("execute_model")
		require.Len(t, got.Names(), len(want), name)
		var late []float64
		for i := range want {
			assert.GreaterOrEqual(t, got[i].End, want[i].End, name)
			late = append(late, got[i].Seconds()-want[i].Seconds())
		}
		assert.Less(t, testkit.Median(late), 0.002, name)
		assert.Len(t, alone.Named("prefill").Names(), len(whole.Named("prefill")))
	}
}

func TestAnAsynchronousDaemonAloneGivesNoStepTimes(t *testing.T) {
	spans := deriveRows(t, daemonOf(t, "mindie-async")...)
	assert.Empty(t, spans.Named("execute_model").Names())
	require.Len(t, spans.Named("request"), 30)
	for _, request := range spans.Named("request") {
		assert.NotContains(t, request.Attrs, semconv.TimeToFirstToken)
		assert.Contains(t, request.Attrs, semconv.TimeInQueue)
		assert.Contains(t, request.Attrs, semconv.OutputTokens)
	}
}

func TestAnAbortIsToldFromAStopAndAnEnd(t *testing.T) {
	spans := derive(t, testkit.Prof(t, "mindie-preempt"))
	for id, outcome := range map[int]string{0: "completed", 3: "aborted", 9: "stopped", 17: "aborted"} {
		assert.Equal(t, outcome, only(t, spans.Requests(fmt.Sprint("endpoint_common_", id))).Attrs[semconv.Outcome])
	}
}

func TestDroppedWorkerRowsShiftNoLaterStep(t *testing.T) {
	for _, name := range []string{"mindie-preempt", "mindie-async"} {
		whole := derive(t, testkit.Prof(t, name)).Named("execute_model")
		hit := whole[40]
		for _, dropped := range []string{"forward", "sample", "forward sample postprocess"} {
			processes := testkit.Load(t, name)
			for i, p := range processes {
				processes[i] = p.Without(func(r testkit.Row) bool {
					return strings.Contains(dropped, r.Name) && r.Start > hit.Start && r.Start < hit.End
				})
			}
			got := deriveRows(t, processes...).Named("execute_model")
			for back := 1; back < len(whole)-42; back++ {
				require.Equal(t, whole[len(whole)-back].End, got[len(got)-back].End, "%s without %s", name, dropped)
			}
		}
	}
}

func TestWarmUpStepsAndDummyBatchesAreNoSteps(t *testing.T) {
	m := testkit.NewMindIE(1)
	for _, at := range []float64{-300, -200} {
		m.Workers[0].Add("forward", at, at+50, `{"type": 2, "rid": [{"rid": "None"}]}`)
		m.Workers[0].Add("sample", at+50, at+51, `{"type": 2}`)
	}
	m.Daemon.Add("BatchSchedule", -100, -99, `{"type":2,"rid":[{"rid":"dummy","iter":0,"num_scheduled_tokens=":1}],"batchType":4}`)
	m.Daemon.Add("ExecuteDummy", -99, -98, `{"type":2}`)
	m.Serve(0, 0, 10, 3, "a")
	spans := deriveRows(t, m.Processes()...)
	assert.Len(t, spans.Named("request"), 1)
	require.Len(t, spans.Named("execute_model"), 3)
	for _, execution := range spans.Named("execute_model") {
		assert.InDelta(t, 0.008, execution.Seconds(), 1e-8)
	}
}

func TestSeveralRanksInOneDaemon(t *testing.T) {
	m := testkit.NewMindIE(2)
	m.Serve(0, 0, 10, 9, "a")
	m.Serve(1, 3, 25, 4, "b")
	m.Daemon = byEnd(m.Daemon)
	spans := deriveRows(t, m.Processes()...)

	lengths := map[any][]string{}
	for _, step := range spans.Named("step") {
		execution := step.Child("execute_model")
		rank := step.Attrs[semconv.DataParallelRank]
		lengths[rank] = append(lengths[rank], fmt.Sprintf("%.3f by %d", execution.Seconds(), execution.Child("forward").Attrs[semconv.ProcessID]))
		assert.Equal(t, 0.25, step.Attrs[semconv.StepCacheUsage])
	}
	assert.Equal(t, map[any][]string{"0": slices.Repeat([]string{"0.008 by 21"}, 9), "1": slices.Repeat([]string{"0.023 by 22"}, 4)}, lengths)
	assert.InDelta(t, 0.075, only(t, spans.Requests("b")).Attrs[semconv.TimeInDecode], 1e-8)
}

func TestSpeculativeStepsAreNoGapButAHoleIs(t *testing.T) {
	for pause, partial := range map[float64]any{0: nil, 2000: true} {
		m := testkit.NewMindIE(1)
		m.Arrive(0, "a")
		m.Step(0, 2, 10, member("a", 0, 8, 0, 0))
		m.Step(0, 11, 20, member("a", 1, 4, 0, 0))
		m.Step(0, 21+pause, 30+pause, member("a", 5, 4, 0, 0))
		m.Complete(31+pause, "a", 7)
		spans := deriveRows(t, m.Processes()...)
		request := only(t, spans.Named("request"))
		assert.Equal(t, partial, request.Attrs[semconv.Partial])
		assert.EqualValues(t, 7, request.Attrs[semconv.OutputTokens])
		assert.Equal(t, "decode", spans.Named("step")[2].Attrs[semconv.StepPhase])
	}
}

func TestAnIDWithAQuoteCostsNoOtherRequest(t *testing.T) {
	m := testkit.NewMindIE(1)
	ids := []string{"a", `say "hi"`, `back\`, "18446744073709551615"}
	m.Serve(0, 0, 10, 3, ids...)
	spans := deriveRows(t, m.Processes()...)
	for _, id := range ids {
		assert.InDelta(t, 0.020, only(t, spans.Requests(id)).Attrs[semconv.TimeInDecode], 1e-8, id)
	}
}

func TestAFilteredRecordingGivesNoFalseCounts(t *testing.T) {
	c := newDamageCheck(t, derive(t, testkit.Prof(t, "mindie-swap")))
	processes := testkit.Load(t, "mindie-swap")
	for _, filtered := range [][]string{{"BatchSchedule", "Execute", "Enqueue", "Queue"}, {"Allocate", "AppendSlot", "SwapOut", "SwapIn", "Free"}} {
		rest := without(processes, func(r testkit.Row) bool { return slices.Contains(filtered, r.Name) })
		c.check(filtered[0], deriveRows(t, rest...), survivors{present: c.whole.Named("request")})
	}
}

func TestIDsThatRecurAcrossRestartsGetTracesOfTheirOwn(t *testing.T) {
	first := only(t, derive(t, testkit.Prof(t, "mindie-basic")).Requests("endpoint_common_7"))
	second := only(t, derive(t, testkit.Prof(t, "mindie-swap")).Requests("endpoint_common_7"))
	assert.NotEqual(t, first.Trace, second.Trace)
}
