// Package summary condenses derived spans into the table that ends an export.
// It derives nothing itself, so it cannot disagree with the traces.
package summary

import (
	"cmp"
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// unknownOutcome stands for a request whose outcome the files do not tell.
const unknownOutcome = "unknown"

// Summary accumulates spans. The zero value is not usable: call New.
type Summary struct {
	outcomes       map[string]int
	partial, steps int
	// durations holds seconds by attribute, and for execute_model by phase.
	durations   map[string][]float32
	first, last pcommon.Timestamp
}

// New returns an empty summary.
func New() *Summary {
	return &Summary{outcomes: map[string]int{}, durations: map[string][]float32{}}
}

// Add takes in the derived spans among traces.
func (s *Summary) Add(traces ptrace.Traces) {
	for _, span := range semconv.Derived(traces) {
		switch span.Name() {
		case semconv.Request:
			s.addRequest(span.Attributes())
		case semconv.ExecuteModel:
			s.steps++
			s.observe(semconv.Text(span.Attributes(), semconv.StepPhase), semconv.Seconds(span))
		case semconv.Step:
		default:
			continue
		}
		if s.first == 0 || span.StartTimestamp() < s.first {
			s.first = span.StartTimestamp()
		}
		s.last = max(s.last, span.EndTimestamp())
	}
}

// Empty reports whether there was no request and no step.
func (s *Summary) Empty() bool { return s.first == 0 }

func (s *Summary) addRequest(attrs pcommon.Map) {
	s.outcomes[cmp.Or(semconv.Text(attrs, semconv.Outcome), unknownOutcome)]++
	if semconv.Flag(attrs, semconv.Partial) {
		s.partial++
	}
	for _, row := range requestRows {
		if seconds, ok := semconv.Number(attrs, row.key); ok {
			s.observe(row.key, seconds)
		}
	}
}

func (s *Summary) observe(key string, seconds float64) {
	s.durations[key] = append(s.durations[key], float32(seconds))
}

// Percentile returns the nearest-rank percentile, from 0 to 100, of sorted
// values: always one that was measured.
func Percentile[T any](sorted []T, percent float64) T {
	rank := int(math.Ceil(percent * float64(len(sorted)) / 100))
	return sorted[max(rank, 1)-1]
}

func (s *Summary) sorted(key string) []float32 {
	slices.Sort(s.durations[key])
	return s.durations[key]
}
