package follow

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// rankTrace is a trace that also tells what its rank's device did in each step, so that ranks can be compared.
type rankTrace struct {
	source.File
	// details names the rank and its group.
	details *event.Details
	// givesSteps is whether it is the one trace from which the group's steps are counted.
	givesSteps bool
}

// addPeer reads a trace whose steps are counted from another, for its rank's work alone.
// It suits only a single reading: the first trace must not have been read yet, and nothing of this is stored.
func (f *Follower) addPeer(peer, first *file) {
	if peer.worker.Merged || first.worker.Merged {
		return
	}
	if _, told := first.source.(rankTrace); !told {
		first.source = rankTrace{File: first.source, details: rankDetails(first, first), givesSteps: true}
	}
	reader := newFile(peer.path, rankTrace{File: peer.source, details: rankDetails(peer, first)})
	reader.refresh(peer.described, &f.settings)
	f.newInstance("").add(reader)
}

func rankDetails(trace, first *file) *event.Details {
	return &event.Details{Attributes: []event.Attribute{
		{Key: semconv.Rank, Value: trace.worker.Rank},
		{Key: semconv.RankGroup, Value: first.process.String()},
	}}
}

// Read implements source.File.
func (t rankTrace) Read(request source.Request, visit func(source.Record)) error {
	communication := measure.OperatorTime[semconv.CommunicationKind]
	return t.File.Read(request, func(record source.Record) {
		steps := record.Events
		if record.Events = slices.Clip(steps); !t.givesSteps {
			record = source.Record{Cursor: record.Cursor}
		}
		for _, step := range steps {
			if _, waited := step.Values.Get(communication); waited && step.Kind == event.Profiled {
				details := *t.details
				details.Profile = step.Details.Profile
				step.Kind, step.Details = event.RankProfiled, &details
				record.Events = append(record.Events, step)
			}
		}
		visit(record)
	})
}

// givesOnlyItsRank reports whether it is a trace whose steps are counted from another.
func (f *file) givesOnlyItsRank() bool {
	trace, ok := f.source.(rankTrace)
	return ok && !trace.givesSteps
}
