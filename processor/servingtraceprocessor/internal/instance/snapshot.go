package instance

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// Changes returns the parts that have changed since MarkSaved. They are valid until the instance changes.
func (in *Instance) Changes() state.Changes {
	if in.journal.complete {
		return in.journal.changes()
	}
	parts := state.Changes{stored.InstancePart: in.snapshot()}
	for number := range uint64(in.journal.storedCount) {
		parts[stored.JournalPart.Name(number)] = nil
	}
	in.requests.AddChanges(parts)
	in.ranks.AddChanges(parts)
	if in.cutOff.unsaved {
		c := in.cutOff
		parts[stored.CutOffPart] = stored.CutOff{Beginnings: c.beginnings, Until: c.until, Stepping: c.stepping}
	}
	for _, id := range in.schedulers.forgotten {
		parts[stored.SchedulerPart.Name(uint64(id))] = nil
	}
	for _, s := range in.schedulers.all {
		if s.unsaved {
			saved := s.Snapshot()
			saved.LastUsed = s.lastUsed
			parts[stored.SchedulerPart.Name(uint64(s.ID))] = saved
		}
	}
	for _, id := range in.pending.usedUp {
		parts[stored.PendingPart.Name(id)] = nil
	}
	for _, batch := range in.pending.batches {
		if batch.storedCount == 0 {
			parts[stored.PendingPart.Name(batch.id)] = stored.Pending{ID: batch.id, Events: stored.NewEvents(batch.copyEvents())}
		}
	}
	return parts
}

// MarkSaved is told that the Changes have been stored, or that nothing is.
func (in *Instance) MarkSaved() {
	if j := &in.journal; j.complete {
		j.storedCount, j.unsaved = j.storedCount+len(j.unsaved), nil
		return
	}
	in.journal = journal{complete: true}
	in.requests.MarkSaved()
	in.ranks.MarkSaved()
	in.cutOff.unsaved = false
	in.schedulers.forgotten, in.pending.usedUp = nil, nil
	for _, s := range in.schedulers.all {
		s.unsaved = false
	}
	for _, batch := range in.pending.batches {
		batch.storedCount = cmp.Or(batch.storedCount, len(batch.events))
	}
}

func (in *Instance) snapshot() stored.Instance {
	saved := stored.Instance{
		Shift:           in.ids.Shift,
		Named:           in.named,
		Senders:         map[string]stored.Sender{},
		Gathering:       in.senders.gathering,
		Resources:       in.resources,
		Clock:           in.clock,
		NextSweep:       in.nextSweep,
		NextSchedulerID: in.schedulers.nextID,
		ReplyThreads:    in.schedulers.replyThreads,
		LastPendingID:   in.pending.lastID,
		Applied:         map[uint64]int{},
		Tracker:         in.requests.Snapshot(),
	}
	for name, s := range in.senders.byName {
		saved.Senders[name] = stored.Sender(*s)
	}
	for worker, id := range in.schedulers.workers {
		saved.Workers = append(saved.Workers, stored.WorkerRoute{Worker: stored.Worker(worker), Scheduler: id})
	}
	for _, batch := range in.pending.batches {
		if applied := batch.storedCount - len(batch.events); applied > 0 {
			saved.Applied[batch.id] = applied
		}
	}
	return saved
}

// Restore returns the instance that a record holds. It adds to out the spans that may not have gone out yet.
func Restore(record state.Record, env Environment, out ptrace.Traces) (*Instance, error) {
	var saved stored.Instance
	if err := record[stored.InstancePart].Decode(&saved); err != nil {
		return nil, err
	}
	in := newInstance(saved.Shift, saved.Named, env)
	in.clock, in.nextSweep = saved.Clock, saved.NextSweep
	in.senders.gathering = saved.Gathering
	for name, s := range saved.Senders {
		in.senders.byName[name] = new(sender(s))
	}
	maps.Copy(in.resources, saved.Resources)
	env.ServerSpans.Forget(in.clock)
	err := errors.Join(
		in.restoreSchedulers(record, &saved),
		in.restoreRequests(record, &saved),
		in.restorePending(record, &saved),
		in.cutOff.restore(record),
		in.ranks.Restore(record),
	)
	if err != nil {
		return nil, err
	}
	return in, in.replay(record, out)
}

func (in *Instance) restoreSchedulers(record state.Record, instance *stored.Instance) error {
	in.schedulers.nextID = instance.NextSchedulerID
	maps.Copy(in.schedulers.replyThreads, instance.ReplyThreads)
	for _, route := range instance.Workers {
		in.schedulers.workers[steps.Worker(route.Worker)] = route.Scheduler
	}
	list, err := stored.Decode[*stored.Scheduler](record, stored.SchedulerPart)
	if err != nil {
		return err
	}
	slices.SortFunc(list, func(a, b *stored.Scheduler) int { return cmp.Compare(a.ID, b.ID) })
	for _, saved := range list {
		s, err := steps.Restore(saved, in.schedulers.stepsEnv)
		if err != nil {
			return err
		}
		in.schedulers.all = append(in.schedulers.all, &scheduler{Scheduler: s, lastUsed: saved.LastUsed})
	}
	return nil
}

func (in *Instance) restoreRequests(record state.Record, instance *stored.Instance) error {
	requestPages, err := stored.Decode[[]stored.Request](record, stored.RequestsPart)
	if err != nil {
		return err
	}
	callPages, err := stored.Decode[[]stored.Call](record, stored.CallsPart)
	if err != nil {
		return err
	}
	in.requests.Restore(&instance.Tracker, slices.Concat(requestPages...), slices.Concat(callPages...))
	return nil
}

func (in *Instance) restorePending(record state.Record, instance *stored.Instance) error {
	in.pending.lastID = instance.LastPendingID
	list, err := stored.Decode[stored.Pending](record, stored.PendingPart)
	if err != nil {
		return err
	}
	for _, saved := range list {
		events, err := saved.Events.Restore()
		if err != nil {
			return err
		}
		applied := instance.Applied[saved.ID]
		if applied < 0 || applied >= len(events) {
			return state.Damaged("more events were applied than were pending")
		}
		in.pending.push(&pendingBatch{id: saved.ID, events: pointersTo(events[applied:]), storedCount: len(events)})
	}
	return nil
}
