package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const requestGroup = "requests"

// percentiles lists each with the requests that a stretch needs to show it.
var percentiles = []struct {
	percent float64
	each    int
}{{50, 2}, {90, 5}, {99, 50}}

func (c *Comparison) addRequests(baseline, candidate *records.Run) {
	// One hiccup delays all requests in flight, which in a short run are a large part of it.
	long := min(generations(baseline), generations(candidate)) >= sliceCount

	rate := Row{Group: requestGroup, Figure: "output throughput", Unit: "tokens/s", Gated: true, higherIsBetter: true}
	rate.Baseline, rate.Candidate = baseline.Service().OutputTokenRate, candidate.Service().OutputTokenRate
	parts := min(len(baseline.Requests), len(candidate.Requests), mostParts)
	c.add(rate, series{timesOfParts(baseline, parts), timesOfParts(candidate, parts)}.margin(records.Sample.Mean, 2, long))
	c.addAnswered(baseline, candidate)

	for _, figure := range records.Latencies {
		s := series{records.Gather(baseline.Requests, figure.Of), records.Gather(candidate.Requests, figure.Of)}
		for _, p := range percentiles {
			percentile := func(s records.Sample) value { return s.Percentile(p.percent) }
			c.add(Row{
				Group: requestGroup, Figure: fmt.Sprintf("%s p%.0f", figure.Label, p.percent), Unit: "ms",
				Baseline: percentile(s.before), Candidate: percentile(s.after), Gated: figure.Headline,
			}, s.margin(percentile, p.each, long))
		}
	}
}

// series holds the samples of both runs, in order.
type series struct{ before, after records.Sample }

// margin is that of a figure that needs each samples in a stretch. In a long run it leaves out a lasting shift.
func (s series) margin(figure func(records.Sample) value, each int, long bool) value {
	whole, count := growth(figure(s.before), figure(s.after)), stretchCount(min(len(s.before), len(s.after)), each)
	margin := marginOf(whole, growthsOf(s.before, s.after, count, figure))
	if !long {
		return margin
	}
	if part, found := findShift(growthsOf(s.before, s.after, sliceCount, records.Sample.Median), whole); found {
		return lesser(margin, series{outside(s.before, part), outside(s.after, part)}.margin(figure, each, false))
	}
	return margin
}

// generations counts requests that followed each other without overlap.
func generations(run *records.Run) (count int) {
	var end int64
	for _, r := range run.Requests {
		if r.Start >= end {
			count, end = count+1, r.End
		}
		end = min(end, r.End)
	}
	return count
}

// addAnswered keeps a run whose requests fail, and so end early, from looking fast.
func (c *Comparison) addAnswered(baseline, candidate *records.Run) {
	before, after := answers(baseline), answers(candidate)
	margin := records.Unknown
	if stretchCount(min(len(before), len(after)), 2) > 0 {
		// As for independent draws: that failures come together does not excuse them.
		share := slices.Concat(before, after).Mean()
		variance := share * (1 - share) * (1/value(len(before)) + 1/value(len(after)))
		margin = normalZ * value(math.Sqrt(float64(variance))) / share
	}
	c.add(Row{
		Group: requestGroup, Figure: "answered", Unit: "%", Baseline: 100 * before.Mean(), Candidate: 100 * after.Mean(), Gated: true, higherIsBetter: true,
	}, margin)
}

// answers holds a one for each request that was answered, and a zero for each that was not.
func answers(run *records.Run) records.Sample {
	answered := func(r *records.Request) bool { return r.Outcome == semconv.Completed || r.Outcome == semconv.Stopped }
	var lastAnswered int64
	for _, r := range run.Requests {
		if answered(r) {
			lastAnswered = max(lastAnswered, r.Start)
		}
	}
	return records.Gather(run.Requests, func(r *records.Request) value {
		switch {
		case answered(r):
			return 1
		case r.Outcome == "", r.Outcome == semconv.Unfinished && r.End >= lastAnswered: // The recording may have ended first.
			return records.Unknown
		}
		return 0
	})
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
