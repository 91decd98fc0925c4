// Package torch reads the steps in a PyTorch profiler's trace: Kineto's, or Ascend's.
package torch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

const (
	// quietFor is how long a file must have been left alone before it is read.
	quietFor = 2 * time.Second
	// abandonedAfter is when the writer of a file that is cut short is given up on.
	abandonedAfter = time.Minute
)

// Reader opens traces.
type Reader struct {
	ctx  context.Context
	stop context.CancelFunc
	live bool
	// turn lets one trace be read at a time, which bounds the memory.
	turn    sync.Mutex
	reading sync.WaitGroup
	// memory is what a live reader may take, and held what the steps of its traces take now.
	memory int64
	held   atomic.Int64
}

// NewReader returns a reader. A live one waits for files that are being written,
// and reads in the background, so that a large trace holds up no recording.
func NewReader(ctx context.Context, live bool) *Reader {
	r := &Reader{live: live, memory: liveMemory}
	r.ctx, r.stop = context.WithCancel(ctx)
	return r
}

// Close ends the reading under way.
func (r *Reader) Close() {
	r.stop()
	r.reading.Wait()
}

// Open returns the trace at path. It does not touch the disk.
func (r *Reader) Open(path string) *File { return &File{path: path, reader: r} }

// File is one worker's trace. It implements source.File.
type File struct {
	path   string
	reader *Reader

	// seen is the state of the file that result is of, and changed when it came to be.
	seen    fs.FileInfo
	changed time.Time
	result  *result
	// trace is the last result that was described.
	trace *trace
}

type result struct {
	done  chan struct{}
	trace *trace
	err   error
}

// Describe implements source.File.
func (f *File) Describe() (source.Description, error) {
	if err := refusalByName(f.path); err != nil {
		return source.Description{}, err
	}
	t, err := f.load()
	if err != nil {
		return source.Description{}, err
	}
	extent := source.Extent{First: t.cursor(1), Last: t.cursor(t.records())}
	description := source.Description{Run: f.path, Engine: t.engine, Streams: []source.Extent{extent}}
	description.Process, description.Worker = t.identify(f.path)
	f.trace = t
	return description, nil
}

func (f *File) load() (*trace, error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return nil, err
	}
	if f.seen == nil || info.Size() != f.seen.Size() || !info.ModTime().Equal(f.seen.ModTime()) {
		first := f.seen == nil
		f.seen, f.changed = info, time.Now()
		f.result = nil
		if first && info.ModTime().Before(f.changed) {
			f.changed = info.ModTime()
		}
	}
	live, quiet := f.reader.live, time.Since(f.changed)
	if live && quiet < quietFor {
		return nil, source.ErrBusy
	}
	if f.result == nil {
		f.result = f.reader.begin(f.path)
	}
	r := f.result
	select {
	case <-r.done:
	default:
		return nil, source.ErrBusy
	}
	if _, passing := errors.AsType[*fs.PathError](r.err); passing {
		f.result = nil
	}
	cut := errors.Is(r.err, errCut) || (r.err == nil && !r.trace.whole)
	if cut && live && quiet < abandonedAfter {
		return nil, source.ErrBusy
	}
	return r.trace, r.err
}

// open leaves a live reader with gzip alone, whose memory does not depend on the file.
func (r *Reader) open(path string) (io.ReadCloser, error) {
	if r.live {
		return os.Open(path)
	}
	return unpack.Open(r.ctx, path, nil)
}

func (r *Reader) begin(path string) *result {
	out := &result{done: make(chan struct{})}
	file, err := r.open(path)
	if err != nil {
		out.err = err
		close(out.done)
		return out
	}
	run := func() {
		defer close(out.done)
		defer file.Close()
		out.trace, out.err = r.read(file)
	}
	if !r.live {
		run()
		return out
	}
	r.reading.Go(func() {
		r.turn.Lock()
		defer r.turn.Unlock()
		run()
	})
	return out
}

// Read implements source.File.
func (f *File) Read(request source.Request, visit func(source.Record)) error {
	t, after := f.trace, request.After.Position
	// A trace that was cut short and has grown holds steps where its faults were.
	if after > t.records() || t.cursor(after) != request.After {
		return source.ErrRewritten
	}
	for position := after + 1; position <= min(after+int64(request.Limit), t.records()); position++ {
		visit(t.record(position))
	}
	return nil
}

// Locate implements source.File.
func (f *File) Locate(_ int, end int64) (source.Cursor, error) {
	t := f.trace
	return t.cursor(int64(sort.Search(len(t.steps), func(i int) bool { return t.base+t.steps[i].start > end }))), nil
}

// Declare implements source.File.
func (*File) Declare() source.Declaration { return source.Declaration{Kind: source.Trace} }

// Traits implements source.File. They are of no use to a trace, whose events are whole steps.
func (*File) Traits(string) event.Traits { return event.Traits{} }
