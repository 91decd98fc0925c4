//go:build e2e

package recorder

import (
	"flag"
	"testing"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

var (
	sglangRun      = flag.String("sglang-run", "", "the prefix that runs a command where SGLang is installed")
	sglangModel    = flag.String("sglang-model", "", "a small model's folder")
	sglangTruth    = flag.String("sglang-truth", "", "as vllm-truth")
	sglangStandIns = flag.Bool("sglang-stand-ins", false, "also run the loads that need stand-ins for drafts and transfers")
)

var sglangShows = map[string]func(*testkit.Span) bool{
	"basic":      func(s *testkit.Span) bool { return s.Number("gen_ai.usage.cache_read.input_tokens") > 0 },
	"chunked":    vllmShows["chunked"],
	"mixed":      func(s *testkit.Span) bool { return s.Attrs["serving.step.phase"] == "mixed" },
	"no-overlap": vllmShows["preempt"],
	"preempt":    vllmShows["preempt"],
	"calls":      func(s *testkit.Span) bool { return s.Number("gen_ai.request.n") == 3 },
	"parallel":   vllmShows["parallel"],
	"crowd":      vllmShows["crowd"],

	"spec":          func(s *testkit.Span) bool { return s.Number("serving.request.accepted_tokens") > 0 },
	"disaggregated": func(s *testkit.Span) bool { return s.Name == "kv_transfer" },
}

func TestRealSGLang(t *testing.T) {
	scenarios := []string{
		"basic", "chunked", "mixed", "no-overlap", "preempt", "calls", "tensor-parallel", "parallel", "offline", "crowd",
	}
	if *sglangStandIns {
		scenarios = append(scenarios, "spec", "disaggregated")
	}
	load := "tests.real.sglang_load"
	engine{run: *sglangRun, truth: *sglangTruth, model: *sglangModel, load: load, shows: sglangShows}.test(t, scenarios)
}
