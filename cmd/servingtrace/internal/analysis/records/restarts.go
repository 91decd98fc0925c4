package records

import (
	"cmp"
	"slices"
)

// Run is the time of one start of an engine on one host.
type Run struct {
	Host     string
	From, To int64
}

// Restart is the time between an engine's end and its successor's beginning.
type Restart struct {
	Host     string
	From, To int64
}

// Lineages groups each scheduler with those that took its place: of its host, role and rank, and begun after its last step.
func (rec *Recording) Lineages() (lines [][]*Scheduler) {
	byFirstStep := func(a, b *Scheduler) int { return cmp.Compare(a.Steps[0].Start, b.Steps[0].Start) }
	for _, next := range slices.SortedStableFunc(slices.Values(rec.Schedulers), byFirstStep) {
		at := slices.IndexFunc(lines, func(line []*Scheduler) bool { return next.follows(line[len(line)-1]) })
		if at < 0 {
			lines = append(lines, []*Scheduler{next})
		} else {
			lines[at] = append(lines[at], next)
		}
	}
	return lines
}

func (s *Scheduler) follows(last *Scheduler) bool {
	samePlace := last.Host == s.Host && last.Role == s.Role && last.Rank == s.Rank
	otherProcess := last.PID != s.PID && s.PID != 0 && last.PID != 0
	return samePlace && otherProcess && last.Steps[len(last.Steps)-1].End <= s.Steps[0].Start
}

// Restarts returns them in order of their end.
func (rec *Recording) Restarts() (found []Restart) {
	var all []Restart
	for _, line := range rec.Lineages() {
		for i, next := range line[1:] {
			before := line[i].Steps
			all = append(all, Restart{next.Host, before[len(before)-1].End, next.Steps[0].Start})
		}
	}
	// Without requests the runs are a profiler's traces, of which one engine writes many.
	if len(rec.Requests) > 0 {
		all = append(all, betweenRuns(rec.Window.Runs)...)
	}
	for _, r := range all {
		// The ranks of a host restart together.
		same := func(other Restart) bool { return other.Host == r.Host && other.From < r.To && r.From < other.To }
		if r.To > rec.Start && r.To < rec.End && !slices.ContainsFunc(found, same) {
			found = append(found, r)
		}
	}
	slices.SortStableFunc(found, func(a, b Restart) int { return cmp.Compare(a.To, b.To) })
	return found
}

// betweenRuns also finds the restart of a container, whose processes get the same pids again.
func betweenRuns(runs []Run) (found []Restart) {
	ends := map[string]int64{}
	for _, run := range runs {
		if end, seen := ends[run.Host]; seen && end < run.From {
			found = append(found, Restart{run.Host, end, run.From})
		}
		ends[run.Host] = max(ends[run.Host], run.To)
	}
	return found
}
