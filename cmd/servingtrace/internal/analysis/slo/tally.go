package slo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// Tally counts verdicts. The zero value is ready for use.
type Tally struct {
	met, judged, notJudged int
	// tokensMet is of the counted requests: those that met the objectives and whose tokens are known.
	tokensMet records.Value
	counted   int
	misses    map[Verdict]int
}

// Add counts a request.
func (t *Tally) Add(r *records.Request, verdict Verdict) {
	switch {
	case !verdict.Judged:
		t.notJudged++
		return
	case verdict.Met():
		t.met++
		if tokens := r.OutputTokens(); tokens.Known() {
			t.tokensMet, t.counted = t.tokensMet+tokens, t.counted+1
		}
	case t.misses == nil:
		t.misses = map[Verdict]int{verdict: 1}
	default:
		t.misses[verdict]++
	}
	t.judged++
}

// Met returns the share of the judged requests that met every objective.
func (t *Tally) Met() records.Value { return records.Value(t.met) / records.Value(t.judged) }

// Result is "slo" in summary.json.
type Result struct {
	Objectives Objectives `json:"limits_ms"`
	// Met is the share of the judged requests that met every objective.
	Met         records.Value `json:"met"`
	MetRequests int           `json:"met_requests"`
	Judged      int           `json:"judged_requests"`
	NotJudged   int           `json:"unjudged_requests"`
	// The goodputs count only the requests that met every objective.
	Goodput      records.Value `json:"goodput_requests_per_second"`
	TokenGoodput records.Value `json:"goodput_output_tokens_per_second"`
	// Misses holds each request that missed once, and the commonest first.
	Misses []Miss `json:"misses"`
}

// Miss counts the requests that missed one objective for one cause.
type Miss struct {
	Objective string `json:"objective"`
	Cause     string `json:"cause"`
	Requests  int    `json:"requests"`
}

// Result takes the seconds that rates are over. As with throughput, goodput in a chosen time is the work done then.
func (t *Tally) Result(objectives Objectives, window records.Window, seconds records.Value) *Result {
	if t.judged == 0 {
		seconds = records.Unknown
	}
	requests, tokens := records.Value(t.met), t.tokensMet
	if window.End != 0 {
		requests, tokens = window.GoodWork()
	}
	if t.met > 0 && t.counted == 0 {
		tokens = records.Unknown
	}
	result := &Result{
		Objectives: objectives, Met: t.Met(), MetRequests: t.met, Judged: t.judged, NotJudged: t.notJudged,
		Goodput: requests / seconds, TokenGoodput: tokens / seconds, Misses: []Miss{},
	}
	for verdict, count := range t.misses {
		result.Misses = append(result.Misses, Miss{verdict.Missed, verdict.Cause, count})
	}
	slices.SortFunc(result.Misses, func(a, b Miss) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Objective, b.Objective), cmp.Compare(a.Cause, b.Cause))
	})
	return result
}

// String returns a few lines for a terminal.
func (r *Result) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "SLO %s: met by %d of %d requests (%s)", &r.Objectives, r.MetRequests, r.Judged, Percent(r.Met))
	if r.NotJudged > 0 {
		fmt.Fprintf(&out, "; %d more are unfinished or lack a figure", r.NotJudged)
	}
	fmt.Fprintf(&out, "\ngoodput: %s requests/s, %s output tokens/s\n", r.Goodput.Short(), r.TokenGoodput.Short())
	for _, miss := range r.Misses {
		fmt.Fprintf(&out, "%9d missed %-6s  %s\n", miss.Requests, miss.Objective, records.Escaped(miss.Cause))
	}
	return out.String()
}

// Percent never rounds up, so that 100% means that no request missed.
func Percent(share records.Value) string {
	if !share.Known() {
		return records.NoValue
	}
	return fmt.Sprintf("%.1f%%", float64(int(1000*share+1e-9))/10)
}
