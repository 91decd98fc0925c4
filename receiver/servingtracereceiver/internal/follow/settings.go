// Package follow turns growing files into batches of events, each with a
// watermark. The files are the queue: it reads no faster than its sink takes.
// docs/architecture.md walks through one poll.
package follow

import (
	"context"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// Settings says what to follow and how.
type Settings struct {
	Paths []string
	// Open returns nil for a file that is of no interest. A named file is one
	// that the user gave itself.
	Open func(path string, named bool) source.File
	// Claim, if set, reports whether the caller reads a file itself.
	Claim func(path string, named bool) bool
	// Once reads what the files hold now and ends every instance.
	Once bool
	// StartAtEnd skips what the files hold at the very first start.
	StartAtEnd bool
	// Instance joins the newest run of every host under one name.
	Instance     string
	ServiceName  string
	PollInterval time.Duration
	Lateness     time.Duration
	BatchRows    int
	// ClockOffsets are added to the times of each host; "*" stands for any other.
	ClockOffsets map[string]time.Duration
	// Roles says which side of a disaggregated engine each host is; "*" stands for any.
	Roles map[string]string

	// hurried is set when there is no time left to wait for late rows.
	hurried bool
}

// Sink takes a batch, and must not keep it. After an error it is given the same batch again.
type Sink func(context.Context, *event.Batch) error

// Observer hears of progress and of what was left out.
type Observer interface {
	RowsRead(count int)
	RowSkipped(path string, position int64, err error)
	// NothingFound is called at the start for a path that holds no file of interest.
	NothingFound(path string)
	// FileSkipped is called once for each path and cause.
	FileSkipped(path string, err error)
}
