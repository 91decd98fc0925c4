// Package advise adds a value and its predicted effect to the advice of findings.
package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
)

const (
	// leastGain is by what share a figure must fall, even at the bad end of its range.
	leastGain = 0.05
	// mostCost is by what share the mean end-to-end time may rise for it.
	mostCost = 0.05
	// widestRange is the factor between the ends of the range of time per token, beyond which a prediction is not sound.
	widestRange = 1.35
	// leastBudget is the smallest token budget that is advised.
	leastBudget = 128
)

// remedy is what is tried for a kind of finding.
type remedy struct {
	// Each knob is multiplied by each factor, the mildest first.
	knobs   []engine.Knob
	factors []float64
	// figure is the one that must fall.
	figure func(*predict.Figures) records.Value
}

func meanEndToEnd(f *predict.Figures) records.Value { return f.E2E.Mean }
func slowTokens(f *predict.Figures) records.Value   { return f.TPOT.P99 }

var remedies = map[string]remedy{
	"batch_limit":           {[]engine.Knob{engine.BatchLimit, engine.TokenBudget}, []float64{2, 4}, meanEndToEnd},
	"kv_shortage":           {[]engine.Knob{engine.Blocks}, []float64{1.5, 2}, meanEndToEnd},
	"prefill_stalls_decode": {[]engine.Knob{engine.TokenBudget}, []float64{0.5, 0.25, 0.125}, slowTokens},
}

// Quantify extends the advice of the findings for which a sound prediction shows a gain, and leaves the others alone.
func Quantify(rec *records.Recording, found []findings.Finding) {
	models := newModels(rec)
	for i, finding := range found {
		r, hasRemedy := remedies[finding.Kind]
		at := slices.IndexFunc(rec.Schedulers, func(s *records.Scheduler) bool { return s.String() == finding.Scheduler })
		if !hasRemedy || at < 0 {
			continue
		}
		if target, ok := models.of(rec.Schedulers[at]); ok {
			found[i].Try = strings.TrimSpace(finding.Try + " " + r.advice(target))
		}
	}
}

// advice returns a sentence, or "".
func (r remedy) advice(t target) string {
	model, settings := t.model, r.best(t)
	if settings == nil {
		return ""
	}
	p, err := model.Predict(predict.Change{Settings: settings, Role: t.pool.Role})
	was := &model.Replayed.Figures
	if err != nil || r.figure(&p.High) > (1-leastGain)*r.figure(was) || p.High.TPOT.P50 > widestRange*p.Low.TPOT.P50 {
		return ""
	}
	change := strings.Join(model.Options(settings), " ")
	if blocks, ok := settings[engine.Blocks]; ok {
		// The flag that sets the number of blocks gives no memory.
		change = fmt.Sprintf("%.2g times the KV cache", float64(blocks)/float64(t.pool.Settings[engine.Blocks]))
	}
	moves := func(from, to records.Value) string { return (1000 * from).Duration() + " to " + (1000 * to).Duration() }
	change += t.where
	if p.BestCase {
		change += ", at best, since its steps are larger than any recorded"
	}
	return fmt.Sprintf("Predicted for this load with %s: mean end-to-end time from %s, mean time to first token from %s, "+
		"and time per output token (p99) from %s.", change,
		moves(was.E2E.Mean, p.E2E.Mean), moves(was.TTFT.Mean, p.TTFT.Mean), moves(was.TPOT.P99, p.TPOT.P99))
}

// best returns the mildest change that no other clearly beats, or nil if none helps. It takes one run for each.
func (r remedy) best(t target) (best predict.Settings) {
	model, was := t.model, &t.model.Replayed.Figures
	toBeat := r.figure(was)
	for _, factor := range r.factors {
		for _, knob := range r.knobs {
			value := int(factor * float64(t.pool.Settings[knob]))
			if knob == engine.TokenBudget && value < leastBudget {
				continue
			}
			settings := predict.Settings{knob: value}
			result, _, err := model.Run(model.Load, predict.Change{Settings: settings, Role: t.pool.Role}, predict.Trial{})
			if err != nil {
				continue
			}
			figures := predict.FiguresOf(model.Load, result)
			if r.figure(&figures) < (1-leastGain)*toBeat && figures.E2E.Mean < (1+mostCost)*was.E2E.Mean {
				best, toBeat = settings, r.figure(&figures)
			}
		}
	}
	return best
}
