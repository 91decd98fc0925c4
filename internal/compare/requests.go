package compare

import (
	"fmt"

	"github.com/servingtrace/servingtrace/internal/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const requestGroup = "requests"

// percentiles lists each with the requests that a stretch needs to show it.
var percentiles = []struct {
	percent float64
	each    int
}{{50, 2}, {90, 5}, {99, 50}}

func (c *Comparison) addRequests(baseline, candidate *records.Run) {
	rate := Row{Group: requestGroup, Figure: "output throughput", Unit: "tokens/s", Gated: true, higherIsBetter: true}
	rate.Baseline, rate.Candidate = baseline.Service().OutputTokenRate, candidate.Service().OutputTokenRate
	count := stretchCount(min(len(baseline.Requests), len(candidate.Requests)), 2)
	c.add(rate, pairedMargin(rate, ratesOverTime(baseline, int64(count)), ratesOverTime(candidate, int64(count))))

	for _, figure := range records.Latencies {
		before, after := records.Gather(baseline.Requests, figure.Of), records.Gather(candidate.Requests, figure.Of)
		for _, p := range percentiles {
			percentile := func(s records.Sample) value { return s.Percentile(p.percent) }
			row := Row{
				Group: requestGroup, Figure: fmt.Sprintf("%s p%.0f", figure.Label, p.percent), Unit: "ms",
				Baseline: percentile(before), Candidate: percentile(after), Gated: figure.Headline,
			}
			count := stretchCount(min(len(before), len(after)), p.each)
			c.add(row, pairedMargin(row, records.Gather(cut(before, count), percentile), records.Gather(cut(after, count), percentile)))
		}
	}
}

// ratesOverTime cuts the run by time, and spreads each request's tokens evenly over its life.
func ratesOverTime(run *records.Run, count int64) (rates records.Sample) {
	if count == 0 {
		return nil
	}
	first, last := run.RequestSpan()
	length := (last - first) / count
	for i := range count {
		from := first + i*length
		tokens := records.Gather(run.Requests, func(r *records.Request) value {
			return r.OutputTokens * records.Milliseconds(max(min(r.End, from+length)-max(r.Start, from), 0)) / r.Duration()
		})
		rates.Add(1000 * tokens.Sum() / records.Milliseconds(length))
	}
	return rates
}

func loadWarnings(baseline, candidate *records.Run) (warnings []string) {
	mean := func(of func(*records.Request) value) func(*records.Run) value {
		return func(run *records.Run) value { return records.Gather(run.Requests, of).Mean() }
	}
	for _, figure := range []records.Figure[*records.Run]{
		{Label: "requests", Of: func(run *records.Run) value { return value(len(run.Requests)) }},
		{Label: "completed requests", Of: func(run *records.Run) value { return value(run.Service().Outcomes[semconv.Completed]) }},
		{Label: "mean prompt tokens", Of: mean(func(r *records.Request) value { return r.InputTokens })},
		{Label: "mean output tokens", Of: mean(func(r *records.Request) value { return r.OutputTokens })},
	} {
		before, after := figure.Of(baseline), figure.Of(candidate)
		if abs(after-before) > loadTolerance*before {
			warnings = append(warnings, fmt.Sprintf("the loads differ, and request figures with them: %s went from %s to %s", figure.Label, before.Short(), after.Short()))
		}
	}
	return warnings
}
