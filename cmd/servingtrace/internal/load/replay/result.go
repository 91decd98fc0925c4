package replay

import (
	"fmt"
	"math"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
)

const (
	// lateAfter is the delay from which a request was sent late. Timers are much better than that on a free core.
	lateAfter = 20 * time.Millisecond
	// maxLateShare of the requests may be late without moving the 99th percentile.
	maxLateShare = 0.01
)

// Counts says how far a replay kept to its load.
type Counts struct {
	Sent   int `json:"sent"`
	Failed int `json:"failed"`
	// FirstFailure is the error of the request that failed first.
	FirstFailure string `json:"first_failure,omitempty"`
	// Late counts the requests that the client sent late, and WorstLag is the longest delay in seconds.
	Late     int           `json:"late"`
	WorstLag records.Value `json:"worst_lag"`
	// OtherLengths counts the answers whose tokens were not as many as asked for.
	OtherLengths int `json:"other_lengths"`
	// Uncounted counts the answers without usage. They are taken to have the lengths asked for.
	Uncounted int `json:"uncounted"`
}

// Result is what the client saw of a load.
type Result struct {
	Counts
	// Served holds the requests that were answered, with the server's lengths. Outcomes is in the same order,
	// and begins with the one that was sent first.
	Served   simulate.Load
	Outcomes []simulate.Outcome

	cachedTokens int
	// unstreamed counts the answers of several tokens that came as one event.
	unstreamed      int
	firstDifference string
}

func (r *Result) addLag(lag time.Duration) {
	r.WorstLag = max(r.WorstLag, records.Value(lag.Seconds()))
	if lag > lateAfter {
		r.Late++
	}
}

func (r *Result) addFailure(err error) {
	r.Sent++
	if r.Failed++; r.Failed == 1 {
		r.FirstFailure = err.Error()
	}
}

func (r *Result) addAnswer(asked simulate.Request, sent time.Duration, answer openai.Answer) {
	r.Sent++
	served, choice := r.count(asked, answer), answer.Choices[0]
	outcome := simulate.Outcome{
		Arrival:    sent.Seconds(),
		FirstToken: (sent + choice.First).Seconds(),
		End:        (sent + choice.Last).Seconds(),
		Decode:     (choice.Last - choice.First).Seconds(),
	}
	if choice.Events == 1 && served.Output > 1 {
		outcome.Decode = math.NaN()
		r.unstreamed++
	}
	r.Served.Requests = append(r.Served.Requests, served)
	r.Outcomes = append(r.Outcomes, outcome)
	requests, outcomes := r.Served.Requests, r.Outcomes
	if last := len(outcomes) - 1; outcome.Arrival < outcomes[0].Arrival {
		requests[0], requests[last] = requests[last], requests[0]
		outcomes[0], outcomes[last] = outcomes[last], outcomes[0]
	}
}

// count returns a request with the lengths that the server gave it.
func (r *Result) count(asked simulate.Request, answer openai.Answer) simulate.Request {
	served, choice := asked, answer.Choices[0]
	if usage := answer.Usage; usage != nil {
		served.Prompt, served.Output = usage.Prompt, max(usage.Output, 1)
		r.cachedTokens += usage.Details.Cached
	} else {
		r.Uncounted++
		if choice.Finish != "length" {
			served.Output = min(choice.Events, asked.Output)
		}
	}
	if served.Prompt != asked.Prompt || served.Output != asked.Output {
		if r.OtherLengths++; r.OtherLengths == 1 {
			r.firstDifference = fmt.Sprintf("%d tokens in and %d out in place of %d and %d",
				served.Prompt, served.Output, asked.Prompt, asked.Output)
		}
	}
	return served
}

// Figures sums up the requests that were answered.
func (r *Result) Figures() predict.Figures {
	figures := predict.FiguresOf(r.Served, simulate.Result{Outcomes: r.Outcomes, CachedTokens: r.cachedTokens})
	figures.Preemptions = records.Unknown
	if r.cachedTokens == 0 { // Most servers report no hits, whether or not there were any.
		figures.CachedShare = records.Unknown
	}
	return figures
}

// Warnings says in what ways the figures are not those of the load.
func (r *Result) Warnings() []string {
	warnings := []string{}
	warn := func(count int, format string, args ...any) {
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf("%d of %d ", count, r.Sent)+fmt.Sprintf(format, args...))
		}
	}
	warn(r.Failed, "requests failed, and the figures leave them out; the first: %s", r.FirstFailure)
	if float64(r.Late) > maxLateShare*float64(r.Sent) {
		warn(r.Late, "requests were sent late, by up to %s: this client fell behind, for lack of CPU or "+
			"with %d requests open, so the figures are in doubt", (1000 * r.WorstLag).Duration(), maxOpen)
	}
	warn(r.OtherLengths, "answers had other lengths than recorded, such as %s: the server may not obey ignore_eos",
		r.firstDifference)
	warn(r.Uncounted, "answers came without a count of their tokens, so their lengths are not checked")
	if r.unstreamed > len(r.Outcomes)/2 {
		warn(r.unstreamed, "answers came in one piece, so their first token is timed with their last")
	}
	return warnings
}
