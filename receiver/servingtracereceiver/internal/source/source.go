// Package source says what a file format must offer to be followed.
package source

import (
	"errors"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
)

var (
	// ErrNotYet means that the file holds nothing so far. It is not broken.
	ErrNotYet = errors.New("nothing has been recorded in it")
	// ErrBusy means that the writer was too quick this time. Try again.
	ErrBusy = errors.New("it is being written")
	// ErrForeign means that the file is sound, but no recording.
	ErrForeign = errors.New("not a serving trace")
	// ErrUnsupported means that the file is a recording of a kind that cannot be read yet.
	ErrUnsupported = errors.New("not supported yet")
	// ErrDeleted means that the file is the mark of a series' parts that their writer deleted, up to its own Part.
	// Its modification time is that part's.
	ErrDeleted = errors.New("the recorder's disk budget deleted this part and those before it; what was not read by then is lost")
	// ErrRewritten means that the record at a cursor is no longer there.
	ErrRewritten = errors.New("its rows were rewritten")
)

// Cursor is a place in a stream of records. The zero Cursor is before the first.
type Cursor struct {
	// Position rises from record to record. Times need not.
	Position int64
	// End is the record's time, by which a rewritten file is noticed.
	End int64
}

// Extent is the first and the last record of a stream. It is zero if there is none.
type Extent struct {
	First, Last Cursor
}

// Kind says how a format's files come to be. It decides which file gives the steps that several hold.
type Kind uint8

const (
	// Switchable files grow while their writer is on. It can be switched on and off at any time.
	Switchable Kind = iota
	// Continuous files grow for as long as their process lives. Their writer may delete the oldest parts.
	Continuous
	// Trace files hold one worker's steps over a short time, and are written afterwards.
	Trace
)

// Declaration is what the follower needs to know of a file before it is read.
type Declaration struct {
	Kind Kind
	// Companions lists the other files whose change means new records.
	Companions []string
	// Series is shared by the parts that one writer wrote in turn.
	Series string
	// Part counts them from 1. It is zero for a file that is not one of a series.
	Part int
}

// Description is what a file says about itself.
type Description struct {
	Process event.Process
	// Run is the folder shared by the files of one start of the engine.
	Run string
	// Engine is empty until a record has shown which engine wrote the file.
	Engine string
	// RowsOfNoEngine counts the records before that one.
	RowsOfNoEngine int
	// HasScheduler is whether a Continuous file has shown a scheduler's work.
	HasScheduler bool
	// IsRank is whether the process is a worker, and its parent's other such children are of the same engine.
	IsRank bool
	// Setup is zero unless the file says it.
	Setup Setup
	// Worker is set for a Trace.
	Worker Worker
	// Streams always has the same length for one format.
	Streams []Extent
}

// Setup is what an engine was started with: the values of semconv.EngineVersion and semconv.EngineSettings.
type Setup struct {
	Version, Settings string
}

// Record is one row or line.
type Record struct {
	Cursor
	// Thread is who wrote it, if the stream has several writers. Each writes its records in the order of their end.
	Thread int64
	// Events is empty if the record says nothing of use.
	Events []event.Event
	// Err is why the record was skipped. It costs no other record.
	Err error
	// Account says what became of the input behind the record. See package account.
	Account []account.Entry
}

// Request asks for the records of one stream that follow a cursor.
type Request struct {
	Stream int
	// Engine is the engine of the file's instance.
	Engine string
	After  Cursor
	Limit  int
}

// File is a recording's file. It holds no descriptor between calls. Any error
// but those above means that the file is damaged or unreadable.
type File interface {
	// Declare goes by the path alone, and does not touch the disk.
	Declare() Declaration
	Describe() (Description, error)
	// Read visits up to Limit records, and may stop sooner. The records visited
	// before an error are sound. A record's Events are valid during the visit only.
	Read(request Request, visit func(Record)) error
	// Locate returns the cursor before the first record that ends after a time.
	Locate(stream int, end int64) (Cursor, error)
	// Traits says how this format records the engine of the file's instance.
	Traits(engine string) event.Traits
}

// Causes of a skipped record, for Record.Err to wrap.
var (
	// ErrOversize is a record above MaxRecordSize.
	ErrOversize = errors.New("larger than 16 MiB")
	// ErrMalformed is a record that cannot be parsed, or lacks a field that it needs.
	ErrMalformed = errors.New("malformed")
)

// ChunkSize is the size in bytes at which a read ends early, so that large records do not pile up in memory.
const ChunkSize = 4 << 20

// MaxRecordSize is the size in bytes above which a record is skipped unread.
const MaxRecordSize = 16 << 20
