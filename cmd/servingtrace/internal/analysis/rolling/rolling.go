// Package rolling gives the findings of a recording of any length in bounded memory,
// by applying the rules to one stretch of it at a time.
package rolling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// StretchSize is how many requests and steps make a stretch: about two minutes of a busy server, and 6 MB.
const StretchSize = 8_000

// leastShare of its scheduler's request time is the least that any rule asks of a cause.
const leastShare = 0.02

// Findings is a consumer of records.Reader. The zero value is ready for use.
type Findings struct {
	current records.Collector
	// ranks holds the spans of single ranks, whose sums stay small. They are judged whole.
	ranks     records.Collector
	across    findings.Across
	size      int
	stretches int
	// requestTime is that of the finished stretches, and byScheduler each scheduler's part of it.
	requestTime records.Value
	byScheduler map[string]records.Value
	found       []*recurring
}

// recurring is a finding as its worst stretch shows it.
type recurring struct {
	findings.Finding
	worst     records.Interval
	stretches int
	// The costs are request time: in the worst stretch, and in all.
	worstCost, cost records.Value
}

// Consumer returns what to give to records.NewReader.
func (f *Findings) Consumer() records.Consumer {
	collect := f.current.Consumer()
	return records.Consumer{
		Request:      func(r *records.Request) { f.makeRoom(); collect.Request(r) },
		Step:         func(s *records.Step) { f.makeRoom(); collect.Step(s) },
		Rank:         f.ranks.Consumer().Rank,
		NeedsDetails: true,
	}
}

func (f *Findings) makeRoom() {
	if f.size == StretchSize {
		f.finishStretch()
	}
	f.size++
}

func (f *Findings) finishStretch() {
	rec := f.current.Finish()
	f.current, f.size = records.Collector{}, 0
	f.stretches++
	requestTime := rec.RequestTime()
	f.requestTime += requestTime
	f.addBySchedulers(rec)
	for _, finding := range findings.OfPart(rec, heatmap.IsSweep(rec), &f.across) {
		at := slices.IndexFunc(f.found, func(r *recurring) bool {
			return r.Title == finding.Title && r.Scheduler == finding.Scheduler
		})
		if at < 0 {
			at, f.found = len(f.found), append(f.found, &recurring{})
		}
		r, cost := f.found[at], finding.Share*requestTime
		if r.stretches == 0 || cost > r.worstCost {
			r.Finding, r.worstCost, r.worst = finding, cost, records.Interval{Start: rec.Start, End: rec.End}
		}
		r.stretches++
		r.cost += cost
	}
}

func (f *Findings) addBySchedulers(rec *records.Recording) {
	if f.byScheduler == nil {
		f.byScheduler = map[string]records.Value{}
	}
	times := map[records.SchedulerID]records.Value{}
	for _, r := range rec.Requests {
		times[r.Scheduler] += r.Duration()
	}
	for id, spent := range times {
		if scheduler := rec.SchedulerFor(id); scheduler != nil {
			f.byScheduler[scheduler.String()] += spent
		}
	}
}

// Finish returns the findings, the costliest first. Close the Reader first. With one stretch they are those of
// findings.Of. With more, a share counts only the stretches in which its rule held, and the evidence is the worst one's.
func (f *Findings) Finish() (all []findings.Finding) {
	f.finishStretch()
	for _, r := range f.found {
		if f.stretches > 1 {
			if r.cost < leastShare*f.byScheduler[r.Scheduler] {
				continue
			}
			r.Share = r.cost / f.requestTime
			where := fmt.Sprintf("Found in %d of the recording's %d stretches. In the worst, from %s to %s:",
				r.stretches, f.stretches, clock(r.worst.Start), clock(r.worst.End))
			r.Evidence = slices.Insert(r.Evidence, 0, where)
		}
		all = append(all, r.Finding)
	}
	all = append(all, f.across.Finish()...)
	for _, finding := range findings.Of(f.ranks.Finish(), false) {
		all = slices.DeleteFunc(all, func(other findings.Finding) bool { return other.Kind == finding.Kind })
		all = append(all, finding)
	}
	slices.SortStableFunc(all, func(a, b findings.Finding) int { return cmp.Compare(b.Share.Or(0), a.Share.Or(0)) })
	return all
}

func clock(at int64) string { return time.Unix(0, at).Format(time.TimeOnly) }
