package requests

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file shares out the time in the queue. Each step adds to its queue's running totals, and a request notes
// them as it enters and leaves. So a step does no work for a request that only goes on waiting.

// A request can be blamed for a wait if it held standOutFactor times an equal share, or the share alwaysStandsOut.
const (
	standOutFactor  = 1.5
	alwaysStandsOut = 0.75
)

// QueueWait says what held a request before its first step. What is not known is zero.
type QueueWait struct {
	// Cause is a value of semconv.QueueCause, and Limit the requests or tokens at which the batch was full.
	Cause string
	Limit int64
	// HeldBy is the tenant or model that held most of what the request waited for.
	HeldBy    string
	HeldShare float64
}

// queueLedger holds the running totals of one scheduling process's queue, as of its last settled step.
type queueLedger struct {
	ledgerFacts
	limits limits
	// entering lists the requests that were put in the queue since, oldest first. It is stored with them.
	entering         []queueEntry
	groups, requests holderTotals
}

type ledgerFacts struct {
	// Scheduler is the newest in the process. Shared is whether others run beside it:
	// no row then says in whose queue a request waits.
	Scheduler int
	Shared    bool
	// LastEnd is the end of the last step.
	LastEnd int64
	// Waiting counts the requests that have a note, and WaitingTokens sums their lengths.
	Waiting, WaitingTokens int64
	// Held is the nanoseconds for which each queueCause has kept the queue waiting.
	Held [causeCount]int64
	// FirstGroup is the first tenant or model seen, and SeveralGroups whether there has been another.
	FirstGroup    string
	SeveralGroups bool
}

type queueEntry struct {
	Serial uint64
	At     int64
	// First is whether this is the wait before its first step, from its beginning.
	First bool
}

// queueNote holds a ledger's totals as they stood at the first pass that left a request waiting.
type queueNote struct {
	Held             [causeCount]int64
	Groups, Requests []int64
	// Tokens is its part of the ledger's WaitingTokens.
	Tokens int64
	// First is as in queueEntry. BeforePass is how long it had waited for that pass.
	First      bool
	BeforePass int64
}

// group returns the request's tenant, or else its model, or "".
func (r *Request) group() string {
	if r.groupName == nil {
		r.groupName = new(cmp.Or(attribute[string](r, semconv.Tenant), attribute[string](r, semconv.RequestModel)))
	}
	return *r.groupName
}

func (t *Tracker) ledgerOf(r *Request) *queueLedger {
	key := process{r.Host, r.PID}
	if t.ledgers[key] == nil {
		t.ledgers[key] = &queueLedger{}
	}
	return t.ledgers[key]
}

// enterQueue notes that a request began to wait, for its first step or after a preemption.
func (t *Tracker) enterQueue(r *Request, at int64) {
	l := t.ledgerOf(r)
	// Steps empty the list, but a recording may have none.
	for len(l.entering) > 0 && t.open[l.entering[0].Serial] == nil {
		l.entering = l.entering[1:]
	}
	entry := queueEntry{Serial: r.Serial, At: at, First: r.Steps == 0}
	r.entering = append(r.entering, entry)
	l.addEntering(entry)
	if group := r.group(); group != "" {
		l.FirstGroup = cmp.Or(l.FirstGroup, group)
		l.SeveralGroups = l.SeveralGroups || group != l.FirstGroup
	}
}

func (l *queueLedger) addEntering(entry queueEntry) {
	at, _ := slices.BinarySearchFunc(l.entering, entry, func(a, b queueEntry) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Serial, b.Serial))
	})
	l.entering = slices.Insert(l.entering, at, entry)
}

// settleQueue lets a step's members leave the queue, and charges the wait of the others until the next pass.
func (t *Tracker) settleQueue(step *steps.Step, scheduler int, members, takers []*Request) {
	if len(members) == 0 {
		return
	}
	l := t.ledgerOf(members[0])
	if scheduler > l.Scheduler {
		l.Scheduler, l.Shared, l.limits = scheduler, false, limits{}
	}
	l.Shared = l.Shared || scheduler < l.Scheduler
	for _, r := range takers {
		t.leaveQueue(r)
	}
	t.noteEntering(l, step)
	if !t.SeenQueueing || (l.Waiting > 0 && step.OnlyCalls) {
		t.missWaitsBehind(members)
	}
	l.limits.learn(step)
	l.LastEnd = max(l.LastEnd, step.End)
	if length := step.NextPass - step.Taken(); l.Waiting > 0 && step.Taken() != 0 && length > 0 {
		t.chargeWait(l, step, t.runningDuring(step, scheduler), length)
	}
}

// noteEntering deals with the requests for which a step's pass was the first since they entered the queue.
func (t *Tracker) noteEntering(l *queueLedger, step *steps.Step) {
	passEnd := cmp.Or(step.ScheduleEnd, step.HandOver)
	for ; len(l.entering) > 0 && l.entering[0].At <= passEnd; l.entering = l.entering[1:] {
		entry := l.entering[0]
		r := t.withSerial(entry.Serial)
		if r == nil {
			continue
		}
		r.entering = slices.DeleteFunc(r.entering, func(own queueEntry) bool { return own == entry })
		if r.queueNote != nil || l.Shared {
			continue
		}
		if entry.First && step.Taken() != 0 {
			r.Wait.Cause = semconv.Scheduling
			if l.LastEnd > entry.At {
				r.Wait.Cause = semconv.RunningStep
			}
		}
		if r.entryOf(step) != nil || (r.ended() && !r.inFlight()) {
			continue
		}
		r.queueNote = &queueNote{
			Held: l.Held, Groups: l.groups.note(), Requests: l.requests.note(),
			Tokens: max(r.InputTokens, r.progress.Furthest, 0),
			First:  entry.First, BeforePass: max(step.Taken()-entry.At, 0),
		}
		l.Waiting++
		l.WaitingTokens += r.queueNote.Tokens
	}
}

// runningDuring returns a step's members and the requests that sat it out. The result is valid until the next call.
func (t *Tracker) runningDuring(step *steps.Step, scheduler int) []*Request {
	t.running = t.running[:0]
	for _, serial := range t.blame[scheduler].running {
		r := t.open[serial]
		if r == nil || r.queueNote != nil {
			continue
		}
		if r.entryOf(step) != nil || (!r.endedBy(step.NextPass) && !r.Missed.LastSteps) {
			t.running = append(t.running, r)
		}
	}
	return t.running
}

// chargeWait shares out a stretch of waiting among the running requests, by how much each holds of what is lacking.
func (t *Tracker) chargeWait(l *queueLedger, step *steps.Step, running []*Request, length int64) {
	waiting := l.Waiting
	if recorded, known := step.Load.Get(measure.Waiting); known {
		swapped, _ := step.Load.Get(measure.Swapped)
		waiting = min(waiting, int64(recorded+swapped))
	}
	cause := unknownCause
	if waiting > 0 && !l.Shared {
		cause = l.limits.explain(step, running, l.WaitingTokens/l.Waiting)
	}
	l.Held[cause] += length
	if cause == unknownCause {
		if _, usageKnown := step.Load.Get(measure.CacheUsage); waiting > 0 && !usageKnown {
			t.missWaitsBehind(running)
		}
		return
	}
	var all float64
	for _, r := range running {
		all += r.holds(cause, step)
	}
	t.groupShares.reset()
	for _, r := range running {
		share := r.holds(cause, step) / all
		if !r.MayBeProbe {
			cost := int64(share * float64(length*waiting))
			t.mark(r).CostToOthers += cost
			r.QueueCostToOthers = event.AddCounts(r.QueueCostToOthers, cost)
			l.requests.add(holder{r.Serial, r.ID}, share, step.Taken(), length)
			t.groupShares.add(r.group(), share)
		}
	}
	for _, name := range t.groupShares.names {
		l.groups.add(holder{Name: name}, t.groupShares.shares[name], step.Taken(), length)
	}
}

func (t *Tracker) missWaitsBehind(running []*Request) {
	for _, r := range running {
		t.mark(r).Missed.WaitsOfOthers = true
	}
}

// leaveQueue works out what held a request since its note, if it has one.
func (t *Tracker) leaveQueue(r *Request) {
	note := r.queueNote
	if note == nil {
		return
	}
	l := t.ledgerOf(r)
	r.queueNote = nil
	l.Waiting--
	l.WaitingTokens -= note.Tokens

	var held [causeCount]int64
	var explained int64
	for cause := range causeCount {
		held[cause] = l.Held[cause] - note.Held[cause]
		if cause != unknownCause {
			explained += held[cause]
		}
	}
	// Where the running requests hold like shares, none of them is to blame.
	standsOut := min(standOutFactor/float64(max(l.limits.MostRunning, 1)), alwaysStandsOut) * float64(explained)
	for _, h := range slices.Backward(l.requests.since(note.Requests)) {
		if float64(h.amount) >= standsOut {
			r.account.charge(&steps.RequestRef{Serial: h.Serial, ID: h.Name}, h.amount)
		}
	}
	longest := slices.Max(held[:])
	if !note.First || longest <= note.BeforePass {
		return
	}
	cause := queueCause(slices.Index(held[:], longest))
	r.Wait = QueueWait{Cause: causeNames[cause], Limit: l.limits.valueOf(cause)}
	groups := l.groups.since(note.Groups)
	if cause == unknownCause || !l.SeveralGroups || len(groups) == 0 {
		return
	}
	// Below notableShare, one without a total may have held more.
	if share := float64(groups[0].amount) / float64(explained); share >= notableShare && groups[0].Name != "" {
		r.Wait.HeldBy, r.Wait.HeldShare = groups[0].Name, min(share, 1)
	}
}

// WaitIn returns what held a closed request in one of its queue phases.
func (r *Request) WaitIn(phase Phase) QueueWait {
	// Around a transfer of KV cache there are two phases. The totals cover both and the transfer.
	isMostOfWait := r.Ready == 0 || 2*(phase.End-phase.Start) > r.Scheduled-r.Queued
	if r.Missed.Anything || !isMostOfWait {
		return QueueWait{}
	}
	return r.Wait
}
