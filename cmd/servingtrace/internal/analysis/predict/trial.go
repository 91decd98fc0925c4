package predict

import (
	"math/rand/v2"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

// drift is by what share one run's steps are slower or faster than another's, on the same server.
const drift = 0.01

// Trial is one run of the model.
type Trial struct {
	// Seed chooses the noise of the steps.
	Seed uint64
	// Slowness makes every step longer by so many standard errors of what is known of it.
	Slowness float64
	// SpreadStalls shares the recorded stalls and slow spells out over all steps, for a load that is not on the recorded clock.
	SpreadStalls bool
}

// Reach says how far a run's steps went beyond the recorded ones.
type Reach struct {
	// Beyond is the time in steps unlike any recorded, Larger the part of it in larger steps, and All that in all steps.
	Beyond, Larger, All float64
	// DecodeTokens and Tokens are the most in a step.
	DecodeTokens, Tokens int64
}

// Run puts a load through the changed server once. It ignores the change's Load and Users.
func (m *Model) Run(load simulate.Load, change Change, trial Trial) (simulate.Result, Reach, error) {
	var reach Reach
	random := rand.New(rand.NewPCG(trial.Seed, 0))
	server := simulate.Server{Engine: m.Engine, Routing: m.routing, SkipsSurplus: m.revised}
	for _, pool := range m.Pools {
		changed := simulate.Pool{Replicas: change.replicasOf(pool), Settings: pool.Settings}
		for knob, value := range change.Settings {
			if change.Role == "" || change.Role == pool.Role {
				changed.Settings[knob] = value
			}
		}
		changed.Timing = pool.timingFor(changed.Settings, trial, random, &reach)
		if changed.Replicas != pool.Replicas && m.routing == simulate.AsRecorded {
			server.Routing = simulate.InTurn
		}
		server.Pools = append(server.Pools, changed)
	}
	result, err := simulate.Run(load, server)
	return result, reach, err
}

func (p *Pool) timingFor(settings engine.Values, trial Trial, random *rand.Rand, reach *Reach) simulate.Timing {
	t := &p.timing
	timing, stretch := t.between, 1.0
	if trial.SpreadStalls {
		timing.Stalls, timing.Spells, stretch = nil, nil, 1+t.stalledShare
	}

	// switched is 1 where asynchronous scheduling is switched on, and -1 where it is switched off.
	switched := float64(settings[engine.Async] - p.Settings[engine.Async])
	host := t.host
	host.fixed = max(host.fixed-switched*trial.Slowness*host.doubt, 0)
	if settings[engine.Async] != 0 {
		// With no step before it, a step's preparation is not hidden.
		timing.Launch += host.of(1)
	}

	timing.Step = func(shape steptime.Shape) float64 {
		shape = t.adapt(shape, &settings)
		took := t.usual(shape, trial.Slowness) * stretch * t.factors[random.IntN(len(t.factors))]
		members := membersOf(shape)
		took -= switched * host.of(members)
		if switched > 0 {
			// The host must still do its part of every step.
			took = max(took, t.between.Launch+host.of(members)+timing.Gap+timing.GapPerRequest*members)
		}
		reach.add(shape, took, t.curve.Seen())
		return took
	}
	return timing
}

func membersOf(shape steptime.Shape) float64 {
	return float64(shape.DecodeTokens + shape.PrefillRequests)
}

func (t *timing) usual(shape steptime.Shape, slowness float64) float64 {
	if slowness == 0 {
		return t.curve.Time(shape)
	}
	e := t.curve.Estimate(shape)
	return max(e.Value+slowness*(e.Error+drift*e.Value), e.Value/2)
}

func (r *Reach) add(shape steptime.Shape, took float64, seen steptime.Extent) {
	r.All += took
	if !seen.Covers(shape) {
		r.Beyond += took
		if seen.IsExceededBy(shape) {
			r.Larger += took
		}
	}
	r.DecodeTokens, r.Tokens = max(r.DecodeTokens, shape.DecodeTokens), max(r.Tokens, shape.Tokens())
}
