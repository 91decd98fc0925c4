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
}

// IsSGLangProbe reports whether an id is that of a request by which SGLang checks its own health.
func IsSGLangProbe(id string) bool { return strings.HasPrefix(id, "HEALTH_CHECK") }
