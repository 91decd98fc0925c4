package page

import (
	"cmp"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// maxLoadLines schedulers get a line each. Of more, the highest and the median are drawn.
	maxLoadLines = 4
	// idleAfter is the pause between steps, in nanoseconds, from which an engine is idle.
	idleAfter = 100e6
)

// reading is a bin's peaks of the queue's length, the batch size and KV use, and the percentage of it that was not idle.
type reading [4]value

var unknownReading = reading{records.Unknown, records.Unknown, records.Unknown, records.Unknown}

// load is a line for each of a reading's figures.
type load struct {
	Name     string    `json:"name"`
	Readings []reading `json:"readings"`
}

func newLoads(rec *records.Recording, b bins) (loads []load) {
	holes := map[string][]records.Interval{}
	for _, r := range rec.Requests {
		if r.Partial || r.Outcome == semconv.Unfinished && r.Get(measure.Steps).Known() {
			holes[r.Host] = append(holes[r.Host], records.Interval{Start: r.Start, End: r.End})
		}
	}
	for _, line := range rec.Lineages() {
		var steps []*records.Step
		for _, scheduler := range line {
			steps = append(steps, scheduler.Steps...)
		}
		loads = append(loads, load{line[len(line)-1].String(), readings(steps, holes[line[0].Host], b)})
	}
	if len(loads) <= maxLoadLines {
		return loads
	}
	return []load{across(loads, "highest", records.Sample.Max), across(loads, "median", records.Sample.Median)}
}

// readings are zero where the engine was idle, and unknown where it had requests whose steps were not recorded.
func readings(steps []*records.Step, holes []records.Interval, b bins) []reading {
	all := slices.Repeat([]reading{unknownReading}, b.count())
	busy := make([]int64, b.count())
	idle := unknownReading
	for i, step := range steps {
		start, end := step.Execute.Start, step.Execute.End
		if i+1 < len(steps) && steps[i+1].Execute.Start-end < idleAfter {
			end = steps[i+1].Execute.Start
		}
		for bin := b.of(start); bin <= b.of(end-1); bin++ {
			busy[bin] += min(end, b[bin+1]) - max(start, b[bin])
			for figure, v := range []value{step.Get(measure.Waiting), step.BatchSize(), 100 * step.KVUsage()} {
				if v.Known() {
					all[bin][figure], idle[figure] = max(all[bin][figure].Or(0), v), 0
				}
			}
		}
	}
	inHole := make([]bool, b.count())
	for _, hole := range holes {
		for bin := b.of(hole.Start); bin <= b.of(hole.End); bin++ {
			inHole[bin] = true
		}
	}
	for bin := range all {
		if busy[bin] == 0 && inHole[bin] {
			continue
		}
		if busy[bin] == 0 {
			all[bin] = idle
		}
		all[bin][3] = value(min(100*busy[bin]/(b[bin+1]-b[bin]), 100))
	}
	return all
}

func across(loads []load, name string, statistic func(records.Sample) value) load {
	combined := load{name, make([]reading, len(loads[0].Readings))}
	for bin := range combined.Readings {
		for figure := range unknownReading {
			combined.Readings[bin][figure] = statistic(records.Gather(loads, func(l load) value { return l.Readings[bin][figure] }))
		}
	}
	return combined
}

// idleStretches returns the stretches with no step and no open request that are wide enough to be seen.
func idleStretches(rec *records.Recording) (idle [][2]value) {
	var work []records.Interval
	for _, r := range rec.Requests {
		work = append(work, records.Interval{Start: r.Start, End: r.End})
	}
	for _, step := range rec.Steps {
		if last := len(work) - 1; last >= 0 && work[last].Start <= step.Start && step.Start-work[last].End < idleAfter {
			work[last].Extend(step.Start, step.End)
		} else {
			work = append(work, records.Interval{Start: step.Start, End: step.End})
		}
	}
	slices.SortFunc(work, func(a, b records.Interval) int { return cmp.Compare(a.Start, b.Start) })
	until := rec.Start
	for _, next := range work {
		if next.Start-until >= max(idleAfter, (rec.End-rec.Start)/100) {
			idle = append(idle, [2]value{secondsInto(rec, until), secondsInto(rec, next.Start)})
		}
		until = max(until, next.End)
	}
	return idle
}
