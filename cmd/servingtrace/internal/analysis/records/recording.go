package records

import (
	"cmp"
	"math"
	"slices"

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
	Ranks
	// Engines holds the distinct values of serving.engine.
	Engines    []string
	Start, End int64
	Window     Window
}

// Scheduler holds the steps of an instance, or of one of its data-parallel ranks.
type Scheduler struct {
	SchedulerID
	// Role is that of the disaggregated requests that it served, if there are any.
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
	// The rates are of the work that was done, over Tally.RateSeconds.
	RequestRate     Value `json:"requests_per_second"`
	OutputTokenRate Value `json:"output_tokens_per_second"`
	TokenRate       Value `json:"tokens_per_second"`
}

// Tally adds up requests and steps as they come. The zero value is ready for use.
type Tally struct {
	Counts
	// inputs and outputs count the requests whose tokens are known.
	inputs, outputs           int
	inputTokens, outputTokens Value
	served                    Interval
	done                      work
}

// AddRequest counts a request and its tokens.
func (t *Tally) AddRequest(r *Request) {
	t.Counts.AddRequest(r)
	t.served.Extend(r.Start, r.End)
	t.done.add(r, Interval{End: math.MaxInt64})
	if tokens := r.InputTokens(); tokens.Known() {
		t.inputs++
		t.inputTokens += tokens
	}
	if tokens := r.OutputTokens(); tokens.Known() {
		t.outputs++
		t.outputTokens += tokens
	}
}

// RateSeconds returns the time that rates are over: the window in which the requests were
// chosen or, if that is zero, from the first one's start to the last one's end. Downtime is left out.
func (t *Tally) RateSeconds(window Window) Value {
	// Partial requests lack their token counts, and show that some of the time was not recorded.
	if float64(t.Partial) > maxPartialShare*float64(t.Requests) {
		return Unknown
	}
	return window.upTime(t.served) / 1000
}

// Totals takes the time that was recorded, and the window as for RateSeconds.
func (t *Tally) Totals(recorded Interval, window Window) Totals {
	totals := Totals{
		Seconds: Milliseconds(recorded.End-recorded.Start) / 1000, Counts: t.Counts,
		InputTokens: Unknown, OutputTokens: Unknown, OutputTokenRate: Unknown, TokenRate: Unknown,
	}
	if totals.Outcomes == nil {
		totals.Outcomes = map[string]int{}
	}
	done, seconds := t.done, t.RateSeconds(window)
	if window.End != 0 {
		done = window.done
	}
	totals.RequestRate = done.requests / seconds
	if t.outputs > 0 {
		totals.OutputTokens, totals.OutputTokenRate = t.outputTokens, done.outputTokens/seconds
	}
	if t.inputs > 0 {
		totals.InputTokens, totals.TokenRate = t.inputTokens, totals.OutputTokenRate+done.inputTokens/seconds
	}
	return totals
}

// Totals adds up the recording.
func (rec *Recording) Totals() Totals {
	var tally Tally
	for _, step := range rec.Steps {
		tally.AddStep(step)
	}
	for _, r := range rec.Requests {
		tally.AddRequest(r)
	}
	return tally.Totals(Interval{Start: rec.Start, End: rec.End}, rec.Window)
}

// TimeIn returns the sum of one part of all requests' budgets.
func (rec *Recording) TimeIn(part string) Value {
	at := slices.Index(semconv.BudgetParts, part)
	return Sum(rec.Requests, func(r *Request) Value { return r.Budget[at] })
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
