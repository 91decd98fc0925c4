package engine

// MindIE is Huawei's MindIE.
var MindIE = &Engine{
	Name:              "mindie",
	ScheduleRowName:   "BatchSchedule",
	AdmitsBeyondBatch: true,
	Scheduling:        mindieScheduling,
	Advice: map[Topic]string{
		BatchSizeSetting:  "maxBatchSize",
		StepTokensSetting: "maxPrefillTokens",
		AsyncScheduling: "If no client uses n above 1, best_of or beam search, which it makes MindIE refuse, " +
			"schedule while the model runs with MINDIE_ASYNC_SCHEDULING_ENABLE=1.",
		MoreKVCache: "Give the cache more room with a larger worldSize, or a higher NPU_MEMORY_FRACTION " +
			"if its size is automatic, as by default. " +
			"A lower maxBatchSize trades preemptions for queueing.",
		ShorterPrefills: "Lower maxPrefillTokens or maxPrefillBatchSize, or turn on SplitFuse if it is off: " +
			"stalls get shorter, and first tokens later.",
		CheaperSampling: "One request's parameters slow its whole batch.",
		EvenRanks:       "For experts, try expert load balancing.",
	},
}

var mindieScheduling = &Scheduling{
	Policy: PrefillFirst,
	Settings: []Setting{
		count("maxBatchSize", BatchLimit, 1, 200),
		count("maxPrefillBatchSize", PrefillBatchLimit, 1, 50),
		count("maxPrefillTokens", TokenBudget, 1, 8192),
		count("maxPreemptCount", SwapLimit, 0, 0),
		blockSize("cacheBlockSize", 128),
		// MindIE works this out from its memory, and states it under this name.
		count("npuBlockNum", Blocks, 1, 0),
		// These are two of its plug-ins, and an environment variable.
		onOff("splitfuse", Chunking, 0),
		onOff("prefix_cache", PrefixCaching, 0),
		onOff("MINDIE_ASYNC_SCHEDULING_ENABLE", Async, 0),
	},
	Tuned: []Knob{BatchLimit, TokenBudget, PrefillBatchLimit},
	Inert: []string{"maxSeqLen"},
}
