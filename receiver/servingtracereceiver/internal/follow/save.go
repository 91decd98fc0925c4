package follow

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/overlap"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// save writes the parts of an instance that differ from what the store holds.
func (f *Follower) save(ctx context.Context, in *instance) error {
	if !in.unsaved || f.store == nil {
		return nil
	}
	parts := in.parts()
	changes := state.Changes{}
	for name, part := range parts {
		if !reflect.DeepEqual(part, in.storedParts[name]) {
			changes[name] = part
		}
	}
	for name := range in.storedParts {
		if parts[name] == nil {
			changes[name] = nil
		}
	}
	if err := f.store.Save(ctx, in.header.Sender, changes); err != nil {
		return fmt.Errorf("saving the cursors: %w", err)
	}
	in.storedParts = parts
	in.unsaved = false
	return nil
}

func (in *instance) isStored() bool { return in.storedParts != nil }

// parts returns the instance as it is stored.
func (in *instance) parts() state.Changes {
	parts := make(state.Changes, len(in.files)+1)
	parts[instancePart] = storedInstance{
		Name:        in.header.Instance,
		Sender:      in.header.Sender,
		Shared:      in.header.Shared,
		Sequence:    in.header.Sequence,
		Watermark:   in.header.Watermark,
		Shift:       in.header.Shift,
		InFlight:    in.inFlight,
		Engine:      in.engine,
		TellsOfStep: in.tellsOfStep,
	}
	for _, f := range in.files {
		parts[filePart(f.number)] = f.stored()
	}
	return parts
}

func (f *file) stored() storedFile {
	p := f.process
	stored := storedFile{
		Number:    f.number,
		Path:      f.path,
		Run:       f.run,
		Process:   storedProcess{Host: p.Host, PID: p.PID, Parent: p.Parent, Rank: p.Rank, Side: p.Side},
		Accounted: f.accounted,
		HasOffset: true,
		Offset:    int64(f.offset),
	}
	for _, s := range f.streams {
		var threads []storedThread
		for _, t := range s.sentOrder.threads {
			threads = append(threads, storedThread{ID: t.id, Latest: t.latest, BeforeStep: t.beforeStep})
		}
		stored.Streams = append(stored.Streams, storedStream{
			First:     storedCursor(s.first),
			Sent:      storedCursor(s.sent),
			Planned:   storedCursor(s.planned),
			Floor:     s.floor,
			Latest:    s.sentOrder.latest,
			Threads:   threads,
			Schedules: s.sentOrder.schedules,
		})
	}
	for _, skipped := range f.plannedSkip {
		stored.Skip = append(stored.Skip, storedRange(skipped))
	}
	return stored
}

// restoreInstance does not touch the files.
func restoreInstance(record state.Record, settings *Settings) (*instance, error) {
	var stored storedInstance
	if err := record[instancePart].Decode(&stored); err != nil {
		return nil, err
	}
	header := event.Header{
		Instance:  stored.Name,
		Sender:    stored.Sender,
		Shared:    stored.Shared,
		Sequence:  stored.Sequence,
		Watermark: stored.Watermark,
		Shift:     stored.Shift,
	}
	in := &instance{header: header, engine: stored.Engine, hasNewFiles: true}
	in.inFlight, in.tellsOfStep = stored.InFlight, stored.TellsOfStep
	for name, part := range record {
		if name == instancePart {
			continue
		}
		f, err := restoreFile(part, settings)
		if err != nil {
			return nil, err
		}
		in.files = append(in.files, f)
	}
	slices.SortFunc(in.files, func(a, b *file) int { return cmp.Compare(a.number, b.number) })
	in.storedParts = in.parts()
	return in, nil
}

func restoreFile(part state.Part, settings *Settings) (*file, error) {
	var stored storedFile
	if err := part.Decode(&stored); err != nil {
		return nil, err
	}
	opened, _ := settings.Open(stored.Path, true)
	if opened == nil {
		return nil, state.Damaged(fmt.Sprintf("%s is of no format that can be followed", stored.Path))
	}
	f := newFile(stored.Path, opened)
	f.number = stored.Number
	f.run = stored.Run
	f.accounted = stored.Accounted
	p := stored.Process
	f.setProcess(event.Process{Host: p.Host, PID: p.PID, Parent: p.Parent, Rank: p.Rank, Side: p.Side}, settings)
	if stored.HasOffset {
		f.offset = time.Duration(stored.Offset)
	}
	for _, skipped := range stored.Skip {
		f.skip = append(f.skip, overlap.Range(skipped))
	}
	f.plannedSkip = f.skip
	for i, s := range stored.Streams {
		sent := source.Cursor(s.Sent)
		sentOrder := order{latest: s.Latest, schedules: s.Schedules}
		for _, t := range s.Threads {
			sentOrder.threads = append(sentOrder.threads, threadTime{id: t.ID, latest: t.Latest, beforeStep: t.BeforeStep})
		}
		f.streams = append(f.streams, &stream{
			file:      f,
			index:     i,
			first:     source.Cursor(s.First),
			last:      sent,
			read:      sent,
			sent:      sent,
			planned:   source.Cursor(s.Planned),
			floor:     s.Floor,
			order:     sentOrder.clone(),
			sentOrder: sentOrder,
		})
	}
	return f, nil
}
