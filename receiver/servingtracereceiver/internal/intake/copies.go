package intake

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/format"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

// copiedFile is a plain copy. It belongs with the files in its original's folder.
type copiedFile struct {
	source.File
	folder, originalFolder string
}

func (c copiedFile) Declare() source.Declaration {
	declared := c.File.Declare()
	declared.Series = strings.Replace(declared.Series, c.folder, c.originalFolder, 1)
	return declared
}

func (c copiedFile) Describe() (source.Description, error) {
	described, err := c.File.Describe()
	described.Run = strings.Replace(described.Run, c.folder, c.originalFolder, 1)
	return described, err
}

// isAsRecorded reports whether a recorder's file shows no sign of having been edited, or joined with others.
// If it cannot be read, its reader says why.
func isAsRecorded(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	var first, last [2]byte
	_, _ = file.ReadAt(first[:], 0)
	end, _ := file.Seek(0, io.SeekEnd)
	if _, err := file.ReadAt(last[:], end-2); err != nil {
		return true
	}
	lacksLastNewline := last[1] == '}' || string(last[:]) == "}\r"
	return format.Recorder.Reserves(path) && first[0] == '{' && first[1] != 0 && !lacksLastNewline
}

// copyLines writes the lines as the recorder would have: in UTF-8, and with one header to a file.
func (in *Intake) copyLines(ctx context.Context, path string, from origin) error {
	file, err := unpack.Open(ctx, path, from.allowance)
	if err != nil {
		return err
	}
	defer file.Close()
	parts := &recorderParts{text: bufio.NewReaderSize(textfile.NewReader(file), unpack.HeadSize)}
	for count := 0; parts.err == nil; count++ {
		if count == maxParts {
			return errors.New("it holds too many of the recorder's headers")
		}
		copied, err := in.Scratch.Place(format.PlainName(path), path)
		if err != nil {
			return err
		}
		parts.begun = false
		err = in.Scratch.Write(copied, parts)
		if errors.Is(err, unpack.ErrTooLarge) {
			return err
		}
		in.follow(copied, recording{format: format.Recorder, copyOf: path})
		if err != nil {
			return err
		}
	}
	return nil
}

const maxParts = 10_000

// recorderParts reads as one of the recorder's files after another, each ending in io.EOF.
type recorderParts struct {
	text *bufio.Reader
	// piece is what is left of a line, or of as much of it as the buffer holds.
	piece             []byte
	isHeader, midLine bool
	// begun is whether any of this part has been read.
	begun bool
	err   error
}

func (r *recorderParts) Read(p []byte) (n int, err error) {
	for n < len(p) {
		switch {
		case len(r.piece) == 0 && r.err != nil:
			return n, r.err
		case len(r.piece) == 0:
			r.takePiece()
		case r.isHeader && r.begun:
			return n, io.EOF
		default:
			copied := copy(p[n:], r.piece)
			n, r.piece = n+copied, r.piece[copied:]
			r.begun, r.isHeader = true, false
		}
	}
	return n, nil
}

func (r *recorderParts) takePiece() {
	piece, err := r.text.ReadSlice('\n')
	if !r.midLine {
		piece = bytes.TrimPrefix(piece, []byte(textfile.ByteOrderMark))
		r.isHeader = bytes.Contains(piece, []byte("-recorder")) && format.RecorderHeader.Match(piece)
	}
	if r.midLine = errors.Is(err, bufio.ErrBufferFull); !r.midLine {
		r.err = err
	}
	switch trimmed := bytes.TrimSpace(piece); {
	case !r.begun && len(trimmed) == 0:
		piece = nil
	case errors.Is(err, io.EOF) && bytes.HasSuffix(trimmed, []byte("}")):
		piece = append(bytes.Clone(piece), '\n')
	}
	r.piece = piece
}

// sideSuffixes end the names of the files that hold part of a database's rows.
var sideSuffixes = []string{"-wal", "-journal"}

// sideFile returns the path of a database's side file, whether compressed or not, or "".
func sideFile(database, suffix string) string {
	plain := filepath.Join(filepath.Dir(database), format.PlainName(database)) + suffix
	for _, ending := range append([]string{""}, format.CompressionSuffixes...) {
		if info, err := os.Stat(plain + ending); err == nil && info.Mode().IsRegular() {
			return plain + ending
		}
	}
	return ""
}

func hasCompressedSideFile(database string) bool {
	for _, suffix := range sideSuffixes {
		if format.IsPackedName(sideFile(database, suffix)) {
			return true
		}
	}
	return false
}

// copyDatabase gives up on a database if any of its files fails, since the rest could show rows that never were.
func (in *Intake) copyDatabase(ctx context.Context, path string, from origin) error {
	copied, err := in.Scratch.Place(format.PlainName(path), path)
	if err == nil {
		err = in.copyFile(ctx, path, copied, from)
	}
	for _, suffix := range sideSuffixes {
		if side := sideFile(path, suffix); side != "" && err == nil {
			err = in.copyFile(ctx, side, copied+suffix, from)
		}
	}
	if err == nil {
		in.follow(copied, recording{format: format.Database, copyOf: path})
	}
	return err
}

func (in *Intake) copyFile(ctx context.Context, path, to string, from origin) error {
	file, err := unpack.Open(ctx, path, from.allowance)
	if err != nil {
		return err
	}
	defer file.Close()
	return in.Scratch.Write(to, file)
}
