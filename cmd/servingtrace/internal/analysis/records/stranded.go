package records

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// stranded finds the requests that a hung or dead engine never took in. The files show only their arrival,
// as they do for one that was rejected. But a busy engine that rejects a request goes on with its steps.
type stranded struct {
	hosts map[string]*hostProgress
	// order keeps the result the same from run to run.
	order []*hostProgress
}

type hostProgress struct {
	// lastPass is when its latest step began, and lastHeard the latest time of anything on it.
	lastPass, lastHeard int64
	// hasWork is whether its engine left a request unfinished.
	hasWork bool
	// held holds the requests that have only arrived, after lastPass.
	held []*Request
}

func (s *stranded) on(host string) *hostProgress {
	if s.hosts[host] == nil {
		if s.hosts == nil {
			s.hosts = map[string]*hostProgress{}
		}
		s.hosts[host] = &hostProgress{}
		s.order = append(s.order, s.hosts[host])
	}
	return s.hosts[host]
}

// hold reports whether it keeps a request until release.
func (s *stranded) hold(r *Request) bool {
	h := s.on(r.Host)
	h.lastHeard = max(h.lastHeard, r.End)
	if r.Outcome != semconv.Unfinished {
		return false
	}
	onlyArrived := r.End == r.Start
	h.hasWork = h.hasWork || !onlyArrived
	if !onlyArrived || h.lastPass == 0 || r.Start <= h.lastPass {
		return false
	}
	h.held = append(h.held, r)
	return true
}

func (s *stranded) noteStep(step *Step) {
	h := s.on(step.Scheduler.Host)
	h.lastPass, h.lastHeard = max(h.lastPass, step.Start), max(h.lastHeard, step.End)
}

// release returns the held requests. Those that the engine owed an answer wait in its queue until the recording's end.
func (s *stranded) release() (all []*Request) {
	for _, h := range s.order {
		for _, r := range h.held {
			if h.hasWork && r.Start > h.lastPass {
				r.End, r.Stranded = h.lastHeard, true
				r.setTimeIn(semconv.Queue, r.Duration())
				r.Phases = []Interval{{semconv.Queue, r.Start, r.End}}
			}
		}
		all, h.held = slices.Concat(all, h.held), nil
	}
	return all
}
