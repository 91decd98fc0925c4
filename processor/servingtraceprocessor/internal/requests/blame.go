package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// delay is what others added to a request's part in one step. Times are nanoseconds.
type delay struct {
	// prefill is from others' prefill in the step, and slow from the step's being slow.
	prefill, slow int64
	// satOut is others' prefill steps that it sat out before this one, and slowSchedule a slow scheduling pass.
	satOut, slowSchedule int64
	// culprit caused more of all this than any other request. blamed is its share, and step is where that began.
	culprit steps.RequestRef
	blamed  int64
	step    ids.Ref
}

func (d *delay) blame(culprit steps.RequestRef, amount int64, step ids.Ref) {
	switch {
	case culprit.Serial == 0:
	case culprit.Serial == d.culprit.Serial:
		d.blamed += amount
	case amount > d.blamed:
		d.culprit, d.blamed = culprit, amount
		d.step = step
	}
}

// schedulerBlame is what is kept of one scheduler's recent steps.
type schedulerBlame struct {
	suspicion suspicion
	// running lists the requests that have taken a step, and may take another.
	running []uint64
}

// Settle gives a settled step's times to its members, and shares out its cost.
// confirmed reports whether the next step is slow too, with no other scheduler to blame.
func (t *Tracker) Settle(step *steps.Step, scheduler int, confirmed func() bool) {
	state := t.blame[scheduler]
	if state == nil {
		state = &schedulerBlame{}
		t.blame[scheduler] = state
	}
	ro := t.rosterOf(scheduler)
	members := t.membersOf(step, ro)
	if step.HasResult() {
		t.findSuspect(&state.suspicion, step, members, confirmed)
	}
	takers := t.takersOf(step, ro, members)
	heaviest := heaviestPrefills(step, takers)
	var satOut int64
	if step.HasResult() {
		satOut = t.chargeThoseWhoSatOut(state, step, heaviest[0])
	}
	for _, r := range takers {
		entry := r.entryOf(step)
		entry.Start, entry.End = step.Start, step.End
		r.progress.Overlapped = r.progress.Overlapped || step.Overlapped
		if step.HasResult() {
			r.see(step.End)
			entry.Ahead = r.workedAhead(entry, step)
			r.shareCosts(entry, step, &heaviest, satOut)
		}
		if !r.progress.Running {
			r.progress.Running = true
			state.running = append(state.running, r.Serial)
		}
	}
	if step.Verdict.Slow {
		linkDecoding(step, members)
	}
	t.settleQueue(step, scheduler, members, takers)
	// In a run of slow steps, an overrun is likelier to be more of the same.
	if !state.suspicion.wasSlow {
		t.chargeNextLaunch(step, ro, takers)
	}
	for _, r := range takers {
		r.entryOf(step).Settled = true
	}
}

func linkDecoding(step *steps.Step, members []*Request) {
	for _, r := range members {
		if !r.entryOf(step).Prefill {
			r.linkFrom(step)
		}
	}
}

// prefillPart returns the part of an amount that falls on one prefill of so many tokens.
// Without the counts, only a step's one prefill has a known part.
func prefillPart(step *steps.Step, amount, tokens int64) int64 {
	switch shape := &step.Shape; {
	case shape.PrefillTokens != event.Unknown:
		return int64(float64(amount) * float64(tokens) / float64(max(shape.PrefillTokens, 1)))
	case shape.PrefillRequests == 1:
		return amount
	}
	return 0
}

// chargeThoseWhoSatOut charges a step that only prefills to the running requests that sat it
// out, and returns how many did.
func (t *Tracker) chargeThoseWhoSatOut(state *schedulerBlame, step *steps.Step, heaviest prefiller) (satOut int64) {
	onlyPrefills := step.Shape.PrefillRequests == step.Shape.Requests
	if onlyPrefills || len(state.running) > 2*len(step.Members) {
		state.running = slices.DeleteFunc(state.running, func(serial uint64) bool { return t.open[serial] == nil })
	}
	if !onlyPrefills {
		return 0
	}
	length := step.End - step.Start
	for _, serial := range state.running {
		r := t.open[serial]
		over := r.Missed.LastSteps || (r.ended() && !r.inFlight())
		// A prefill instance and a health probe ask for one token.
		over = over || (r.progress.Yields > 0 && (r.Side == semconv.Prefill || r.isProbe()))
		if over || r.progress.PreemptedAt != 0 || r.entryOf(step) != nil {
			continue
		}
		satOut++
		if t.changing(r).satOut == nil {
			r.satOut = &delay{step: step.Ref}
		}
		r.satOut.satOut += length
		r.satOut.blame(heaviest.RequestRef, prefillPart(step, length, heaviest.tokens), step.Ref)
	}
	return satOut
}

// prefiller is a member that prefills so many tokens.
type prefiller struct {
	steps.RequestRef
	tokens int64
}

// heaviestPrefills returns the two members that prefill most: each member blames the first that is not itself.
func heaviestPrefills(step *steps.Step, members []*Request) (top [2]prefiller) {
	if step.Shape.PrefillRequests == 0 {
		return top
	}
	for _, r := range members {
		switch entry := r.entryOf(step); {
		case !entry.Prefill || r.MayBeProbe:
		case entry.Scheduled > top[0].tokens, step.Shape.PrefillRequests == 1:
			top[0], top[1] = prefiller{r.ref(), entry.Scheduled}, top[0]
		case entry.Scheduled > top[1].tokens:
			top[1] = prefiller{r.ref(), entry.Scheduled}
		}
	}
	return top
}

func (r *Request) heaviestOther(heaviest *[2]prefiller) *prefiller {
	if heaviest[0].Serial == r.Serial {
		return &heaviest[1]
	}
	return &heaviest[0]
}

// shareCosts notes what others cost the request in a step, and what its prefill cost them.
func (r *Request) shareCosts(entry *stepEntry, step *steps.Step, heaviest *[2]prefiller, satOut int64) {
	v := &step.Verdict
	if entry.PreemptedAt == 0 && !entry.AfterGap {
		entry.delay = r.satOut
	}
	r.satOut = nil
	entry.Shared = v.PrefillCostUnknown && !entry.Prefill
	var ownCost int64
	if entry.Prefill {
		ownCost = prefillPart(step, v.PrefillCost, entry.Scheduled)
		r.CostToOthers += ownCost * (step.Shape.Requests - 1)
		r.CostToOthers += prefillPart(step, step.End-step.Start, entry.Scheduled) * satOut
	}
	if v.PrefillCost == 0 && !v.Slow {
		return
	}
	if entry.delay == nil {
		entry.delay = &delay{step: step.Ref}
	}
	d := entry.delay
	d.slow, d.slowSchedule = v.Excess, v.ScheduleExcess
	d.prefill = v.PrefillCost - ownCost
	other := r.heaviestOther(heaviest)
	d.blame(other.RequestRef, prefillPart(step, v.PrefillCost, other.tokens), step.Ref)
	switch {
	case v.Candidate == 0 || v.Candidate == r.Serial:
	case v.Suspect.Serial == 0:
		r.account.unproven.add(v.Candidate, v.Excess+v.ScheduleExcess)
	default:
		d.blame(v.Suspect, v.Excess+v.ScheduleExcess, step.Ref)
	}
}
