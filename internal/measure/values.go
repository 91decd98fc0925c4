package measure

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Value is the value of one measurement.
type Value struct {
	ID     ID
	Number float64
}

// Possible reports whether the value can be true: none is negative, and no share is above 1.
func (v Value) Possible() bool {
	const largestExact = 1 << 53
	if row := v.ID.Row(); row != nil && row.Unit == Share && v.Number > 1 {
		return false
	}
	return v.Number >= 0 && v.Number <= largestExact
}

// Values holds the measurements that are known. An absent one is unknown, not zero.
type Values []Value

// Get returns a value and whether it is known.
func (v Values) Get(id ID) (float64, bool) {
	for _, value := range v {
		if value.ID == id {
			return value.Number, true
		}
	}
	return 0, false
}

// Set records a value.
func (v *Values) Set(id ID, number float64) {
	for i, value := range *v {
		if value.ID == id {
			(*v)[i].Number = number
			return
		}
	}
	*v = append(*v, Value{id, number})
}

// Delete makes a value unknown.
func (v *Values) Delete(id ID) {
	*v = slices.DeleteFunc(*v, func(value Value) bool { return value.ID == id })
}

// SetCount records a count. A negative one stands for unknown, and is left out.
func (v *Values) SetCount(id ID, count int64) {
	if count >= 0 {
		v.Set(id, float64(count))
	}
}

// SetNanoseconds records a duration, as seconds.
func (v *Values) SetNanoseconds(id ID, nanoseconds int64) {
	v.Set(id, float64(nanoseconds)/1e9)
}

// Absorb takes in what a source measured of one subject, each value as its row says.
// It leaves out the derived measurements.
func (v *Values) Absorb(of Subject, measured Values) {
	for _, value := range measured {
		row := value.ID.Row()
		if row == nil || row.Of != of || row.Derived {
			continue
		}
		if earlier, known := v.Get(value.ID); known {
			value.Number = row.Combine.Apply(earlier, value.Number)
		}
		v.Set(value.ID, value.Number)
	}
}

// Put writes the values into a span's attributes, but for those that cannot be true.
func (v Values) Put(attrs pcommon.Map) {
	for _, value := range v {
		switch row := value.ID.Row(); {
		case row == nil || row.Attribute == "" || !value.Possible():
		case row.Unit == Count:
			attrs.PutInt(row.Attribute, int64(value.Number))
		default:
			attrs.PutDouble(row.Attribute, value.Number)
		}
	}
}
