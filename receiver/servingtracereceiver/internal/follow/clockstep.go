package follow

import (
	"cmp"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// When a clock steps back, each file that shows it stops there. Once all that was stamped before
// has been sent, one batch tells the processor of the step, and reading goes on with the new times.

// schedulerSearch is how far past a step in another file a scheduler's file is searched for the same step, at least.
const schedulerSearch = int64(time.Minute)

// clockStep is a place where a stream's times go back.
type clockStep struct {
	// from is the latest time before it, and to the first after it.
	from, to int64
	seen     time.Time
}

// firstStep returns the stream that has stopped at the earliest step, or nil.
func (in *instance) firstStep() (first *stream) {
	for s := range in.streams() {
		if s.step != nil && (first == nil || s.corrected(s.step.from) < first.corrected(first.step.from)) {
			first = s
		}
	}
	return first
}

// timeOfStep returns the last time of the old clock, as far as the files have been read. A file may have
// been silent before the step. A scheduler's is not while there is work, so it has the last word.
func (in *instance) timeOfStep(first *stream, lateness time.Duration) int64 {
	from, size := first.corrected(first.step.from), first.step.from-first.step.to
	horizon := from + size
	if !first.order.schedules {
		horizon = from + max(size, schedulerSearch)
	}
	at := from
	for s := range in.streams() {
		if s.order.schedules && s.file.process.Host == first.file.process.Host {
			at = max(at, min(s.corrected(s.order.latest), horizon))
		}
	}
	last := at
	for s := range in.streams() {
		if s.step != nil && s.corrected(s.step.from) <= at+int64(lateness) {
			last = max(last, s.corrected(s.step.from))
		}
	}
	// A file that has had no record since the step may end a little later than those that show it.
	return last + min(int64(lateness), size/10)
}

// planStep plans the batch that tells of a step, if everything before it has been sent, and reports whether it has.
func (in *instance) planStep(settings *Settings, observer Observer) bool {
	first := in.firstStep()
	if first == nil || in.anyCanRead() {
		return false
	}
	at := in.timeOfStep(first, settings.Lateness)
	awaitsOthers := settings.Policy.awaitsRows && !settings.hurried && in.looked.Sub(first.step.seen) < settings.Lateness
	if rows, _ := in.measure(at); rows > 0 || awaitsOthers {
		return false
	}
	host, latest := first.file.process.Host, first
	for s := range in.streams() {
		if s.step != nil && s.corrected(s.step.from) <= at && s.step.from > latest.step.from {
			latest = s
		}
	}
	observer.ClockStepped(host, time.Unix(0, latest.step.from), time.Duration(latest.step.to-latest.step.from))
	for s := range in.streams() {
		shown := s.step != nil && s.corrected(s.step.from) <= at
		if shown || s.file.process.Host == host {
			s.sentOrder.restart(shown)
			s.floor = 0
		}
	}
	in.beginStep()
	return true
}

// planNewOffsets treats clock offsets that differ from the stored ones as a step, and reports whether any do.
func (in *instance) planNewOffsets(observer Observer) bool {
	at := slices.IndexFunc(in.files, func(f *file) bool { return f.offset != f.configuredOffset })
	if at < 0 {
		return false
	}
	changed := in.files[at]
	observer.ClockStepped(changed.process.Host, time.Unix(0, in.header.Watermark), changed.configuredOffset-changed.offset)
	for _, f := range in.files {
		f.offset = f.configuredOffset
	}
	in.beginStep()
	return true
}

func (in *instance) beginStep() {
	for s := range in.streams() {
		s.rewind()
	}
	in.tellsOfStep = true
	in.beginBatch(0)
}

// stepEvent is the only event of the batch that tells of a step. Its time means nothing.
func (in *instance) stepEvent() event.Event {
	return event.Event{Kind: event.ClockStepped, Start: 1, End: 1, Process: &in.files[0].process}
}

// linkParts tells each part of a series which one it follows. Parts are read in
// turn, as their times alone do not say on which side of a step they lie.
func (in *instance) linkParts() {
	parts := slices.DeleteFunc(slices.Clone(in.files), func(f *file) bool { return f.declared.Part == 0 })
	slices.SortFunc(parts, func(a, b *file) int { return cmp.Compare(a.declared.Part, b.declared.Part) })
	last := map[string]*file{}
	for _, part := range parts {
		part.previous = last[part.declared.Series]
		last[part.declared.Series] = part
	}
}
