// Package group tells which files belong to one engine instance, and which traces repeat another file's steps.
package group

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/overlap"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// rankSkew is how far apart two ranks may begin one step.
const rankSkew = int64(time.Second)

// File is what a file has said about itself.
type File struct {
	Process event.Process
	// Run is the folder shared by the files of one start of the engine.
	Run string
	// Span runs from its first record to its last.
	Span overlap.Range
	// Worker is set for a trace.
	Worker source.Worker
	// IsRank is as in source.Description.
	IsRank bool
}

// Related reports whether two files are of one process, of a parent and its child, or of two ranks of a model.
func Related(first, second File) bool {
	a, b := first.Process, second.Process
	if first.Run != second.Run || a.Host != b.Host {
		return false
	}
	// The recorder and the oldest profilers give no parent.
	parentsUnknown := a.Parent == 0 && b.Parent == 0
	areRanks := first.IsRank && second.IsRank && a.Parent == b.Parent
	return parentsUnknown || areRanks || a.PID == b.PID || a.PID == b.Parent || a.Parent == b.PID
}

// SameSteps reports whether two traces are of ranks that ran the same steps at the same
// time. Their names tell, or else their batches: data-parallel ranks run different ones.
func SameSteps(first, second File) bool {
	a, b := first.Worker, second.Worker
	sameReplica := a.World == b.World && a.Replica == b.Replica
	otherRank := a.Rank != b.Rank && min(a.Rank, b.Rank) >= 0
	skew := max(first.Span.From-second.Span.From, second.Span.From-first.Span.From)
	switch {
	case (a.Merged || b.Merged) && a.Replica == b.Replica:
		return first.Span.Meets(second.Span)
	case !sameReplica || !otherRank:
		return false
	case a.Group != "" && a.Group == b.Group:
		// The ranks' profilers need not start and stop at the same step.
		return skew < rankSkew || first.Span.Meets(second.Span)
	case skew >= rankSkew:
		return false
	}
	if a.Whole && b.Whole {
		return slices.Equal(a.Batches, b.Batches)
	}
	shared := min(len(a.Batches), len(b.Batches))
	return slices.Equal(a.Batches[:shared], b.Batches[:shared])
}

// RecordingsOf returns the indexes of the recordings that may hold a trace's steps, and the trace's
// process as the last of them knows it. Those that hold the very process rule out the others.
func RecordingsOf(trace File, recordings [][]File) (found []int, process event.Process) {
	exact := false
	for i, files := range recordings {
		files = filesBeside(trace, files)
		at := slices.IndexFunc(files, func(f File) bool { return f.Process.PID == trace.Process.PID })
		switch {
		case at >= 0:
			if !exact {
				found, exact = nil, true
			}
			found = append(found, i)
			process = files[at].Process
		case !exact && len(files) > 0 && trace.Worker.World != 1:
			// Where workers are processes of their own, a recording may hold only the scheduler.
			found = append(found, i)
			process = trace.Process
			process.Host = files[0].Process.Host
		}
	}
	return found, process
}

// filesBeside returns a recording's files from a trace's host, if it ran at the trace's time.
func filesBeside(trace File, recording []File) (files []File) {
	var span overlap.Range
	for _, f := range recording {
		span = span.Join(f.Span)
		if trace.Process.Host == semconv.UnknownHost || trace.Process.Host == f.Process.Host {
			files = append(files, f)
		}
	}
	if !span.Meets(trace.Span) {
		return nil
	}
	return files
}
