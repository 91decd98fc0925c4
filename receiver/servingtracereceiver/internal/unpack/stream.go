// Package unpack opens compressed files and archives, within limits on what they unpack to.
package unpack

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	// A file may unpack to freeBytes, plus maxRatio times its size.
	freeBytes = 64 << 20
	maxRatio  = 200
	// maxLayers allows for a compressed file that a download compressed again.
	maxLayers = 3
	// maxZstdWindow is also the limit of the zstd command.
	maxZstdWindow = 128 << 20

	// HeadSize is how much of a file's start can be peeked at.
	HeadSize = 64 << 10
)

// ErrTooLarge means that a file unpacks to more than its allowance.
var ErrTooLarge = errors.New("it unpacks to more than 64 MiB plus 200 times its size; if that is right, unpack it first")

type compression struct {
	name, magic string
	open        func(io.Reader) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", "\x1f\x8b", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"zstd", "\x28\xb5\x2f\xfd", openZstd},
	{"zstd", "\x50\x2a\x4d\x18", openZstd}, // pzstd begins with a frame that holds no data.
	{"xz", "\xfd7zXZ\x00", func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }},
	{"bzip2", "BZh", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
}

// openZstd starts no goroutine, so its reader needs no closing.
func openZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
}

func compressionOf(head []byte) *compression {
	for i, c := range compressions {
		if bytes.HasPrefix(head, []byte(c.magic)) {
			return &compressions[i]
		}
	}
	return nil
}

// IsCompressed reports whether a file that begins with head is compressed.
func IsCompressed(head []byte) bool { return compressionOf(head) != nil }

// Decompress returns what a stream holds, which is the stream itself if it is not compressed.
// The caller limits how much it reads.
func Decompress(stream *bufio.Reader) (*bufio.Reader, error) {
	for range maxLayers {
		head, _ := stream.Peek(8) // A shorter stream is matched as it is.
		c := compressionOf(head)
		if c == nil {
			break
		}
		content, err := c.open(stream)
		if err != nil {
			return nil, fmt.Errorf("its %s header is damaged: %w", c.name, err)
		}
		stream = bufio.NewReaderSize(&stickyReader{source: content}, stream.Size())
	}
	return stream, nil
}

// stickyReader repeats its first error, which a Peek would otherwise use up.
type stickyReader struct {
	source io.Reader
	err    error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.source.Read(p)
	}
	return n, s.err
}

// Allowance is how many more bytes may be unpacked. What lies inside an archive shares the archive's.
type Allowance struct{ left int64 }

// NewAllowance returns the allowance of a file of some size.
func NewAllowance(size int64) *Allowance { return &Allowance{left: freeBytes + maxRatio*size} }

// Limit returns a reader that fails once the allowance is used up, or ctx is done.
func (a *Allowance) Limit(ctx context.Context, source io.Reader) io.Reader {
	return &limitedReader{ctx: ctx, source: source, allowance: a}
}

type limitedReader struct {
	ctx       context.Context
	source    io.Reader
	allowance *Allowance
}

func (l *limitedReader) Read(p []byte) (int, error) {
	if l.ctx.Err() != nil {
		return 0, context.Cause(l.ctx)
	}
	if l.allowance.left < 0 {
		return 0, ErrTooLarge
	}
	n, err := l.source.Read(p)
	l.allowance.left -= int64(n)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	return n, err
}

var errCutShort = fmt.Errorf("it is cut short: %w", io.ErrUnexpectedEOF)

// File reads the content of a file that may be compressed.
type File struct {
	*bufio.Reader
	Compressed bool
	// Allowance is what reading it draws on.
	Allowance *Allowance
	file      *os.File
}

// Open opens a file. With a nil allowance it gets one of its own.
func Open(ctx context.Context, path string, allowance *Allowance) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	stored := bufio.NewReader(file)
	content, err := Decompress(stored)
	info, statErr := file.Stat()
	if err := cmp.Or(err, statErr); err != nil {
		_ = file.Close()
		return nil, err
	}
	if allowance == nil {
		allowance = NewAllowance(info.Size())
	}
	reader := bufio.NewReaderSize(&stickyReader{source: allowance.Limit(ctx, content)}, HeadSize)
	return &File{Reader: reader, Compressed: content != stored, Allowance: allowance, file: file}, nil
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }
