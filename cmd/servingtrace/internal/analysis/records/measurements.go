package records

import (
	"math"
	"slices"
	"strings"
	"unique"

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
type Measurements struct {
	// ids has a byte for each of values. Most records have the same ids, and share them.
	ids    string
	values []Value
}

// Get returns a measurement, or Unknown.
func (m *Measurements) Get(id measure.ID) Value {
	if at := strings.IndexByte(m.ids, byte(id)); at >= 0 {
		return m.values[at]
	}
	return Unknown
}

// Set records a measurement, which may be Unknown.
func (m *Measurements) Set(id measure.ID, value Value) {
	if at := strings.IndexByte(m.ids, byte(id)); at >= 0 {
		m.values[at] = value
	} else if !math.IsNaN(float64(value)) {
		m.ids += string([]byte{byte(id)})
		m.values = append(m.values, value)
	}
}

func readMeasurements(attrs pcommon.Map, rows map[string]*measure.Measurement) Measurements {
	// They are gathered on the stack, so that a record takes one allocation of the right size.
	ids, values := make([]byte, 0, 32), make([]Value, 0, 32)
	for key, attribute := range attrs.All() {
		var number Value
		switch attribute.Type() {
		case pcommon.ValueTypeInt:
			number = Value(attribute.Int())
		case pcommon.ValueTypeDouble:
			number = Value(attribute.Double())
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
		ids, values = append(ids, byte(row.ID)), append(values, number)
	}
	return Measurements{ids: unique.Make(string(ids)).Value(), values: exactCopy(values)}
}

// exactCopy copies a list that was gathered on the stack. It returns nil for an empty one.
func exactCopy[T any](list []T) []T { return slices.Concat(list) }
