package semconv

// Attributes of a step that a profiler traced.
const (
	StepHostTime       = "serving.step.host_time"
	StepEngineTime     = "serving.step.engine_time"
	StepDeviceTime     = "serving.step.device_time"
	StepDeviceBusyTime = "serving.step.device_busy_time"
	StepPhaseInferred  = "serving.step.phase_inferred"
	// StepTraceIncomplete marks a step of which the trace lacks device work, so that its length is in doubt.
	StepTraceIncomplete = "serving.step.trace_incomplete"
	// OperatorTimePrefix and a name from OperatorKinds give the device time of that kind.
	OperatorTimePrefix = "serving.step.operator_time."
	// TopKernelPrefix, a place from 1, and ".name" or ".time" give the kernels that took longest.
	TopKernelPrefix = "serving.step.top_kernel."
)

// OperatorKinds lists the kinds of device work.
var OperatorKinds = []string{"attention", "matmul", "communication", "sampling", "other"}

// Sample is the span of a sampling call that follows execute_model.
const Sample = "sample"

// UnknownHost is the HostName where the input names no host.
const UnknownHost = "unknown"

// Names to do with a request that failed.
const (
	// ErrorType is set on a Request that has error status.
	ErrorType = "error.type"
	// FinishedByError is its FinishReason, and its ErrorType unless the server gives another.
	FinishedByError = "error"
)

// Names to do with the span that vLLM itself sends for a request.
const (
	NativeRequest = "llm_request"
	// RequestLink is a child of a NativeRequest that went out before its Request was known.
	RequestLink = "request_link"
	// RequestSource is NativeRequest on a Request that was made from nothing else.
	RequestSource = "serving.request.source"
	// NativeSeen marks a NativeRequest, so that a second processor leaves it alone.
	NativeSeen = "serving.seen"
)
