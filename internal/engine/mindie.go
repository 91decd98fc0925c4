package engine

// MindIE is Huawei's MindIE.
var MindIE = &Engine{
	Name:              "mindie",
	ScheduleRowName:   "BatchSchedule",
	AdmitsBeyondBatch: true,
	Advice: map[Topic]string{
		BatchSizeSetting:  "maxBatchSize",
		StepTokensSetting: "maxPrefillTokens",
		AsyncScheduling: "If no client uses n above 1, best_of or beam search, which it makes MindIE refuse, " +
			"schedule while the model runs with MINDIE_ASYNC_SCHEDULING_ENABLE=1.",
		MoreKVCache: "Give the cache more room with a larger worldSize, or a higher NPU_MEMORY_FRACTION " +
			"if its size is automatic, as by default. " +
			"A lower maxBatchSize trades preemptions for queueing.",
		ShorterPrefills: "Lower maxPrefillTokens or maxPrefillBatchSize, or turn on SplitFuse: " +
			"stalls get shorter, and first tokens later.",
		CheaperSampling: "One request's parameters slow its whole batch.",
		EvenRanks:       "For experts, try expert load balancing.",
	},
}
