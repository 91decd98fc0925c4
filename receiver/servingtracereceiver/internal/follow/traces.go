package follow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/group"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// firstRankWait is how long a later rank's trace waits for the first rank's, so
// that the spans do not depend on which of them was written sooner.
const firstRankWait = 10 * time.Minute

// assignTraces sees to it that each step is counted once. A trace joins the
// recording of its engine, is set aside, or starts an instance.
func (f *Follower) assignTraces(traces []*file, now time.Time) {
	if len(traces) == 0 {
		return
	}
	if f.expectsSameSteps() {
		f.unassigned = append(f.unassigned, traces...)
		return
	}
	slices.SortStableFunc(traces, wholeThenByRank)
	for _, trace := range traces {
		f.assignTrace(trace, now)
	}
}

func wholeThenByRank(a, b *file) int {
	return cmp.Or(
		trueFirst(a.worker.Whole, b.worker.Whole),
		// A merged trace may hold more than any one of its rank's, which can be split by phase.
		trueFirst(a.worker.Merged, b.worker.Merged),
		cmp.Compare(a.worker.Rank, b.worker.Rank))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (f *Follower) assignTrace(trace *file, now time.Time) {
	if other := f.traceRepeatedBy(trace); other != nil {
		if f.settings.Policy.mergesTraces {
			f.addPeer(trace, other)
		}
		f.setAside(trace, fmt.Errorf("%w from another rank's trace, %s", source.ErrRepeated, other.path))
		return
	}
	policy := f.settings.Policy
	recordings, process := f.recordingsOf(trace)
	switch {
	case len(recordings) == 1 && policy.mergesTraces:
		trace.recordedProcess = &process
		trace.setProcess(process, &f.settings)
		recordings[0].add(trace)
	case len(recordings) > 0:
		f.setAside(trace, fmt.Errorf("%w from a recording of the same time", source.ErrRepeated))
	case policy.awaitsFiles && !trace.worker.Leads && now.Sub(trace.described) < firstRankWait:
		f.unassigned = append(f.unassigned, trace)
	default:
		f.newInstance("").add(trace)
	}
}

// expectsSameSteps reports whether a file that may hold a trace's steps is about to become known.
func (f *Follower) expectsSameSteps() bool {
	for _, known := range f.files {
		if known.isTrace() && known.exists() && errors.Is(known.err, source.ErrBusy) {
			return true
		}
	}
	return slices.ContainsFunc(f.unassigned, (*file).awaitsInstance)
}

// awaitsInstance reports whether an unassigned file is only waiting for related ones.
func (f *file) awaitsInstance() bool { return f.readable() && !f.isTrace() }

// traceRepeatedBy returns the assigned trace of another rank that holds the same steps, or nil.
func (f *Follower) traceRepeatedBy(trace *file) *file {
	for _, in := range f.instances {
		for _, other := range in.files {
			if other.isTrace() && !other.givesOnlyItsRank() && group.SameSteps(trace.forGrouping(), other.forGrouping()) {
				return other
			}
		}
	}
	return nil
}

// recordingsOf is group.RecordingsOf for the follower's instances.
func (f *Follower) recordingsOf(trace *file) (found []*instance, process event.Process) {
	recordings := make([][]group.File, len(f.instances))
	for i, in := range f.instances {
		for _, member := range in.files {
			if !member.isTrace() {
				recordings[i] = append(recordings[i], member.forGrouping())
			}
		}
	}
	indexes, process := group.RecordingsOf(trace.forGrouping(), recordings)
	for _, i := range indexes {
		found = append(found, f.instances[i])
	}
	return found, process
}
