package records

// Series is a Sample of durations in half the memory, for what grows with a recording that is not kept.
type Series []float32

// Add appends a duration if it is known.
func (s *Series) Add(duration Value) {
	if duration.Known() {
		*s = append(*s, float32(duration))
	}
}

// Percentiles describes a Series.
type Percentiles struct {
	Count int   `json:"count"`
	P50   Value `json:"p50"`
	P90   Value `json:"p90"`
	P99   Value `json:"p99"`
}

// Percentiles changes the order of the series. They are unknown for no values.
func (s Series) Percentiles() Percentiles {
	if len(s) == 0 {
		return Percentiles{P50: Unknown, P90: Unknown, P99: Unknown}
	}
	at := func(percent float64) Value { return Value(selectPercentile(s, percent)) }
	return Percentiles{Count: len(s), P50: at(50), P90: at(90), P99: at(99)}
}
