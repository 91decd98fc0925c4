package follow

import (
	"fmt"
	"slices"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/overlap"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// recording is the files that one tool wrote of one start of an engine.
type recording struct {
	instance *instance
	files    []*file
}

// resolveOverlaps applies the rule of package overlap to the files as they now stand.
func (f *Follower) resolveOverlaps() {
	if !f.holdsKind(source.Continuous) || !f.holdsKind(source.Switchable) {
		return
	}
	recordings := f.recordings()
	described := make([]overlap.Recording, len(recordings))
	for i, r := range recordings {
		described[i] = r.describe()
	}
	decisions := overlap.Resolve(described)
	for i, decision := range decisions {
		if len(decision.Others) == 0 {
			continue
		}
		r := recordings[i]
		if slices.ContainsFunc(decision.Skip, described[i].Span.Meets) && len(described[i].Skip) == 0 {
			other := recordings[decision.Others[0]].files[0].path
			cause := fmt.Errorf("%w from %s, for the time that both cover", source.ErrRepeated, other)
			f.observer.FileSkipped(r.files[0].path, cause)
		}
		for _, member := range r.files {
			member.skip = decision.Skip
		}
	}
	for i, decision := range decisions {
		for _, other := range decision.Others {
			f.joinInstances(recordings, recordings[i].instance, recordings[other].instance)
		}
	}
}

func (f *Follower) holdsKind(kind source.Kind) bool {
	for _, known := range f.files {
		if known.declared.Kind == kind {
			return true
		}
	}
	return false
}

func (f *Follower) recordings() (all []*recording) {
	for _, in := range f.instances {
		byRun := map[string]*recording{}
		for _, member := range in.files {
			if member.isTrace() {
				continue
			}
			if byRun[member.run] == nil {
				byRun[member.run] = &recording{instance: in}
				all = append(all, byRun[member.run])
			}
			byRun[member.run].files = append(byRun[member.run].files, member)
		}
	}
	return all
}

func (r *recording) describe() overlap.Recording {
	d := overlap.Recording{Continuous: r.files[0].declared.Kind == source.Continuous, CompleteFrom: r.completeFrom()}
	for _, member := range r.files {
		if !slices.Contains(d.Processes, member.writer()) {
			d.Processes = append(d.Processes, member.writer())
		}
		d.Span = d.Span.Join(member.span())
		d.HasScheduler = d.HasScheduler || member.hasScheduler
		for _, skipped := range member.skip {
			d.Skip = d.Skip.With(skipped)
		}
		for _, s := range member.streams {
			d.SentThrough = max(d.SentThrough, s.planned.End)
		}
	}
	return d
}

// completeFrom returns the time from which no series lacks a part, or zero if each still has its first.
func (r *recording) completeFrom() (from int64) {
	oldest := map[string]*file{}
	for _, member := range r.files {
		if known := oldest[member.declared.Series]; known == nil || member.declared.Part < known.declared.Part {
			oldest[member.declared.Series] = member
		}
	}
	for _, member := range oldest {
		if member.declared.Part > 1 {
			from = max(from, member.span().From)
		}
	}
	return from
}

func (f *file) writer() overlap.Process {
	return overlap.Process{Host: f.process.Host, PID: f.process.PID}
}

// joinInstances moves the files of a new instance into that of an overlapping recording, so that a request
// which is open when one takes over from the other stays one request. It does nothing if that is too late.
func (f *Follower) joinInstances(recordings []*recording, from, into *instance) {
	isNamed := from.header.Instance != from.header.Sender
	canMove := from.header.Sequence == 0 && !from.isStored() && !isNamed
	if from == into || !canMove || into.header.Shared || into.isAheadOf(from.files) {
		return
	}
	for _, member := range from.files {
		into.add(member)
	}
	for _, r := range recordings {
		if r.instance == from {
			r.instance = into
		}
	}
	f.instances = slices.DeleteFunc(f.instances, func(in *instance) bool { return in == from })
}

// isAheadOf reports whether some of the files' events would come late in this instance.
func (in *instance) isAheadOf(files []*file) bool {
	return slices.ContainsFunc(files, func(f *file) bool {
		span := f.span()
		first := f.skip.FirstOutside(span.From)
		return !span.IsEmpty() && first+int64(f.offset) <= in.header.Watermark
	})
}

// continuesActiveInstance reports whether a continuous file is of a process whose switchable file is being sent.
func (f *Follower) continuesActiveInstance(candidate *file) bool {
	if candidate.declared.Kind != source.Continuous {
		return false
	}
	sameWriter := func(member *file) bool {
		return member.declared.Kind == source.Switchable && member.writer() == candidate.writer()
	}
	return slices.ContainsFunc(f.instances, func(in *instance) bool {
		isActive := in.silence < activeFor || in.hasUnsent()
		return isActive && slices.ContainsFunc(in.files, sameWriter)
	})
}
