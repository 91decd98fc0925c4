package records

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// UnknownOutcome is the outcome that is shown for a request whose files tell none.
const UnknownOutcome = "unknown"

// zeroIfAbsent lists the parts of the budget that a request recorded in full
// lacks only when they are zero. The others may just not have been recorded.
var zeroIfAbsent = []string{
	semconv.Interference, semconv.SharedSteps, semconv.SlowSteps, semconv.Preempted, semconv.Recompute, semconv.BetweenSteps,
}

// blankBudgets holds the budget of a request that names no part, by whether it was recorded in full.
var blankBudgets = map[bool][]Value{false: blankBudget(), true: blankBudget(zeroIfAbsent...)}

func blankBudget(zero ...string) []Value {
	budget := slices.Repeat([]Value{Unknown}, len(semconv.BudgetParts))
	for _, part := range zero {
		budget[slices.Index(semconv.BudgetParts, part)] = 0
	}
	return budget
}

// Route says for whom a request was served, where, and what held it there.
// Most requests have the same as many others and share it, so it must not be changed.
type Route struct {
	Host, Engine string
	// Model and Tenant are empty where the files do not give them.
	Model, Tenant string
	// Role is set on a half whose other half was not recorded.
	Role string
	// PrefillHost is set on a joined pair. Host is then the decode half's.
	PrefillHost    string
	prefillProcess Process
	// Queue says what held it in the queue. Of a joined pair, it is about the longer wait.
	Queue QueueWait
	// Scheduler served it, or its decode half. Its PID is zero if that is not known.
	Scheduler SchedulerID
}

// Request is a request, or both halves of a disaggregated one.
type Request struct {
	Measurements
	*Route
	Trace pcommon.TraceID
	ID    string
	// ResponseID is the id that the client was given, if the files tell it.
	ResponseID string
	// Prefix is serving.request.prefix as it stands, or empty.
	Prefix string
	// MaxTokens is the most output that it was allowed, or 0 if the files do not tell.
	MaxTokens int
	// Outcome is empty if the files tell none.
	Outcome    string
	Start, End int64
	Partial    bool
	// Hang is set if its engine hung or died and so left it unfinished.
	Hang *Hang

	// PrefillID is set on a joined pair. ID is then the decode half's.
	PrefillID string
	// ClockLag is the least by which Host's clock must be behind PrefillHost's, or zero.
	ClockLag time.Duration

	// transferEnd is when a decode half had its KV cache, or zero.
	transferEnd int64

	// Budget is in the order of semconv.BudgetParts.
	Budget   []Value
	BlamedID string

	// Phases and Delays are details. Phases tile the request. Delays lie inside
	// them, and are named after the part of the budget that they add to.
	Phases, Delays []Interval
}

// Duration returns the length of what was recorded of it.
func (r *Request) Duration() Value { return Milliseconds(r.End - r.Start) }

// InputTokens returns the length of the prompt.
func (r *Request) InputTokens() Value { return r.Get(measure.InputTokens) }

// OutputTokens returns how many tokens were generated.
func (r *Request) OutputTokens() Value { return r.Get(measure.OutputTokens) }

// FirstToken returns the time to first token.
func (r *Request) FirstToken() Value { return r.Get(measure.TimeToFirstToken) }

// FirstTokenAt returns when it had its first token, or its start if that is not known.
func (r *Request) FirstTokenAt() int64 { return r.Start + int64(1e6*r.FirstToken().Or(0)) }

// CutShort reports whether its client gave up, or the recording ended, before its answer was whole.
func (r *Request) CutShort() bool {
	return r.Outcome == semconv.Aborted || r.Outcome == semconv.Unfinished
}

// wasServed is false for a request that was cut short before its first token.
func (r *Request) wasServed() bool {
	return !r.CutShort() || r.OutputTokens() > 0 || r.FirstToken().Known()
}

// TimeIn returns one part of the time budget, named in semconv.BudgetParts.
func (r *Request) TimeIn(part string) Value {
	return r.Budget[slices.Index(semconv.BudgetParts, part)]
}

// Bottleneck returns the largest part of the budget, as serving.request.bottleneck does for one span.
func (r *Request) Bottleneck() (name string) {
	var most Value
	for i, part := range r.Budget {
		if part > most {
			name, most = semconv.BudgetParts[i], part
		}
	}
	if name == semconv.Unrecorded {
		return ""
	}
	return name
}

func byStartAndID(a, b *Request) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Compare(a.ID, b.ID)
}

func readRoute(tree Tree) Route {
	attrs := tree.Root.Attributes()
	return Route{
		Host:      tree.Host,
		Engine:    tree.Engine,
		Model:     semconv.Text(attrs, semconv.RequestModel),
		Tenant:    semconv.Text(attrs, semconv.Tenant),
		Role:      semconv.Text(attrs, semconv.Role),
		Queue:     readQueueWait(tree),
		Scheduler: tree.scheduler(),
	}
}

func readRequest(tree Tree, route *Route, details bool) *Request {
	attrs := tree.Root.Attributes()
	r := &Request{
		Measurements: readMeasurements(attrs, requestRowsByAttribute),
		Route:        route,
		Trace:        tree.Root.TraceID(),
		ID:           semconv.Text(attrs, semconv.RequestID),
		ResponseID:   semconv.Text(attrs, semconv.ResponseID),
		Prefix:       semconv.Text(attrs, semconv.RequestPrefix),
		Outcome:      semconv.Text(attrs, semconv.Outcome),
		Start:        int64(tree.Root.StartTimestamp()),
		End:          int64(tree.Root.EndTimestamp()),
		Partial:      semconv.Flag(attrs, semconv.Partial),
		BlamedID:     semconv.Text(attrs, semconv.BlamedID),
	}
	if allowed, ok := semconv.Number(attrs, semconv.RequestMaxTokens); ok && allowed > 0 {
		r.MaxTokens = int(min(allowed, math.MaxInt32))
	}
	r.readBudget(attrs)
	if r.Role == semconv.Decode {
		r.readTransferEnd(tree.Descendants)
	}
	if details {
		r.readPhases(tree.Descendants)
	}
	return r
}

func (r *Request) readBudget(attrs pcommon.Map) {
	recordedInFull := !r.Partial && r.Get(measure.Steps).Known()
	r.Budget = slices.Clone(blankBudgets[recordedInFull])
	for key, seconds := range attrs.All() {
		part, isPart := strings.CutPrefix(key, semconv.BudgetPrefix)
		if !isPart {
			continue
		}
		if i := slices.Index(semconv.BudgetParts, part); i >= 0 {
			r.Budget[i] = 1000 * Value(seconds.Double())
		}
	}
}

func (r *Request) readPhases(spans []ptrace.Span) {
	phases, delays := make([]Interval, 0, 8), make([]Interval, 0, 8)
	for _, span := range spans {
		interval := intervalOf(span)
		switch span.Name() {
		case semconv.PrefillStep:
		case semconv.Preempted:
			delays = append(delays, interval)
		case semconv.Stall:
			interval.Name = semconv.SlowSteps
			if semconv.Text(span.Attributes(), semconv.StallCause) == semconv.Prefill {
				interval.Name = semconv.Interference
			}
			delays = append(delays, interval)
		default:
			phases = append(phases, interval)
		}
	}
	r.Phases, r.Delays = exactCopy(phases), exactCopy(delays)
}
