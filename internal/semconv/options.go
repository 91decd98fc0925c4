package semconv

// Attributes of a request that only the recorder's files give.
const (
	RequestModel          = "gen_ai.request.model"
	RequestMaxTokens      = "gen_ai.request.max_tokens"
	RequestChoices        = "gen_ai.request.n"
	RequestLogprobs       = "serving.request.logprobs"
	RequestPromptLogprobs = "serving.request.prompt_logprobs"
	FinishReason          = "serving.request.finish_reason"
)
