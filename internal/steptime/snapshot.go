package steptime

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// layout must rise with any change to the terms or to the types that a snapshot holds.
const layout = 1

// mostItems is more than any list of a Model holds.
const mostItems = 1024

// ErrSnapshot is returned for bytes that this version's Snapshot did not write.
var ErrSnapshot = errors.New("not a snapshot of this version's model of step time")

// header says what follows in a snapshot.
type header struct {
	Layout, First, Cells, Corrections uint16
}

// parts lists what a snapshot holds after its header.
func (m *Model) parts() []any {
	if m.curve == nil {
		return []any{&m.progress, m.first}
	}
	return []any{&m.progress, m.sums.cells, &m.sums.scatter, &m.curve.fitted, m.curve.corrections}
}

// Snapshot returns the model in about 10 kB, or nil if it has learned nothing.
func (m *Model) Snapshot() []byte {
	if m.Steps == 0 {
		return nil
	}
	head := header{Layout: layout, First: uint16(len(m.first)), Cells: uint16(len(m.sums.cells))}
	if m.curve != nil {
		head.Corrections = uint16(len(m.curve.corrections))
	}
	var saved bytes.Buffer
	for _, part := range append([]any{head}, m.parts()...) {
		// Every part has a fixed size, and a buffer takes all, so this cannot fail.
		_ = binary.Write(&saved, binary.LittleEndian, part)
	}
	return saved.Bytes()
}

// Restore returns a model that goes on exactly as the one in the snapshot would have.
// With an error it returns an empty model, which soon learns again.
func Restore(saved []byte) (Model, error) {
	if len(saved) == 0 {
		return Model{}, nil
	}
	reader := bytes.NewReader(saved)
	var head header
	err := binary.Read(reader, binary.LittleEndian, &head)
	if err != nil || head.Layout != layout || head.First >= warmSteps || max(head.Cells, head.Corrections) > mostItems {
		return Model{}, ErrSnapshot
	}
	m := Model{first: make([]Sample, head.First), sums: sums{cells: make([]cell, head.Cells)}}
	if head.Corrections > 0 {
		m.curve = &Curve{corrections: make([]float64, head.Corrections)}
	}
	for _, part := range m.parts() {
		if binary.Read(reader, binary.LittleEndian, part) != nil {
			return Model{}, ErrSnapshot
		}
	}
	if reader.Len() > 0 || (m.curve != nil && m.curve.Width <= 0) {
		return Model{}, ErrSnapshot
	}
	return m, nil
}
