package vocabulary

import (
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

// oldMindIE shares row names with vLLM, so it must be told apart before its rows are misread.
var oldMindIE = vocabulary{engine: "MindIE 2.0 or 2.1", recognizes: isOldMindIE}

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
