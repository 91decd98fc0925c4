package engine

import "strings"

// SGLang is SGLang, on any accelerator. Its request spans have RequestSpan within their name.
var SGLang = &Engine{
	Name:                 "sglang",
	RequestSpan:          "Req",
	PrefillIncludesQueue: true,
	SendsSpanOnAnyEnd:    true,
	DiscardsPrefillToken: true,
	HalvesRunTogether:    true,
	Advice: map[Topic]string{
		BatchSizeSetting:  "--max-running-requests",
		StepTokensSetting: "--chunked-prefill-size",
		AsyncScheduling:   "SGLang schedules while the model runs wherever it can: do not set --disable-overlap-schedule.",
		MoreKVCache: "Give the cache more room with --mem-fraction-static, a larger --tp-size or, if it is set, " +
			"--max-total-tokens. A higher --schedule-conservativeness trades preemptions for queueing.",
		ShorterPrefills: "With --enable-mixed-chunk, requests go on decoding between the chunks of a prompt. A lower " +
			"--chunked-prefill-size then makes stalls shorter, and first tokens later.",
		EvenRanks:      "For experts, try your platform's expert load balancing; for pipeline stages, SGLANG_PP_LAYER_PARTITION.",
		FasterFrontEnd: "Run several with --tokenizer-worker-num.",
	},
	Scheduling: sglangScheduling,
}

var sglangScheduling = &Scheduling{
	Policy: Reserving,
	Settings: []Setting{
		count("max-running-requests", BatchLimit, 1, 2048),
		count("chunked-prefill-size", TokenBudget, -1, 8192),
		count("max-prefill-tokens", PromptBudget, 1, 16384),
		count("prefill-max-requests", PrefillBatchLimit, 0, 0),
		count("max-total-tokens", Blocks, 2, 0),
		blockSize("page-size", 1),
		{Name: "schedule-conservativeness", Knob: Caution, InHundredths: true, Default: 100, Most: 10000},
		onOff("enable-mixed-chunk", Mixing, 0),
		disables("disable-radix-cache", PrefixCaching),
		disables("disable-overlap-schedule", Async),
	},
	Tuned:     []Knob{BatchLimit, TokenBudget},
	UsesFlags: true,
	Inert:     []string{"context-length"},
	Unmodelled: []Unmodelled{
		{"pp-size", "1", runsPipeline},
		{"enable-dp-attention", "false", "keeps its data-parallel ranks in step"},
		{"disaggregation-mode", "null", "is a disaggregated SGLang"},
	},
	Ignored: []Unmodelled{
		{"schedule-policy", "fcfs", sortsQueue},
		{"enable-priority-scheduling", "false", sortsQueue},
		{"enable-hierarchical-cache", "false", "keeps a further prefix cache on the host"},
	},
	CacheInTokens: true,
	DealsInTurn:   true,
}

// IsSGLangProbe reports whether an id is that of a request by which SGLang checks its own health.
func IsSGLangProbe(id string) bool { return strings.HasPrefix(id, "HEALTH_CHECK") }
