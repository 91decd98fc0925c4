package instance

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// notAStep marks a thread whose replies are about something other than steps.
const notAStep = -2

// scheduler returns the index of the engine that an event of a scheduler is from.
func (in *Instance) scheduler(e *event.Event) int {
	for i, engine := range in.Engines {
		if engine.Wrote(e) {
			return i
		}
	}
	in.Engines = append(in.Engines, &steps.Engine{Process: *e.Process, Thread: e.Thread, AwaitsRemote: in.Named})
	return len(in.Engines) - 1
}

// engineOfWorker returns the engine that a stage's process is or works for, or nil.
func (in *Instance) engineOfWorker(e *event.Event) *steps.Engine {
	worker := steps.Worker{Host: e.Process.Host, PID: e.Process.PID}
	if index, ok := in.namedBy(e); ok {
		in.Workers[worker] = index
	}
	if index, ok := in.Workers[worker]; ok {
		return in.Engines[index]
	}
	var kin, sameRank []*steps.Engine
	for _, engine := range in.Engines {
		scheduler := engine.Process
		switch local := scheduler.Host == worker.Host; {
		case local && (scheduler.PID == worker.PID || scheduler.PID == e.Process.Parent):
			kin = append(kin, engine)
		case local && scheduler.Parent == worker.PID:
			return nil // The front end.
		case !in.Named && e.Process.Parent != 0:
			// Its own scheduler has not been seen yet.
		case len(in.Engines) == 1 || (e.Process.Rank != "" && scheduler.Rank == e.Process.Rank):
			sameRank = append(sameRank, engine)
		}
	}
	if len(kin) == 0 {
		kin = sameRank
	}
	if len(kin) == 1 {
		return kin[0]
	}
	return nil
}

// namedBy returns the engine that a forward pass names by its rank or a request.
// Only so can the schedulers of one process be told apart.
func (in *Instance) namedBy(e *event.Event) (int, bool) {
	if e.Details != nil && e.Details.Rank != "" {
		for i, engine := range in.Engines {
			if engine.Rank == e.Details.Rank && engine.Process.Host == e.Process.Host && engine.Process.PID == e.Process.Parent {
				return i, true
			}
		}
	}
	if e.Members == nil {
		return 0, false
	}
	index := in.Requests.EngineOf(string(e.Members.First().ID))
	return index, index != event.Unknown
}

// listing returns a test for the steps that a forward pass can be of, where its
// time cannot tell: the next step is scheduled before such a pass begins.
func (in *Instance) listing(e *event.Event) func(*steps.Step) bool {
	// The scheduler's rows cut an id to this length, and the workers' do not.
	const longestID = 127
	lead := e.Members.First().ID
	if e.Role != event.ForwardAhead || lead == nil || len(lead) > longestID {
		return nil
	}
	serial := in.Requests.SerialOf(string(lead))
	return func(step *steps.Step) bool { return slices.Contains(step.Members, serial) }
}

// deliver also learns whose output a thread hands out.
func (in *Instance) deliver(e *event.Event) {
	scheduledAgain := in.Requests.Deliver(e)
	if e.Thread == 0 {
		return
	}
	if index := in.Requests.EngineOf(e.Name); index != event.Unknown {
		in.ReplyThreads[e.Thread] = index
		if scheduledAgain {
			in.Engines[index].NoteLateOutput()
		}
	} else if _, known := in.ReplyThreads[e.Thread]; !known && in.Requests.AwaitsFirstStep(e.Name) {
		in.ReplyThreads[e.Thread] = notAStep // It tells of KV transfers.
	}
}

func (in *Instance) reply(e *event.Event) {
	in.Requests.OutputThreads[e.Thread] = true
	index, known := in.ReplyThreads[e.Thread]
	if !known && len(in.Engines) != 1 {
		return
	}
	if index != notAStep {
		in.Engines[index].Reply(e)
	}
}
