package engine

// Topic is a kind of advice that a finding can ask an engine for. A recording need not tell the engine's
// version or accelerator, so advice must be safe on all of them, or say where it applies.
type Topic uint8

// These topics are the name of a setting, which a finding puts into its own sentence.
const (
	// BatchSizeSetting limits the requests in a step.
	BatchSizeSetting Topic = iota
	// StepTokensSetting limits the tokens in a step.
	StepTokensSetting

	// The rest are whole sentences.

	// AsyncScheduling says how to let the scheduler work while the model runs.
	AsyncScheduling
	// MoreKVCache says how to give the KV cache more room.
	MoreKVCache
	// ShorterPrefills says how to keep a prefill from holding up the requests that decode.
	ShorterPrefills
	// CheaperSampling follows a list of costly sampling parameters, of which logprobs is the first.
	CheaperSampling
	// EvenRanks says how to spread the model's work evenly over its workers.
	EvenRanks
	// FasterKVTransfer says how to shorten the wait for the KV cache of another instance.
	FasterKVTransfer
	// FasterFrontEnd follows a sentence about the API server's process.
	FasterFrontEnd
)
