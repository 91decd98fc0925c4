package advise

import (
	"slices"
	"sync"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// target is what a remedy is tried on.
type target struct {
	model *predict.Model
	pool  *predict.Pool
	// where says which schedulers get the change, unless it is the finding's alone.
	where string
}

// models learns each model once, when a finding first needs it.
type models struct {
	rec          *records.Recording
	isClosedLoop func() bool
	// learned has the model of the whole recording under nil. A model is nil if there is no sound one.
	learned map[*records.Scheduler]*predict.Model
}

func newModels(rec *records.Recording) models {
	isClosedLoop := sync.OnceValue(func() bool { return predict.IsClosedLoop(rec) })
	return models{rec, isClosedLoop, map[*records.Scheduler]*predict.Model{}}
}

// of learns from a scheduler's own steps and requests. Where its load depends on the other schedulers,
// as on one side of a disaggregated server or in a closed loop, it learns from all.
func (m models) of(scheduler *records.Scheduler) (t target, ok bool) {
	alone := scheduler
	switch {
	case len(m.rec.Schedulers) == 1:
		alone = nil
	case scheduler.Role != "":
		alone, t.where = nil, " on every "+scheduler.Role+" instance"
	case m.isClosedLoop():
		alone, t.where = nil, " on every scheduler"
	}
	if t.model = m.learn(alone); t.model == nil {
		return t, false
	}
	at := slices.IndexFunc(t.model.Pools, func(p *predict.Pool) bool { return p.Role == scheduler.Role })
	t.pool = t.model.Pools[at]
	return t, true
}

func (m models) learn(alone *records.Scheduler) *predict.Model {
	if model, known := m.learned[alone]; known {
		return model
	}
	model, err := predict.LearnQuickly(m.partOf(alone))
	if err != nil {
		model = nil
	}
	m.learned[alone] = model
	return model
}

func (m models) partOf(scheduler *records.Scheduler) *records.Recording {
	if scheduler == nil {
		return m.rec
	}
	part := &records.Recording{
		Steps: scheduler.Steps, Schedulers: []*records.Scheduler{scheduler}, Engines: []string{scheduler.Engine},
	}
	for _, r := range m.rec.Requests {
		if m.rec.SchedulerFor(r.Scheduler) == scheduler {
			part.Requests = append(part.Requests, r)
		}
	}
	return part
}
