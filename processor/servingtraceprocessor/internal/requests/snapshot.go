package requests

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// Snapshot returns the tracker as it is stored, but for what AddChanges gives. It is valid until the tracker changes.
func (t *Tracker) Snapshot() stored.Tracker {
	saved := stored.Tracker{
		Closing:        stored.Each(t.closing, func(c closing) stored.Closing { return stored.Closing(c) }),
		Blame:          map[int]stored.Blame{},
		OutputThreads:  t.outputThreads,
		LastCallSerial: t.lastCallSerial,
		TrackerHistory: stored.TrackerHistory(t.history),
	}
	for id, blame := range t.blame {
		saved.Blame[id] = stored.Blame{Suspicion: blame.suspicion.snapshot(), Running: blame.running}
	}
	for key, queue := range t.queues {
		saved.Queues = append(saved.Queues, stored.Queue{Host: key.host, PID: key.pid, Backlog: queue.Backlog, Empty: queue.Empty})
	}
	for key, ledger := range t.ledgers {
		saved.Ledgers = append(saved.Ledgers, ledger.snapshot(key))
	}
	return saved
}

// Restore fills a new tracker with what was stored.
func (t *Tracker) Restore(saved *stored.Tracker, requests []stored.Request, calls []stored.Call) {
	t.closing = stored.Each(saved.Closing, func(c stored.Closing) closing { return closing(c) })
	t.lastCallSerial = saved.LastCallSerial
	t.history = history(saved.TrackerHistory)
	maps.Copy(t.outputThreads, saved.OutputThreads)
	for id, blame := range saved.Blame {
		t.blame[id] = &schedulerBlame{suspicion: restoreSuspicion(blame.Suspicion), running: blame.Running}
	}
	for _, queue := range saved.Queues {
		t.queues[process{queue.Host, queue.PID}] = queueState{Backlog: queue.Backlog, Empty: queue.Empty}
	}
	for _, ledger := range saved.Ledgers {
		t.ledgers[process{ledger.Host, ledger.PID}] = restoreLedger(&ledger)
	}

	restored := stored.Each(requests, restoreRequest)
	slices.SortFunc(restored, func(a, b *Request) int { return cmp.Compare(a.Serial, b.Serial) })
	for _, r := range restored {
		t.open[r.Serial] = r
		if !r.Superseded {
			t.byID[r.ID] = r
		}
		r.maxStalls = t.env.MaxStalls
		r.trimSubspans()
		for _, entry := range r.entering {
			t.ledgerOf(r).addEntering(entry)
		}
		t.env.Watcher.Opened(r)
	}
	slices.SortFunc(calls, func(a, b stored.Call) int { return cmp.Compare(a.Serial, b.Serial) })
	for _, c := range stored.Each(calls, restoreCall) {
		t.callsBySerial[c.Serial] = c
		if c.CallID == "" {
			t.addArrival(c)
		} else {
			t.withChoices[c.CallID] = c
		}
	}
}

func (s *suspicion) snapshot() stored.Suspicion {
	run := stored.SlowRun{
		Suspect: stored.RequestRef(s.run.suspect), Steps: s.run.steps,
		Excess: s.run.excess, Cost: s.run.cost, NormalStreak: s.run.normalStreak,
		Sampled: s.run.sampled, Named: s.run.named,
	}
	return stored.Suspicion{Run: run, WasSlow: s.wasSlow, Noise: s.noise}
}

func restoreSuspicion(saved stored.Suspicion) suspicion {
	run := slowRun{
		suspect: steps.RequestRef(saved.Run.Suspect), steps: saved.Run.Steps,
		excess: saved.Run.Excess, cost: saved.Run.Cost, normalStreak: saved.Run.NormalStreak,
		sampled: saved.Run.Sampled, named: saved.Run.Named,
	}
	return suspicion{run: run, wasSlow: saved.WasSlow, noise: saved.Noise}
}

func (c *call) snapshot() stored.Call {
	return stored.Call{
		CallFacts:  stored.CallFacts(c.callFacts),
		Attributes: stored.NewAttributes(c.attributes),
		Measured:   stored.NewValues(c.measured),
	}
}

func restoreCall(saved stored.Call) *call {
	return &call{
		callFacts:  callFacts(saved.CallFacts),
		attributes: saved.Attributes.Restore(),
		measured:   saved.Measured.Restore(),
	}
}

func (r *Request) snapshot() stored.Request {
	return stored.Request{
		Identity:   stored.Identity(r.Identity),
		Timeline:   stored.Timeline(r.Timeline),
		Counts:     stored.Counts(r.Counts),
		Ending:     stored.Ending(r.Ending),
		Missed:     stored.Missed(r.Missed),
		Attributes: stored.NewAttributes(r.Attributes),
		Measured:   stored.NewValues(r.Measured),
		TokenGaps:  stored.TokenGaps(r.TokenGaps),
		Subspans:   stored.Each(r.Subspans, Subspan.snapshot),
		Traits:     stored.Traits(r.traits),
		Progress:   stored.Progress(r.progress),
		Recent:     stored.Each(r.recent, stepEntry.snapshot),
		Pause:      stored.Optional(r.satOut, delay.snapshot),
		Account:    r.account.snapshot(),
		Wait:       stored.QueueWait(r.Wait),
		QueueNote:  (*stored.QueueNote)(r.queueNote),
		Entering:   stored.Each(r.entering, func(e queueEntry) stored.QueueEntry { return stored.QueueEntry(e) }),
	}
}

func restoreRequest(saved stored.Request) *Request {
	return &Request{
		Identity:   Identity(saved.Identity),
		Timeline:   Timeline(saved.Timeline),
		Counts:     Counts(saved.Counts),
		Ending:     Ending(saved.Ending),
		Missed:     Missed(saved.Missed),
		Attributes: saved.Attributes.Restore(),
		Measured:   saved.Measured.Restore(),
		TokenGaps:  TokenGaps(saved.TokenGaps),
		Subspans:   stored.Each(saved.Subspans, restoreSubspan),
		traits:     event.Traits(saved.Traits),
		progress:   progress(saved.Progress),
		recent:     stored.Each(saved.Recent, restoreEntry),
		satOut:     stored.Optional(saved.Pause, restoreDelay),
		account:    restoreAccount(saved.Account),
		Wait:       QueueWait(saved.Wait),
		queueNote:  (*queueNote)(saved.QueueNote),
		entering:   stored.Each(saved.Entering, func(e stored.QueueEntry) queueEntry { return queueEntry(e) }),
	}
}

func (s Subspan) snapshot() stored.Subspan {
	return stored.Subspan{
		Kind: uint8(s.Kind), Start: s.Start, End: s.End, Step: s.Step, Tokens: s.Tokens,
		Cause: s.Cause, Culprit: stored.RequestRef(s.Culprit), Steps: s.Steps, Delay: s.Delay,
	}
}

func restoreSubspan(saved stored.Subspan) Subspan {
	return Subspan{
		Kind: SubspanKind(saved.Kind), Start: saved.Start, End: saved.End, Step: saved.Step, Tokens: saved.Tokens,
		Cause: saved.Cause, Culprit: steps.RequestRef(saved.Culprit), Steps: saved.Steps, Delay: saved.Delay,
	}
}

func (e stepEntry) snapshot() stored.StepEntry {
	return stored.StepEntry{EntryFacts: stored.EntryFacts(e.entryFacts), Delay: stored.Optional(e.delay, delay.snapshot)}
}

func restoreEntry(saved stored.StepEntry) stepEntry {
	return stepEntry{entryFacts: entryFacts(saved.EntryFacts), delay: stored.Optional(saved.Delay, restoreDelay)}
}

func (d delay) snapshot() stored.Delay {
	return stored.Delay{
		Prefill: d.prefill, Slow: d.slow, Paused: d.satOut, SlowSchedule: d.slowSchedule,
		Culprit: stored.RequestRef(d.culprit), Blamed: d.blamed, Step: d.step,
	}
}

func restoreDelay(saved stored.Delay) delay {
	return delay{
		prefill: saved.Prefill, slow: saved.Slow, satOut: saved.Paused, slowSchedule: saved.SlowSchedule,
		culprit: steps.RequestRef(saved.Culprit), blamed: saved.Blamed, step: saved.Step,
	}
}

func (a *account) snapshot() stored.Account {
	culprits := stored.Each(a.culprits, func(c culprit) stored.Culprit {
		return stored.Culprit{Request: stored.RequestRef(c.RequestRef), Amount: c.amount}
	})
	return stored.Account{
		TimeSpent: stored.TimeSpent(a.timeSpent), Culprits: culprits, Stall: stored.Optional(a.stall, Subspan.snapshot),
		Unproven: stored.Unproven(a.unproven),
	}
}

func restoreAccount(saved stored.Account) account {
	culprits := stored.Each(saved.Culprits, func(c stored.Culprit) culprit {
		return culprit{RequestRef: steps.RequestRef(c.Request), amount: c.Amount}
	})
	return account{
		timeSpent: timeSpent(saved.TimeSpent), culprits: culprits, stall: stored.Optional(saved.Stall, restoreSubspan),
		unproven: unproven(saved.Unproven),
	}
}
