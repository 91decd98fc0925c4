package instance

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// goneAfter is how long a scheduler must have been unused to be forgotten when another appears.
// An instance with a name outlives its pods, and would otherwise keep every one.
const goneAfter = int64(10 * time.Minute)

// schedulers holds an instance's schedulers, and which workers and threads belong to each.
type schedulers struct {
	// all is in order of their first event.
	all    []*scheduler
	nextID int
	// workers and replyThreads give a scheduler's id, where an event has shown it.
	workers      map[steps.Worker]int
	replyThreads map[int64]int
	// forgotten lists the ids of those that are gone, and may still be stored.
	forgotten []int

	stepsEnv *steps.Environment
}

type scheduler struct {
	*steps.Scheduler
	// lastUsed is the end of its latest event.
	lastUsed int64
	unsaved  bool
}

func newSchedulers(env *steps.Environment) schedulers {
	return schedulers{workers: map[steps.Worker]int{}, replyThreads: map[int64]int{}, stepsEnv: env}
}

// changing notes that the scheduler, which may be nil, is about to change.
func (s *scheduler) changing() *scheduler {
	if s != nil {
		s.unsaved = true
	}
	return s
}

func (s *scheduler) sharesProcessWith(other *scheduler) bool {
	return s.Process.PID == other.Process.PID && s.Process.Host == other.Process.Host
}

// withID returns a scheduler that is about to change, or nil.
func (list *schedulers) withID(id int) *scheduler {
	for _, s := range list.all {
		if s.ID == id {
			return s.changing()
		}
	}
	return nil
}

// rankOf returns the data-parallel rank of the scheduler with an id, or "".
func (list *schedulers) rankOf(id int) string {
	for _, s := range list.all {
		if s.ID == id {
			return cmp.Or(s.Rank, s.Process.Rank)
		}
	}
	return ""
}

// writerOf returns the scheduler that recorded an event, which is new if the event is its first.
func (in *Instance) writerOf(e *event.Event) *scheduler {
	at := slices.IndexFunc(in.schedulers.all, func(s *scheduler) bool { return s.Wrote(e) })
	if at < 0 {
		in.forgetGone(e)
		at = len(in.schedulers.all)
		in.schedulers.all = append(in.schedulers.all, &scheduler{Scheduler: steps.NewScheduler(in.schedulers.nextID, e, in.schedulers.stepsEnv)})
		in.schedulers.nextID++
	}
	s := in.schedulers.all[at]
	s.Process.Traits, s.lastUsed = e.Process.Traits, e.End
	return s.changing()
}

// forgetGone drops the schedulers and hosts that nothing has referred to for a long time before an event.
func (in *Instance) forgetGone(e *event.Event) {
	unused := func(s *scheduler) bool { return e.End-s.lastUsed > goneAfter && !s.HasOpenSteps() }
	if !slices.ContainsFunc(in.schedulers.all, unused) {
		return
	}
	serving, hosts := in.requests.InUse()
	for _, s := range slices.Clone(in.schedulers.all) {
		if unused(s) && !serving[s.ID] {
			in.forget(s)
		} else {
			hosts[s.Process.Host] = true
		}
	}
	hosts[e.Process.Host] = true
	in.pending.addHosts(hosts)
	maps.DeleteFunc(in.resources, func(host string, _ []byte) bool { return !hosts[host] })
}

func (in *Instance) forget(gone *scheduler) {
	in.schedulers.all = slices.DeleteFunc(in.schedulers.all, func(s *scheduler) bool { return s == gone })
	in.schedulers.forgotten = append(in.schedulers.forgotten, gone.ID)
	maps.DeleteFunc(in.schedulers.workers, func(_ steps.Worker, id int) bool { return id == gone.ID })
	for thread, id := range in.schedulers.replyThreads {
		if id == gone.ID {
			delete(in.schedulers.replyThreads, thread)
			in.requests.ForgetOutputThread(thread)
		}
	}
	in.requests.ForgetScheduler(gone.ID)
	if !slices.ContainsFunc(in.schedulers.all, gone.sharesProcessWith) {
		in.requests.ForgetProcess(&gone.Process)
	}
}
