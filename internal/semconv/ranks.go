package semconv

// The spans that tell of one rank of a model. Each is a tree of its own.
const (
	ExpertLoad      = "expert_load"
	ExpertPlacement = "expert_placement"
	RankWork        = "rank_work"
)

// Their attributes.
const (
	Rank       = "serving.rank"
	RankDevice = "serving.rank.device"
	// RankGroup is equal for ranks that run one model together.
	RankGroup = "serving.rank.group"

	ExpertTokens  = "serving.experts.tokens"
	ExpertCounter = "serving.experts.counter"
	ExpertPhase   = "serving.experts.phase"
	ExpertOpening = "serving.experts.opening"
	// ExpertLayerPrefix is followed by the number of a layer.
	ExpertLayerPrefix = "serving.experts.layer."

	ExpertLayerTimes = "serving.experts.layer_times"
	ExchangeCalls    = "serving.experts.exchange_calls"
	ExchangeTime     = "serving.experts.exchange_time"
	ExchangeSquares  = "serving.experts.exchange_time_squares"
)

// CommunicationKind is the one of OperatorKinds in which ranks wait for each other.
const CommunicationKind = "communication"

// IsOfRank reports whether a span of this name tells of one rank.
func IsOfRank(name string) bool {
	return name == ExpertLoad || name == ExpertPlacement || name == RankWork
}
