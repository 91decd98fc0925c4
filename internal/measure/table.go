package measure

import "github.com/servingtrace/servingtrace/internal/semconv"

// The measurements of a step. docs/spans.md defines each attribute.
var (
	Waiting    = define(Measurement{ID: 3, Of: OfStep, Name: "waiting", Attribute: semconv.StepWaiting})
	Running    = define(Measurement{ID: 4, Of: OfStep, Name: "running", Attribute: semconv.StepRunning})
	Swapped    = define(Measurement{ID: 7, Of: OfStep, Name: "swapped", Attribute: semconv.StepSwapped})
	FreeBlocks = define(Measurement{ID: 6, Of: OfStep, Name: "free_blocks", Attribute: semconv.StepFreeBlocks})
	CacheUsage = define(Measurement{ID: 5, Of: OfStep, Name: "kvcache_usage_rate", Attribute: semconv.StepCacheUsage, Unit: Share})

	BatchRequests        = defineDerived(8, OfStep, Count, "batch_size", semconv.StepRequests)
	BatchTokens          = defineDerived(9, OfStep, Count, "total_scheduled_tokens", semconv.StepTokens)
	BatchPrefillTokens   = defineDerived(10, OfStep, Count, "prefill_scheduled_tokens", semconv.StepPrefillTokens)
	BatchContext         = defineDerived(11, OfStep, Count, "context_tokens", semconv.StepContextTokens)
	ExpectedDuration     = defineDerived(20, OfStep, Seconds, "expected_exec_time", semconv.StepExpected)
	InFlightTime         = defineDerived(21, OfStep, Seconds, "in_flight_time", semconv.StepInFlight)
	BatchPrefillRequests = defineDerived(33, OfStep, Count, "prefill_batch_size", semconv.StepPrefillRequests)
	BatchPrefillContext  = defineDerived(170, OfStep, Count, "prefill_context_tokens", semconv.StepPrefillContext)
	BatchPrefillPairs    = defineDerived(171, OfStep, Count, "prefill_attention_pairs", semconv.StepPrefillPairs)

	// LaunchTime is how long after the hand-over the scheduler's thread was held by launching the step.
	LaunchTime = defineStepTime(35, "launch_time", semconv.StepLaunchTime)
)

// The measurements of a step that a torch trace gives.
var (
	HostTime       = defineStepTime(60, "host_time", semconv.StepHostTime)
	DeviceTime     = defineStepTime(61, "device_time", semconv.StepDeviceTime)
	DeviceBusyTime = defineStepTime(62, "device_busy_time", semconv.StepDeviceBusyTime)
	EngineTime     = defineStepTime(63, "engine_time", semconv.StepEngineTime)
	// OperatorTime holds the device time of each of semconv.OperatorKinds. IDs 64 to 79 are kept for them.
	OperatorTime = defineOperatorTimes(64)
)

// The measurements of a request.
var (
	InputTokens  = defineDerived(0, OfRequest, Count, "recv_token_size", semconv.InputTokens)
	OutputTokens = defineDerived(1, OfRequest, Count, "reply_token_size", semconv.OutputTokens)
	// MinOutputTokens is for a source that knows only a lower bound.
	MinOutputTokens = defineDerived(2, OfRequest, Count, "min_output_tokens", "")
	MaxOutputTokens = defineDerived(22, OfRequest, Count, "max_output_tokens", semconv.MaxOutputTokens)
	CachedTokens    = defineDerived(23, OfRequest, Count, "cached_tokens", semconv.CachedTokens)
	Steps           = defineDerived(24, OfRequest, Count, "steps", semconv.Steps)
	Preemptions     = defineDerived(25, OfRequest, Count, "preemptions", semconv.Preemptions)

	TimeInQueue        = defineDerived(26, OfRequest, Seconds, "queue", semconv.TimeInQueue)
	TimeInPrefill      = defineDerived(27, OfRequest, Seconds, "prefill", semconv.TimeInPrefill)
	TimeInDecode       = defineDerived(28, OfRequest, Seconds, "decode", semconv.TimeInDecode)
	TimeToFirstToken   = defineDerived(29, OfRequest, Seconds, "time_to_first_token", semconv.TimeToFirstToken)
	TimePerOutputToken = defineDerived(30, OfRequest, Seconds, "time_per_output_token", semconv.TimePerOutputToken)
	EndToEnd           = defineDerived(31, OfRequest, Seconds, "end_to_end", semconv.EndToEnd)
	CostToOthers       = defineDerived(32, OfRequest, Seconds, "cost_to_others", semconv.CostToOthers)
	FirstTokenDelay    = defineDerived(34, OfRequest, Seconds, "first_token_delay", semconv.FirstTokenDelay)
	QueueCostToOthers  = defineDerived(150, OfRequest, Seconds, "queue_cost_to_others", semconv.QueueCostToOthers)
	SlowedSteps        = defineDerived(151, OfRequest, Count, "slowed_steps", semconv.SlowedSteps)
)

// Traced reports whether it is one of the times that a torch trace gives.
func (id ID) Traced() bool { return id >= HostTime && id < 80 }

// The measurements of a request that the recorder gives.
var (
	DraftTokens    = defineSum(120, "draft_tokens", semconv.DraftTokens)
	AcceptedTokens = defineSum(121, "accepted_tokens", semconv.AcceptedTokens)
	FurtherInputs  = defineSum(122, "further_inputs", semconv.FurtherInputs)
	EventLoopLag   = define(Measurement{
		ID: 123, Of: OfRequest, Unit: Seconds, Name: "event_loop_lag", Attribute: semconv.EventLoopLag,
	})
	RemoteCachedTokens = defineDerived(124, OfRequest, Count, "remote_cached_tokens", semconv.RemoteCachedTokens)

	// LocalCachedTokens is on the Admitted of a request that also gets cached tokens from elsewhere.
	LocalCachedTokens = define(Measurement{ID: 125, Of: OfRequest, Name: "local_cached_tokens"})
	// StreamedInputTokens is the input so far, of a request that has had FurtherInputs.
	StreamedInputTokens = define(Measurement{ID: 126, Of: OfRequest, Name: "streamed_input_tokens"})
	// RecomputedContext is how many tokens a preempted request must have computed before it yields again.
	RecomputedContext = defineDerived(127, OfRequest, Count, "recomputed_context", "")
	// SinceArrival and SinceFirstOutput say how long before their event those happened.
	SinceArrival     = defineDerived(128, OfRequest, Seconds, "since_arrival", "")
	SinceFirstOutput = defineDerived(129, OfRequest, Seconds, "since_first_output", "")
)

// The measurements that only tell the processor of an event.
var (
	// CachedShare is the share of a prompt that a LookedUp found in the cache.
	CachedShare = defineDerived(180, OfRequest, Count, "cached_share", "")
	// Streamed is 1 on the Answered of a request whose tokens are sent as they come.
	Streamed = defineDerived(181, OfRequest, Count, "streamed", "")
)

func defineSum(id ID, name, attribute string) ID {
	return define(Measurement{ID: id, Of: OfRequest, Combine: Sum, Name: name, Attribute: attribute})
}

func defineStepTime(id ID, name, attribute string) ID {
	return define(Measurement{ID: id, Of: OfStep, Unit: Seconds, Name: name, Attribute: attribute})
}

func defineOperatorTimes(first ID) map[string]ID {
	byKind := map[string]ID{}
	for i, kind := range semconv.OperatorKinds {
		byKind[kind] = defineStepTime(first+ID(i), kind+"_operator_time", semconv.OperatorTimePrefix+kind)
	}
	return byKind
}

func defineDerived(id ID, of Subject, unit Unit, name, attribute string) ID {
	return define(Measurement{ID: id, Of: of, Unit: unit, Name: name, Attribute: attribute, Derived: true})
}
