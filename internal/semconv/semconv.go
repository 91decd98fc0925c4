// Package semconv names the spans and attributes that servingtrace produces.
// Users search and build dashboards on them: add freely, rename none.
// docs/spans.md defines each one.
package semconv

// Scope is the instrumentation scope of every derived span.
const Scope = "servingtrace"

// Resource attributes.
const (
	ServiceName = "service.name"
	HostName    = "host.name"
	Engine      = "serving.engine"
)

// Span names.
const (
	Request      = "request"
	Ingress      = "ingress"
	Queue        = "queue"
	Prefill      = "prefill"
	PrefillStep  = "prefill_step"
	Decode       = "decode"
	Preempted    = "preempted"
	Egress       = "egress"
	Stall        = "stall"
	KVTransfer   = "kv_transfer"
	Dispatch     = "dispatch"
	Step         = "step"
	Schedule     = "schedule"
	ExecuteModel = "execute_model"
)

// Attributes of a request's trace.
const (
	RequestID          = "serving.request.id"
	ResponseID         = "gen_ai.response.id"
	Outcome            = "serving.request.outcome"
	Role               = "serving.request.role"
	PrefillAddress     = "serving.dispatch.prefill_address"
	DecodeAddress      = "serving.dispatch.decode_address"
	Partial            = "serving.request.partial"
	InputTokens        = "gen_ai.usage.input_tokens"
	OutputTokens       = "gen_ai.usage.output_tokens"
	MaxOutputTokens    = "serving.request.max_output_tokens"
	CachedTokens       = "gen_ai.usage.cache_read.input_tokens"
	Steps              = "serving.request.steps"
	Preemptions        = "serving.request.preemptions"
	TimeInQueue        = "gen_ai.latency.time_in_queue"
	TimeInPrefill      = "gen_ai.latency.time_in_model_prefill"
	TimeInDecode       = "gen_ai.latency.time_in_model_decode"
	TimeToFirstToken   = "gen_ai.latency.time_to_first_token"
	FirstTokenDelay    = "serving.request.first_token_delay"
	EndToEnd           = "gen_ai.latency.e2e"
	TimePerOutputToken = "serving.request.time_per_output_token"
	OmittedSpans       = "serving.omitted_spans"
	ChunkTokens        = "serving.request.chunk_tokens"
)

// Attributes that say why a request was slow.
const (
	// BudgetPrefix and a name from BudgetParts give a part of the time budget.
	BudgetPrefix      = "serving.request.time."
	Bottleneck        = "serving.request.bottleneck"
	BlamedID          = "serving.request.blamed_id"
	CostToOthers      = "serving.request.time_cost_to_others"
	QueueCostToOthers = "serving.request.queue_cost_to_others"
	SlowedSteps       = "serving.request.slowed_steps"

	MedianTokenGap  = "serving.decode.median_token_gap"
	LongestTokenGap = "serving.decode.longest_token_gap"

	StallCause = "serving.stall.cause"
	StallSteps = "serving.stall.steps"
	StallDelay = "serving.stall.delay"
)

// Attributes of a queue span.
const (
	QueueCause     = "serving.queue.cause"
	QueueLimit     = "serving.queue.limit"
	QueueHeldBy    = "serving.queue.held_by"
	QueueHeldShare = "serving.queue.held_share"
)

// Values of QueueCause.
const (
	BatchLimit   = "batch_limit"
	KVCache      = "kv_cache"
	TokenBudget  = "token_budget"
	PrefillBatch = "prefill_batch"
	RunningStep  = "running_step"
	Scheduling   = "scheduling"
)

// SlowStep is a value of StallCause. The other is Prefill.
const SlowStep = "slow_step"

// The parts of the time budget that are not named after a span.
const (
	Interference = "interference"
	SharedSteps  = "shared_steps"
	SlowSteps    = "slow_steps"
	Recompute    = "recompute"
	BetweenSteps = "between_steps"
	Unrecorded   = "unrecorded"
)

// BudgetParts lists the parts of the time budget, in about the order of a request's life.
var BudgetParts = []string{
	Ingress, Queue, KVTransfer, Prefill, Decode, Interference, SharedSteps, SlowSteps, Preempted, Recompute, BetweenSteps, Egress, Unrecorded,
}

// Values of Outcome.
const (
	Completed  = "completed"
	Stopped    = "stopped"
	Aborted    = "aborted"
	Unfinished = "unfinished"
)

// Attributes of a step's trace.
const (
	StepPhase           = "serving.step.phase"
	StepRequests        = "serving.step.requests"
	StepPrefillRequests = "serving.step.prefill_requests"
	StepTokens          = "serving.step.tokens"
	StepPrefillTokens   = "serving.step.prefill_tokens"
	StepNotable         = "serving.step.notable"
	StepThenIdle        = "serving.step.then_idle"
	StepContextTokens   = "serving.step.context_tokens"
	StepPrefillContext  = "serving.step.prefill_context_tokens"
	StepPrefillPairs    = "serving.step.prefill_attention_pairs"
	StepSlow            = "serving.step.slow"
	StepExpected        = "serving.step.expected_duration"
	StepSlowStage       = "serving.step.slow_stage"
	StepSlowProcess     = "serving.step.slow_pid"
	StepSuspectID       = "serving.step.suspect_id"
	StepInFlight        = "serving.step.in_flight_time"
	StepUncertain       = "serving.step.time_uncertain"
	StepLaunchTime      = "serving.step.launch_time"
	StepWaiting         = "serving.step.waiting_requests"
	StepRunning         = "serving.step.running_requests"
	StepSwapped         = "serving.step.swapped_requests"
	StepCacheUsage      = "serving.step.kv_cache_usage"
	StepFreeBlocks      = "serving.step.kv_cache_free_blocks"
	DataParallelRank    = "serving.dp_rank"
	ProcessID           = "process.pid"
)

// LinkTarget is an attribute of a link, with the value Step on a link to a step.
const LinkTarget = "serving.link.target"

// Mixed is the StepPhase of a step that does both Prefill and Decode work.
const Mixed = "mixed"

// IsDerivedName reports whether a span name is one of those above.
func IsDerivedName(name string) bool {
	switch name {
	case Request, Ingress, Queue, Prefill, PrefillStep, Decode, Preempted, Stall, Egress, KVTransfer, Dispatch, Step, Schedule, ExecuteModel:
		return true
	}
	return false
}

// MaxLinks is the most links on a span: Jaeger and the OpenTelemetry SDKs keep no more.
const MaxLinks = 128
