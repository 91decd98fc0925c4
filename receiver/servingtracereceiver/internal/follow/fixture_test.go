package follow

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// fakeFile is a format whose records are in memory. Each gives one event.
type fakeFile struct {
	path        string
	pid, parent int64
	// ends holds the time of each record, in milliseconds after testkit.Epoch.
	ends []float64
	// name is that of each event, and err fails every call.
	name string
	err  error
}

func (*fakeFile) Declare() source.Declaration { return source.Declaration{} }

func (*fakeFile) Traits(string) event.Traits { return event.Traits{} }

func (*fakeFile) Locate(int, int64) (source.Cursor, error) { return source.Cursor{}, nil }

func (f *fakeFile) cursor(position int) source.Cursor {
	return source.Cursor{Position: int64(position), End: testkit.At(f.ends[position-1])}
}

func (f *fakeFile) Describe() (source.Description, error) {
	return source.Description{
		Process: event.Process{Host: "pod", PID: f.pid, Parent: f.parent},
		Run:     filepath.Dir(f.path),
		Engine:  "toy",
		Streams: []source.Extent{{First: f.cursor(1), Last: f.cursor(len(f.ends))}},
	}, f.err
}

func (f *fakeFile) Read(request source.Request, visit func(source.Record)) error {
	if f.err != nil {
		return f.err
	}
	after := int(request.After.Position)
	for position := after + 1; position <= min(after+request.Limit, len(f.ends)); position++ {
		at := f.cursor(position)
		visit(source.Record{Cursor: at, Events: []event.Event{{Kind: event.Load, Name: f.name, Start: at.End, End: at.End}}})
	}
	return nil
}

// append adds records, and changes the file on disk so that a look notices.
func (f *fakeFile) append(t *testing.T, ends ...float64) {
	t.Helper()
	f.ends = append(f.ends, ends...)
	require.NoError(t, os.WriteFile(f.path, make([]byte, len(f.ends)), 0o600))
}

// rig is a follower of fake files, with its sink, observer and storage.
type rig struct {
	t        *testing.T
	dir      string
	files    map[string]*fakeFile
	settings Settings
	host     *testkit.Host
	follower *Follower

	batches []event.Batch
	// refusal, if set, fails each batch that has events. refused is the last of those.
	refusal error
	refused event.Batch
	skipped []string
	steps   []time.Duration
}

func newRig(t *testing.T, policy Policy) *rig {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	r := &rig{t: t, dir: dir, files: map[string]*fakeFile{}, host: testkit.NewHost()}
	r.settings = Settings{
		Paths:        []string{dir},
		Open:         func(path string, _ bool) (source.File, bool) { return r.files[path], true },
		Policy:       policy,
		PollInterval: 250 * time.Millisecond,
		Lateness:     time.Second,
		BatchRows:    100,
	}
	return r
}

func (r *rig) write(name string, pid, parent int64, ends ...float64) *fakeFile {
	f := &fakeFile{path: filepath.Join(r.dir, name), pid: pid, parent: parent}
	r.files[f.path] = f
	f.append(r.t, ends...)
	return f
}

func openStore(t *testing.T, host *testkit.Host) *state.Store {
	t.Helper()
	store, err := state.New(host, &testkit.StorageID, state.Owner{Kind: component.KindReceiver, ID: testkit.StorageID, Logger: zap.NewNop()})
	require.NoError(t, err)
	return store
}

// start forgets all but the storage, as a crash does.
func (r *rig) start() {
	var err error
	r.follower, err = New(r.t.Context(), r.settings, openStore(r.t, r.host), r.take, r)
	require.NoError(r.t, err)
}

func (r *rig) take(_ context.Context, batch *event.Batch) error {
	kept := event.Batch{Header: batch.Header, Events: slices.Clone(batch.Events)}
	if r.refusal != nil && len(kept.Events) > 0 {
		r.refused = kept
		return r.refusal
	}
	r.batches = append(r.batches, kept)
	return nil
}

// send polls until there is nothing more to send right away.
func (r *rig) send() {
	for more := true; more; {
		var err error
		if more, err = r.follower.Poll(r.t.Context()); err != nil {
			require.ErrorIs(r.t, err, r.refusal)
		}
	}
}

// run polls for a time on a fake clock.
func (r *rig) run(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(r.follower.Interval()) {
		r.send()
	}
}

// sent returns the times of the events sent, in milliseconds after testkit.Epoch.
func (r *rig) sent() (ends []float64) {
	for _, batch := range r.batches {
		for _, e := range batch.Events {
			ends = append(ends, float64(e.End-testkit.Epoch)/1e6)
		}
	}
	return ends
}

func (*rig) Account(string, ...account.Entry)   {}
func (*rig) RowsRead(int)                       {}
func (*rig) RowSkipped(string, int64, error)    {}
func (*rig) NothingFound(string)                {}
func (r *rig) FileSkipped(path string, _ error) { r.skipped = append(r.skipped, filepath.Base(path)) }

func (r *rig) ClockStepped(_ string, _ time.Time, by time.Duration) { r.steps = append(r.steps, by) }
