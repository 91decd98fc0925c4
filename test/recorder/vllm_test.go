//go:build e2e

package recorder

import (
	"flag"
	"testing"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

var (
	vllmRun    = flag.String("vllm-run", "", "the prefix that runs a command where vLLM is installed")
	vllmModel  = flag.String("vllm-model", "", "a small model's folder")
	vllmTruth  = flag.String("vllm-truth", "", "the command that turns the log in $TRUTH_DIR into truth.jsonl and steps.jsonl")
	vllmRecent = flag.Bool("vllm-recent", false, "also run the loads that need a vLLM of 2026")
)

var vllmShows = map[string]func(*testkit.Span) bool{
	"chunked":  func(s *testkit.Span) bool { return len(s.Children.Named("prefill_step")) > 1 },
	"preempt":  func(s *testkit.Span) bool { return s.Name == "preempted" },
	"async":    func(s *testkit.Span) bool { return s.Attrs["serving.step.in_flight_time"] != nil },
	"parallel": func(s *testkit.Span) bool { return s.Attrs["serving.dp_rank"] == "1" },
	"spec":     func(s *testkit.Span) bool { return s.Number("serving.request.draft_tokens") > 0 },
	"crowd":    func(s *testkit.Span) bool { return s.Attrs["serving.request.event_loop_lag"] != nil },

	"terminated":         func(s *testkit.Span) bool { return s.Attrs["serving.request.outcome"] == "aborted" },
	"endpoints":          func(s *testkit.Span) bool { return s.Name == "preempted" },
	"streamed-input":     func(s *testkit.Span) bool { return s.Number("serving.request.further_inputs") == 2 },
	"disaggregated-spec": func(s *testkit.Span) bool { return s.Number("serving.request.accepted_tokens") > 0 },
	"stalled":            func(s *testkit.Span) bool { return s.Number("serving.step.host_time") > 0 },
	"disaggregated": func(s *testkit.Span) bool {
		remote := s.Number("serving.request.remote_cached_tokens")
		return s.Child("kv_transfer") != nil && remote > 0 && remote < s.Number("gen_ai.usage.cache_read.input_tokens")
	},
}

func TestRealVLLM(t *testing.T) {
	scenarios := []string{"basic", "chunked", "preempt", "async", "spec", "parallel", "offline", "crowd"}
	if *vllmRecent {
		scenarios = append(scenarios, "terminated", "endpoints", "streamed-input", "disaggregated", "disaggregated-spec", "stalled")
	}
	engine{run: *vllmRun, truth: *vllmTruth, model: *vllmModel, load: "tests.real.load", shows: vllmShows}.test(t, scenarios)
}
