// Package live keeps the last minutes of a running server, in bounded memory.
package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
)

const (
	// History is how far back the trends and the finished requests go.
	History = 3 * time.Minute
	// Recent is the time that the current figures and the finding are about.
	Recent = 30 * time.Second
	// maxKept bounds the finished requests, and the steps. The trends count all.
	maxKept = 10_000
)

// InFlight is a request that has not finished.
type InFlight = servingtraceprocessor.InFlight

// Update is what has happened since the last one.
type Update struct {
	Requests []*records.Request
	Steps    []*records.Step
	// Present is nil while there is more to read.
	Present *Present
}

// Present is the server's state after all that its files held.
type Present struct {
	// Found is whether there is a recording.
	Found    bool
	Now      int64
	InFlight []InFlight
}

// Board is not safe for concurrent use. The zero value is ready for use.
type Board struct {
	// Present has the oldest request first. It is nil until the files have been read once.
	Present *Present
	// Finished holds the requests of the History.
	Finished []*records.Request
	// Finding is the costliest of the Recent time, or nil.
	Finding *findings.Finding
	// Seen is from the first start to the last end of any request or step.
	Seen records.Interval

	steps    []*records.Step
	buckets  map[int64]*bucket
	judgedAt int64
}

// Apply takes an update, and forgets what has grown old.
func (b *Board) Apply(u Update) {
	for _, r := range u.Requests {
		b.Seen.Extend(r.Start, r.End)
		b.bucketAt(r.End).addRequest(r)
	}
	for _, step := range u.Steps {
		b.Seen.Extend(step.Start, step.End)
		b.bucketAt(step.End).addStep(step)
	}
	b.Finished = keep(append(b.Finished, u.Requests...), func(r *records.Request) bool { return r.End > b.ago(History) })
	b.steps = keep(append(b.steps, u.Steps...), func(s *records.Step) bool { return s.End > b.ago(Recent) })
	for index := range b.buckets {
		if index < b.ago(History)/bucketLength-1 {
			delete(b.buckets, index)
		}
	}
	if u.Present == nil {
		return
	}
	b.Present = u.Present
	slices.SortFunc(b.Present.InFlight, func(a, b InFlight) int {
		return cmp.Or(cmp.Compare(a.Began, b.Began), cmp.Compare(a.ID, b.ID))
	})
	if at := b.At(); time.Duration(at-b.judgedAt).Abs() >= time.Duration(bucketLength) {
		b.judge(at)
	}
}

func (b *Board) ago(length time.Duration) int64 { return b.Seen.End - int64(length) }

func keep[T any](items []T, fresh func(T) bool) []T {
	items = slices.DeleteFunc(items, func(item T) bool { return !fresh(item) })
	return slices.Delete(items, 0, max(len(items)-maxKept, 0))
}

// Stale reports whether nothing has happened for the whole History. The board then shows the time before.
func (b *Board) Stale() bool {
	return b.Seen.End != 0 && len(b.Present.InFlight) == 0 && b.Present.Now-b.Seen.End > int64(History)
}

// At returns the time that the board shows.
func (b *Board) At() int64 {
	if b.Stale() {
		return b.Seen.End
	}
	return max(b.Present.Now, b.Seen.End)
}

func (b *Board) judge(at int64) {
	since := at - int64(Recent)
	if len(b.steps) == maxKept {
		since = max(since, b.steps[0].End)
	}
	var collector records.Collector
	collect := collector.Consumer()
	for _, r := range b.Finished {
		if r.End > since {
			collect.Request(r)
		}
	}
	for _, step := range b.steps {
		if step.End > since {
			collect.Step(step)
		}
	}
	b.Finding, b.judgedAt = nil, at
	// The rules weigh a cause against the time of whole requests.
	if rec := collector.Finish(); len(rec.Requests) > 0 {
		if found := findings.Of(rec, false); len(found) > 0 {
			b.Finding = &found[0]
		}
	}
}
