package follow

import (
	"cmp"
	"context"
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/overlap"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// Run is one start of an engine, as its files now stand.
type Run struct {
	// Instance is its name in the batches.
	Instance string
	Hosts    []string
	// From and To are the times of its first and its last record.
	From, To int64
}

// Runs returns the instances that have records, the oldest first.
func (f *Follower) Runs() (runs []Run) {
	for _, in := range f.instances {
		run := Run{Instance: in.header.Instance}
		var all overlap.Range
		for _, member := range in.files {
			all = all.Join(member.eventSpan())
			if !slices.Contains(run.Hosts, member.process.Host) {
				run.Hosts = append(run.Hosts, member.process.Host)
			}
		}
		if run.From, run.To = all.From, all.To; in.engine != "" && !all.IsEmpty() {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Compare(a.From, b.From) })
	return runs
}

// eventSpan is span on the events' clock. A stream whose first or last record is broken is read to find its times.
func (f *file) eventSpan() overlap.Range {
	span := f.span()
	for _, s := range f.streams {
		if s.first.End == 0 || s.last.End < s.first.End {
			s.peek(f.engine, source.Cursor{}, event.EndOfTime, func(e *event.Event) {
				span = span.Join(overlap.Range{From: e.End, To: e.End})
			})
		}
	}
	if span.IsEmpty() {
		return span
	}
	return overlap.Range{From: span.From + int64(f.offset), To: span.To + int64(f.offset)}
}

// KeepRuns forgets all other instances. Call it before the first Poll of finished files.
func (f *Follower) KeepRuns(runs []Run) {
	f.instances = slices.DeleteFunc(f.instances, func(in *instance) bool { return !in.isAmong(runs) })
}

func (in *instance) isAmong(runs []Run) bool {
	return slices.ContainsFunc(runs, func(run Run) bool { return run.Instance == in.header.Instance })
}

// EndWhere passes over the rest of each instance of which enough has been sent, so that its next batch is its last.
// It is for finished files.
func (f *Follower) EndWhere(enough func(instance string, watermark int64) bool) {
	for _, in := range f.instances {
		if !in.inFlight && in.header.Sequence > 0 && enough(in.header.Instance, in.header.Watermark) {
			for s := range in.streams() {
				s.rewind()
				s.skipToEnd()
			}
		}
	}
}

// Beginnings visits the Arrived and Queued events of some runs, in no order, and sends nothing.
// It passes over what cannot be read, which a Poll reports.
func (f *Follower) Beginnings(ctx context.Context, runs []Run, visit func(event.Event)) {
	for _, in := range f.instances {
		for _, member := range in.files {
			if ctx.Err() != nil || !in.isAmong(runs) || member.isTrace() {
				continue
			}
			pick := func(e *event.Event) {
				if e.Kind == event.Arrived || e.Kind == event.Queued {
					found := *e
					found.Process = &member.process
					found.Move(member.offset)
					visit(found)
				}
			}
			if skimmer, ok := member.source.(source.Skimmer); ok && skimmer.Skim(in.engine, pick) == nil {
				continue
			}
			for _, s := range member.streams {
				s.peek(in.engine, source.Cursor{}, event.EndOfTime, pick)
			}
		}
	}
}

// Newest returns the time of the newest record in any file, also in one that has no instance yet.
func (f *Follower) Newest() (newest int64) {
	for _, known := range f.files {
		newest = max(newest, known.eventSpan().To)
	}
	return newest
}

// IsAssigning reports whether a file is about to get an instance.
func (f *Follower) IsAssigning() bool {
	return slices.ContainsFunc(f.unassigned, (*file).awaitsInstance)
}
