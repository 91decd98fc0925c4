// Package compare says what changed between two runs, and whether by more than their noise.
package compare

import (
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
)

type value = records.Value

// The values of Row.Verdict.
const (
	Better      = "better"
	Worse       = "worse"
	WithinNoise = "within noise"
	TooFew      = "too few samples"
	OnlyOne     = "in one run only"
	// Higher and Lower are for a count or a share, of which we do not know which way is better.
	Higher = "higher"
	Lower  = "lower"
)

// loadTolerance is by how much the runs' requests may differ before it is pointed out.
const loadTolerance = 0.1

// Row is one figure of both runs.
type Row struct {
	Group     string `json:"group"`
	Name      string `json:"figure"`
	Unit      string `json:"unit"`
	Baseline  value  `json:"baseline"`
	Candidate value  `json:"candidate"`
	// Change is a share of Baseline. Noise is how large a change in its direction chance could give.
	Change  value  `json:"change"`
	Noise   value  `json:"noise"`
	Verdict string `json:"verdict"`
	// Gated is whether the figure can fail a gate. The others explain.
	Gated bool `json:"gated"`

	higherIsBetter bool
	// neutral is whether neither direction is known to be better.
	neutral bool
	// unconfirmed is whether requests that met equal crowds do not show the figure to be worse.
	unconfirmed bool
}

// notCompared lists the measurements that describe the load, or the state that it put the engine in,
// rather than the engine's speed. Every other row of the table of measurements is compared.
var notCompared = []measure.ID{
	measure.BatchRequests, measure.BatchTokens, measure.BatchPrefillTokens, measure.BatchContext,
	measure.BatchPrefillRequests, measure.BatchPrefillContext, measure.BatchPrefillPairs,
	measure.Waiting, measure.Running, measure.Swapped, measure.FreeBlocks, measure.CacheUsage,
	measure.ExpectedDuration, measure.InFlightTime,
	measure.InputTokens, measure.OutputTokens, measure.MaxOutputTokens, measure.CachedTokens, measure.RemoteCachedTokens,
	measure.FurtherInputs, measure.Steps, measure.Preemptions, measure.CostToOthers, measure.QueueCostToOthers, measure.SlowedSteps,
}

// comparedMetrics returns the metrics of first, then those of the subject's other measurements.
func comparedMetrics[T records.Measured](of measure.Subject, first []measure.ID) []records.Metric[T] {
	others := records.OtherIDs(of, slices.Concat(first, notCompared)...)
	return records.Metrics[T](slices.Concat(first, others)...)
}

var unitNames = map[measure.Unit]string{measure.Seconds: "ms", measure.Count: "count", measure.Share: "share"}

// newRow returns a metric's row, without values.
func newRow[T any](group string, metric records.Metric[T]) Row {
	return Row{
		Group: group, Name: metric.Label, Unit: unitNames[metric.Unit],
		Gated: metric.Headline, neutral: metric.Unit != measure.Seconds,
	}
}

// Comparison is all that was compared.
type Comparison struct {
	Warnings []string `json:"warnings,omitempty"`
	Matches  []Match  `json:"steps_matched"`
	Rows     []Row    `json:"figures"`

	// stepsLost is whether only the baseline has steps that can be paired.
	stepsLost bool
}

// Runs compares a candidate with a baseline.
func Runs(baseline, candidate *Run) Comparison {
	baseline.sort()
	candidate.sort()
	c := Comparison{
		Warnings:  loadWarnings(baseline, candidate),
		stepsLost: anyBatchKnown(baseline.steps) && !anyBatchKnown(candidate.steps),
	}
	c.addRequests(baseline, candidate)
	for _, phase := range records.Phases {
		c.addSteps(phase, baseline.stepsIn(phase), candidate.stepsIn(phase))
	}
	return c
}

// add judges a row by the margin of its growth. It drops a figure that neither run has.
func (c *Comparison) add(row Row, margin value) {
	difference := row.Candidate - row.Baseline
	row.Change = difference / row.Baseline
	// The margin is a logarithm, so as a share of the baseline it is larger upwards than downwards.
	signedMargin := math.Copysign(float64(margin), float64(difference))
	row.Noise = max(abs(value(math.Expm1(signedMargin))), leastNoise)
	switch {
	case row.Baseline.Or(0) == 0 && row.Candidate.Or(0) == 0:
		return
	case !difference.Known():
		row.Verdict, row.Noise = OnlyOne, records.Unknown
	case !margin.Known():
		row.Verdict = TooFew
	case abs(row.Change) <= row.Noise:
		row.Verdict = WithinNoise
	case row.neutral && difference > 0:
		row.Verdict = Higher
	case row.neutral:
		row.Verdict = Lower
	case (difference > 0) == row.higherIsBetter:
		row.Verdict = Better
	default:
		row.Verdict = Worse
	}
	c.Rows = append(c.Rows, row)
}

func abs(v value) value { return value(math.Abs(float64(v))) }
