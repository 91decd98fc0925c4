// Package explain finds a request by any of its ids, and says in plain words where its time went.
package explain

import (
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// Surroundings is how long before or after a request the like ones arrived.
	Surroundings = time.Minute
	// likeFactor is the most by which a like request's prompt and output differ in length.
	likeFactor = 2
	leastLike  = 3
)

// Explanation is what explain --json prints. Programs read it: add keys freely, rename none.
type Explanation struct {
	ID         string    `json:"id"`
	ResponseID string    `json:"response_id,omitempty"`
	Trace      string    `json:"trace_id"`
	Host       string    `json:"host"`
	Model      string    `json:"model,omitempty"`
	Tenant     string    `json:"tenant,omitempty"`
	Outcome    string    `json:"outcome,omitempty"`
	Partial    bool      `json:"partial,omitempty"`
	Start      time.Time `json:"start"`

	InputTokens  records.Value `json:"input_tokens"`
	OutputTokens records.Value `json:"output_tokens"`
	Latencies

	// Sentences have the clients' text escaped for a terminal.
	Sentences    []string                 `json:"sentences"`
	Phases       []Span                   `json:"phases"`
	Delays       []Span                   `json:"delays,omitempty"`
	Budget       map[string]records.Value `json:"time_ms"`
	Queue        *Queue                   `json:"queue,omitempty"`
	BlamedID     string                   `json:"blamed_id,omitempty"`
	CostToOthers records.Value            `json:"cost_to_others_ms"`
	// Like is nil if there are too few.
	Like *Like `json:"like_requests,omitempty"`

	duration records.Value
}

// Latencies are those of one request, or the medians of several.
type Latencies struct {
	InQueue    records.Value `json:"queue_ms"`
	FirstToken records.Value `json:"time_to_first_token_ms"`
	EachToken  records.Value `json:"time_per_output_token_ms"`
	EndToEnd   records.Value `json:"end_to_end_ms"`
}

// Like describes the requests of the same model and of about the same lengths that arrived nearby.
type Like struct {
	Count   int       `json:"count"`
	Medians Latencies `json:"medians"`
}

// Span is a phase or a delay, from the request's start.
type Span struct {
	Name     string        `json:"name"`
	Offset   records.Value `json:"offset_ms"`
	Duration records.Value `json:"duration_ms"`
}

// Queue says what held the request in the queue.
type Queue struct {
	Cause     string        `json:"cause"`
	Limit     int64         `json:"limit,omitempty"`
	HeldBy    string        `json:"held_by,omitempty"`
	HeldShare records.Value `json:"held_share,omitempty"`
}

// Request explains a request that was read with its details. Others holds those around it, and may hold it too.
func Request(r *records.Request, others []*records.Request) *Explanation {
	e := &Explanation{
		ID: r.ID, ResponseID: r.ResponseID, Trace: r.Trace.String(), Host: r.Host, Model: r.Model, Tenant: r.Tenant,
		Outcome: r.Outcome, Partial: r.Partial, Start: time.Unix(0, r.Start),
		InputTokens: r.InputTokens(), OutputTokens: r.OutputTokens(), Latencies: medians([]*records.Request{r}),
		Phases: spansOf(r, r.Phases), Delays: spansOf(r, r.Delays), Budget: map[string]records.Value{},
		BlamedID: r.BlamedID, CostToOthers: r.Get(measure.CostToOthers), Like: likeOf(r, others),
		duration: r.Duration(),
	}
	for i, part := range semconv.BudgetParts {
		if r.Budget[i] > 0 {
			e.Budget[part] = r.Budget[i]
		}
	}
	if wait := r.Queue; wait.Cause != "" {
		e.Queue = &Queue{Cause: wait.Cause, Limit: wait.Limit, HeldBy: wait.HeldBy, HeldShare: wait.HeldShare}
	}
	e.Sentences = sentences(r, others, e.Like)
	return e
}

func spansOf(r *records.Request, intervals []records.Interval) []Span {
	spans := []Span{}
	for _, i := range intervals {
		spans = append(spans, Span{Name: i.Name, Offset: records.Milliseconds(i.Start - r.Start), Duration: i.Duration()})
	}
	return spans
}

func medians(requests []*records.Request) Latencies {
	of := func(id measure.ID) records.Value { return records.GatherMeasurement(requests, id).Median() }
	return Latencies{
		InQueue: of(measure.TimeInQueue), FirstToken: of(measure.TimeToFirstToken),
		EachToken: of(measure.TimePerOutputToken), EndToEnd: of(measure.EndToEnd),
	}
}

func likeOf(r *records.Request, others []*records.Request) *Like {
	near := func(a, b records.Value) bool { return a <= likeFactor*b && b <= likeFactor*a }
	// The output of one that was cut short says nothing of its kind.
	var like []*records.Request
	for _, other := range others {
		nearby := time.Duration(other.Start-r.Start).Abs() <= Surroundings
		sameKind := other.Model == r.Model && other.Role == r.Role && !other.CutShort() && !other.Partial
		sameSize := near(other.InputTokens(), r.InputTokens()) && (r.CutShort() || near(other.OutputTokens(), r.OutputTokens()))
		if other != r && nearby && sameKind && sameSize {
			like = append(like, other)
		}
	}
	if len(like) < leastLike {
		return nil
	}
	return &Like{Count: len(like), Medians: medians(like)}
}
