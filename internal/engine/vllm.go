package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// VLLM is vLLM, on any accelerator.
var VLLM = &Engine{
	Name:                 "vllm",
	RequestSpan:          "llm_request",
	DiscardsPrefillToken: true,
	parseID:              parseVLLMID,
	responseID:           vllmResponseID,
	Scheduling:           vllmScheduling,
	Advice: map[Topic]string{
		BatchSizeSetting:  "--max-num-seqs",
		StepTokensSetting: "--max-num-batched-tokens",
		// Where vLLM has left it off, asking for it keeps the server from starting.
		AsyncScheduling: "From 0.14, vLLM schedules while the model runs wherever it can: " +
			"upgrade an older one, and do not switch that off.",
		MoreKVCache: "Give the cache more room with --gpu-memory-utilization (on a CPU, VLLM_CPU_KVCACHE_SPACE), a larger " +
			"--tensor-parallel-size or, on a GPU that supports it, --kv-cache-dtype fp8. " +
			"A lower --max-num-seqs trades preemptions for queueing.",
		ShorterPrefills: "Cut prompts into smaller chunks with a lower --max-num-batched-tokens or " +
			"--long-prefill-token-threshold: stalls get shorter, and first tokens later.",
		CheaperSampling: "--max-logprobs caps the first.",
		// vllm-ascend has its own setting for experts, and does not start with vLLM's.
		EvenRanks:        "For experts, try your platform's expert load balancing; for pipeline stages, VLLM_PP_LAYER_PARTITION.",
		FasterKVTransfer: "On GPUs that support it, --kv-cache-dtype fp8 on both sides halves a 16-bit cache.",
		FasterFrontEnd:   "Run several with --api-server-count.",
	},
}

var vllmScheduling = &Scheduling{
	Policy: RunningFirst,
	Settings: []Setting{
		count("max-num-seqs", BatchLimit, 1, 256),
		count("max-num-batched-tokens", TokenBudget, 1, 2048),
		count("long-prefill-token-threshold", ChunkLimit, 0, 0),
		count("num-gpu-blocks-override", Blocks, 2, 0),
		blockSize("block-size", 16),
		onOff("enable-prefix-caching", PrefixCaching, 1),
		onOff("enable-chunked-prefill", Chunking, 1),
		onOff("async-scheduling", Async, 0),
		onOff("scheduler-reserve-full-isl", WholePromptFits, 0),
	},
	Tuned:          []Knob{BatchLimit, TokenBudget, ChunkLimit},
	UsesFlags:      true,
	NegatesFlags:   true,
	Unmodelled:     []Unmodelled{{"pipeline-parallel-size", "1", runsPipeline}},
	Ignored:        []Unmodelled{{"scheduling-policy", "fcfs", sortsQueue}},
	Inert:          []string{"max-model-len"},
	ReservedBlocks: 1,
	RevisedIn:      []int{0, 19},
	LargestGraph:   func(v Values) int { return min(2*v[BatchLimit], 512) },
}

var (
	// vllmChoicePrefix marks one of the n choices of a call.
	vllmChoicePrefix = regexp.MustCompile(`^\d+_`)
	// vllmRandomSuffix is added to the front end's id from vLLM 0.14.
	vllmRandomSuffix = regexp.MustCompile(`^-[0-9a-f]{8}$`)
	vllmPromptIndex  = regexp.MustCompile(`^-\d+$`)
	// vllmTurnIndex numbers the conversations of a batch chat, or the turns of a response.
	vllmTurnIndex = regexp.MustCompile(`^_(0|[1-9]\d{0,2})$`)
	vllmBeam      = regexp.MustCompile(`-[0-9a-f]{16}-beam-\d+$`)
)

var vllmEndpoints = []string{"chatcmpl-", "cmpl-", "embd-", "resp_", "generate-tokens-"}

// trimLast takes off what begins with the last separator, if that matches. Searching all of an id would be ten times as slow.
func trimLast(id string, separator byte, suffix *regexp.Regexp) string {
	if at := strings.LastIndexByte(id, separator); at >= 0 && suffix.MatchString(id[at:]) {
		return id[:at]
	}
	return id
}

// parseVLLMID gives the id with and without a random suffix, since a client's own id
// can end in eight hex digits too.
func parseVLLMID(id string) (parsed RequestID) {
	if prefix := vllmChoicePrefix.FindString(id); prefix != "" {
		id = id[len(prefix):]
		parsed.CallID = id
	}
	parsed.FrontEndIDs = []string{id}
	if short := trimLast(id, '-', vllmRandomSuffix); short != id {
		parsed.FrontEndIDs = append(parsed.FrontEndIDs, short)
	}
	parsed.ViaFrontEnd = vllmResponseID(id) != ""
	return parsed
}

// vllmResponseID takes off what an endpoint adds to tell the requests of one call apart.
func vllmResponseID(id string) string {
	endpoint := slices.IndexFunc(vllmEndpoints, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
	if endpoint < 0 {
		return ""
	}
	if strings.Contains(id, "-beam-") && vllmBeam.MatchString(id) {
		return vllmBeam.ReplaceAllString(id, "")
	}
	switch vllmEndpoints[endpoint] {
	case "cmpl-", "embd-":
		return trimLast(id, '-', vllmPromptIndex)
	case "chatcmpl-", "resp_":
		return trimLast(id, '_', vllmTurnIndex)
	}
	return id
}

// Operation returns the GenAI conventions' name for the call that a response's id answers,
// or "". Only vLLM's ids tell.
func Operation(responseID string) string {
	switch {
	case strings.HasPrefix(responseID, "chatcmpl-"), strings.HasPrefix(responseID, "resp_"):
		return semconv.Chat
	case strings.HasPrefix(responseID, "cmpl-"):
		return semconv.TextCompletion
	case strings.HasPrefix(responseID, "embd-"):
		return semconv.Embeddings
	}
	return ""
}
