package predict

import (
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// Figures is how well a load was served.
type Figures struct {
	TTFT        Latency       `json:"ttft"`
	TPOT        Latency       `json:"tpot"`
	E2E         Latency       `json:"e2e"`
	TokenRate   records.Value `json:"output_tokens_per_second"`
	RequestRate records.Value `json:"requests_per_second"`
	Preemptions records.Value `json:"preemptions"`
	// CachedShare is the share of prompt tokens that were found in the prefix cache.
	CachedShare records.Value `json:"cached_share"`
}

// Latency is in seconds.
type Latency struct {
	Mean records.Value `json:"mean"`
	P50  records.Value `json:"p50"`
	P90  records.Value `json:"p90"`
	P99  records.Value `json:"p99"`
}

// Figure is one of the Figures.
type Figure struct {
	Name      string
	Value     *records.Value
	IsLatency bool
}

// List returns the figures, always in the same order.
func (f *Figures) List() (list []Figure) {
	for i, l := range []*Latency{&f.TTFT, &f.TPOT, &f.E2E} {
		name := []string{"time to first token", "time per output token", "end to end"}[i]
		list = append(list, Figure{name + ", mean", &l.Mean, true}, Figure{name + ", p50", &l.P50, true})
		list = append(list, Figure{name + ", p90", &l.P90, true}, Figure{name + ", p99", &l.P99, true})
	}
	return append(list,
		Figure{Name: "output tokens a second", Value: &f.TokenRate},
		Figure{Name: "requests a second", Value: &f.RequestRate},
		Figure{Name: "preemptions", Value: &f.Preemptions},
		Figure{Name: "share of prompts cached", Value: &f.CachedShare},
	)
}

// combine replaces each figure by a function of it and the other's.
func (f *Figures) combine(other Figures, by func(own, other records.Value) records.Value) {
	others := other.List()
	for i, figure := range f.List() {
		*figure.Value = by(*figure.Value, *others[i].Value)
	}
}

// Latencies returns a request's times to first token, per output token and to its end, in seconds.
// The second is unknown for an answer of one token.
func Latencies(request *simulate.Request, o simulate.Outcome) (ttft, tpot, e2e records.Value) {
	perToken := records.Value(o.Decode / float64(request.Output-1))
	return records.Value(o.FirstToken - o.Arrival), perToken.Or(records.Unknown), records.Value(o.End - o.Arrival)
}

// FiguresOf sums up what became of a load. Its rates run from the first arrival to the last end.
func FiguresOf(load simulate.Load, result simulate.Result) Figures {
	var ttfts, tpots, e2es records.Sample
	var prompts, outputs int
	var end float64
	for i, outcome := range result.Outcomes {
		request := &load.Requests[i]
		prompts, outputs, end = prompts+request.Prompt, outputs+request.Output, max(end, outcome.End)
		if !request.Cut {
			ttft, tpot, e2e := Latencies(request, outcome)
			ttfts.Add(ttft)
			tpots.Add(tpot)
			e2es.Add(e2e)
		}
	}
	duration := records.Value(end - result.Outcomes[0].Arrival)
	return Figures{
		TTFT: latencyOf(ttfts), TPOT: latencyOf(tpots), E2E: latencyOf(e2es),
		TokenRate:   records.Value(outputs) / duration,
		RequestRate: records.Value(len(result.Outcomes)) / duration,
		Preemptions: records.Value(result.Preemptions),
		CachedShare: records.Value(result.CachedTokens) / records.Value(prompts),
	}
}

func latencyOf(s records.Sample) Latency {
	all := s.Statistics()
	return Latency{Mean: all.Mean, P50: all.P50, P90: all.P90, P99: all.P99}
}

// recordedFigures takes the requests of the load, so that a replay is held against just those.
func recordedFigures(requests []*records.Request, load simulate.Load) Figures {
	var result simulate.Result
	for i, r := range requests {
		arrival := load.Requests[i].Arrival
		firstToken := r.FirstToken().Or(r.Get(measure.TimeInQueue) + r.Get(measure.TimeInPrefill))
		result.Outcomes = append(result.Outcomes, simulate.Outcome{
			Arrival:    arrival,
			FirstToken: arrival + float64(firstToken)/1000,
			End:        arrival + seconds(r.End-r.Start),
			Decode:     float64(r.Get(measure.TimePerOutputToken)*(r.OutputTokens()-1)) / 1000,
		})
		result.Preemptions += int(r.Get(measure.Preemptions).Or(0))
		result.CachedTokens += cachedTokens(r)
	}
	return FiguresOf(load, result)
}
