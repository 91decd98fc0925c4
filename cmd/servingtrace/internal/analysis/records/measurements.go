package records

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/measure"
)

var (
	stepRows    = measure.All(measure.OfStep)
	requestRows = measure.All(measure.OfRequest)

	stepRowsByAttribute    = byAttribute(stepRows)
	requestRowsByAttribute = byAttribute(requestRows)
)

func byAttribute(rows []*measure.Measurement) map[string]*measure.Measurement {
	found := map[string]*measure.Measurement{}
	for _, row := range rows {
		found[row.Attribute] = row
	}
	return found
}

// Measurements holds a step's or a request's values for the rows of package measure.
// Durations are in milliseconds. In the zero value all are unknown.
type Measurements struct{ known measure.Values }

// Get returns a measurement, or Unknown.
func (m *Measurements) Get(id measure.ID) Value {
	if number, ok := m.known.Get(id); ok {
		return Value(number)
	}
	return Unknown
}

// Set records a measurement, which may be Unknown.
func (m *Measurements) Set(id measure.ID, value Value) { m.known.Set(id, float64(value)) }

func readMeasurements(attrs pcommon.Map, rows map[string]*measure.Measurement) Measurements {
	// They are gathered on the stack, so that a record takes one allocation of the right size.
	found := make(measure.Values, 0, 32)
	for key, attribute := range attrs.All() {
		var number float64
		switch attribute.Type() {
		case pcommon.ValueTypeInt:
			number = float64(attribute.Int())
		case pcommon.ValueTypeDouble:
			number = attribute.Double()
		default:
			continue
		}
		row := rows[key]
		if row == nil {
			continue
		}
		if row.Unit == measure.Seconds {
			number *= 1000
		}
		found = append(found, measure.Value{ID: row.ID, Number: number})
	}
	known := make(measure.Values, len(found))
	copy(known, found)
	return Measurements{known}
}
