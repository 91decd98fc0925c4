// Package compare says what changed between two runs, and whether by more than their noise.
package compare

import (
	"fmt"
	"math"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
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
)

// loadTolerance is by how much the runs' requests may differ before it is pointed out.
const loadTolerance = 0.1

// Row is one figure of both runs.
type Row struct {
	Group     string `json:"group"`
	Figure    string `json:"figure"`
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
func Runs(baseline, candidate *records.Run) Comparison {
	c := Comparison{Warnings: loadWarnings(baseline, candidate), stepsLost: anyShaped(baseline.Steps) && !anyShaped(candidate.Steps)}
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
	row.Noise = max(abs(value(math.Expm1(math.Copysign(float64(margin), float64(difference))))), leastNoise)
	switch {
	case row.Baseline.Or(0) == 0 && row.Candidate.Or(0) == 0:
		return
	case !difference.Known():
		row.Verdict, row.Noise = OnlyOne, records.Unknown
	case !margin.Known():
		row.Verdict = TooFew
	case abs(row.Change) <= row.Noise:
		row.Verdict = WithinNoise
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
			gate.Missing = append(gate.Missing, row.Group+": "+row.Figure)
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
		name := fmt.Sprintf("%s: %s %s", row.Group, row.Figure, signed(row.Change))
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
