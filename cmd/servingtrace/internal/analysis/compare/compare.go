// Package compare says what changed between two runs, and whether by more than their noise.
package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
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
}

// notCompared lists the measurements that describe the load, or the state that it put the engine in,
// rather than the engine's speed. Every other row of the table of measurements is compared.
var notCompared = []measure.ID{
	measure.BatchRequests, measure.BatchTokens, measure.BatchPrefillTokens, measure.BatchContext,
	measure.Waiting, measure.Running, measure.Swapped, measure.FreeBlocks, measure.CacheUsage,
	measure.ExpectedDuration, measure.InFlightTime,
	measure.InputTokens, measure.OutputTokens, measure.MaxOutputTokens, measure.CachedTokens,
	measure.Steps, measure.Preemptions, measure.CostToOthers,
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

// Recordings compares a candidate with a baseline.
func Recordings(baseline, candidate *records.Recording) Comparison {
	c := Comparison{
		Warnings:  loadWarnings(baseline, candidate),
		stepsLost: anyBatchKnown(baseline.Steps) && !anyBatchKnown(candidate.Steps),
	}
	c.addRequests(baseline, candidate)
	for _, phase := range records.Phases {
		c.addSteps(phase, records.StepsIn(baseline.Steps, phase), records.StepsIn(candidate.Steps, phase))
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

// Gate is the outcome of a regression check.
type Gate struct {
	Limit  value `json:"limit"`
	Passed bool  `json:"passed"`
	// Judged counts the gated figures that had samples enough. With none, the gate fails.
	Judged int `json:"judged"`
	// Failures are worse by more than the limit and the noise.
	Failures []string `json:"failures,omitempty"`
	// Missing ones are in the baseline and not in the candidate. They fail the gate too.
	Missing []string `json:"missing,omitempty"`
	// Unpaired names the phases whose steps could not be judged.
	Unpaired []string `json:"unpaired,omitempty"`
	// Doubtful ones are worse by more than the limit, but may be noise.
	Doubtful []string `json:"doubtful,omitempty"`
}

// Gate checks that no gated figure got worse by more than a share of its baseline.
func (c Comparison) Gate(limit value) Gate {
	gate := Gate{Limit: limit}
	for _, row := range c.Rows {
		if row.Gated && row.Baseline.Known() && !row.Candidate.Known() {
			gate.Missing = append(gate.Missing, row.Group+": "+row.Name)
		}
		if !row.Gated || row.Verdict == OnlyOne {
			continue
		}
		if row.Verdict != TooFew {
			gate.Judged++
		}
		loss := row.Change
		if row.higherIsBetter {
			loss = -loss
		}
		name := fmt.Sprintf("%s: %s %s", row.Group, row.Name, signed(row.Change))
		if loss > limit && row.Verdict == Worse {
			gate.Failures = append(gate.Failures, name)
		} else if loss > limit {
			gate.Doubtful = append(gate.Doubtful, name)
		}
	}
	if c.stepsLost {
		gate.Missing = append(gate.Missing, "steps: "+semconv.ExecuteModel)
	}
	for _, match := range c.Matches {
		if match.Pairs == 0 && !c.stepsLost && match.Baseline >= 2*leastStretches {
			gate.Unpaired = append(gate.Unpaired, stepGroup(match.Phase)+": "+match.Reason)
		}
	}
	gate.Passed = gate.Judged > 0 && len(gate.Failures)+len(gate.Missing) == 0
	return gate
}

func abs(v value) value { return value(math.Abs(float64(v))) }
