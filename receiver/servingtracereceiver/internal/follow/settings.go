// Package follow turns growing files into batches of events, each with a
// watermark. The files are the queue: it reads no faster than its sink takes.
// docs/architecture.md walks through one poll.
package follow

import (
	"context"
	"time"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// Policy says what may still come after a look. It is all that differs between a collector and the command line.
type Policy struct {
	// awaitsRows is whether files may grow. If not, an instance ends with its last row.
	awaitsRows bool
	// awaitsFiles is whether more files may appear, so that a file waits for those that it may belong with.
	awaitsFiles bool
	// mergesTraces is whether a trace adds to the steps of a recording of the same time. A trace
	// is written afterwards, when a live follower has sent those steps already.
	mergesTraces bool
}

var (
	// Live follows the files for as long as it runs.
	Live = Policy{awaitsRows: true, awaitsFiles: true}
	// Finished reads what the files hold now, and ends every instance.
	Finished = Policy{mergesTraces: true}
)

// Settings says what to follow and how.
type Settings struct {
	Paths []string
	// Open returns a file to follow, or nil. With nil, isInput says that the caller
	// reads the file itself. A named file is one that the user gave.
	Open   func(path string, named bool) (file source.File, isInput bool)
	Policy Policy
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
	// Account hears what became of a file's content.
	Account(path string, entries ...account.Entry)
	// ClockStepped is called once when a host's times go back, or its clock offset has changed.
	ClockStepped(host string, at time.Time, by time.Duration)
	// NothingFound is called at the start for a path that holds no file of interest.
	NothingFound(path string)
	// FileSkipped is called once for each path and cause.
	FileSkipped(path string, err error)
}
