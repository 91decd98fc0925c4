// Package row parses one row of an msServiceProfiler table into its name and fields.
package row

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-faster/jx"
)

// Row is a parsed row. It points into the text that it was parsed from, and is
// meant to be reused.
type Row struct {
	Name       []byte
	Start, End int64
	Thread     int64

	fields  []field
	decoder jx.Decoder
	// text holds a message that had to be rewritten, and nested one that was unwrapped.
	text, nested []byte
	// shell holds a row with its long list cut out.
	shell []byte
}

type field struct {
	key   []byte
	value jx.Raw
}

// ParseSlice reads a row of the slice table.
func (r *Row) ParseSlice(name, args []byte) error {
	r.Name, r.fields = name, r.fields[:0]
	if len(args) == 0 {
		return nil
	}
	err := r.parseObject(args)
	if err != nil && r.parseObject(escapeIDs(args, '"')) == nil {
		return nil
	}
	return err
}

// ParseMstx reads a message of the Mstx table, in any of its four forms.
func (r *Row) ParseMstx(message []byte) error {
	r.Name, r.fields = nil, r.fields[:0]
	// The first quote tells the forms apart. In valid JSON a ^ is a client's text.
	var err error
	switch {
	case bytes.HasPrefix(message, []byte("^")):
		braced := func() []byte {
			r.text = append(append(append(r.text[:0], '{'), bytes.TrimSuffix(message, []byte(","))...), '}')
			return r.text
		}
		if err = r.parseObject(requote(braced())); err != nil && r.parseObject(requote(escapeIDs(braced(), '^'))) == nil {
			err = nil
		}
	case bytes.HasPrefix(message, []byte("{^")):
		r.text = append(r.text[:0], message...)
		err = r.parseObject(requote(r.text))
	default:
		err = r.parseObject(message)
	}
	if err != nil {
		return err
	}
	r.Name, _ = r.Bytes("name")
	if raw := r.Raw("msg"); len(r.fields) == 3 && raw.Type() == jx.String {
		r.decoder.ResetBytes(raw)
		if r.nested, err = r.decoder.StrAppend(r.nested[:0]); err != nil {
			return err
		}
		return r.ParseSlice(r.Name, r.nested)
	}
	return nil
}

func requote(text []byte) []byte {
	for i, c := range text {
		if c == '^' {
			text[i] = '"'
		}
	}
	return text
}

// parseObject leaves a long list unscanned. Lists of requests are most of a
// recording's bytes, few are used, and those are checked when they are parsed.
func (r *Row) parseObject(text []byte) error {
	start, end := longList(text)
	if end == 0 {
		return r.scanObject(text)
	}
	r.shell = append(append(append(r.shell[:0], text[:start]...), "[]"...), text[end:]...)
	// A cut that ends inside the list leaves a quote or a bracket unmatched, and so fails.
	if r.scanObject(r.shell) == nil {
		for i, f := range r.fields {
			if &f.value[0] == &r.shell[start] {
				r.fields[i].value = text[start:end]
				return nil
			}
		}
	}
	return r.scanObject(text)
}

// longList guesses by the first brackets where a long list of requests stands, or
// returns zeros. Only Python's rows count: a list in C++'s may need escapeIDs.
func longList(text []byte) (start, end int) {
	const shortest = 128
	if len(text) < shortest {
		return 0, 0
	}
	start, end = bytes.IndexByte(text, '['), bytes.IndexByte(text, ']')+1
	if start < 0 || end-start < shortest || !bytes.HasSuffix(text[:start], []byte(`"rid": `)) {
		return 0, 0
	}
	return start, end
}

func (r *Row) scanObject(text []byte) error {
	r.fields = r.fields[:0]
	r.decoder.ResetBytes(text)
	err := r.decoder.ObjBytes(func(d *jx.Decoder, key []byte) error {
		value, err := d.Raw()
		r.fields = append(r.fields, field{key, value})
		return err
	})
	if err == nil && !errors.Is(r.decoder.Skip(), io.EOF) {
		err = errors.New("text follows the object")
	}
	if err != nil {
		r.fields = r.fields[:0]
		return fmt.Errorf("broken JSON: %w", err)
	}
	return nil
}

// Raw returns a field's JSON, or nil.
func (r *Row) Raw(key string) jx.Raw {
	for _, f := range r.fields {
		if string(f.key) == key {
			return f.value
		}
	}
	return nil
}

// Has reports whether the row has a field.
func (r *Row) Has(key string) bool { return r.Raw(key) != nil }

// Bytes returns a string field's text, or an integer field's digits.
func (r *Row) Bytes(key string) ([]byte, bool) {
	r.decoder.ResetBytes(r.Raw(key))
	text, err := Text(&r.decoder)
	return text, err == nil
}

// Is reports whether a string field has this value.
func (r *Row) Is(key, value string) bool {
	text, ok := r.Bytes(key)
	return ok && string(text) == value
}

// Number returns a numeric field. Null is no number.
func (r *Row) Number(key string) (float64, bool) {
	raw := r.Raw(key)
	if raw.Type() != jx.Number {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(raw), 64)
	return value, err == nil
}

// Text reads a string, or the digits of a number: 64-bit ids do not survive a float.
func Text(d *jx.Decoder) ([]byte, error) {
	if d.Next() == jx.Number {
		return d.Raw()
	}
	return d.StrBytes()
}
