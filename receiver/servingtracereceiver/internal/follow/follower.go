package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/discover"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// Follower follows every recording under its paths. It is not safe for concurrent use.
type Follower struct {
	settings Settings
	sink     Sink
	observer Observer
	store    *state.Store
	finder   *discover.Finder

	files map[string]*file
	// unassigned files belong to no instance: they are new, cannot be read, or were set aside.
	unassigned []*file
	instances  []*instance
	// reported holds the last cause that was given for each skipped path.
	reported map[string]string

	// buffer is reused for the events of each batch.
	buffer []event.Event
	// skipExisting is set until the first look of the very first start, if StartAtEnd is.
	skipExisting bool
	// looked is the time of the last look.
	looked      time.Time
	isFirstLook bool
	// turn moves on with each look, so that each quiet file has its turn.
	turn int
}

// New returns a follower that goes on from the state in store, which may be nil.
func New(ctx context.Context, settings Settings, store *state.Store, sink Sink, observer Observer) (*Follower, error) {
	var restored []*instance
	err := store.Open(ctx, migrateFormat2, func(records map[string]state.Record) error {
		restored = nil
		for _, key := range slices.Sorted(maps.Keys(records)) {
			in, err := restoreInstance(records[key], &settings)
			if err != nil {
				return err
			}
			restored = append(restored, in)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	f := &Follower{
		settings:     settings,
		sink:         sink,
		observer:     observer,
		store:        store,
		finder:       discover.New(settings.Paths),
		files:        map[string]*file{},
		reported:     map[string]string{},
		skipExisting: settings.StartAtEnd && store.Fresh(),
	}
	listed := map[string]bool{}
	if len(restored) > 0 {
		discover.New(settings.Paths).Find(time.Now(), func(found discover.Found) { listed[found.Path] = true })
	}
	for _, in := range restored {
		for _, member := range in.files {
			member.unlisted = !listed[member.path]
		}
		in.refresh(time.Now(), &f.settings)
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
	policy := f.settings.Policy
	if f.looked.IsZero() || (policy.awaitsFiles && time.Since(f.looked) >= f.settings.PollInterval) {
		f.Look()
	}
	// Recordings that have ended are read one at a time, so that they take little
	// memory, and a live one gets a turn after each of their batches.
	catchingUp := false
	chunkBytes := f.chunkBytes()
	for _, in := range slices.Clone(f.instances) {
		if ctx.Err() != nil {
			break // A batch begun now could reach the back end, yet count as unsent.
		}
		hasEnded := !policy.awaitsRows || in.silence > activeFor
		if hasEnded && in.anyCanRead() {
			if catchingUp {
				continue
			}
			catchingUp = true
		}
		sent, err := f.advance(ctx, in, chunkBytes)
		if err != nil {
			return false, err
		}
		more = more || sent || in.anyCanRead()
	}
	return more || catchingUp, ctx.Err()
}

// chunkBytes divides the memory for reading ahead among the streams that have records to read.
func (f *Follower) chunkBytes() int {
	count := 0
	for _, in := range f.instances {
		for s := range in.streams() {
			if s.canRead() {
				count++
			}
		}
	}
	return max(readAheadBytes/max(count, 4), minChunkBytes)
}

// Interval is how long to pause after a Poll that had no more to send.
func (f *Follower) Interval() time.Duration { return f.settings.PollInterval }

// advance sends an instance's next batch, and reports whether another may follow right away.
func (f *Follower) advance(ctx context.Context, in *instance, chunkBytes int) (bool, error) {
	if !in.inFlight {
		if in.paused = f.mustPause(in); !in.paused {
			in.readAhead(chunkBytes, &f.settings, f.observer)
			in.paused = f.mustPause(in)
		}
		f.reportFiles(in.files)
		if in.paused {
			return false, nil
		}
		in.dropGoneFiles(f.observer)
		mayGrow := f.settings.Policy.awaitsRows && len(in.files) > 0
		if !in.plan(&f.settings, f.observer) && !in.hasUnsent() && !mayGrow {
			f.reportUnknownEngine(in)
			in.planEnd()
		}
	} else if !in.reloadPlan(&f.settings, f.observer) {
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
	// An instance that cannot grow has at least its end still to send.
	more := len(batch.Events) > 0 || !f.settings.Policy.awaitsRows
	return more, f.save(ctx, in)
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
		case !waiting || !f.settings.Policy.awaitsRows:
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
