package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/store"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/discover"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// Follower follows every recording under its paths. It is not safe for concurrent use.
type Follower struct {
	settings Settings
	sink     Sink
	observer Observer
	store    *store.Store[Saved]
	finder   *discover.Finder

	files map[string]*file
	// claimed lists the files that Settings.Claim took.
	claimed []string
	// loose files belong to no instance: they are new, or cannot be read.
	loose     []*file
	instances []*instance
	// reported holds the last cause that was given for each skipped path.
	reported map[string]string

	buffer       []event.Event
	skipExisting bool
	looked       time.Time
	turn         int
}

// New returns a follower that goes on from the state in saved, which may be nil.
func New(ctx context.Context, settings Settings, saved *store.Store[Saved], sink Sink, observer Observer) (*Follower, error) {
	records, err := saved.Load(ctx)
	if err != nil {
		return nil, err
	}
	f := &Follower{
		settings: settings, sink: sink, observer: observer, store: saved, finder: discover.New(settings.Paths),
		files: map[string]*file{}, reported: map[string]string{}, skipExisting: settings.StartAtEnd && saved.Fresh(),
	}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		in := restoreInstance(records[key], &f.settings)
		f.instances = append(f.instances, in)
		for _, member := range in.files {
			if !member.gone {
				f.files[member.path] = member
			}
		}
	}
	return f, nil
}

// Poll sends at most one batch for each instance, and reports whether there is
// more to send right away. After an error the next call resumes where it stopped.
func (f *Follower) Poll(ctx context.Context) (more bool, err error) {
	if f.looked.IsZero() || (!f.settings.Once && time.Since(f.looked) >= f.settings.PollInterval) {
		f.Look()
	}
	// Recordings that have ended are read one at a time, so that they take little
	// memory, and a live one gets a turn after each of their batches.
	catchingUp := false
	for _, in := range slices.Clone(f.instances) {
		if ctx.Err() != nil {
			break // A batch begun now could reach the back end, yet count as unsent.
		}
		if in.backlog() && (f.settings.Once || in.silence > activeFor) {
			if catchingUp {
				continue
			}
			catchingUp = true
		}
		sent, err := f.advance(ctx, in)
		if err != nil {
			return false, err
		}
		more = more || sent || in.backlog()
	}
	return more || catchingUp, ctx.Err()
}

// Interval is how long to pause after a Poll that had no more to send.
func (f *Follower) Interval() time.Duration { return f.settings.PollInterval }

// advance sends an instance's next batch, and reports whether it held records.
func (f *Follower) advance(ctx context.Context, in *instance) (bool, error) {
	if !in.inFlight {
		in.readAhead(&f.settings, f.observer)
		f.reportFiles(in.files)
		in.dropGoneFiles(f.observer)
		if !in.plan(&f.settings) && !in.owes() && (f.settings.Once || len(in.files) == 0) {
			in.planEnd()
		}
	} else if !in.reloadPlan(f.observer) {
		return false, nil
	}
	// The plan is stored first: after a crash the same batch must go out again.
	if err := f.save(ctx, in); err != nil || !in.inFlight {
		return false, err
	}
	batch := in.batch(&f.settings, f.buffer)
	f.buffer = batch.Events
	defer clear(f.buffer)
	if err := f.sink(ctx, batch); err != nil {
		return false, err
	}
	if in.header.Watermark == event.EndOfTime {
		return false, f.forget(ctx, in)
	}
	in.commit()
	return len(batch.Events) > 0 || f.settings.Once, f.save(ctx, in)
}

func (f *Follower) save(ctx context.Context, in *instance) error {
	if in.unsaved && f.store != nil {
		if err := f.store.Save(ctx, in.header.Sender, in.saved()); err != nil {
			return fmt.Errorf("saving the cursors: %w", err)
		}
	}
	in.unsaved = false
	return nil
}

func (f *Follower) forget(ctx context.Context, in *instance) error {
	if err := f.store.Delete(ctx, in.header.Sender); err != nil {
		return fmt.Errorf("saving the cursors: %w", err)
	}
	f.instances = slices.DeleteFunc(f.instances, func(other *instance) bool { return other == in })
	return nil
}

func (f *Follower) reportFiles(files []*file) {
	for _, member := range files {
		waiting := errors.Is(member.err, source.ErrNotYet) || errors.Is(member.err, source.ErrBusy)
		switch {
		case member.err == nil:
			delete(f.reported, member.path)
		case f.settings.Once || !waiting:
			f.report(member.path, member.err)
		}
	}
}

func (f *Follower) report(path string, err error) {
	if f.reported[path] != err.Error() {
		f.reported[path] = err.Error()
		f.observer.FileSkipped(path, err)
	}
}
