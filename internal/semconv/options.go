package semconv

// Attributes of a request that only the recorder's files give.
const (
	RequestModel          = "gen_ai.request.model"
	RequestMaxTokens      = "gen_ai.request.max_tokens"
	RequestChoices        = "gen_ai.request.n"
	RequestLogprobs       = "serving.request.logprobs"
	RequestPromptLogprobs = "serving.request.prompt_logprobs"
	FinishReason          = "serving.request.finish_reason"
	RequestPriority       = "serving.request.priority"
	Tenant                = "serving.request.tenant"
	RequestPrefix         = "serving.request.prefix"
	DraftTokens           = "serving.request.draft_tokens"
	AcceptedTokens        = "serving.request.accepted_tokens"
	RemoteCachedTokens    = "serving.request.remote_cached_tokens"
	FurtherInputs         = "serving.request.further_inputs"
	EventLoopLag          = "serving.request.event_loop_lag"
)

// Attributes of the resource that only the recorder's files give.
const (
	EngineVersion = "serving.engine.version"
	// EngineSettings holds `flag=value` pairs, apart by spaces.
	EngineSettings = "serving.engine.settings"
)
