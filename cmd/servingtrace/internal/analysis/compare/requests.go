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

func (c *Comparison) addRequests(baseline, candidate *records.Recording) {
	// One hiccup delays all requests in flight, which in a short run are a large part of it.
	long := min(sequentialRequests(baseline), sequentialRequests(candidate)) >= sliceCount
	like := pairByCrowd(baseline, candidate)

	c.addThroughput(baseline, candidate, like, long)
	c.addAnswered(baseline, candidate)
	for _, metric := range comparedMetrics[*records.Request](measure.OfRequest, records.LatencyIDs) {
		s := series{records.Gather(baseline.Requests, metric.Of), records.Gather(candidate.Requests, metric.Of)}
		for _, p := range percentiles {
			percentile := func(s records.Sample) value { return s.Percentile(p.percent) }
			row := newRow(requestGroup, metric)
			row.Name += fmt.Sprintf(" p%.0f", p.percent)
			row.Baseline, row.Candidate = percentile(s.before), percentile(s.after)
			row.unconfirmed = row.Gated && !like.series(metric.Of).clearlyGrew(percentile, p.perStretch, long)
			c.add(row, s.margin(percentile, p.perStretch, long))
		}
	}
}

func (c *Comparison) addThroughput(baseline, candidate *records.Recording, like likeRequests, long bool) {
	row := Row{
		Group: requestGroup, Name: "output throughput", Unit: "tokens/s", Gated: true, higherIsBetter: true,
		Baseline: baseline.Totals().OutputTokenRate, Candidate: candidate.Totals().OutputTokenRate,
	}
	// A server that keeps up puts out what it is asked for. One that has slowed also holds each request longer.
	row.unconfirmed = !like.series((*records.Request).Duration).clearlyGrew(records.Sample.Mean, 2, long)
	parts := min(len(baseline.Requests), len(candidate.Requests), mostParts)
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
func sequentialRequests(rec *records.Recording) (count int) {
	var end int64
	for _, r := range rec.Requests {
		if r.Start >= end {
			count, end = count+1, r.End
		}
		end = min(end, r.End)
	}
	return count
}

// addAnswered keeps a run whose requests fail, and so end early, from looking fast.
func (c *Comparison) addAnswered(baseline, candidate *records.Recording) {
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
func answers(rec *records.Recording) records.Sample {
	answered := func(r *records.Request) bool { return r.Outcome == semconv.Completed || r.Outcome == semconv.Stopped }
	var lastAnswered int64
	for _, r := range rec.Requests {
		if answered(r) {
			lastAnswered = max(lastAnswered, r.Start)
		}
	}
	return records.Gather(rec.Requests, func(r *records.Request) value {
		switch {
		case answered(r):
			return 1
		case r.Outcome == "", r.Outcome == semconv.Unfinished && r.End >= lastAnswered:
			// The recording may have ended before the request did.
			return records.Unknown
		}
		return 0
	})
}

func loadWarnings(baseline, candidate *records.Recording) (warnings []string) {
	mean := func(of func(*records.Request) value) func(*records.Recording) value {
		return func(rec *records.Recording) value { return records.Gather(rec.Requests, of).Mean() }
	}
	completed := func(rec *records.Recording) value { return value(rec.Totals().Outcomes[semconv.Completed]) }
	for _, metric := range []records.Metric[*records.Recording]{
		{Label: "requests", Of: func(rec *records.Recording) value { return value(len(rec.Requests)) }},
		{Label: "completed requests", Of: completed},
		{Label: "mean prompt tokens", Of: mean((*records.Request).InputTokens)},
		{Label: "mean output tokens", Of: mean((*records.Request).OutputTokens)},
	} {
		before, after := metric.Of(baseline), metric.Of(candidate)
		if abs(after-before) > loadTolerance*before {
			warnings = append(warnings, fmt.Sprintf("the loads differ, and request figures with them: %s went from %s to %s",
				metric.Label, before.Short(), after.Short()))
		}
	}
	return warnings
}
