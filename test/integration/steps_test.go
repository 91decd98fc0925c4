package integration_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

func TestSamplingAfterExecuteModelBelongsToTheStep(t *testing.T) {
	for _, withForward := range []bool{true, false} {
		t.Run(fmt.Sprint("forward ", withForward), func(t *testing.T) {
			v := testkit.NewVLLM()
			v.Arrive(0, "a")
			v.Queue(1, "a-00000000", 1)
			v.Admit(2.5, 1, 0, "a-00000000")
			// The call returns after the launch; sampling then waits for the device.
			ends := []float64{2, 40, 3000, 3030}
			for turn := range 3 {
				at, done := ends[turn], ends[turn+1]
				scheduled, computed := 1, 7+turn
				if turn == 0 {
					scheduled, computed = 8, 0
				}
				v.Step(at, at+5, member("a-00000000", turn, scheduled, 8, computed))
				v.Worker.Add("prepare input", at+1.1, at+2, `{"type": 2}`)
				if withForward {
					v.Worker.Add("forward", at+2, at+4, `{"type": 2}`)
				}
				v.Worker.Add("sample_token", at+6, done-2, `{"type": 2}`)
				v.Worker.Add("draft_token", done-2, done-1, `{"type": 2}`)
			}
			v.Complete(3030, "a-00000000")
			spans := deriveRows(t, v.Processes()...)

			executions := spans.Named("execute_model")
			require.Len(t, executions, 3)
			for i, execution := range executions {
				assert.Equal(t, testkit.At(ends[i+1]-1), execution.End)
				assert.Subset(t, execution.Children.Names(), []string{"prepare input", "sample_token", "draft_token"})
			}
			request := only(t, spans.Named("request"))
			assert.Equal(t, testkit.At(39), request.Child("prefill").End)
			assert.Equal(t, testkit.At(3029), request.Child("decode").End)
		})
	}
}

func TestEveryRanksStagesLieInTheirOwnStep(t *testing.T) {
	for name, ranks := range map[string]int{"serve-mp": 2, "serve-async": 1, "serve-dp": 1, "serve-basic-alpha1": 1} {
		for _, step := range derive(t, testkit.Prof(t, name)).Named("step") {
			stages := step.Descendants()
			runs := stages.Named("modelRunnerExec")
			require.Len(t, runs, ranks, name)
			for _, run := range runs {
				var own testkit.Spans
				for _, stage := range stages {
					if stage.Attrs[semconv.ProcessID] == run.Attrs[semconv.ProcessID] && stage != run {
						own = append(own, stage)
						assert.True(t, run.Start <= stage.Start && stage.End <= run.End, "%v is of another run", stage)
					}
				}
				assert.ElementsMatch(t, []string{"prepare input", "_update_states", "_prepare_inputs", "forward", "post process", "computing_logits", "sample"}, own.Names(), name)
			}
		}
	}
}

func TestStagesNestByTime(t *testing.T) {
	execution := derive(t, testkit.Prof(t, "serve-basic")).Named("execute_model")[0]
	run := only(t, execution.Children)
	assert.Equal(t, []string{"prepare input", "forward", "post process", "sample"}, run.Children.Names())
	assert.Equal(t, []string{"_update_states", "_prepare_inputs"}, run.Child("prepare input").Children.Names())
}

func TestAWarmUpOrALostForwardShiftsNoLaterStep(t *testing.T) {
	v := testkit.NewVLLM()
	v.Worker.Add("forward", -50, -40, `{"type": 2}`)
	v.Serve(0, "a", "a", 4)
	for _, at := range []float64{5, 25, 35} {
		v.Worker.Add("forward", at+2, at+8, `{"type": 2}`)
	}
	var counts []int
	for _, execution := range deriveRows(t, v.Processes()...).Named("execute_model") {
		counts = append(counts, len(execution.Children))
	}
	assert.Equal(t, []int{1, 0, 1, 1}, counts)
}

func TestAsynchronousStepsDoNotOverlap(t *testing.T) {
	executions := derive(t, testkit.Prof(t, "serve-async")).Named("execute_model")
	for i, execution := range executions[1:] {
		assert.GreaterOrEqual(t, execution.Start, executions[i].End)
		assert.GreaterOrEqual(t, execution.Number(semconv.StepInFlight), execution.Seconds())
	}
}

func TestStepsCarryTheEnginesLoad(t *testing.T) {
	ranks := map[any]bool{}
	for _, step := range derive(t, testkit.Prof(t, "serve-dp")).Named("step") {
		ranks[step.Attrs[semconv.DataParallelRank]] = true
	}
	assert.Equal(t, map[any]bool{"0": true, "1": true}, ranks)

	// Without chunks, a synchronous engine runs all that it has admitted.
	steps := derive(t, testkit.Prof(t, "serve-basic")).Named("step")
	for _, step := range steps {
		assert.Equal(t, step.Attrs[semconv.StepRequests], step.Attrs[semconv.StepRunning])
		assert.Positive(t, step.Attrs[semconv.StepCacheUsage])
	}
	assert.EqualValues(t, 0, steps[len(steps)-1].Attrs[semconv.StepWaiting])
	assert.True(t, slices.ContainsFunc(steps, func(s *testkit.Span) bool { return s.Number(semconv.StepWaiting) > 0 }))
}

func TestAStepAndTheRequestsItPrefillsLinkToEachOther(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 2)
	spans := deriveRows(t, v.Processes()...)
	steps := spans.Named("step")
	assert.Equal(t, []string{only(t, spans.Named("request")).ID}, steps[0].Links)
	assert.Equal(t, []string{steps[0].ID}, only(t, spans.Named("prefill_step")).Links)
	assert.Empty(t, steps[1].Links)
}

func TestCustomSpansKeepOnlyListedAttributes(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 1)
	v.Engine.Add("my_policy", 5.2, 5.8, `{"type": 2}`)
	v.Worker.Add("my_kernel", 8, 9, `{"type": 2, "prompt": "a secret", "layer": 7}`)
	v.Worker.Add("forward", 7, 12, `{"type": 2, "input_ids": "a secret"}`)
	v.Worker.Add("request", 13, 14, `{"type": 2}`)
	job := offline.NewJob(testkit.Write(t, v.Processes()...))
	job.Receiver.SpanAttributes = []string{"layer"}
	spans := run(t, job)

	assert.Equal(t, "7", only(t, spans.Named("forward")).Child("my_kernel").Attrs["layer"])
	assert.NotNil(t, only(t, spans.Named("schedule")).Child("my_policy"))
	assert.Len(t, spans.Named("request"), 1)
	assert.Len(t, spans.Named("custom request"), 1)
	assert.NotContains(t, fmt.Sprint(spans), "secret")
}

func TestAWorkerOnAnotherHostPairsByOrderAndMovesNoBoundary(t *testing.T) {
	const remotePID = 7841
	whole := derive(t, testkit.Prof(t, "serve-mp"))
	// stages returns, for each step, its execute_model and the remote worker's spans on the scheduler's clock.
	stages := func(spans testkit.Spans, skew int64) (all []string) {
		for _, step := range spans.Named("step") {
			own := []string{fmt.Sprint(step.Child("execute_model").Start, step.Child("execute_model").End)}
			for _, stage := range step.Descendants() {
				if stage.Attrs[semconv.ProcessID] == int64(remotePID) {
					own = append(own, fmt.Sprint(stage.Name, stage.Start-skew))
				}
			}
			all = append(all, fmt.Sprint(slices.Sorted(slices.Values(own))))
		}
		return all
	}
	for _, skew := range []int64{0, 200e6, -200e6} {
		processes := testkit.Load(t, "serve-mp")
		remote := &processes[slices.IndexFunc(processes, func(p testkit.Process) bool { return p.PID == remotePID })]
		remote.Host, remote.Parent = "other", 1
		for i := range remote.Rows {
			remote.Rows[i].Start += skew
			remote.Rows[i].End += skew
		}
		job := offline.NewJob(testkit.Write(t, processes...))
		job.Receiver.Instance = "joined"
		// With its clock behind, its first stages come before there is an engine to keep them for.
		assert.Equal(t, stages(whole, 0)[1:], stages(run(t, job), skew)[1:], skew)
	}
}
