package summary

import (
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// meanings explains the parts of the time budget.
var meanings = map[string]string{
	semconv.Ingress:      "from arrival to the scheduler's queue",
	semconv.Queue:        "waiting for a place in the batch",
	semconv.KVTransfer:   "waiting for KV cache from another instance",
	semconv.Prefill:      "computing its own prompt",
	semconv.Decode:       "computing its own output",
	semconv.Interference: "added by other requests' prefill",
	semconv.SharedSteps:  "decoding while others prefill, not told apart",
	semconv.SlowSteps:    "added by steps much slower than like ones",
	semconv.Preempted:    "put back in the queue",
	semconv.Recompute:    "redoing what a preemption threw away",
	semconv.BetweenSteps: "scheduling, and steps that it sat out",
	semconv.Egress:       "from the last step to the response",
	semconv.Unrecorded:   "the files do not say",
}

const stepTerms = "A step is one pass of the model over a batch, and execute_model is its length.\n" +
	"A prefill step works on prompts, a decode step on output, and a mixed step on both.\n"
