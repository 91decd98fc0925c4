package records

import (
	"bytes"
	"math"
	"strconv"
)

// Value is a number that the spans may not give. Arithmetic on an unknown
// Value is unknown, and every comparison with one is false, except !=.
type Value float64

// Unknown is the Value of an absent attribute.
var Unknown = Value(math.NaN())

// Known reports whether v is a number.
func (v Value) Known() bool { return math.Abs(float64(v)) <= math.MaxFloat64 }

// Or returns v, or other if v is unknown.
func (v Value) Or(other Value) Value {
	if v.Known() {
		return v
	}
	return other
}

// addKnown adds those of two values that are known. With neither, the sum is unknown.
func addKnown(a, b Value) Value { return (a + b).Or(a).Or(b) }

// String returns v to six decimals at most, or "" if it is unknown.
func (v Value) String() string {
	if !v.Known() {
		return ""
	}
	if whole := int64(v); Value(whole) == v {
		return strconv.FormatInt(whole, 10) // Most cells of a table, and much quicker.
	}
	millionths := math.Round(float64(v) * 1e6)
	if math.Abs(millionths) >= 1e15 {
		return strconv.FormatFloat(millionths/1e6, 'f', -1, 64) // Its last digits would be noise.
	}
	return string(AppendDecimal(make([]byte, 0, 24), int64(millionths), 1e6))
}

// AppendDecimal appends number/scale without trailing zeros, in a third of a float's time. The scale is a power of ten.
func AppendDecimal(text []byte, number, scale int64) []byte {
	if number < 0 {
		text, number = append(text, '-'), -number
	}
	text = strconv.AppendInt(text, number/scale, 10)
	if number%scale == 0 {
		return text
	}
	point := len(text)
	text = strconv.AppendInt(text, scale+number%scale, 10)
	text[point] = '.'
	return bytes.TrimRight(text, "0")
}

// MarshalJSON writes an unknown Value as null.
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.Known() {
		return []byte("null"), nil
	}
	return []byte(v.String()), nil
}

// Milliseconds converts nanoseconds. Every duration in this package is in milliseconds.
func Milliseconds(nanoseconds int64) Value { return Value(nanoseconds) / 1e6 }
