// Package format2 migrates the processor's state from format 2, the first that was released.
package format2

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// Format 2 stored no traits: its processor knew two sets of rules. The next event
// of each scheduler replaces these with what its source declares.
var (
	callTraits = event.Traits{
		StepEnd: event.EndsWithCallOrSampling, MemberCounts: event.Positions,
		ShortestPause: 900 * time.Millisecond, RepeatsArrivals: true,
	}
	handOverTraits = event.Traits{
		StepEnd: event.EndsOnWorkers, MemberCounts: event.OutputLengths,
		ShortestPause: 900 * time.Millisecond, RepeatsArrivals: true, MaxListedIDLength: 127,
	}
)

// Migrate implements state.Migration.
func Migrate(record state.Part) (state.Changes, error) {
	var old Instance
	if err := record.DecodeFormat2(&old); err != nil {
		return nil, err
	}
	return old.migrate()
}

// migration gathers the parts of one instance.
type migration struct {
	old      *Instance
	traits   event.Traits
	instance stored.Instance
	parts    state.Changes
	err      error
}

func (old *Instance) migrate() (state.Changes, error) {
	m := &migration{old: old, traits: old.traits(), parts: state.Changes{}}
	m.renumber(old, &m.instance)
	m.instance.Shift = old.Source.Shift
	m.addSchedulers()
	m.addQueues()
	m.addRequests()
	m.addCalls()
	m.addPending()
	m.parts[stored.InstancePart] = m.instance
	return m.parts, m.err
}

func (m *migration) renumber(from, into any) {
	m.err = errors.Join(m.err, state.Renumber(from, into))
}

// traits tells the rules by the hand-overs, and by the members of steps: only the second kind has no positions.
func (old *Instance) traits() event.Traits {
	handsOver := slices.ContainsFunc(old.Engines, func(e *engineState) bool { return e.HandsOver })
	beforeFirstResult := !slices.ContainsFunc(old.Engines, func(e *engineState) bool { return e.LastEnd != 0 })
	for _, r := range old.Requests.Open {
		handsOver = handsOver || (beforeFirstResult && r.Steps > 0 && r.Progress.Computed == event.Unknown)
	}
	if handsOver || slices.ContainsFunc(old.Pending, oldEvent.namesWork) {
		return handOverTraits
	}
	return callTraits
}

// addSchedulers makes each scheduler's place in the list its id.
func (m *migration) addSchedulers() {
	m.instance.NextSchedulerID = len(m.old.Engines)
	for id, old := range m.old.Engines {
		var scheduler stored.Scheduler
		m.renumber(old, &scheduler)
		scheduler.ID, scheduler.LastUsed = id, m.old.Clock
		scheduler.Process.Traits = stored.Traits(m.traits)
		m.parts[stored.SchedulerPart.Name(uint64(id))] = scheduler
	}
	for w, id := range m.old.Workers {
		m.instance.Workers = append(m.instance.Workers, stored.WorkerRoute{Worker: stored.Worker(w), Scheduler: id})
	}
	m.instance.Tracker.Blame = map[int]stored.Blame{}
	for id, old := range m.old.Requests.Engines {
		var blame stored.Blame
		m.renumber(old, &blame)
		blame.Suspicion.Run.Named = blame.Suspicion.Run.Suspect.Serial != 0 // Its steps so far have named it.
		m.instance.Tracker.Blame[id] = blame
	}
}

// addQueues gives a queue, which went by the pid alone, to each host that has a scheduler with that pid.
func (m *migration) addQueues() {
	for _, old := range m.old.Engines {
		if queue, known := m.old.Requests.Queues[old.Process.PID]; known {
			saved := stored.Queue{Host: old.Process.Host, PID: old.Process.PID, Backlog: queue.Backlog, Empty: queue.Empty}
			m.instance.Tracker.Queues = append(m.instance.Tracker.Queues, saved)
		}
	}
}

func (m *migration) addRequests() {
	for _, serial := range slices.Sorted(maps.Keys(m.old.Requests.Open)) {
		old := m.old.Requests.Open[serial]
		var r stored.Request
		m.renumber(old, &r)
		m.renumber(old.Progress.SatOut, &r.Pause)
		r.Traits = stored.Traits(m.traits)
		m.instance.Tracker.SeenQueueing = m.instance.Tracker.SeenQueueing || r.Queued != 0
		// Format 2 kept nothing on the queue. A waiting request counts from here on, and gets no cause.
		if r.Steps > 0 {
			r.QueueCostToOthers = event.Unknown
		}
		if waits := (r.Steps == 0 && r.Queued != 0) || r.Progress.PreemptedAt != 0; waits {
			r.Entering = []stored.QueueEntry{{Serial: serial, At: m.old.Clock}}
		}
		addToPage(m.parts, stored.RequestsPart, serial, r)
	}
}

// addCalls numbers the calls, so that those with one id keep their order.
func (m *migration) addCalls() {
	add := func(old *call, callID string) {
		var c stored.Call
		m.renumber(old, &c)
		m.instance.Tracker.LastCallSerial++
		c.Serial, c.CallID = m.instance.Tracker.LastCallSerial, callID
		addToPage(m.parts, stored.CallsPart, c.Serial, c)
	}
	for _, id := range slices.Sorted(maps.Keys(m.old.Requests.Arrivals)) {
		for _, old := range m.old.Requests.Arrivals[id] {
			add(old, "")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.old.Requests.Families)) {
		add(m.old.Requests.Families[id], id)
	}
}

func addToPage[T any](parts state.Changes, kind stored.PartKind, serial uint64, item T) {
	name := kind.Name(stored.PageOf(serial))
	page, _ := parts[name].([]T)
	parts[name] = append(page, item)
}

func (m *migration) addPending() {
	var events []event.Event
	for _, old := range m.old.Pending {
		e, err := old.migrate(m.traits)
		if err != nil {
			m.err = errors.Join(m.err, err)
			return
		}
		events = append(events, e)
	}
	if len(events) > 0 {
		m.instance.LastPendingID = 1
		m.parts[stored.PendingPart.Name(1)] = stored.Pending{ID: 1, Events: stored.NewEvents(events)}
	}
}
