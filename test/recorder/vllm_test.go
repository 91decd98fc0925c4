//go:build e2e

// Package recorder tests the Python recorder live through the built collector.
package recorder

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

var (
	vllmRun   = flag.String("vllm-run", "", "the prefix that runs a command where vLLM is installed")
	vllmModel = flag.String("vllm-model", "", "a small model's folder")
	vllmTruth = flag.String("vllm-truth", "", "the command that turns the log in $TRUTH_DIR into truth.jsonl and steps.jsonl")
	keep      = flag.String("keep", "", "a folder in which to keep each scenario's files")
)

func command(t *testing.T, environment []string, words ...string) {
	t.Helper()
	c := exec.CommandContext(t.Context(), words[0], words[1:]...)
	c.Env = append(os.Environ(), environment...)
	output, err := c.CombinedOutput()
	require.NoError(t, err, string(output))
	require.NotContains(t, string(output), "vLLM goes on without")
}

// follow returns what the collector sent of a folder while write was filling it.
func follow(t *testing.T, prof string, write func()) testkit.Spans {
	t.Helper()
	var sink testkit.Sink
	address := testkit.FreeAddress(t)
	testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": address}, &sink)
	collector := rig.NewCollector(t, prof, address, "sidecar.yaml").Start(t)
	collector.AwaitStatus(t, rig.OK)
	write()
	require.Eventually(t, func() bool { return sink.Count() > 0 }, rig.Patience, rig.Tick)
	collector.Terminate(t)
	spans := sink.Spans()
	require.Len(t, spans.Names(), sink.Count(), "spans were sent twice")
	return spans
}

func TestRealVLLM(t *testing.T) {
	require.NotEmpty(t, *vllmModel, "set VLLM_MODEL")
	inVLLM := func(words ...string) []string { return append(strings.Fields(*vllmRun), words...) }
	// pip builds in the source folder, so it gets a copy.
	source, site := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(source, os.DirFS(rig.InCheckout(t, "recorder"))))
	command(t, nil, inVLLM("python3", "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", site, source)...)

	for _, scenario := range []string{"basic", "chunked", "preempt", "async", "spec", "parallel", "offline"} {
		t.Run(scenario, func(t *testing.T) {
			dir := t.TempDir()
			if *keep != "" {
				dir = filepath.Join(*keep, scenario)
				require.NoError(t, os.Mkdir(dir, 0o755))
			}
			prof, raw, answers := filepath.Join(dir, "prof"), filepath.Join(dir, "raw"), filepath.Join(dir, "answers.json")
			require.NoError(t, os.Mkdir(prof, 0o755))
			// The smallest budget, so that the files rotate.
			environment := []string{"PYTHONPATH=" + site, "SERVINGTRACE_RECORD_DIR=" + prof, "SERVINGTRACE_RECORD_MAX_MIB=1", "TRUTH_DIR=" + raw}
			spans := follow(t, prof, func() {
				command(t, environment, inVLLM("python3", filepath.Join(source, "tests/real/load.py"), scenario, *vllmModel, answers)...)
			})

			testkit.CheckStructure(t, spans)
			checkAnswers(t, answers, spans)
			checkScenario(t, scenario, spans)
			testkit.RequireSame(t, rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), prof), spans)
			if *vllmTruth != "" {
				command(t, nil, append(strings.Fields(*vllmTruth), raw, dir)...)
				command(t, nil, "python3", filepath.Join(source, "tests/real/expect.py"), scenario, dir)
				testkit.CheckExpected(t, filepath.Join(dir, "expected.json"), spans)
			}
		})
	}
}

// checkAnswers holds the spans against what the clients were told.
func checkAnswers(t *testing.T, path string, spans testkit.Spans) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var answers []struct {
		ID            string
		Input, Output float64
	}
	require.NoError(t, json.Unmarshal(data, &answers))
	require.NotEmpty(t, answers)
	for _, answer := range answers {
		// Newer versions add a random suffix.
		found := slices.DeleteFunc(spans.Named("request"), func(s *testkit.Span) bool {
			return !strings.HasPrefix(s.Attrs["serving.request.id"].(string)+"-", answer.ID+"-")
		})
		require.Len(t, found, 1, answer.ID)
		assert.Equal(t, answer.Input, found[0].Number("gen_ai.usage.input_tokens"), found[0])
		assert.Equal(t, answer.Output, found[0].Number("gen_ai.usage.output_tokens"), found[0])
		assert.Equal(t, "completed", found[0].Attrs["serving.request.outcome"], found[0])
		assert.Nil(t, found[0].Attrs["serving.request.partial"], found[0])
	}
}

// checkScenario requires that the load did what it is named for.
func checkScenario(t *testing.T, scenario string, spans testkit.Spans) {
	t.Helper()
	shows := map[string]func(*testkit.Span) bool{
		"chunked":  func(s *testkit.Span) bool { return len(s.Children.Named("prefill_step")) > 1 },
		"preempt":  func(s *testkit.Span) bool { return s.Name == "preempted" },
		"async":    func(s *testkit.Span) bool { return s.Attrs["serving.step.in_flight_time"] != nil },
		"parallel": func(s *testkit.Span) bool { return s.Attrs["serving.dp_rank"] == "1" },
		"spec": func(s *testkit.Span) bool {
			return s.Attrs["serving.step.phase"] == "decode" && s.Number("serving.step.tokens") > s.Number("serving.step.requests")
		},
	}[scenario]
	assert.True(t, shows == nil || slices.ContainsFunc(spans, shows), "nothing shows %s", scenario)
	if scenario != "offline" {
		assert.True(t, slices.ContainsFunc(spans.Named("request"), func(s *testkit.Span) bool {
			return s.Attrs["gen_ai.response.id"] == "cmpl-traced" && s.Trace == "0af7651916cd43dd8448eb211c80319c" && s.Parent == "b7ad6b7169203331"
		}), "the request with a traceparent is not in its caller's trace")
	}
}
