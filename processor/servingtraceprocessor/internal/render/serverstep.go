package render

import (
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// ServerStep is a step of which only the server's own spans tell.
type ServerStep struct {
	Ref           ids.Ref
	PID, Requests int64
	Phase         string
	// Scheduled is the end of its pass. Start and End are those of execute_model, and End is zero if no span shows it.
	Scheduled, Start, End int64
	Uncertain             bool
}

// ServerStep adds a step's trace. One without an end has no execute_model.
func (o *Output) ServerStep(s *ServerStep) {
	values := o.emptyValues()
	values.SetCount(measure.BatchRequests, s.Requests)
	if s.End != 0 && s.Start > s.Scheduled {
		values.SetNanoseconds(measure.InFlightTime, s.End-s.Scheduled)
	}
	t := o.newTree(semconv.UnknownHost, s.Ref)
	root := t.addRoot(semconv.Step, s.Scheduled, max(s.Start, s.End), 7)
	described := root.Attributes()
	described.PutStr(semconv.StepPhase, s.Phase)
	described.PutBool(semconv.StepNotable, s.Phase != semconv.Decode)
	putFlag(described, semconv.StepUncertain, s.Uncertain || s.End == 0)
	values.Put(described)
	if s.End != 0 {
		described.CopyTo(t.addChild(root, semconv.ExecuteModel, s.Start, s.End, 0).Attributes())
	}
	putScheduler(described, s.PID, "")
}
