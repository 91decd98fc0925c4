package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const requestGroup = "requests"

// percentiles lists the ones that are compared, and how many requests a stretch needs for each.
var percentiles = []struct {
	percent    float64
	perStretch int
}{{50, 2}, {90, 5}, {99, 50}}

func (c *Comparison) addRequests(baseline, candidate *Run) {
	// One hiccup delays all requests in flight, which in a short run are a large part of it.
	long := min(sequentialRequests(baseline), sequentialRequests(candidate)) >= sliceCount
	like := pairByCrowd(baseline, candidate)

	c.addThroughput(baseline, candidate, like, long)
	c.addAnswered(baseline, candidate)
	for _, metric := range comparedMetrics[*request](measure.OfRequest, records.LatencyIDs) {
		s := series{records.Gather(baseline.requests, metric.Of), records.Gather(candidate.requests, metric.Of)}
		var ofLike series
		if metric.Headline {
			ofLike = like.series(metric.Of)
		}
		for _, p := range percentiles {
			percentile := func(s records.Sample) value { return s.Percentile(p.percent) }
			row := newRow(requestGroup, metric)
			row.Name += fmt.Sprintf(" p%.0f", p.percent)
			row.Baseline, row.Candidate = percentile(s.before), percentile(s.after)
			row.unconfirmed = row.Gated && !ofLike.clearlyGrew(percentile, p.perStretch, long)
			c.add(row, s.margin(percentile, p.perStretch, long))
		}
	}
}

func (c *Comparison) addThroughput(baseline, candidate *Run, like likeRequests, long bool) {
	row := Row{
		Group: requestGroup, Name: "output throughput", Unit: "tokens/s", Gated: true, higherIsBetter: true,
		Baseline: baseline.outputTokenRate(), Candidate: candidate.outputTokenRate(),
	}
	// A server that keeps up puts out what it is asked for. One that has slowed also holds each request longer.
	row.unconfirmed = !like.series((*request).duration).clearlyGrew(records.Sample.Mean, 2, long)
	parts := min(len(baseline.requests), len(candidate.requests), mostParts)
	times := series{timesOfParts(baseline, parts), timesOfParts(candidate, parts)}
	c.add(row, times.margin(records.Sample.Mean, 2, long))
}

// series holds the samples of both runs, in order.
type series struct{ before, after records.Sample }

// margin returns the noise in a statistic's growth. The statistic needs perStretch samples in
// each stretch. In a long run, a lasting change is left out of the estimate.
func (s series) margin(statistic func(records.Sample) value, perStretch int, long bool) value {
	whole := growth(statistic(s.before), statistic(s.after))
	count := stretchCount(min(len(s.before), len(s.after)), perStretch)
	margin := marginOf(whole, growthsOf(s.before, s.after, count, statistic))
	if !long {
		return margin
	}
	changed, found := findLastingChange(growthsOf(s.before, s.after, sliceCount, records.Sample.Median), whole)
	if !found {
		return margin
	}
	rest := series{outside(s.before, changed), outside(s.after, changed)}
	return smallerMargin(margin, rest.margin(statistic, perStretch, false))
}

// sequentialRequests counts requests that followed each other without overlap.
func sequentialRequests(run *Run) (count int) {
	var end int64
	for _, r := range run.requests {
		if r.start >= end {
			count, end = count+1, r.end
		}
		end = min(end, r.end)
	}
	return count
}

// addAnswered keeps a run whose requests fail, and so end early, from looking fast.
func (c *Comparison) addAnswered(baseline, candidate *Run) {
	before, after := answers(baseline), answers(candidate)
	margin := records.Unknown
	if stretchCount(min(len(before), len(after)), 2) > 0 {
		// Requests count as independent here, so that a burst of failures is not taken for noise.
		share := slices.Concat(before, after).Mean()
		variance := share * (1 - share) * (1/value(len(before)) + 1/value(len(after)))
		margin = normalZ * value(math.Sqrt(float64(variance))) / share
	}
	c.add(Row{
		Group: requestGroup, Name: "answered", Unit: "%", Gated: true, higherIsBetter: true,
		Baseline: 100 * before.Mean(), Candidate: 100 * after.Mean(),
	}, margin)
}

// answers holds a one for each request that was answered, and a zero for each that was not.
func answers(run *Run) records.Sample {
	answered := func(r *request) bool { return r.outcome == semconv.Completed || r.outcome == semconv.Stopped }
	var lastAnswered int64
	for _, r := range run.requests {
		if answered(r) {
			lastAnswered = max(lastAnswered, r.start)
		}
	}
	return records.Gather(run.requests, func(r *request) value {
		switch {
		case answered(r):
			return 1
		case r.outcome == "", r.outcome == semconv.Unfinished && r.end >= lastAnswered && !r.stranded:
			// The recording may have ended before the request did.
			return records.Unknown
		}
		return 0
	})
}

func loadWarnings(baseline, candidate *Run) (warnings []string) {
	mean := func(of func(*request) value) func(*Run) value {
		return func(run *Run) value { return records.Gather(run.requests, of).Mean() }
	}
	completed := func(run *Run) value { return value(run.tally.Outcomes[semconv.Completed]) }
	for _, metric := range []records.Metric[*Run]{
		{Label: "requests", Of: func(run *Run) value { return value(len(run.requests)) }},
		{Label: "completed requests", Of: completed},
		{Label: "mean prompt tokens", Of: mean((*request).inputTokens)},
		{Label: "mean output tokens", Of: mean((*request).wholeOutputTokens)},
	} {
		before, after := metric.Of(baseline), metric.Of(candidate)
		if abs(after-before) > loadTolerance*before {
			warnings = append(warnings, fmt.Sprintf("the loads differ, and request figures with them: %s went from %s to %s",
				metric.Label, before.Short(), after.Short()))
		}
	}
	return warnings
}
