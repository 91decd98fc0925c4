package predict

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Source says how a recorded setting is known.
type Source string

// The sources, the surest first.
const (
	Given    Source = "given"
	Stated   Source = "in the files"
	Inferred Source = "inferred"
	Assumed  Source = "assumed"
)

// Settings holds the values of some knobs.
type Settings map[engine.Knob]int

// ParseSettings reads values by their settings' names.
func (m *Model) ParseSettings(byName map[string]string) (Settings, error) {
	settings := Settings{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		setting, err := m.Engine.Scheduling.Named(name)
		if err != nil {
			return nil, err
		}
		if settings[setting.Knob], err = setting.Parse(byName[name]); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

// ByName returns settings as JSON shows them.
func (m *Model) ByName(settings Settings) map[string]any {
	byName := map[string]any{}
	for _, setting := range m.Engine.Scheduling.Settings {
		if value, ok := settings[setting.Knob]; ok {
			byName[setting.Name] = setting.Typed(value)
		}
	}
	return byName
}

// Options returns settings as the engine takes them: an argument, or a line of its config, for each.
func (m *Model) Options(settings Settings) []string {
	options := []string{}
	for _, setting := range m.Engine.Scheduling.Settings {
		if value, ok := settings[setting.Knob]; ok {
			options = append(options, m.Engine.Scheduling.Option(setting, value))
		}
	}
	return options
}

func (p *Pool) steps() (steps []*records.Step) {
	for _, scheduler := range p.schedulers {
		steps = append(steps, scheduler.Steps...)
	}
	return steps
}

// stated returns what the files say of the pool's settings, by name.
func (p *Pool) stated() map[string]string { return statedBy(p.schedulers[0]) }

// checkAlike fails if the pool's schedulers state different settings. Their caches may differ a little.
func (p *Pool) checkAlike(rules *engine.Scheduling) error {
	first := p.stated()
	for _, scheduler := range p.schedulers[1:] {
		other := statedBy(scheduler)
		for _, setting := range rules.Settings {
			if a, b := first[setting.Name], other[setting.Name]; a != b && setting.Knob != engine.Blocks {
				return fmt.Errorf("no prediction: the servers differ in %s (%q and %q); give the files of those that are alike",
					setting.Name, a, b)
			}
		}
	}
	return nil
}

func statedBy(scheduler *records.Scheduler) map[string]string {
	stated := map[string]string{}
	for pair := range strings.FieldsSeq(scheduler.Steps[0].EngineSettings) {
		name, value, _ := strings.Cut(pair, "=")
		stated[name] = value
	}
	return stated
}

// set does nothing to a knob that has a source already, so the surest source must come first.
func (p *Pool) set(knob engine.Knob, value int, source Source) {
	if p.Sources[knob] == "" {
		p.Settings[knob], p.Sources[knob] = value, source
	}
}

func (m *Model) learnSettings(pool *Pool, requests []*records.Request, given Settings) error {
	rules, steps, stated := m.Engine.Scheduling, pool.steps(), pool.stated()
	if speculates(steps) {
		return errors.New("no prediction: the server decodes speculatively, of which there is no model")
	}
	for _, setting := range rules.Unmodelled {
		if setting.IsIn(stated) {
			return fmt.Errorf("no prediction: the server %s, of which there is no model", setting.Does)
		}
	}
	for _, setting := range rules.Ignored {
		if setting.IsIn(stated) {
			m.assume("The server %s (%s), which the replay ignores.", setting.Does, setting.Name)
		}
	}
	if prefills := records.StepsIn(steps, semconv.Prefill); 2*len(records.Gather(prefills, (*records.Step).Tokens)) < len(prefills) {
		return errors.New("no prediction: the files do not give the tokens of the steps that prefill; the recorder's do")
	}
	if err := pool.checkAlike(rules); err != nil {
		return err
	}

	pool.Sources = map[engine.Knob]Source{}
	for knob, value := range given {
		pool.set(knob, value, Given)
	}
	for _, setting := range rules.Settings {
		if value, err := setting.Parse(stated[setting.Name]); err == nil {
			pool.set(setting.Knob, value, Stated)
		}
	}
	if m.revised {
		pool.set(engine.WholePromptFits, 1, Assumed)
	}
	inference{pool, rules, steps, requests}.inferAll()
	for _, setting := range rules.Settings {
		pool.set(setting.Knob, setting.Default, Assumed)
	}
	return nil
}

func speculates(steps []*records.Step) bool {
	drafts := records.Gather(steps, func(s *records.Step) records.Value {
		return s.Tokens() - s.PrefillTokens() - decodeRequests(s)
	})
	return drafts.Sum() > 0.02*records.Gather(steps, decodeRequests).Sum()
}

func decodeRequests(s *records.Step) records.Value { return s.BatchSize() - s.PrefillRequests() }
