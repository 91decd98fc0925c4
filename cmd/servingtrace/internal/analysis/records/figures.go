package records

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// maxPartialShare of the requests may be partial before rates are withheld.
const maxPartialShare = 0.01

// Figure is a duration that requests or steps have.
type Figure[T any] struct {
	Key, Label string
	Of         func(T) Value
	// Headline is whether a run is judged by it. The others explain.
	Headline bool
}

// Latencies lists the figures that every report gives for requests.
var Latencies = []Figure[*Request]{
	{"time_to_first_token", "time to first token", func(r *Request) Value { return r.FirstToken }, true},
	{"time_per_output_token", "time per output token", func(r *Request) Value { return r.PerToken }, true},
	{"end_to_end", "end to end", func(r *Request) Value { return r.EndToEnd }, true},
	{"queue", "queue", func(r *Request) Value { return r.Queue }, false},
	{"prefill", "prefill", func(r *Request) Value { return r.Prefill }, false},
	{"decode", "decode", func(r *Request) Value { return r.Decode }, false},
}

// DeviceFigures lists what a torch trace adds to a step.
func DeviceFigures() (figures []Figure[*Step]) {
	add := func(key, label string, of func(*Device) Value) {
		figures = append(figures, Figure[*Step]{Key: key, Label: label, Of: func(s *Step) Value {
			if s.Device == nil {
				return Unknown
			}
			return of(s.Device)
		}})
	}
	add("host_time", "host time", func(d *Device) Value { return d.Host })
	add("device_time", "device time", func(d *Device) Value { return d.Elapsed })
	add("device_busy_time", "device busy time", func(d *Device) Value { return d.Busy })
	for i, kind := range semconv.OperatorKinds {
		add(kind+"_operator_time", OperatorLabel(kind), func(d *Device) Value { return d.Operators[i] })
	}
	return figures
}

// OperatorLabel names the time in one of semconv.OperatorKinds.
func OperatorLabel(kind string) string { return kind + " operators" }

// Service holds the totals of a run.
type Service struct {
	Seconds  Value          `json:"seconds"`
	Requests int            `json:"requests"`
	Outcomes map[string]int `json:"outcomes"`
	Partial  int            `json:"partial_requests"`
	Steps    int            `json:"steps"`
	Slow     int            `json:"slow_steps"`
	// The token counts are of the requests for which they are known.
	InputTokens  Value `json:"input_tokens"`
	OutputTokens Value `json:"output_tokens"`
	// The rates are over the time from the first request's start to the last one's end.
	RequestRate     Value `json:"requests_per_second"`
	OutputTokenRate Value `json:"output_tokens_per_second"`
	TokenRate       Value `json:"tokens_per_second"`
}

// Service returns the totals.
func (run *Run) Service() Service {
	s := Service{
		Seconds: Milliseconds(run.End-run.Start) / 1000, Requests: len(run.Requests), Outcomes: map[string]int{}, Steps: len(run.Steps),
		InputTokens: Unknown, OutputTokens: Unknown, RequestRate: Unknown, OutputTokenRate: Unknown, TokenRate: Unknown,
	}
	for _, step := range run.Steps {
		if step.Slow {
			s.Slow++
		}
	}
	for _, r := range run.Requests {
		s.Outcomes[cmp.Or(r.Outcome, "unknown")]++
		s.InputTokens = addKnown(s.InputTokens, r.InputTokens)
		s.OutputTokens = addKnown(s.OutputTokens, r.OutputTokens)
		if r.Partial {
			s.Partial++
		}
	}
	// Partial requests lack their counts, and tell of holes in the time.
	if s.Requests > 0 && float64(s.Partial) <= maxPartialShare*float64(s.Requests) {
		first, last := run.RequestSpan()
		seconds := Milliseconds(last-first) / 1000
		s.RequestRate = Value(s.Requests) / seconds
		s.OutputTokenRate = s.OutputTokens / seconds
		s.TokenRate = (s.InputTokens + s.OutputTokens) / seconds
	}
	return s
}

// RequestSpan returns the first start and the last end. There must be a request.
func (run *Run) RequestSpan() (first, last int64) {
	return run.Requests[0].Start, slices.MaxFunc(run.Requests, func(a, b *Request) int { return cmp.Compare(a.End, b.End) }).End
}

// Part returns the sum of one part of all requests' budgets.
func (run *Run) Part(name string) Value {
	return Gather(run.Requests, func(r *Request) Value { return r.Part(name) }).Sum()
}

// RequestTime returns the sum of all requests' budgets.
func (run *Run) RequestTime() (sum Value) {
	for _, name := range semconv.BudgetParts {
		sum += run.Part(name)
	}
	return sum
}

// Empty reports whether there was no request and no step.
func (run *Run) Empty() bool { return len(run.Requests) == 0 && len(run.Steps) == 0 }
