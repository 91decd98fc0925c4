package semconv

// Attributes of a request under the names of OpenTelemetry's GenAI conventions. Each repeats
// what another attribute says, for back ends that know only the conventions.
const (
	ProviderName  = "gen_ai.provider.name"
	OperationName = "gen_ai.operation.name"
	ChoiceCount   = "gen_ai.request.choice.count"
	FinishReasons = "gen_ai.response.finish_reasons"
)

// Values of OperationName.
const (
	Chat           = "chat"
	TextCompletion = "text_completion"
	Embeddings     = "embeddings"
)
