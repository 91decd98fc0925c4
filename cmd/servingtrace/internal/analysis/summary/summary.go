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

// unknownPhase is that of a step whose trace does not give its batch.
const unknownPhase = ""

// Summary accumulates spans. The zero value is not usable: call New.
type Summary struct {
	outcomes                         map[string]int
	partial, steps, slow, dispatches int
	// durations holds seconds by attribute, and for execute_model by phase.
	durations   map[string][]float32
	first, last pcommon.Timestamp
	causes      causes
	pairs       pairs
}

// New returns an empty summary.
func New() *Summary {
	return &Summary{outcomes: map[string]int{}, durations: map[string][]float32{}, pairs: newPairs()}
}

// Add takes in the derived spans among traces.
func (s *Summary) Add(traces ptrace.Traces) {
	for resource, span := range semconv.Derived(traces) {
		switch span.Name() {
		case semconv.Request:
			s.addRequest(resource, span)
		case semconv.ExecuteModel:
			s.steps++
			if semconv.Flag(span.Attributes(), semconv.StepSlow) {
				s.slow++
			}
			s.observe(semconv.Text(span.Attributes(), semconv.StepPhase), semconv.Seconds(span))
			for _, key := range [...]string{semconv.StepHostTime, semconv.StepDeviceTime, semconv.StepDeviceBusyTime} {
				if seconds, ok := semconv.Number(span.Attributes(), key); ok {
					s.observe(key, seconds)
				}
			}
		case semconv.Dispatch:
			s.dispatches++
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
func (s *Summary) Empty() bool { return s.steps == 0 && s.dispatches == 0 && len(s.outcomes) == 0 }

// addRequest counts a disaggregated request once: by its decode half if both
// were recorded. Each half gives the figures of its own work.
func (s *Summary) addRequest(resource pcommon.Map, span ptrace.Span) {
	attrs := span.Attributes()
	h := newHalf(resource, span)
	s.count(h, 1)
	s.causes.add(attrs)
	if prefill, paired := s.pairs.add(span.TraceID(), h); paired {
		s.count(prefill, -1)
	}
	for _, row := range requestRows {
		own := h.role == "" || (h.role == semconv.Decode) == (row.key == semconv.TimeInDecode)
		if seconds, ok := semconv.Number(attrs, row.key); ok && own {
			s.observe(row.key, seconds)
		}
	}
}

func (s *Summary) count(h half, by int) {
	s.outcomes[cmp.Or(h.outcome, unknownOutcome)] += by
	if h.partial {
		s.partial += by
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
