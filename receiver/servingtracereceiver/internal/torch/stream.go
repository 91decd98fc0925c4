package torch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"

	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	// Real traces unpack to 10 to 20 times their size.
	maxRatio  = 200
	freeBytes = 64 << 20
	// maxDepth is jsontext's own limit.
	maxDepth = 10_000
)

var (
	errBomb    = fmt.Errorf("refused: it unpacks to more than %d MiB plus %d times its size", freeBytes>>20, maxRatio)
	errDeep    = fmt.Errorf("refused: its JSON is nested more than %d levels deep", maxDepth)
	errLong    = fmt.Errorf("refused: it holds a JSON value %w", source.ErrOversize)
	errNoTrace = fmt.Errorf("%w: its JSON has no traceEvents", source.ErrForeign)
)

// input gives a trace's JSON, and enforces the limits on its size.
type input struct {
	ctx      context.Context
	unpacked io.Reader
	packed   countingReader
	// pending is read first: it is what was put back after a broken event.
	pending []byte
	// total counts the unpacked bytes, and mark is where the current value began.
	total, mark int64
}

type countingReader struct {
	io.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

func newInput(ctx context.Context, file io.Reader) (*input, error) {
	in := &input{ctx: ctx, packed: countingReader{Reader: file}}
	text := bufio.NewReaderSize(&in.packed, 64<<10)
	if magic, _ := text.Peek(1); string(magic) == "\x1f" {
		unpacker, err := gzip.NewReader(text)
		if err != nil {
			return nil, err
		}
		text = bufio.NewReader(unpacker)
	}
	in.unpacked = textfile.NewReader(text)
	return in, nil
}

func (in *input) Read(p []byte) (int, error) {
	if len(in.pending) > 0 {
		n := copy(p, in.pending)
		in.pending = in.pending[n:]
		return n, nil
	}
	switch {
	case in.total > freeBytes+maxRatio*in.packed.count:
		return 0, errBomb
	case in.total-in.mark > source.MaxRecordSize:
		return 0, errLong
	case in.ctx.Err() != nil:
		return 0, in.ctx.Err()
	}
	n, err := in.unpacked.Read(p)
	in.total += int64(n)
	return n, err
}

// scan reads a trace in one pass. A file that ends early gives what it holds.
func scan(ctx context.Context, file io.Reader, memory int64) (*capture, error) {
	c := newCapture(memory)
	in, err := newInput(ctx, file)
	for err == nil {
		decoder := jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true))
		err = c.readDocument(decoder, in)
		fault, ok := errors.AsType[*broken](err)
		if !ok {
			break
		}
		err = c.recover(fault, decoder.UnreadBuffer(), in)
	}
	for _, limit := range []error{errBomb, errLong} {
		if errors.Is(err, limit) {
			return nil, limit
		}
	}
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return c, nil
	case malformed && c.whole:
		return c, nil // Kineto does not escape the path in traceName either.
	case malformed:
		return nil, fmt.Errorf("it is no JSON trace: %w at byte %d", syntax.Err, syntax.ByteOffset)
	case err == nil && !c.whole:
		return nil, errNoTrace
	}
	return c, err
}

func (c *capture) readDocument(decoder *jsontext.Decoder, in *input) error {
	if decoder.PeekKind() == '[' {
		c.bare = true
		return c.readEvents(decoder, in)
	}
	if token, err := decoder.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errNoTrace
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return classify(err, false)
		}
		if key := token.String(); key == "traceEvents" && decoder.PeekKind() == '[' {
			err = c.readEvents(decoder, in)
		} else {
			err = classify(c.readHeader(key, decoder), false)
		}
		if err != nil {
			return err
		}
	}
	return readEnd(decoder)
}

func (c *capture) readEvents(decoder *jsontext.Decoder, in *input) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	c.whole = false
	for decoder.PeekKind() != ']' {
		value, err := decoder.ReadValue()
		if err != nil {
			return classify(err, true)
		}
		in.mark = in.total
		if err := c.add(value); err != nil {
			c.skip(err)
		}
		if c.kept > c.limit {
			return errTooLarge
		}
	}
	c.whole = true
	if c.bare {
		return readEnd(decoder)
	}
	_, err := decoder.ReadToken()
	return err
}

// readEnd reads the closing bracket and on to the file's end, where gzip compares the checksum.
// More text means that the bracket stood in a broken string.
func readEnd(decoder *jsontext.Decoder) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	_, err := decoder.ReadToken()
	if err == nil {
		err = &jsontext.SyntacticError{Err: errors.New("text after the end")}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return classify(err, false)
}
