// Package event defines the engine-neutral events that the receiver sends to
// the processor, and their encoding as ordinary OTLP spans.
package event

import "time"

// Kind says what happened.
type Kind uint8

// The values are stored in processor state: add new kinds at the end.
const (
	// Arrived: the front end received request Name. It may be reported twice.
	Arrived Kind = iota + 1
	// Queued: request Name entered the scheduler's queue.
	Queued
	// Admitted: Members left the queue and were given KV cache.
	Admitted
	// Preempted: Members were put back in the queue.
	Preempted
	// Released: the engine freed request Name. It has ended, unless Preempted follows.
	Released
	// Delivered: the front end received one step's output for each of Members, or for Name.
	Delivered
	// Responded: the front end finished request Name.
	Responded
	// Scheduled: a scheduling pass chose Members.
	Scheduled
	// Executed: the model ran Members. Start is zero where the source lost it.
	// Without Members it is of the step whose Scheduled ended at Start.
	Executed
	// Stage: a span called Name inside a step, placed by its Role.
	Stage
	// Load: only Figures of the engine's queues and cache.
	Load
	// Lost: a row that may have been a Delivered or a Responded could not be read.
	Lost
	// Noted: only Details of request Name, which has arrived.
	Noted
	// Ready: request Name can run without a prefill of its own: its KV cache has come.
	Ready
	// HandedOver: Members were sent to the workers. The step's result is theirs to tell.
	HandedOver
	// Replied: an answer of the workers reached the scheduler's process, on Thread.
	Replied
	// LastDelivered: the last response for request Name. On a Thread that delivers
	// no other output it holds no token, and is an abort.
	LastDelivered
	// Ended: the engine says that request Name is over, with Details.Outcome if it knows.
	Ended
	// Dispatched: a coordinator sent request Name to the instances that serve it.
	Dispatched
	// Profiled: a profiler saw a worker begin a step. Name is its phase if known, Figures
	// give its shape and course, and Details.Attributes what was measured.
	Profiled
	// Gap: the source says that it lost events of this Process and Thread just before.
	Gap
)

var kindNames = []string{
	Arrived: "arrived", Queued: "queued", Admitted: "admitted", Preempted: "preempted",
	Released: "released", Delivered: "delivered", Responded: "responded",
	Scheduled: "scheduled", Executed: "executed", Stage: "stage", Load: "load", Lost: "lost",
	Noted: "noted", Ready: "ready", HandedOver: "handed_over", Replied: "replied",
	LastDelivered: "last_delivered", Ended: "ended", Dispatched: "dispatched", Profiled: "profiled", Gap: "gap",
}

func (k Kind) String() string { return kindNames[k] }

// Role says where in a step a Stage lies.
type Role uint8

const (
	// Anywhere stages are placed by time alone.
	Anywhere Role = iota
	// Before stages lead up to the worker's next Forward.
	Before
	// Forward is the model's forward pass: one for each step on each worker.
	Forward
	// Sample turns the forward pass into tokens. A step has no result before it ends.
	Sample
	// After stages follow Forward on its thread and are part of the result.
	After
	// ForwardAhead is a Forward of a worker that answers before it has the result.
	ForwardAhead
	// Report marks the one worker whose result the scheduler gets. It is not shown.
	Report
)

// Process is the operating system process that recorded an event.
type Process struct {
	Host   string
	PID    int64
	Parent int64
	// Rank is the data-parallel rank, or empty.
	Rank string
	// Side is semconv.Prefill or semconv.Decode on a disaggregated instance, or empty.
	Side string
	// Traits are those of the source that recorded it.
	Traits Traits
}

// Event is one thing that an engine did. Times are Unix nanoseconds, and an
// instant has Start equal to End.
type Event struct {
	Kind       Kind
	Role       Role
	Start, End int64
	Process    *Process
	// Thread tells a process's schedulers apart, and a worker's threads. It is
	// zero where that is not needed.
	Thread int64
	// Name is the engine's id of the request, or the name of a stage.
	Name    string
	Members *Members
	Figures Figures
	// Details is nil on the frequent kinds.
	Details *Details
}

// Linger is how long after a request's last event the processor may still
// hold its spans. A receiver that stops lets the watermark run on this far.
const Linger = 2 * time.Second

// Move shifts the event in time. A lost start stays lost.
func (e *Event) Move(by time.Duration) {
	e.End += int64(by)
	if e.Start != 0 {
		e.Start += int64(by)
	}
}
