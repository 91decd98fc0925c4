package otlpfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

var (
	errOver   = errors.New("the reading is over")
	errNoJSON = errors.New("expected a JSON object or array")
	lenient   = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	ownScope  = []byte(`"` + semconv.Scope + `"`)
)

// walker goes down to the single spans of JSON text, so that a document can be of any size.
type walker struct {
	*reader
	records *records
	decoder *jsontext.Decoder
}

// block is an OTLP resource with its spans, or a Jaeger trace. Byte slices hold JSON.
type block struct {
	resource  []byte
	processes map[string]*jaegerProcess
	scopes    []*scope
}

type scope struct {
	scope []byte
	spans []rawSpan
	size  int
}

type rawSpan struct {
	text []byte
	line int64
}

func (r *reader) readJSON(content io.Reader) error {
	w := &walker{reader: r, decoder: new(jsontext.Decoder)}
	text := bufio.NewReaderSize(textfile.NewReader(content), bufferSize)
	w.records = &records{text: text, parsed: w.decoder.InputOffset}
	for !r.isOver() && w.records.next() {
		line := w.records.line
		switch err := w.record(); {
		case err == nil, errors.Is(err, errOver):
		case w.records.err != nil && !errors.Is(w.records.err, io.EOF):
			// The file is at fault, not the record.
		case errors.Is(err, source.ErrOversize):
			r.skip(line, source.ErrOversize)
		default:
			r.skip(line, malformed(err))
		}
	}
	return ignoreEOF(w.records.err)
}

func (w *walker) record() error {
	w.decoder.Reset(w.records, lenient...)
	for {
		if kind := w.decoder.PeekKind(); kind != '{' && kind != '[' {
			if _, err := w.decoder.ReadToken(); err != nil {
				return ignoreEOF(err)
			}
			return errNoJSON
		}
		if err := w.container(nil); err != nil {
			return err
		}
	}
}

// container reads an object, or the objects in an array. They are scopes of parent, if that is set.
func (w *walker) container(parent *block) error {
	switch w.decoder.PeekKind() {
	case '[':
		return w.each(']', func() error { return w.container(parent) })
	case '{':
		b, s := parent, &scope{}
		if parent == nil {
			b = &block{}
			defer w.gather(b) // The whole spans of a broken record count.
		}
		b.scopes = append(b.scopes, s)
		return w.each('}', func() error { return w.member(b, s) })
	}
	return w.decoder.SkipValue()
}

// each calls read for every member of an object or an array.
func (w *walker) each(end jsontext.Kind, read func() error) error {
	_, err := w.decoder.ReadToken()
	for err == nil && w.decoder.PeekKind() != end {
		if err = read(); err == nil && w.isOver() {
			err = errOver
		}
	}
	if err == nil {
		_, err = w.decoder.ReadToken()
	}
	return err
}

func (w *walker) member(b *block, s *scope) error {
	key, err := w.decoder.ReadValue()
	if err != nil {
		return err
	}
	switch string(key[1 : len(key)-1]) {
	case "resourceSpans", "resource_spans", "batches", "trace", "result", "data":
		return w.container(nil)
	case "scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans":
		return w.container(b)
	case "resource":
		return w.keep(&b.resource)
	case "processes":
		var text []byte
		if err := w.keep(&text); err != nil {
			return err
		}
		return unmarshal(text, &b.processes)
	case "scope", "instrumentationLibrary", "instrumentation_library":
		err := w.keep(&s.scope)
		w.own = w.own || bytes.Contains(s.scope, ownScope)
		return err
	case "spans":
		if w.decoder.PeekKind() == '[' {
			return w.each(']', func() error { return w.span(b, s) })
		}
	}
	return w.decoder.SkipValue()
}

func (w *walker) keep(into *[]byte) error {
	value, err := w.decoder.ReadValue()
	*into = validCopy(value)
	return err
}

func validCopy(text []byte) []byte {
	if utf8.Valid(text) {
		return bytes.Clone(text)
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

func (w *walker) span(b *block, s *scope) error {
	text, err := w.decoder.ReadValue()
	if err != nil || !mayBeRequest(text) {
		return err
	}
	s.spans = append(s.spans, rawSpan{validCopy(text), w.records.line})
	s.size += len(text)
	// Spans wait for their resource, which Jaeger writes after them.
	if b.resource != nil && (len(s.spans) >= batchSpans || s.size >= batchBytes) {
		w.gather(b)
	}
	return nil
}

// mayBeRequest saves decoding the many spans of other kinds.
func mayBeRequest(span []byte) bool {
	for _, e := range engine.All {
		if e.RequestSpan != "" && bytes.Contains(span, []byte(e.RequestSpan)) {
			return true
		}
	}
	return engine.MayBePart(span)
}

// gather takes the spans that a block has so far.
func (w *walker) gather(b *block) {
	for _, s := range b.scopes {
		for _, span := range s.spans {
			w.position = span.line
			if b.resource == nil && bytes.Contains(span.text, []byte(`"operationName"`)) {
				w.addJaeger(span.text, b.processes)
			} else {
				w.gatherOTLP(otlpSpan{b.resource, s.scope, span})
			}
		}
		s.spans, s.size = nil, 0
	}
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
