package records

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// maxPartialShare of the requests may be partial before rates are withheld.
const maxPartialShare = 0.01

// Recording is all that was read. Its requests and steps are in order of their start.
type Recording struct {
	Requests []*Request
	Steps    []*Step
	// Schedulers and Workers are in the order in which their first steps were read.
	Schedulers []*Scheduler
	Workers    []*Worker
	// Engines holds the distinct values of serving.engine.
	Engines    []string
	Start, End int64
}

// Scheduler holds the steps of an instance, or of one of its data-parallel ranks.
type Scheduler struct {
	SchedulerID
	// Role is that of the disaggregated requests on its host, if there are any.
	Role string
	// MixesRanks is set where a process runs several ranks, and these are its steps of no known rank.
	MixesRanks bool
	Steps      []*Step
}

func (s *Scheduler) String() string {
	name := s.Process.String()
	if s.Rank != "" {
		name += ", DP rank " + s.Rank
	}
	if s.MixesRanks {
		name += ", DP rank not recorded"
	}
	if s.Role != "" {
		name += ", " + s.Role
	}
	return name
}

// Worker is a process that runs the model for a scheduler.
type Worker struct {
	Process
	Scheduler SchedulerID
	Forwards  []*Forward
}

// Counts counts requests and steps. The zero value is ready for use.
type Counts struct {
	Requests int            `json:"requests"`
	Outcomes map[string]int `json:"outcomes"`
	Partial  int            `json:"partial_requests"`
	Steps    int            `json:"steps"`
	Slow     int            `json:"slow_steps"`
}

// AddRequest counts a request.
func (c *Counts) AddRequest(r *Request) {
	if c.Outcomes == nil {
		c.Outcomes = map[string]int{}
	}
	c.Requests++
	c.Outcomes[cmp.Or(r.Outcome, UnknownOutcome)]++
	if r.Partial {
		c.Partial++
	}
}

// AddStep counts a step.
func (c *Counts) AddStep(s *Step) {
	c.Steps++
	if s.Slow {
		c.Slow++
	}
}

// Totals holds the counts and rates of a recording.
type Totals struct {
	Seconds Value `json:"seconds"`
	Counts
	// The token counts are of the requests for which they are known.
	InputTokens  Value `json:"input_tokens"`
	OutputTokens Value `json:"output_tokens"`
	// The rates are over the time from the first request's start to the last one's end.
	RequestRate     Value `json:"requests_per_second"`
	OutputTokenRate Value `json:"output_tokens_per_second"`
	TokenRate       Value `json:"tokens_per_second"`
}

// Totals adds up the recording.
func (rec *Recording) Totals() Totals {
	t := Totals{
		Seconds:      Milliseconds(rec.End-rec.Start) / 1000,
		Counts:       Counts{Outcomes: map[string]int{}},
		InputTokens:  Unknown,
		OutputTokens: Unknown,
	}
	for _, step := range rec.Steps {
		t.AddStep(step)
	}
	var served Interval
	for _, r := range rec.Requests {
		t.AddRequest(r)
		t.InputTokens = addKnown(t.InputTokens, r.InputTokens())
		t.OutputTokens = addKnown(t.OutputTokens, r.OutputTokens())
		served.Extend(r.Start, r.End)
	}
	seconds := served.Duration() / 1000
	// Partial requests lack their token counts, and show that some of the time was not recorded.
	if float64(t.Partial) > maxPartialShare*float64(t.Requests) {
		seconds = Unknown
	}
	t.RequestRate = Value(t.Requests) / seconds
	t.OutputTokenRate = t.OutputTokens / seconds
	t.TokenRate = (t.InputTokens + t.OutputTokens) / seconds
	return t
}

// TimeIn returns the sum of one part of all requests' budgets.
func (rec *Recording) TimeIn(part string) Value {
	return Gather(rec.Requests, func(r *Request) Value { return r.TimeIn(part) }).Sum()
}

// RequestTime returns the sum of all requests' budgets.
func (rec *Recording) RequestTime() (sum Value) {
	for _, part := range semconv.BudgetParts {
		sum += rec.TimeIn(part)
	}
	return sum
}

// Empty reports whether there was no request and no step.
func (rec *Recording) Empty() bool { return len(rec.Requests) == 0 && len(rec.Steps) == 0 }
