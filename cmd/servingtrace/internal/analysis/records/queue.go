package records

import (
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// QueueWait says what held a request in the queue. It is zero where the files cannot tell.
type QueueWait struct {
	// Cause is a value of semconv.QueueCause.
	Cause string
	// Limit is the requests or tokens at which the batch was full, or zero.
	Limit int64
	// HeldBy is the tenant, or else the model, that held most of what it waited for. It is empty where there is only one.
	HeldBy string
	// HeldShare is HeldBy's share, from 0 to 1.
	HeldShare Value
	// Scheduler is the one in whose queue it waited.
	Scheduler SchedulerID
}

func readQueueWait(tree Tree) QueueWait {
	for _, span := range tree.Descendants {
		attrs := span.Attributes()
		if cause := semconv.Text(attrs, semconv.QueueCause); cause != "" {
			limit, _ := semconv.Number(attrs, semconv.QueueLimit)
			share, _ := semconv.Number(attrs, semconv.QueueHeldShare)
			heldBy := semconv.Text(attrs, semconv.QueueHeldBy)
			return QueueWait{
				Cause: cause, Limit: int64(limit), HeldBy: heldBy, HeldShare: Value(share), Scheduler: tree.scheduler(),
			}
		}
	}
	return QueueWait{}
}
