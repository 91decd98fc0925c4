package records

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Collector keeps all that a Reader reads, and builds a Recording. The zero value is ready for use.
type Collector struct {
	requests []*Request
	steps    []*Step
	engines  []string
	period   Interval
	ranks    Ranks
}

// Consumer returns what to give to NewReader.
func (c *Collector) Consumer() Consumer {
	return Consumer{Request: c.addRequest, Step: c.addStep, Rank: c.ranks.add, NeedsDetails: true}
}

func (c *Collector) addRequest(r *Request) {
	c.requests = append(c.requests, r)
	c.period.Extend(r.Start, r.End)
	c.addEngine(r.Engine)
}

func (c *Collector) addStep(s *Step) {
	c.steps = append(c.steps, s)
	c.period.Extend(s.Start, s.End)
	c.addEngine(s.Scheduler.Engine)
}

func (c *Collector) addEngine(name string) {
	if name != "" && !slices.Contains(c.engines, name) {
		c.engines = append(c.engines, name)
	}
}

// Finish returns the Recording. Close the Reader first. It fills in ranks that steps lack.
func (c *Collector) Finish() *Recording {
	rec := &Recording{Requests: c.requests, Steps: c.steps, Engines: c.engines, Start: c.period.Start, End: c.period.End}
	schedulers := rec.findSchedulers()
	rec.findWorkers()
	rec.Ranks = c.ranks
	rec.Experts.Finish()

	slices.SortStableFunc(rec.Requests, byStartAndID)
	slices.SortStableFunc(rec.Steps, func(a, b *Step) int { return cmp.Compare(a.Execute.Start, b.Execute.Start) })
	for _, step := range rec.Steps {
		scheduler := schedulers[step.Origin]
		scheduler.Steps = append(scheduler.Steps, step)
	}
	rec.nameSuspects()
	return rec
}

// findSchedulers sets rec.Schedulers, without their steps. A rank can come from a worker's rows,
// so some steps may lack it. In a process with only one rank, they get that one.
func (rec *Recording) findSchedulers() map[*Origin]*Scheduler {
	read := originsOf(rec.Steps)
	ranks := ranksByProcess(read)
	roles := rolesOf(rec.Requests)
	byID, schedulers := map[SchedulerID]*Scheduler{}, map[*Origin]*Scheduler{}
	ranked := map[*Origin]*Origin{}
	for _, origin := range read {
		id := origin.Scheduler
		known := ranks[id.Process]
		if len(known) == 1 {
			id.Rank = known[0]
		}
		if byID[id] == nil {
			byID[id] = &Scheduler{SchedulerID: id, Role: roles.of(id.Process), MixesRanks: id.Rank == "" && len(known) > 1}
			rec.Schedulers = append(rec.Schedulers, byID[id])
		}
		ranked[origin] = &Origin{id, origin.EngineVersion, origin.EngineSettings}
		schedulers[ranked[origin]] = byID[id]
	}
	for _, step := range rec.Steps {
		step.Origin = ranked[step.Origin]
	}
	return schedulers
}

// originsOf returns each origin once, in order.
func originsOf(steps []*Step) (found []*Origin) {
	seen := map[*Origin]bool{}
	for _, step := range steps {
		if !seen[step.Origin] {
			seen[step.Origin] = true
			found = append(found, step.Origin)
		}
	}
	return found
}

func ranksByProcess(read []*Origin) map[Process][]string {
	ranks := map[Process][]string{}
	for _, origin := range read {
		id := origin.Scheduler
		if id.Rank != "" && !slices.Contains(ranks[id.Process], id.Rank) {
			ranks[id.Process] = append(ranks[id.Process], id.Rank)
		}
	}
	return ranks
}

// roles holds the side of each process that queued a disaggregated request.
type roles map[Process]string

func rolesOf(requests []*Request) roles {
	found := roles{}
	for _, r := range requests {
		if r.PrefillHost != "" {
			found[r.prefillProcess] = semconv.Prefill
			found[r.Scheduler.Process] = semconv.Decode
		} else if r.Role != "" {
			found[r.Scheduler.Process] = r.Role
		}
	}
	return found
}

// of gives a process that queued nothing the side of its host, unless that runs both.
func (r roles) of(process Process) (role string) {
	if own := r[process]; own != "" {
		return own
	}
	for other, side := range r {
		if other.Host == process.Host {
			if role != "" && role != side {
				return ""
			}
			role = side
		}
	}
	return role
}

// findWorkers sets rec.Workers.
func (rec *Recording) findWorkers() {
	type workerID struct {
		process   Process
		scheduler SchedulerID
	}
	workers := map[workerID]*Worker{}
	for _, step := range rec.Steps {
		for i, forward := range step.Forwards() {
			id := workerID{forward.Worker, step.Scheduler}
			worker := workers[id]
			if worker == nil {
				worker = &Worker{Process: forward.Worker, Scheduler: step.Scheduler}
				workers[id] = worker
				rec.Workers = append(rec.Workers, worker)
			}
			worker.Forwards = append(worker.Forwards, &step.Work.Forwards[i])
		}
	}
	for _, worker := range rec.Workers {
		slices.SortFunc(worker.Forwards, func(a, b *Forward) int { return cmp.Compare(a.Start, b.Start) })
	}
}
