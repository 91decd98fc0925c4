package page

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// lineages groups each scheduler with those that took its place: of its host and rank, and begun after its last step.
func lineages(rec *records.Recording) (lines [][]*records.Scheduler) {
	byFirstStep := func(a, b *records.Scheduler) int { return cmp.Compare(a.Steps[0].Start, b.Steps[0].Start) }
	for _, next := range slices.SortedStableFunc(slices.Values(rec.Schedulers), byFirstStep) {
		at := slices.IndexFunc(lines, func(line []*records.Scheduler) bool {
			last := line[len(line)-1]
			return last.Host == next.Host && last.Rank == next.Rank && last.PID != next.PID && next.PID != 0 &&
				last.PID != 0 && last.Steps[len(last.Steps)-1].End <= next.Steps[0].Start
		})
		if at < 0 {
			lines = append(lines, []*records.Scheduler{next})
		} else {
			lines[at] = append(lines[at], next)
		}
	}
	return lines
}

// restart is the time between an engine's end and its successor's beginning.
type restart struct {
	Host     string
	From, To int64
}

func restarts(content Content) (found []restart) {
	rec := content.Recording
	var all []restart
	for _, line := range lineages(rec) {
		for i, next := range line[1:] {
			before := line[i].Steps
			all = append(all, restart{next.Host, before[len(before)-1].End, next.Steps[0].Start})
		}
	}
	// Without requests the runs are a profiler's traces, of which one engine writes many.
	if len(rec.Requests) > 0 {
		all = append(all, betweenRuns(content.Runs)...)
	}
	for _, r := range all {
		// The ranks of a host restart together.
		same := func(other restart) bool { return other.Host == r.Host && other.From < r.To && r.From < other.To }
		if r.To > rec.Start && r.To < rec.End && !slices.ContainsFunc(found, same) {
			found = append(found, r)
		}
	}
	slices.SortStableFunc(found, func(a, b restart) int { return cmp.Compare(a.To, b.To) })
	return found
}

// betweenRuns also finds the restart of a container, whose processes get the same pids again.
func betweenRuns(runs []servingtracereceiver.Run) (found []restart) {
	ends := map[string]int64{}
	for _, run := range runs {
		for _, host := range run.Hosts {
			if end, seen := ends[host]; seen && end < run.From {
				found = append(found, restart{host, end, run.From})
			}
			ends[host] = max(ends[host], run.To)
		}
	}
	return found
}
