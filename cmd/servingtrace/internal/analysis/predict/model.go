// Package predict learns a server's load, settings and step times from a recording, and says what
// other settings or loads would give. docs/predict.md states the method: keep the two alike.
package predict

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// A recording must have so many requests of known length, and so many steps, some of them in each pool.
const (
	leastRequests  = 20
	leastSteps     = 50
	leastPoolSteps = 10
)

// These can be given besides the engine's settings, as what the recording was made with.
const (
	usersName    = "users"
	hostTimeName = "host-time"
)

// Model is what was learned from a recording. It does not change, and is safe for concurrent use.
type Model struct {
	Engine *engine.Engine
	Load   simulate.Load
	// Pools is one pool, or a prefill pool and then a decode pool.
	Pools []*Pool
	// Recorded is what was measured, and Replayed what the model gives for the same settings and load.
	Recorded Figures
	Replayed Estimate
	// Assumptions holds sentences on what the recording did not show.
	Assumptions []string

	// runs is of how many runs with other noise a prediction is the mean, at most.
	runs            int
	routing         simulate.Routing
	revised         bool
	guessedPrefixes bool
}

// Pool is the schedulers that do the same work.
type Pool struct {
	// Role is empty unless the server is disaggregated.
	Role     string
	Replicas int
	Settings engine.Values
	Sources  map[engine.Knob]Source

	schedulers []*records.Scheduler
	timing     timing
}

// Learn returns the model of a recording. given holds what it was made with, by the settings' names.
// It fails if the model does not reproduce the recording.
func Learn(rec *records.Recording, given map[string]string) (*Model, error) {
	return learn(rec, given, mostRuns)
}

// LearnQuickly returns a model whose predictions take a single run, and two for their range.
func LearnQuickly(rec *records.Recording) (*Model, error) { return learn(rec, nil, 1) }

func learn(rec *records.Recording, given map[string]string, runs int) (*Model, error) {
	m := &Model{runs: runs}
	if err := m.findPools(rec); err != nil {
		return nil, err
	}
	given = maps.Clone(given)
	users, hostTime := given[usersName], given[hostTimeName]
	delete(given, usersName)
	delete(given, hostTimeName)
	for _, name := range m.Engine.Scheduling.Inert {
		delete(given, name)
	}
	known, err := m.ParseSettings(given)
	if err != nil {
		return nil, fmt.Errorf("--recorded: %w", err)
	}

	requests := m.takeLoad(rec)
	if len(requests) < leastRequests || len(rec.Steps) < leastSteps {
		return nil, fmt.Errorf("the recording is too short: it has %d requests of known length and %d steps, "+
			"and a prediction needs %d and %d", len(requests), len(rec.Steps), leastRequests, leastSteps)
	}
	m.learnIngress(requests)
	m.learnRouting(rec, requests)
	if err := m.setUsers(users); err != nil {
		return nil, err
	}
	for _, pool := range m.Pools {
		if err := m.learnSettings(pool, requests, known); err != nil {
			return nil, err
		}
		if err := m.learnTiming(pool, requests[0].Start, hostTime); err != nil {
			return nil, err
		}
	}
	m.Recorded = recordedFigures(requests, m.Load)
	if m.Replayed, _, err = m.estimate(Change{}); err != nil {
		return nil, fmt.Errorf("cannot replay the recorded settings: %w", err)
	}
	return m, m.checkReproduces()
}

func (m *Model) findPools(rec *records.Recording) error {
	switch {
	case len(rec.Steps) == 0:
		return errors.New("the recording has no steps, from which a prediction learns; " +
			"make one with the recorder or msServiceProfiler")
	case len(rec.Engines) != 1:
		return fmt.Errorf("a prediction needs the recording of one engine, and this has %d", len(rec.Engines))
	}
	m.Engine = engine.NamedOrBlank(rec.Engines[0])
	if m.Engine.Scheduling == nil {
		return fmt.Errorf("there is no model of the scheduler of %s", m.Engine.Name)
	}
	m.revised = m.Engine.Scheduling.IsRevised(rec.Steps[0].EngineVersion)

	var roles []string
	for _, role := range []string{"", semconv.Prefill, semconv.Decode} {
		pool := &Pool{Role: role}
		for _, scheduler := range rec.Schedulers {
			if scheduler.Role == role {
				pool.schedulers = append(pool.schedulers, scheduler)
			}
		}
		if pool.Replicas = len(pool.schedulers); pool.Replicas > 0 {
			m.Pools, roles = append(m.Pools, pool), append(roles, role)
		}
	}
	if !slices.Equal(roles, []string{""}) && !slices.Equal(roles, []string{semconv.Prefill, semconv.Decode}) {
		return errors.New("a prediction for a disaggregated server needs both its sides, and no other server")
	}
	// A restarted server would pass for two replicas, or its downtime for a lull in the load.
	if len(rec.Restarts()) > 0 {
		return errors.New("the recording holds several starts of the server; choose one with --run")
	}
	for _, pool := range m.Pools {
		if host := partTimeHost(rec.Requests, pool.Role); host != "" {
			return fmt.Errorf("%s served for only a part of the recording, as in a roll-out; "+
				"choose a time in which the same hosts ran, with --run, or --from and --to", host)
		}
	}
	return nil
}

func (m *Model) setUsers(given string) error {
	if given == "" {
		return nil
	}
	users, err := strconv.Atoi(given)
	if err != nil || users < 0 || users > len(m.Load.Requests) {
		return fmt.Errorf("--recorded: %s must be from 0, for an open loop, to the number of requests, not %q", usersName, given)
	}
	if users != m.Load.Users {
		m.Load.Users, m.Load.Think = users, 0
	}
	return nil
}

func (m *Model) assume(format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); !slices.Contains(m.Assumptions, sentence) {
		m.Assumptions = append(m.Assumptions, sentence)
	}
}

// The replay of the recorded settings may miss the recording by tolerance. Time to first token swings widely
// near saturation, so it may miss by swingTolerance if the replay's range shows such a swing.
const (
	tolerance      = 0.15
	swingTolerance = 0.25
)

func (m *Model) checkReproduces() error {
	var misses []string
	check := func(name string, recorded, replayed, limit records.Value) {
		if miss := replayed/recorded - 1; miss > limit || miss < -limit {
			misses = append(misses, fmt.Sprintf("%s by %s", name, SignedPercent(miss)))
		}
	}
	was, is := m.Recorded, m.Replayed
	firstTokenLimit := records.Value(tolerance)
	if was.TTFT.Mean >= is.Low.TTFT.Mean && was.TTFT.Mean <= is.High.TTFT.Mean {
		firstTokenLimit = swingTolerance
	}
	check("mean time to first token", was.TTFT.Mean, is.TTFT.Mean, firstTokenLimit)
	check("median time per output token", was.TPOT.P50, is.TPOT.P50, tolerance)
	check("output tokens a second", was.TokenRate, is.TokenRate, tolerance)
	if len(misses) == 0 {
		return nil
	}
	lines := []string{
		"no prediction, since a replay of the recorded settings misses the recording: " + strings.Join(misses, ", "),
		"It took the server to be as follows; --recorded corrects that.",
	}
	lines = append(lines, m.Description()...)
	return errors.New(strings.Join(append(lines, m.Assumptions...), "\n"))
}
