package engine

// MindIE is Huawei's MindIE.
var MindIE = &Engine{
	Name:              "mindie",
	ScheduleRowName:   "BatchSchedule",
	AdmitsBeyondBatch: true,
	Advice: map[Topic]string{
		BatchSizeSetting:       "maxBatchSize",
		StepTokensSetting:      "maxPrefillTokens",
		AsyncSchedulingSetting: "MINDIE_ASYNC_SCHEDULING_ENABLE=1",
		MoreKVCache: "Give the cache more room with npuMemSize or a larger worldSize. " +
			"A lower maxBatchSize trades preemptions for queueing.",
		ShorterPrefills: "Lower maxPrefillTokens or maxPrefillBatchSize, or turn on SplitFuse: " +
			"stalls get shorter, and first tokens later.",
		CheaperSampling: "One request's parameters slow its whole batch.",
		EvenRanks:       "For experts, try expert load balancing.",
	},
}
