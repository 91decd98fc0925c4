package instance

import (
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ranks"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// Totals counts all that was taken in and went out, so that the anomalies' shares are known.
type Totals struct {
	// CustomStages counts the Events that may lie anywhere, and so also outside every step.
	Events, CustomStages int64
	// Steps and Requests count those that went out, by what they lack.
	Steps    [steps.LackCount]int64
	Requests [requests.LackCount]int64
	// RequestTime is in nanoseconds, and includes UnrecordedTime.
	RequestTime, UnrecordedTime int64
	Ranks                       ranks.Totals
}

func (in *Instance) countRequest(r *requests.Request) {
	totals := in.env.Totals
	totals.Requests[in.requests.Lack(r)]++
	totals.RequestTime += r.End() - r.Began
	totals.UnrecordedTime += r.Unrecorded()
}
