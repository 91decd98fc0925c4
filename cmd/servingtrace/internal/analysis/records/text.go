package records

import (
	"math"
	"strconv"
)

// NoValue stands for an unknown figure in text meant for people.
const NoValue = "–"

// Short returns v with about three significant digits, and never fewer than its whole part has.
func (v Value) Short() string {
	size := math.Abs(float64(v))
	decimals := 3
	switch {
	case !v.Known():
		return NoValue
	case size >= 100 || size == math.Trunc(size):
		decimals = 0
	case size >= 10:
		decimals = 1
	case size >= 1:
		decimals = 2
	}
	return strconv.FormatFloat(float64(v), 'f', decimals, 64)
}

// Duration returns milliseconds with a unit that suits their size.
func (v Value) Duration() string {
	switch {
	case !v.Known():
		return NoValue
	case v >= 1000:
		return (v / 1000).Short() + " s"
	}
	return v.Short() + " ms"
}

// Percent returns a share, from 0 to 1, as a whole percentage.
func (v Value) Percent() string {
	if !v.Known() {
		return NoValue
	}
	if v > 0 && v < 0.01 {
		return "under 1%"
	}
	return strconv.FormatFloat(100*float64(v), 'f', 0, 64) + "%"
}

// Escaped spells out the characters of a client's or a file's text that could steer a terminal, or hide in it.
func Escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
