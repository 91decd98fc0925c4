package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

const (
	traceName    = "rank0.1.pt.trace.json.gz"
	decodeMarker = "execute_context_0(0)_generation_4(4)"
)

func deriveTrace(t *testing.T, tr *kineto.Trace) testkit.Spans {
	t.Helper()
	spans := derive(t, tr.Write(t, t.TempDir(), traceName))
	testkit.CheckStructure(t, spans)
	return spans
}

// stepFigures returns a step's times in microseconds, without their prefix.
func stepFigures(span *testkit.Span) map[string]int {
	figures := map[string]int{}
	for key, value := range span.Attrs {
		if seconds, ok := value.(float64); ok {
			figures[strings.TrimPrefix(key, "serving.step.")] = int(seconds*1e6 + 0.5)
		}
	}
	return figures
}

func micros(span *testkit.Span) [2]int64 {
	return [2]int64{(span.Start - kineto.Base) / 1000, (span.End - kineto.Base) / 1000}
}

func TestDeviceWorkBelongsToTheStepThatLaunchedIt(t *testing.T) {
	tr := kineto.New()
	tr.Add("python_function", "/home/secret/vllm/v1/engine/core.py(336): step", 0, 1500)
	tr.Add("python_function", "/home/secret/vllm/v1/core/sched/scheduler.py(216): schedule", 10, 50)
	tr.Add("python_function", "/home/secret/vllm/v1/worker/gpu_model_runner.py(2905): execute_model", 110, 900)
	tr.Add("python_function", "/home/secret/vllm/v1/worker/gpu_model_runner.py(3165): sample_tokens", 1200, 200)
	tr.Mark("execute_context_1(90)_generation_2(2)", 100, 1000)
	tr.Launch(200, "void sgemm<float>(float*)", 2000, 5000)
	tr.Launch(300, "ncclDevKernel_AllReduce", 6000, 2000)
	tr.Launch(400, "flash_fwd_kernel", 9000, 1000)
	tr.Launch(1300, "softmax", 10_000, 300)
	tr.Launch(1450, "not_of_any_step", 10_300, 100)
	// This one is handed over while the device is still on the first.
	tr.Mark(decodeMarker, 3000, 1000)
	tr.Launch(3100, "gemm", 10_400, 4600)
	tr.Mark("execute_context_0(0)_generation_0(0)", 20_000, 100)

	spans := deriveTrace(t, tr)
	steps := spans.Named("step")
	require.Len(t, steps, 2)
	first, second := steps[0].Child("execute_model"), steps[1].Child("execute_model")
	assert.Equal(t, [][2]int64{{10, 10_300}, {10, 60}, {100, 10_000}, {1200, 10_300}, {10_300, 15_000}},
		[][2]int64{micros(steps[0]), micros(steps[0].Child("schedule")), micros(first), micros(steps[0].Child("sample")), micros(second)})
	assert.Equal(t, map[string]int{
		"host_time": 1000, "engine_time": 1500, "device_time": 8000, "device_busy_time": 7000,
		"operator_time.matmul": 5000, "operator_time.communication": 2000, "operator_time.attention": 1000, "operator_time.sampling": 300,
		"top_kernel.1.time": 5000, "top_kernel.2.time": 2000, "top_kernel.3.time": 1000, "top_kernel.4.time": 300,
	}, stepFigures(first))
	assert.Subset(t, steps[0].Attrs, first.Attrs)
	assert.Subset(t, first.Attrs, map[string]any{
		"serving.step.top_kernel.1.name": "sgemm", "serving.step.phase": "mixed", "serving.step.notable": true,
		"serving.step.requests": int64(3), "serving.step.tokens": int64(92), "serving.step.prefill_tokens": int64(90),
	})
	assert.Equal(t, 12_000, stepFigures(second)["in_flight_time"])
	assert.NotContains(t, fmt.Sprint(spans), "secret")
}

func TestStepsFromScopesAlone(t *testing.T) {
	tr := kineto.New()
	for _, start := range []float64{0, 10_000} {
		for i, name := range []string{"Preprocess", "Forward", "Postprocess", "Sample", "Bookkeep"} {
			tr.Add("user_annotation", name, start+float64(100*i), 90)
		}
		tr.Launch(start+150, "gemm", start+200, 2000)
		tr.Launch(start+350, "sort", start+2200, 100)
	}
	tr.Add("user_annotation", "Preprocess", 20_000, 50) // An empty step.
	executions := deriveTrace(t, tr).Named("execute_model")
	require.Len(t, executions, 2)
	assert.Equal(t, [2]int64{10_000, 12_300}, micros(executions[1]))
	assert.Subset(t, stepFigures(executions[1]), map[string]int{"host_time": 490, "operator_time.sampling": 100})
	assert.NotContains(t, executions[1].Attrs, "serving.step.phase")
	assert.NotContains(t, executions[1].Attrs, "serving.step.requests")
}

func TestAnAscendTrace(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "npu-0_42_20260101000000000_ascend_pt", "ASCEND_PROFILER_OUTPUT")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "trace_view.json"), []byte(`[
{"ph": "X", "name": "prepare input", "pid": 42, "tid": 42, "ts": "1767189312000100.001", "dur": 100, "cat": "cpu_op", "args": {}},
{"ph": "X", "name": "forward", "pid": 42, "tid": 42, "ts": "1767189312000200.001", "dur": 300, "cat": "cpu_op", "args": {}},
{"ph": "s", "bp": "e", "name": "torch_to_npu", "id": 9, "pid": 42, "tid": 42, "ts": "1767189312000250.000", "cat": "async_npu"},
{"ph": "f", "bp": "e", "name": "torch_to_npu", "id": 9, "pid": 800, "tid": 2, "ts": "1767189312000900.001", "cat": "async_npu"},
{"name": "aclnnMatmul_MatMulV2", "pid": 800, "tid": 2, "ts": "1767189312000900.001", "dur": 4000, "ph": "X", "args": {"Task Type": "AI_CORE"}}
]`), 0o600))
	execution := only(t, derive(t, dir).Named("execute_model"))
	assert.Equal(t, int64(kineto.Base+100_001), execution.Start)
	assert.Equal(t, [2]int64{100, 4900}, micros(execution))
	assert.Subset(t, stepFigures(execution), map[string]int{"host_time": 400, "device_time": 4000, "operator_time.matmul": 4000})
	assert.Equal(t, "npu-0", execution.Resource["host.name"])
}

func rankTrace(rank int, marker string) *kineto.Trace {
	tr := &kineto.Trace{PID: 100 + rank, Rank: rank, World: 4}
	for i := range 3 {
		tr.Step(marker, float64(12_000*i+rank))
	}
	return tr
}

func stepsByProcess(spans testkit.Spans) map[float64]int {
	counts := map[float64]int{}
	for _, step := range spans.Named("step") {
		counts[step.Number("process.pid")]++
	}
	return counts
}

func TestRanksThatRepeatStepsCountOnce(t *testing.T) {
	unnamed, named := t.TempDir(), t.TempDir()
	for rank := range 4 {
		marker := fmt.Sprintf("execute_new_0_cached_%d", 1+rank/2)
		rankTrace(rank, marker).Write(t, unnamed, fmt.Sprintf("host_%d.1.pt.trace.json", 100+rank))
		rankTrace(rank, decodeMarker).Write(t, named, fmt.Sprintf("dp%d_pp0_tp%d_dcp0_ep0_rank%d.1.pt.trace.json", rank/2, rank%2, rank))
	}
	assert.Equal(t, map[float64]int{100: 3, 102: 3}, stepsByProcess(derive(t, unnamed)))
	assert.Equal(t, map[float64]int{100: 3, 102: 3}, stepsByProcess(derive(t, named)))
	assert.Equal(t, map[float64]int{103: 3}, stepsByProcess(derive(t, filepath.Join(unnamed, "host_103.1.pt.trace.json"))))
}

func TestRanksNamedAsOneReplicaCountOnceThoughOneHasAStepMore(t *testing.T) {
	for _, names := range [][2]string{
		{"dp0_pp0_tp0_dcp0_ep0_rank0.1.pt.trace.json", "dp0_pp0_tp1_dcp0_ep1_rank1.1.pt.trace.json"},
		{"rank0.1.pt.trace.json", "rank1.2.pt.trace.json"},
		{"17.5-TP-0.trace.json", "17.5-TP-1.trace.json"},
	} {
		dir, first := t.TempDir(), rankTrace(0, decodeMarker)
		first.Step(decodeMarker, 36_000)
		first.Write(t, dir, names[0])
		rankTrace(1, decodeMarker).Write(t, dir, names[1])
		assert.Equal(t, map[float64]int{100: 4}, stepsByProcess(derive(t, dir)), names[0])
	}
}

func TestSGLangsDataParallelRanksEachKeepTheirSteps(t *testing.T) {
	dir := t.TempDir()
	for rank := range 4 {
		rankTrace(rank, "step[DECODE bs=4]").Write(t, dir, fmt.Sprintf("17.5-TP-%d-DP-%d.trace.json", rank, rank/2))
	}
	assert.Equal(t, map[float64]int{100: 3, 102: 3}, stepsByProcess(derive(t, dir)))
}

func TestSGLangsMergedTraceCountsOnceWithOrWithoutItsRanks(t *testing.T) {
	dir, merged, pid := t.TempDir(), &kineto.Trace{World: 4}, regexp.MustCompile(`"pid": (\d+)`)
	for rank := range 2 {
		tr := rankTrace(rank, "step[DECODE bs=4]")
		tr.Write(t, dir, fmt.Sprintf("17.5-TP-%d.trace.json", rank))
		for _, text := range slices.Concat(tr.Host, tr.Device) {
			merged.Host = append(merged.Host, pid.ReplaceAllString(text, fmt.Sprintf(`"pid": "[TP%02d] $1"`, rank)))
		}
	}
	want := derive(t, dir)
	testkit.RequireSame(t, want, derive(t, merged.Write(t, dir, "merged-17.5.trace.json")))
	testkit.RequireSame(t, want, derive(t, dir))
}

// tracedSteps returns the true steps that began once the recording's trace had.
func tracedSteps(t *testing.T) []testkit.TrueStep {
	const profilerStarted = 1798701708415416710
	return slices.DeleteFunc(testkit.TrueSteps(t, "torch"), func(s testkit.TrueStep) bool { return s.Start < profilerStarted })
}

func TestTheRecordedTraceGivesTheTrueSteps(t *testing.T) {
	spans, want := derive(t, testkit.Path(t, "torch", "torch")), tracedSteps(t)
	testkit.CheckStructure(t, spans)
	got := spans.Named("execute_model")
	require.Len(t, got, len(want))
	for i, step := range want {
		// The truth is of the executor's call, which holds the runner's.
		assert.True(t, step.Start <= got[i].Start && got[i].End <= step.End, "step %d", i)
		assert.Greater(t, got[i].Seconds(), step.Seconds()/2, "step %d", i)
	}
}

func TestATraceBesideItsRecordingAddsOnlyItsTimes(t *testing.T) {
	alone, together := derive(t, testkit.Path(t, "torch", "torch")), derive(t, testkit.Prof(t, "torch"), testkit.Path(t, "torch", "torch"))
	var measured []float64
	for _, span := range together {
		if seconds := span.Number("serving.step.host_time"); seconds > 0 && span.Name == "step" {
			measured = append(measured, seconds)
		}
		delete(span.Attrs, "serving.step.host_time")
		delete(span.Attrs, "serving.step.engine_time")
	}
	testkit.RequireSame(t, derive(t, testkit.Prof(t, "torch")), together)
	require.Len(t, measured, len(tracedSteps(t)))
	for i, step := range alone.Named("step") {
		assert.Equal(t, step.Number("serving.step.host_time"), measured[i])
	}
}

// The ranks are processes of their own, so each traced step is found by time and shape.
func TestWorkersTracesAddDeviceTimesToTheRightSteps(t *testing.T) {
	recorded := derive(t, testkit.Prof(t, "serve-mp"))
	dir := t.TempDir()
	for rank := range 2 {
		tr := &kineto.Trace{PID: 7840 + rank, Rank: rank, World: 2}
		for i, span := range recorded.Named("execute_model") {
			start := float64((span.Start+span.End)/2-kineto.Base) / 1000
			tr.Mark(fmt.Sprintf("execute_new_0_cached_%d", span.Attrs["serving.step.requests"]), start, 10)
			tr.Launch(start+5, "gemm", start+6, float64(1+i))
		}
		tr.Write(t, dir, fmt.Sprintf("rank%d.1.pt.trace.json", rank))
	}
	together := derive(t, testkit.Prof(t, "serve-mp"), dir)
	assert.Len(t, together.Names(), len(recorded))
	for i, span := range together.Named("execute_model") {
		assert.Equal(t, 1+i, stepFigures(span)["device_time"])
	}
}
