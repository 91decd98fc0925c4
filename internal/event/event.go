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
	// Admitted: Members left the queue, to run in the pass under way.
	Admitted
	// Preempted: Members were put back in the queue.
	Preempted
	// Released: the engine freed request Name. It has ended, unless Preempted follows.
	Released
	// Delivered: the front end received one step's output for each of Members.
	Delivered
	// Responded: the front end finished request Name.
	Responded
	// Scheduled: a scheduling pass chose Members.
	Scheduled
	// Executed: the model ran Members. Start is zero where the source lost it.
	Executed
	// Stage: a span called Name inside a step, placed by its Role.
	Stage
	// Load: only Figures of the engine's queues and cache.
	Load
	// Lost: a row that may have been a response could not be read.
	Lost
)

var kindNames = []string{
	Arrived: "arrived", Queued: "queued", Admitted: "admitted", Preempted: "preempted",
	Released: "released", Delivered: "delivered", Responded: "responded",
	Scheduled: "scheduled", Executed: "executed", Stage: "stage", Load: "load", Lost: "lost",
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
)

// Process is the operating system process that recorded an event.
type Process struct {
	Host   string
	PID    int64
	Parent int64
	// Rank is the data-parallel rank, or empty.
	Rank string
}

// Event is one thing that an engine did. Times are Unix nanoseconds, and an
// instant has Start equal to End.
type Event struct {
	Kind       Kind
	Role       Role
	Start, End int64
	Process    *Process
	Thread     int64
	// Name is the engine's id of the request, or the name of a stage.
	Name    string
	Members Members
	Figures Figures
	// Details is nil on the frequent kinds.
	Details *Details
}

// Details holds what only a few events carry.
type Details struct {
	// ResponseID is the id that the client saw.
	ResponseID string
	// Origins lists the ids that a Queued request may have arrived under,
	// likeliest first, where they can differ from Name.
	Origins []string
	// Family is the id that a Queued request shares with the other choices of
	// one call, or empty if it is not such a choice.
	Family string
	// Served is whether a Queued request's id shows that it came through a front end.
	Served bool
	// Attributes are key and value in turn, to be copied to the span.
	Attributes []string
}

// Linger is how long after a request's last event the processor may still
// hold its spans. A receiver that stops lets the watermark run on this far.
const Linger = 2 * time.Second

// Move shifts the event in time. A lost start stays lost.
func (e *Event) Move(by time.Duration) {
	if e.End += int64(by); e.Start != 0 {
		e.Start += int64(by)
	}
}
