package servingtraceprocessor

import (
	"time"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

const (
	likelyCause = " Is a file missing, is the profiler's domain filter set, or is the engine newer than this version?"
	// edgeShare is what the edges of a recording, where it was switched on and off, can leave incomplete.
	edgeShare = 0.1
	// mostShare is for what the edges of a short recording can also take from many.
	mostShare = 0.4
)

func cause(kind account.Kind, tolerance float64, problem, consequence string) *account.Cause {
	return &account.Cause{Kind: kind, Tolerance: tolerance, Problem: problem, Advice: consequence + likelyCause}
}

var (
	cutSteps = cause(account.Steps, edgeShare, "have no recorded start or result",
		"They are left out. Where execute_model only launches the work, a step's end is in the workers' files.")
	unseenWork = cause(account.Requests, 0, "took steps or were preempted with no row to tell of it",
		"Their figures are left out.")
	unmatchedEvents = cause(account.Events, mostShare, "lie outside every request and step", "They are left out.")
	unrecordedTime  = cause(account.RequestTime, edgeShare, "is unrecorded", "The budget cannot say where it went.")

	misshapenTotals = &account.Cause{
		Kind: account.Events, Problem: "hold a table of experts of another shape than their rank's others",
		Advice: "They are left out. The next row's totals include their tokens.",
	}
	kernelsOutsideSteps = cause(account.DeviceTime, edgeShare, "is of operators that ran in no recorded step",
		"It is left out.")

	stepLacks = [steps.LackCount]*account.Cause{
		steps.LacksPass: cause(account.Steps, edgeShare, "have no scheduling pass that lists their requests",
			"That is usual where a plugin replaces the scheduler, or the profiler's hooks no longer fit it. "+
				"Queue lengths and KV cache use may be left out, "+
				"and time in the queue may include the pass."),
		steps.LacksSampling: cause(account.Steps, mostShare, "have a forward pass and no sampling",
			"Slow sampling cannot be found."),
		steps.LacksForward: cause(account.Steps, mostShare, "have sampling and no forward pass",
			"A slow step cannot name its slow stage."),
		steps.LacksLaunch:     cause(account.Steps, edgeShare, "have no row of their launch", "Its length is left out."),
		steps.LacksCacheState: cause(account.Steps, edgeShare/2, "have no row on the KV cache", "Its use is left out."),
		steps.LacksQueueLengths: cause(account.Steps, mostShare, "have no rows on the queues",
			"Their lengths are left out."),
	}
	requestLacks = [requests.LackCount]*account.Cause{
		requests.LacksArrival: cause(account.Requests, edgeShare, "have no arrival at the front end",
			"Their time to first token and end-to-end time are left out."),
		requests.LacksQueueing: cause(account.Requests, mostShare, "were never seen to enter the queue",
			"Their time in it is left out."),
		requests.LacksOutput: cause(account.Requests, mostShare, "have no row of their output at the front end",
			"Figures that rest on those rows are left out."),
		requests.LacksEnd: cause(account.Requests, mostShare, "lack the engine's or the front end's row of their end",
			"Their outcome and end-to-end time may be left out."),
		requests.LacksLookup: cause(account.Requests, mostShare, "have no row on the prefix cache",
			"Their cached tokens are left out, and a step that mixes prefill and decode may count too many prefills."),
		requests.LacksInputLength: cause(account.Requests, mostShare, "have no row with their prompt's length",
			"It is left out."),
	}
)

// entriesOf says what became of the events, steps, requests and request time in a tally.
func entriesOf(t *instance.Tally, all *instance.Totals) []account.Entry {
	unmatched := max(t.Unmatched-all.CustomStages, 0)
	unseen := min(t.UnseenWork, all.Requests[requests.LacksNothing])
	entries := []account.Entry{
		account.Used(account.Events, float64(max(all.Events-t.Unmatched-all.Ranks.Misshapen, 0))),
		misshapenTotals.Entry("", float64(all.Ranks.Misshapen)),
		account.Used(account.DeviceTime, time.Duration(all.Ranks.InSteps).Seconds()),
		kernelsOutsideSteps.Entry("", time.Duration(all.Ranks.OutsideSteps).Seconds()),
		account.Ignored(account.Events, float64(t.Unmatched-unmatched)),
		unmatchedEvents.Entry("", float64(unmatched)),
		account.Used(account.Steps, float64(all.Steps[steps.LacksNothing])),
		cutSteps.Entry("", float64(t.CutSteps)),
		account.Used(account.Requests, float64(all.Requests[requests.LacksNothing]-unseen)),
		unseenWork.Entry("", float64(t.UnseenWork)),
		account.Used(account.RequestTime, time.Duration(all.RequestTime-all.UnrecordedTime).Seconds()),
		unrecordedTime.Entry("", time.Duration(all.UnrecordedTime).Seconds()),
	}
	entries = appendLacks(entries, stepLacks[:], all.Steps[:])
	return appendLacks(entries, requestLacks[:], all.Requests[:])
}

func appendLacks(entries []account.Entry, causes []*account.Cause, counts []int64) []account.Entry {
	for lack, cause := range causes {
		if cause != nil {
			entries = append(entries, cause.Entry("", float64(counts[lack])))
		}
	}
	return entries
}
