// Package measure is the table of the numbers that a step or a request can have.
//
// A new number is one row in table.go. A reader, or the processor, sets it in the
// Values of an event. The row then takes it to the span, the CSV files and compare.
package measure

import "fmt"

// ID names a measurement between collectors and in stored state. Never change or reuse one.
type ID uint8

// Subject is what a measurement describes.
type Subject uint8

// The subjects.
const (
	OfStep Subject = iota + 1
	OfRequest
)

// Unit says how a value is written.
type Unit uint8

const (
	// Count is an integer attribute.
	Count Unit = iota
	// Seconds is a double attribute. Reports show milliseconds.
	Seconds
	// Share is a double attribute from 0 to 1.
	Share
)

// Combine says what two values of one step or request amount to.
type Combine uint8

// The ways to combine.
const (
	Last Combine = iota
	Sum
	Max
)

// Measurement is one row of the table.
type Measurement struct {
	ID      ID
	Of      Subject
	Unit    Unit
	Combine Combine
	// Attribute is its key on the step or request span. It is empty for one that only the processor reads.
	Attribute string
	// Name is its key in CSV and JSON. People see it with spaces for the underscores.
	Name string
	// Derived is whether the processor works it out. What a source says of it is then
	// only evidence, and is not copied to the span.
	Derived bool
}

var (
	rows []*Measurement
	byID [256]*Measurement
)

func define(row Measurement) ID {
	if byID[row.ID] != nil {
		panic(fmt.Sprintf("measurement %d is defined twice", row.ID))
	}
	byID[row.ID] = &row
	rows = append(rows, &row)
	return row.ID
}

// Row returns the measurement, or nil if it is of a later version.
func (id ID) Row() *Measurement { return byID[id] }

// All returns, in the table's order, the measurements that a subject's span can have.
func All(of Subject) (found []*Measurement) {
	for _, row := range rows {
		if row.Of == of && row.Attribute != "" {
			found = append(found, row)
		}
	}
	return found
}

// Apply returns what an earlier and a later value amount to.
func (c Combine) Apply(earlier, later float64) float64 {
	switch c {
	case Sum:
		return earlier + later
	case Max:
		return max(earlier, later)
	default:
		return later
	}
}
