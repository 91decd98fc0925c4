package predict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// A prediction is the mean of up to mostRuns runs. A long load averages its own noise, and gets fewer.
	mostRuns       = 16
	requestsInRuns = 20000
	// rangeSlowness is by how many standard errors the steps are slower and faster at the ends of a range.
	rangeSlowness = 1.5
	// leastBeyond is the share of step time that must be unlike the recorded steps, for that to be said.
	leastBeyond = 0.05
	// mostLarger is the share of step time in steps larger than any recorded, above which a prediction is only a best case.
	mostLarger = 0.5
)

// The bounds of a Change.
const (
	MostReplicas = 256
	MostUsers    = 100_000
	mostLoad     = 1000.0
)

// Change is how a server and its load differ from the recorded ones. A zero field changes nothing.
type Change struct {
	// Settings apply to the pool of Role, or to every pool if that is empty.
	Settings Settings
	Role     string
	// Load multiplies the rate of arrivals or, in a closed loop, the users.
	Load float64
	// Users makes the load a closed loop with so many.
	Users int
	// Replicas counts schedulers. A disaggregated server has the other two instead.
	Replicas, PrefillInstances, DecodeInstances int
}

// IsZero reports whether it changes nothing.
func (c Change) IsZero() bool {
	return len(c.Settings) == 0 && c.Load == 0 && max(c.Users, c.Replicas, c.PrefillInstances, c.DecodeInstances) == 0
}

func (c Change) replicasOf(pool *Pool) int {
	switch pool.Role {
	case semconv.Prefill:
		return cmp.Or(c.PrefillInstances, pool.Replicas)
	case semconv.Decode:
		return cmp.Or(c.DecodeInstances, pool.Replicas)
	}
	return cmp.Or(c.Replicas, pool.Replicas)
}

// Estimate is figures with their range.
type Estimate struct {
	Figures
	Low  Figures `json:"low"`
	High Figures `json:"high"`
}

// Prediction is what a change would give.
type Prediction struct {
	Estimate
	// BeyondShare is the share of step time that lies in steps unlike any recorded.
	BeyondShare records.Value `json:"beyond_recorded_share"`
	// BestCase is whether it rests mostly on steps larger than any recorded. The range does not allow for their being slow.
	BestCase bool `json:"best_case"`
	// Caveats holds sentences on what this prediction assumes, besides the model's Assumptions.
	Caveats []string `json:"caveats"`
}

// Predict says what a change would give.
func (m *Model) Predict(change Change) (Prediction, error) {
	if err := m.Check(change); err != nil {
		return Prediction{}, err
	}
	estimate, reach, err := m.estimate(change)
	if err != nil {
		return Prediction{}, err
	}
	return Prediction{estimate, records.Value(reach.Beyond / reach.All), reach.isBestCase(), m.caveats(change, reach)}, nil
}

func (r Reach) isBestCase() bool { return r.Larger > mostLarger*r.All }

// Check returns why a change makes no sense for this server, if so.
func (m *Model) Check(c Change) error {
	counts := []int{c.Replicas, c.PrefillInstances, c.DecodeInstances}
	switch {
	case c.Load != 0 && (math.IsNaN(c.Load) || c.Load < 1/mostLoad || c.Load > mostLoad):
		return fmt.Errorf("the load must be a factor from %v to %v", 1/mostLoad, mostLoad)
	case c.Load != 0 && c.Users != 0:
		return errors.New("give either a load or a number of users")
	case c.Users < 0 || m.usersOf(c) > MostUsers:
		return fmt.Errorf("there must be from 1 to %d users", MostUsers)
	case slices.Min(counts) < 0 || slices.Max(counts) > MostReplicas:
		return fmt.Errorf("there must be from 1 to %d replicas or instances", MostReplicas)
	case len(m.Pools) > 1 && c.Replicas != 0:
		return errors.New("the server is disaggregated: give --prefill-instances and --decode-instances, not --replicas")
	case len(m.Pools) == 1 && (c.PrefillInstances != 0 || c.DecodeInstances != 0):
		return errors.New("prefill and decode instances need the recording of a disaggregated server, which shows its transfers")
	}
	return nil
}

func (m *Model) usersOf(c Change) int {
	if c.Users == 0 && m.Load.Users > 0 {
		return max(int(math.Round(float64(m.Load.Users)*cmp.Or(c.Load, 1))), 1)
	}
	return c.Users
}

// LoadWith returns the recorded load with a change's Load or Users.
func (m *Model) LoadWith(c Change) simulate.Load {
	switch users := m.usersOf(c); {
	case users == 0:
		return m.Load.Faster(cmp.Or(c.Load, 1))
	case users != m.Load.Users:
		return m.Load.Repeated(2 * users).WithUsers(users)
	}
	return m.Load
}

func (m *Model) estimate(change Change) (e Estimate, reach Reach, err error) {
	load := m.LoadWith(change)
	runs := min(max(requestsInRuns/len(load.Requests), 1), m.runs)
	trials := []Trial{{Slowness: -rangeSlowness}, {Slowness: rangeSlowness}}
	for seed := range runs {
		trials = append(trials, Trial{Seed: uint64(seed)})
	}
	for i, trial := range trials {
		var result simulate.Result
		if result, reach, err = m.Run(load, change, trial); err != nil {
			return e, reach, err
		}
		figures := FiguresOf(load, result)
		if i == 0 {
			e.Low, e.High = figures, figures
		}
		e.Low.combine(figures, func(a, b records.Value) records.Value { return min(a, b) })
		e.High.combine(figures, func(a, b records.Value) records.Value { return max(a, b) })
		if trial.Slowness == 0 {
			e.combine(figures, func(sum, v records.Value) records.Value { return sum + v/records.Value(runs) })
		}
	}
	return e, reach, nil
}

// caveats returns sentences on what the prediction of a change assumes, given how far a run of it reached.
func (m *Model) caveats(c Change, reach Reach) []string {
	caveats := []string{}
	say := func(format string, args ...any) { caveats = append(caveats, fmt.Sprintf(format, args...)) }
	first, last := m.Pools[0], m.Pools[len(m.Pools)-1]
	changes := func(knob engine.Knob) bool {
		value, ok := c.Settings[knob]
		return ok && value != first.Settings[knob]
	}
	if share := records.Value(reach.Beyond / reach.All); share >= leastBeyond {
		say("%s of the time is in steps unlike any recorded, by their size or context. They have up to %d decodes and %d tokens, "+
			"and the recorded ones up to %d and %d.", share.Percent(), reach.DecodeTokens, reach.Tokens,
			last.timing.curve.Seen().DecodeTokens, first.timing.curve.Seen().Tokens)
	}
	if reach.isBestCase() {
		say("So this is a best case, and so is its range: on some devices such steps are far slower than the trend of the smaller ones. " +
			"Record with these settings and this load to find out.")
	}
	if caveat := first.timing.host.caveat(); caveat != "" && changes(engine.Async) {
		say("%s", caveat)
	}
	rerouted := c.replicasOf(first) != first.Replicas
	if m.guessedPrefixes && (rerouted || changes(engine.Blocks) || changes(engine.BlockSize)) {
		say(guessedPrefixes)
	}
	if changes(engine.PrefixCaching) && first.Settings[engine.PrefixCaching] == 0 {
		say("With prefix caching off, the recording cannot show which requests share a prefix. None is taken to.")
	}
	if rerouted && m.routing != simulate.LeastBusy {
		say("The replicas get the requests in turn.")
	}
	if changes(engine.TokenBudget) && c.Settings[engine.TokenBudget] > first.Settings[engine.TokenBudget] && !changes(engine.Blocks) {
		say("The KV cache keeps its size. An engine that sizes it by itself leaves it a little less when steps are larger.")
	}
	return caveats
}
