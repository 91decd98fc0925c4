// Package recorder reads the JSON Lines files that the vLLM plugin in recorder/
// writes. docs/recorder-format.md defines them.
package recorder

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// OwnName matches the names that only the recorder gives.
// It tells a damaged recording from a user's servingtrace-spans.jsonl.
var OwnName = regexp.MustCompile(`^servingtrace-\d{8}T\d{6}Z_`)

var unknownLines = &account.Cause{
	Kind: account.Rows, Problem: "are of kinds that are not known",
	Advice: "Figures that need them are left out. Is the recorder newer than this version?",
}

// markExtension is that of the empty file which the recorder leaves of a part that it deletes.
const markExtension = ".deleted"

// File is one part of a scheduler's or a front end's lines. It implements source.File.
type File struct {
	path   string
	header header
	// first is the header, last the last line counted, and read the last that the translator saw.
	first, last, read place
	translator        *translator
	schedules         bool
}

// Open returns the file at path. It does not touch the disk.
func Open(path string) *File { return &File{path: path} }

// Declare implements source.File.
func (f *File) Declare() source.Declaration {
	at := strings.LastIndexByte(f.path, '-') + 1
	part, _ := strconv.Atoi(strings.TrimSuffix(f.path[at:], filepath.Ext(f.path))) // It is zero for a renamed file.
	return source.Declaration{Kind: source.Continuous, Series: f.path[:at], Part: part}
}

// Describe implements source.File.
func (f *File) Describe() (source.Description, error) {
	err := f.with(func(file io.ReaderAt) error {
		var l line
		return f.last.scan(file, func(text []byte) bool {
			f.schedules = f.schedules || (l.parse(text) == nil && (l.kind == "queued" || l.kind == "scheduled"))
			return true
		})
	})
	host, rank := event.ShortText(f.header.Host), event.ShortText(f.header.Rank.String())
	// One run's processes belong together whoever their parents are, so none is given.
	return source.Description{
		Process:      event.Process{Host: host, PID: f.header.PID, Rank: rank},
		Run:          filepath.Join(filepath.Dir(f.path), f.header.Run),
		Engine:       f.header.Engine,
		HasScheduler: f.schedules,
		Setup:        f.header.setup(),
		Streams:      []source.Extent{{First: f.first.Cursor, Last: f.last.Cursor}},
	}, err
}

// Read implements source.File.
func (f *File) Read(request source.Request, visit func(source.Record)) error {
	return f.with(func(file io.ReaderAt) error {
		if err := f.seek(file, request.After); err != nil {
			return err
		}
		size := 0
		return f.read.scan(file, func(text []byte) bool {
			record := f.record(text)
			for _, e := range record.Events {
				size += len(e.Name) + e.Members.SizeAfter(nil)
			}
			visit(record)
			request.Limit--
			return request.Limit > 0 && size < source.ChunkSize
		})
	})
}

// seek starts from the top unless reading goes on where it stopped: a step's
// members are named by earlier lines. The recorder keeps its files small.
func (f *File) seek(file io.ReaderAt, to source.Cursor) (err error) {
	if f.read.Cursor != to {
		if f.read = (place{}); to.Position > 0 {
			err = f.read.scan(file, func(text []byte) bool { return f.record(text).Position < to.Position })
		}
	}
	if err == nil && f.read.Cursor != to {
		return source.ErrRewritten
	}
	return err
}

func (f *File) record(text []byte) source.Record {
	record := source.Record{Cursor: f.read.Cursor}
	switch {
	case record.Position == 1:
		f.translator = newTranslator(f.header)
	case text == nil:
		f.translator.skip()
		record.Err = source.ErrOversize
	case len(bytes.TrimSpace(text)) > 0:
		record.Events, record.Err = f.translator.translate(text)
		if kind := f.translator.line.kind; record.Err == nil && f.translator.kinds()[kind].add == nil {
			record.Account = []account.Entry{unknownLines.Entry(kind, 1)}
		}
	}
	return record
}

// Locate implements source.File.
func (f *File) Locate(_ int, end int64) (cursor source.Cursor, err error) {
	err = f.with(func(file io.ReaderAt) error {
		var at place
		return at.scan(file, func([]byte) bool {
			if at.End <= end {
				cursor = at.Cursor
			}
			return at.End <= end
		})
	})
	return cursor, err
}

// with opens the file, and forgets its places if it has been cut or replaced.
func (f *File) with(use func(io.ReaderAt) error) error {
	if filepath.Ext(f.path) == markExtension {
		return source.ErrDeleted
	}
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	var first place
	var h header
	invalid := source.ErrNotYet
	err = first.scan(file, func(text []byte) bool {
		h, invalid = parseHeader(text, OwnName.MatchString(filepath.Base(f.path)))
		return false
	})
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	if h != f.header || !f.last.endsLine(file) || !f.read.endsLine(file) {
		f.header = h
		f.first, f.last = first, first
		f.read = place{}
	}
	return use(file)
}
