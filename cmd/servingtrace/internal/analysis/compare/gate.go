package compare

import (
	"fmt"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// The values of Gate.Result.
const (
	Passed     = "passed"
	Failed     = "failed"
	CannotTell = "cannot tell"
)

// Gate is the outcome of a regression check.
type Gate struct {
	Limit  value  `json:"limit"`
	Result string `json:"result"`
	// Passed is whether Result is Passed.
	Passed bool `json:"passed"`
	// Judged counts the gated figures that had samples enough. With none, the gate cannot tell.
	Judged int `json:"judged"`
	// Failures are worse by more than the limit and the noise.
	Failures []string `json:"failures,omitempty"`
	// Missing ones are in the baseline and not in the candidate. They fail the gate too.
	Missing []string `json:"missing,omitempty"`
	// Unpaired names the phases whose steps could not be judged.
	Unpaired []string `json:"unpaired,omitempty"`
	// Doubtful ones are worse by more than the limit, but may be noise or come from the arrivals.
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
		if loss > limit && row.Verdict == Worse && !row.unconfirmed {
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
	switch {
	case len(gate.Failures)+len(gate.Missing) > 0:
		gate.Result = Failed
	case len(gate.Doubtful) > 0 || gate.Judged == 0:
		gate.Result = CannotTell
	default:
		gate.Result, gate.Passed = Passed, true
	}
	return gate
}
