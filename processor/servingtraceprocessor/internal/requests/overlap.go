package requests

import "github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"

// This file is for steps that overlap. steps.Overlap says how their times are bound up.

// workedAhead returns how long before a step's Start the workers were already busy with the request's part in it.
func (r *Request) workedAhead(entry *stepEntry, step *steps.Step) int64 {
	// A running request is in every step, unless the steps before are in later stages of a pipeline.
	wasRunning := r.progress.Running && entry.PreemptedAt == 0
	if step.Returned != 0 && (step.Overlap.Pipelined || wasRunning) {
		return step.Start - step.HandOver
	}
	return step.Overlap.OwnLaunch
}

// chargeNextLaunch charges the next step's prefills for holding up the result that a step's members waited for.
func (t *Tracker) chargeNextLaunch(step *steps.Step, ro *roster, takers []*Request) {
	next, launch := step.Overlap.Next, step.Overlap.NextLaunch
	if next == nil || next.Shape.PrefillRequests == 0 {
		return
	}
	var prefilling []*Request
	for _, r := range t.listedBy(next, ro) {
		if r.membership != nil || r.entryOf(next) == nil || !r.entryOf(next).Prefill {
			continue
		}
		prefilling = append(prefilling, t.changing(r))
		others := step.Shape.Requests
		if r.entryOf(step) != nil {
			others--
		}
		r.CostToOthers += prefillPart(next, launch, r.entryOf(next).Scheduled) * others
	}
	heaviest := heaviestPrefills(next, prefilling)
	for _, r := range takers {
		entry := r.entryOf(step)
		if entry.delay == nil {
			entry.delay = &delay{step: step.Ref}
		}
		entry.delay.prefill += launch
		if own := r.entryOf(next); own != nil && own.Prefill {
			entry.delay.prefill -= prefillPart(next, launch, own.Scheduled)
		}
		other := r.heaviestOther(&heaviest)
		entry.delay.blame(other.RequestRef, prefillPart(next, launch, other.tokens), next.Ref)
	}
}
