package requests

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// roster remembers whom one scheduler's steps have listed, so that a member that only goes on is not looked up.
// It is never stored: without it the same follows, more slowly.
type roster struct {
	reader event.ListReader
	// listed is the last step's members, and serials their numbers. Steps share both, so they do not change.
	listed  []*Request
	serials []uint64
	// open holds the members of the steps that have not settled.
	open map[*steps.Step][]*Request
	// cohort has its members among those listed.
	cohort cohort
}

func (t *Tracker) rosterOf(scheduler int) *roster {
	if t.rosters[scheduler] == nil {
		t.rosters[scheduler] = &roster{open: map[*steps.Step][]*Request{}}
	}
	return t.rosters[scheduler]
}

// readList gives a new step its Members. It puts those that take the step themselves, and the stand-in, in t.members.
func (t *Tracker) readList(e *event.Event, scheduler int, step *steps.Step) *roster {
	ro := t.rosterOf(scheduler)
	c := &ro.cohort
	if c.size > 0 && (step.Began() < c.latestBegan || e.Process.Traits != c.standIn.traits) {
		t.disband(c, ro.listed)
	}
	if len(c.journal.tokenGaps) >= maxCohortSteps {
		c.catchUp(ro.listed)
	}
	if carried := t.findListed(ro, e, scheduler, step); carried != c.size {
		// The step lists a member twice.
		t.disband(c, ro.listed)
		t.findListed(ro, e, scheduler, step)
	}
	if c.size > 0 {
		c.standIn.see(e.End)
		c.unsaved = true
		t.members = append(t.members, c.nextMember())
	}
	if !slices.Equal(t.listing, ro.listed) {
		ro.listed, ro.serials = slices.Clone(t.listing), make([]uint64, len(t.listing))
		for i, r := range ro.listed {
			ro.serials[i] = r.Serial
		}
	}
	step.Members, ro.open[step] = ro.serials, ro.listed
	return ro
}

// findListed fills t.listing and t.members. It returns how many of the listed go on in the cohort, which the others leave.
func (t *Tracker) findListed(ro *roster, e *event.Event, scheduler int, step *steps.Step) (carried int64) {
	c, next := &ro.cohort, 0
	t.listing, t.members = t.listing[:0], t.members[:0]
	for was := range ro.reader.Read(e.Members) {
		if was != event.Changed && c.has(ro.listed[was]) {
			if was > next {
				t.disband(c, ro.listed[next:was])
			}
			t.listing = append(t.listing, ro.listed[was])
			next = was + 1
			carried++
			continue
		}
		m := ro.reader.Member()
		r := t.listed(m.ID, e, scheduler)
		r.traits = e.Process.Traits
		r.noteUnrecordedPreemption(m, step)
		t.listing = append(t.listing, r)
		t.members = append(t.members, member{Member: *m, request: r, goesOn: was != event.Changed})
	}
	t.disband(c, ro.listed[next:])
	return carried
}

// disband lets a cohort's members among some requests leave it.
func (t *Tracker) disband(c *cohort, among []*Request) {
	for _, r := range among {
		if c.has(r) {
			t.changing(r)
		}
	}
}

// listedBy returns whom an open step lists. Some may have closed.
func (t *Tracker) listedBy(step *steps.Step, ro *roster) []*Request {
	listed, known := ro.open[step]
	if !known { // It was restored.
		for _, serial := range step.Members {
			if r := t.open[serial]; r != nil {
				listed = append(listed, r)
			}
		}
	}
	return listed
}

// membersOf returns the members of a step that settles, but for those that have closed. They are valid until the next call.
func (t *Tracker) membersOf(step *steps.Step, ro *roster) []*Request {
	t.settling = t.settling[:0]
	for _, r := range t.listedBy(step, ro) {
		if ro.cohort.has(r) || t.changing(r).entryOf(step) != nil {
			t.settling = append(t.settling, r)
		}
	}
	delete(ro.open, step)
	return t.settling
}

// takersOf returns those of a step's members that take it themselves, and the stand-in for the others.
// They are valid until the next call.
func (t *Tracker) takersOf(step *steps.Step, ro *roster, members []*Request) []*Request {
	c := &ro.cohort
	if !step.HasResult() || step.Verdict.Candidate != 0 {
		t.disband(c, ro.listed) // The journal has no place for what such a step does.
	}
	t.takers = t.takers[:0]
	for _, r := range members {
		if r.membership == nil {
			t.takers = append(t.takers, r)
		}
	}
	if c.size > 0 && c.standIn.entryOf(step) != nil {
		c.unsaved = true
		t.takers = append(t.takers, c.standIn)
	}
	return t.takers
}

// upToDate returns the open requests, with all their fields current.
func (t *Tracker) upToDate() map[uint64]*Request {
	for _, ro := range t.rosters {
		ro.cohort.catchUp(ro.listed)
	}
	return t.open
}

// markCohorts notes that the members of the cohorts that have moved on must be saved.
func (t *Tracker) markCohorts() {
	for _, ro := range t.rosters {
		if !ro.cohort.unsaved {
			continue
		}
		ro.cohort.unsaved = false
		ro.cohort.catchUp(ro.listed)
		for _, r := range ro.listed {
			t.mark(r)
		}
	}
}
