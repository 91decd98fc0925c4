package torch

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	prefillMarker = "execute_context_1(90)_generation_0(0)"
	runnerFrameAt = "vllm/v1/worker/gpu_model_runner.py(1): "
)

// figures returns a step's counts, and its times in microseconds, by name.
func (t *trace) figures(i int) map[string]float64 {
	e, found := t.event(i), map[string]float64{}
	for _, value := range e.Values {
		name := strings.TrimSuffix(value.ID.Row().Name, "_operator_time")
		found[name] = value.Number
		if value.ID.Traced() {
			found[name] = float64(int64(value.Number*1e6 + 0.5))
		}
	}
	return found
}

func (t *trace) warnings() []string {
	var ledger account.Ledger
	ledger.Add("trace", t.account...)
	return ledger.Statement().Warnings()
}

func onlyWarning(t *testing.T, found *trace) string {
	t.Helper()
	require.Len(t, found.warnings(), 1)
	return found.warnings()[0]
}

// ascendSteps holds steps that launch a copy, replay a graph, and reduce its result.
func ascendSteps(a *kineto.Ascend, steps int) []byte {
	for i := range steps {
		at := 20_000 * i
		a.Add("python_function", "vllm_ascend/worker/model_runner_v1.py(1): execute_model", at, 1000)
		a.Add("cpu_op", "forward", at+50, 900)
		a.Launch(at+100, "aclnnInplaceCopy_Slice", "AI_VECTOR_CORE", 2, at+300, 100)
		a.Launch(at+150, "EVENT_WAIT", "EVENT_WAIT_SQE", 3, at+300, 15_000)
		a.Replay(at+200, at+500, 6000)
		a.Task("aclnnMatmul_MatMulV2", "AI_CORE", 12, at+500, 4000)
		a.Task("FusedInferAttentionScore", "MIX_AIC", 12, at+4500, 2000)
		a.AllReduce(at+300, at+6500, 3000)
		a.Task("hcom_allReduce_", "COMMUNICATION", 5, at+6510, 2900)
	}
	return a.JSON()
}

func TestAscendCountsGraphsAndCollectivesOnceAndWaitsNever(t *testing.T) {
	for _, thread := range []int{0, 99} {
		found := mustRead(t, ascendSteps(&kineto.Ascend{GraphThread: thread}, 3))
		require.Len(t, found.steps, 3)
		assert.Equal(t, map[string]float64{
			"host_time": 1000, "device_time": 9200, "device_busy_time": 9100,
			"matmul": 4000, "attention": 2000, "communication": 3000, "other": 100,
		}, found.figures(1))
		assert.Equal(t, "hcom_allReduce", found.steps[1].device.top[1].name)
		assert.Empty(t, found.warnings())
	}
}

func TestOtherDevicesLaunchesCountLikeCUDAs(t *testing.T) {
	plain := decoding(3).JSON()
	for _, category := range []string{"xpu_runtime", "privateuse1_driver", "mlu_runtime"} {
		found := mustRead(t, bytes.ReplaceAll(plain, []byte("cuda_runtime"), []byte(category)))
		assert.Equal(t, mustRead(t, plain).events(), found.events(), category)
		assert.Empty(t, found.warnings())
	}
}

func TestAStepWithAMissingKernelHasNoDeviceTimes(t *testing.T) {
	tr := decoding(4)
	// Each step wrote its marker's copy, then two kernels with their launches.
	tr.Device[5+1] = "{}"
	found := mustRead(t, tr.JSON())
	assert.NotContains(t, found.figures(1), "device_time")
	assert.NotContains(t, found.figures(1), "attention")
	assert.True(t, found.steps[1].incomplete)
	assert.Equal(t, mustRead(t, decoding(4).JSON()).event(3), found.event(3))
	assert.Contains(t, onlyWarning(t, found), "1 of 4 step markers (25%) launched device work that the trace lacks")
}

func TestOnlyATraceThatListsADeviceNeedsDeviceWork(t *testing.T) {
	tr := kineto.New()
	tr.Mark(decodeMarker, 0, 1000)
	assert.Contains(t, onlyWarning(t, mustRead(t, tr.JSON())), "have no device work")
	onCPU := mustRead(t, bytes.Replace(tr.JSON(), []byte(`{"id": 0}`), nil, 1))
	assert.Empty(t, onCPU.warnings())
	assert.False(t, onCPU.steps[0].incomplete)
}

func TestKernelsOfAnotherThreadPutAStepInDoubt(t *testing.T) {
	tr := decoding(2)
	tr.PID++
	tr.Launch(1700, "gemm", 3000, 4000)
	found := mustRead(t, tr.JSON())
	assert.NotContains(t, found.figures(0), "matmul")
	assert.Contains(t, found.figures(1), "matmul")
	assert.Contains(t, onlyWarning(t, found), "another thread")
}

func TestALittleStrayWorkCostsOnlyTheSpanThatItWouldStretch(t *testing.T) {
	tr := decoding(1)
	tr.Run([2]string{"cuda_runtime", "call"}, 1100, [2]string{"gpu_prefetch", "work"}, 1200, 5)
	found := mustRead(t, tr.JSON())
	assert.NotContains(t, found.figures(0), "device_time")
	assert.Subset(t, found.figures(0), map[string]float64{"device_busy_time": 8500})
	assert.Contains(t, onlyWarning(t, found), `unknown category: "gpu_prefetch"`)
}

func TestALargeKernelOfNoKnownKindIsNamed(t *testing.T) {
	found := mustRead(t, bytes.ReplaceAll(decoding(2).JSON(), []byte("gemm"), []byte("hyperdrive")))
	assert.Contains(t, onlyWarning(t, found), `(94%) is in kernels whose names do not tell their kind: "hyperdrive"`)
}

func TestSamplingWithoutStacksRunsUntilTheTokensAreFetched(t *testing.T) {
	tr := kineto.New()
	for _, start := range []float64{0, 10_000} {
		end := tr.Pass(decodeMarker, start, 4, 900)
		tr.Launch(start+600, "output_layer_gemm", end, 1000)
		end = tr.Sample(start+610, end+1000)
		tr.Launch(end+100, "fill_next_batch", end+110, 10)
	}
	found := mustRead(t, tr.JSON())
	assert.Subset(t, found.figures(0), map[string]float64{"device_time": 4005, "matmul": 4600, "sampling": 305, "other": 5})
	assert.Equal(t, interval{600_000, 5_510_000}, found.steps[0].sample)
	assert.Empty(t, found.warnings())
}

func TestWorkAfterARestIsNoSampling(t *testing.T) {
	tr := decoding(1)
	tr.Launch(5e6, "fill_next_batch", 5e6+10, 10)
	assert.Zero(t, mustRead(t, tr.JSON()).steps[0].sample)
}

func TestTheAsynchronousLoopGivesTheEnginesTime(t *testing.T) {
	tr := decoding(1)
	tr.Add("python_function", "vllm/v1/engine/core.py(624): step_with_batch_queue", 900, 1500)
	assert.Subset(t, mustRead(t, tr.JSON()).figures(0), map[string]float64{"engine_time": 1500})
}

// passes holds one pass every 10 ms. Those whose name begins with a space are of a small model.
func passes(names ...string) *kineto.Trace {
	tr := kineto.New()
	for i, name := range names {
		layers := 8
		if name[0] == ' ' {
			layers = 1
		}
		tr.Pass("step["+strings.TrimSpace(name)+"]", float64(10_000*i), layers, 900)
	}
	return tr
}

func TestADraftModelsPassesArePartOfAStep(t *testing.T) {
	const prefill, verify = "EXTEND bs=2 toks=60", "TARGET_VERIFY bs=2"
	for name, test := range map[string]struct {
		passes []string
		layers []float64
	}{
		"new names": {[]string{prefill, " DRAFT bs=2", " DRAFT bs=2", "VERIFY bs=2", " DRAFT bs=2", "DECODE bs=2"}, []float64{8, 11, 8}},
		"old names": {
			[]string{prefill, " " + prefill, " DECODE bs=2", verify, " DRAFT_EXTEND_V2 bs=2", " DECODE bs=2", verify},
			[]float64{9, 10, 9},
		},
		"drafts named as checks": {[]string{" " + verify, verify, " " + verify, verify}, []float64{9, 9}},
		"no draft model":         {[]string{prefill, prefill, verify, verify}, []float64{8, 8, 8, 8}},
		"ends amid drafts":       {[]string{"VERIFY bs=2", " DRAFT bs=2", " DRAFT bs=2"}, []float64{9}},
	} {
		found := mustRead(t, passes(test.passes...).JSON())
		var layers []float64
		for i := range found.steps {
			layers = append(layers, found.figures(i)["attention"]/100)
		}
		assert.Equal(t, test.layers, layers, name)
		assert.Empty(t, found.warnings(), name)
	}
}

func TestUnknownMarkersAreNamed(t *testing.T) {
	found := mustRead(t, passes("DECODE bs=2", "PONDER bs=2", "DECODE bs=2").JSON())
	assert.Len(t, found.steps, 2)
	assert.Contains(t, onlyWarning(t, found), `1 of 3 step markers (33%) are of an unknown form: "step[PONDER bs=2]"`)

	_, err := read(t.Context(), bytes.NewReader(passes("PONDER bs=2").JSON()), unlimited)
	assert.ErrorIs(t, err, source.ErrUnsupported)

	// vLLM has one marker for each step, so only the batch is unknown.
	found = mustRead(t, bytes.ReplaceAll(decoding(2).JSON(), []byte("generation"), []byte("decoding")))
	assert.Equal(t, map[string]float64{
		"host_time": 1000, "device_time": 8500, "device_busy_time": 8500, "matmul": 8000, "attention": 500,
	}, found.figures(1))
	assert.Contains(t, onlyWarning(t, found), "2 of 2 step markers")
}
