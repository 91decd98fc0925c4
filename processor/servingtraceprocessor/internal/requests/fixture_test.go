package requests_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// The tests give times in milliseconds.
const ms = int64(time.Millisecond)

// rig plays an engine with one scheduler to a tracker.
type rig struct {
	*requests.Tracker
	process event.Process
	closed  []*requests.Request
	// verdict and overlapped are given to each step, and confirmed is said of each run of slow steps.
	verdict               steps.Verdict
	overlapped, confirmed bool
	unseenWork            int64
	// load is the state of the queues and the cache in each step.
	load measure.Values
}

func newRig(counts event.MemberCounts) *rig {
	r := &rig{process: event.Process{Host: "here", PID: 1, Traits: event.Traits{MemberCounts: counts}}}
	r.Tracker = requests.NewTracker(requests.Environment{
		Watcher:    nobody{},
		MaxStalls:  requests.MaxSubspans,
		Emit:       func(closed *requests.Request) { r.closed = append(r.closed, closed) },
		UnseenWork: &r.unseenWork,
	})
	return r
}

type nobody struct{}

func (nobody) Opened(*requests.Request) {}
func (nobody) Closed(*requests.Request) {}

// about returns an event about one request. The method that is given it decides its kind.
func (r *rig) about(id string, at int64) *event.Event {
	return &event.Event{Name: id, Start: at * ms, End: at * ms, Process: &r.process}
}

func (r *rig) detailed(id string, at int64, details event.Details) *event.Event {
	e := r.about(id, at)
	e.Details = &details
	return e
}

func (r *rig) listing(at int64, members ...event.Member) *event.Event {
	e := r.about("", at)
	e.Members = new(event.ListBuilder).List(members...)
	return e
}

// enter lets a request arrive, and queues it a millisecond later.
func (r *rig) enter(id string, at int64) {
	r.Arrive(r.about(id, at))
	r.Queue(r.about(id, at+1))
}

// finish lets the engine free a request, and the front end answer it a millisecond later.
func (r *rig) finish(id string, at int64) {
	r.Release(r.about(id, at))
	r.Respond(r.about(id, at+1))
}

// step schedules for a millisecond, executes until end, and settles.
func (r *rig) step(began, end int64, members ...event.Member) *steps.Step {
	step := &steps.Step{Ref: ids.Ref{Span: uint64(began)}, Load: r.load, NextPass: end * ms}
	step.ScheduleStart, step.ScheduleEnd = began*ms, (began+1)*ms
	r.Schedule(r.listing(began+1, members...), 0, step, 0)
	step.Start, step.End = step.ScheduleEnd, end*ms
	step.Verdict, step.Overlapped = r.verdict, r.overlapped
	r.Settle(step, 0, func() bool { return r.confirmed })
	return step
}

// result ends the recording, and returns the request with an id.
func (r *rig) result(t *testing.T, id string) *requests.Request {
	t.Helper()
	r.CloseAll(neverFull)
	at := slices.IndexFunc(r.closed, func(closed *requests.Request) bool { return closed.ID == id })
	require.GreaterOrEqual(t, at, 0, "no request %q", id)
	return r.closed[at]
}

// tokens is a member with event.Positions. Its index-th step takes it from one position to another.
// Every prompt has 100 tokens.
func tokens(id string, index, from, to int64) event.Member {
	m := event.Bare([]byte(id))
	m.StepIndex, m.Prompt, m.Computed, m.Scheduled = index, 100, from, to-from
	return m
}

func prefill(id string) event.Member { return tokens(id, 0, 0, 100) }

// decode is the n-th step after prefill.
func decode(id string, n int64) event.Member { return tokens(id, n, 99+n, 100+n) }

// phasesOf describes each phase as "name start-end", with "?" after one that is not whole.
func phasesOf(r *requests.Request) string {
	var texts []string
	phases, _ := r.Phases()
	for _, phase := range phases {
		text := fmt.Sprintf("%s %d-%d", phase.Name, phase.Start/ms, phase.End/ms)
		if !phase.Whole {
			text += "?"
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

// budget holds the parts that are not zero.
type budget map[string]int64

// budgetOf also checks that the parts add up to the request's length.
func budgetOf(t *testing.T, r *requests.Request) budget {
	t.Helper()
	phases, tiled := r.Phases()
	if !tiled {
		phases = nil
	}
	parts, sum := budget{}, int64(0)
	for _, part := range r.Budget(phases) {
		sum += part.Nanoseconds
		if part.Nanoseconds != 0 {
			parts[part.Name] = part.Nanoseconds / ms
		}
	}
	assert.Equal(t, r.End()-r.Began, sum)
	return parts
}

func neverFull() bool { return false }
