package integration_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestTheWaitForRemoteBlocksIsAKVTransfer(t *testing.T) {
	data, err := os.ReadFile(testkit.Path(t, "v027-pd", "kv-waits.json"))
	require.NoError(t, err)
	var waits map[string][2]int64
	require.NoError(t, json.Unmarshal(data, &waits))
	spans := derive(t, testkit.Prof(t, "v027-pd"))

	const oneStep = 80e6
	var shown, waited int64
	for id, wait := range waits {
		request := only(t, spans.Requests(id))
		assert.Equal(t, semconv.Decode, request.Attrs[semconv.Role], id)
		waited += wait[1] - wait[0]
		if transfer := request.Child(semconv.KVTransfer); transfer != nil {
			assert.Greater(t, transfer.Start, wait[0]-oneStep, id)
			assert.InDelta(t, wait[1], transfer.End, oneStep, id)
			shown += transfer.End - transfer.Start
		}
	}
	assert.Greater(t, shown, waited/2)
	assert.Len(t, spans.Named(semconv.Request), 24, "the two clean-up messages are no requests")
}

// admission gives a request of a prompt that was queued at 10 ms, and joins at 100 ms with so many tokens computed.
// Another request runs before it: until 90 ms, or throughout.
func admission(t *testing.T, prompt, computed int, otherStays bool) *testkit.Span {
	engine := recorderFile(2, 1, 0, false)
	pass := func(at float64, running int, members string) {
		addLine(engine, at, "scheduled", `"start":%d,"waiting":0,"running":%d,"kv":0.1,%s`, testkit.At(at-1), running, members)
		addLine(engine, at+5, "executed", `"start":%d`, testkit.At(at))
	}
	addLine(engine, 1, "queued", `"id":"other","prompt":4`)
	pass(3, 1, `"names":[[1,"other",4,0]],"tokens":[4],"refs":[1],"computed":[0]`)
	addLine(engine, 10, "queued", `"id":"a","prompt":%d`, prompt)
	pass(80, 1, `"refs":[1],"computed":[4]`)
	running := 2
	if !otherStays {
		running = 1
		addLine(engine, 90, "finished", `"id":"other","reason":"length","output":2`)
	}
	pass(100, running, fmt.Sprintf(`"names":[[2,"a",%d,0]],"refs":[2],"computed":[%d]`, prompt, computed))
	addLine(engine, 106, "finished", `"id":"a","reason":"length","output":1`)
	return only(t, deriveRows(t, *engine).Requests("a"))
}

func TestOnlyAWaitThatNothingElseExplainsIsAKVTransfer(t *testing.T) {
	pulled := admission(t, 40, 39, true)
	assert.InDelta(t, 0.089, pulled.Number(semconv.BudgetPrefix+semconv.KVTransfer), 1e-6)
	assert.NotContains(t, pulled.Attrs, semconv.Role, "the engine prefills others, so its connector may only be a cache")
	assert.Nil(t, admission(t, 33, 32, true).Child(semconv.KVTransfer), "the engine's own cache may have had it")
	assert.Nil(t, admission(t, 40, 39, false).Child(semconv.KVTransfer), "the batch may have been full")
}

func TestAPrefillsLaunchIsItsOwnOnOneDeviceToo(t *testing.T) {
	// The same load ran with the model in the engine's thread, and in a process of its own.
	for recording, uncertain := range map[string]bool{"v027-stall": true, "v027-stall-mp": false} {
		spans := derive(t, testkit.Prof(t, recording))
		long := 0
		for _, step := range spans.Named(semconv.Step) {
			assert.NotContains(t, step.Attrs, semconv.StepSlow, recording)
			prefillsLong := step.Number(semconv.StepPrefillTokens) == 800
			looksLong := step.Attrs[semconv.StepPhase] == semconv.Decode && step.Child(semconv.ExecuteModel).Seconds() > 0.15
			if prefillsLong || looksLong {
				long++
				assert.Equal(t, uncertain, step.Attrs[semconv.StepUncertain] == true, step)
			}
		}
		assert.GreaterOrEqual(t, long, 3)
		for _, request := range spans.Named(semconv.Request) {
			switch id := request.Attrs[semconv.RequestID].(string); {
			case strings.Contains(id, "long-prompt"):
				// The device took 320 ms longer for each of three others.
				assert.InDelta(t, 0.96, request.Number(semconv.CostToOthers), 0.05, id)
				assert.Less(t, request.Number(semconv.BudgetPrefix+semconv.BetweenSteps), 0.08, id)
			case strings.Contains(id, "steady"):
				assert.InDelta(t, 0.96, request.Number(semconv.BudgetPrefix+semconv.Interference), 0.05, id)
				assert.Contains(t, request.Attrs[semconv.BlamedID], "long-prompt", id)
			}
		}
	}
}

func TestTimeInAPipelineIsNoGap(t *testing.T) {
	for _, request := range derive(t, testkit.Prof(t, "v027-pp")).Named(semconv.Request) {
		assert.Less(t, request.Number(semconv.BudgetPrefix+semconv.BetweenSteps), 0.03*request.Seconds(), request)
	}
}

func TestRankZeroHasItsRank(t *testing.T) {
	ranks := func(recording string) map[any]bool {
		found := map[any]bool{}
		for _, step := range derive(t, testkit.Prof(t, recording)).Named(semconv.Step) {
			found[step.Attrs[semconv.DataParallelRank]] = true
		}
		return found
	}
	assert.Equal(t, map[any]bool{"0": true, "1": true}, ranks("v027-dp"))
	assert.Equal(t, map[any]bool{nil: true}, ranks("v027-pd"))
}

func TestARequestIsWholeWithoutAPythonFrontEnd(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testkit.Prof(t, "v027-stall"), "*-2-000001.jsonl"))
	require.NoError(t, err)
	requests := derive(t, files...).Named(semconv.Request)
	require.Len(t, requests, 7)
	for _, request := range requests {
		assert.NotContains(t, request.Attrs, semconv.Partial)
		assert.NotContains(t, request.Attrs, semconv.TimeToFirstToken, "its arrival is unknown")
		assert.Contains(t, request.Attrs, semconv.TimeInDecode)
	}
}
