package vocabulary

import (
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

// These engines share row names with vLLM, so they must be told apart before
// their rows are misread as its.

var (
	sglang    = vocabulary{engine: "SGLang", recognizes: isSGLang}
	oldMindIE = vocabulary{engine: "MindIE 2.0 or 2.1", recognizes: isOldMindIE}
)

func isSGLang(r *row.Row) bool {
	switch string(r.Name) {
	case "recvReq", "processReq", "HitCache", "PrefillEnd", "send_to_scheduler.dispatch":
		return true
	case "httpReq":
		return r.Has("bootstrap_room")
	case "httpRes":
		return r.Has("stream")
	case "batchFrameworkProcessing", "modelExec", "postprocess":
		return r.Is("batch_type", "prefill") || r.Is("batch_type", "decode") || r.Is("batch_type", "unknown")
	}
	return false
}

func isOldMindIE(r *row.Row) bool {
	switch string(r.Name) {
	case "ReqEnQueue", "ReqDeQueue", "serializeExcueteMessage", "deserializeExecuteRequestsForInfer", "preprocessBatch", "continueBatching":
		return true
	case "Enqueue", "Dequeue":
		return r.Has("scope#queue")
	case "batchFrameworkProcessing", "modelExec":
		return firstMemberHas(r, "iter") && !r.Has("batch_type")
	}
	return false
}
