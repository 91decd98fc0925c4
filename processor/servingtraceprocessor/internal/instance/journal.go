package instance

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

// A busy server's batch changes hundreds of requests, and is far smaller than they are. So most saves store
// only the batch, in a journal. A checkpoint stores the state and empties the journal.

const (
	// These bound the journal, and so the work after a crash.
	maxJournalBatches = 16
	maxJournalEvents  = 1 << 15
	// eventsLikeARequest is about how many events cost as much to store as one request.
	eventsLikeARequest = 4
)

// journal holds the batches that have come since the last checkpoint.
type journal struct {
	// complete is whether the stored checkpoint and the batches give the present state.
	complete bool
	// storedCount is how many batches are stored, and unsaved holds the later ones.
	storedCount int
	unsaved     []stored.Batch
	events      int
}

// Checkpoint makes the next Changes store the state itself. It reports whether the stored state has a journal.
func (in *Instance) Checkpoint() (hadJournal bool) {
	in.journal.complete = false
	return in.journal.storedCount > 0
}

// record adds a batch to the journal, or else calls for a checkpoint.
func (in *Instance) record(batch *event.Batch, resource []byte) {
	j := &in.journal
	j.events += len(batch.Events)
	// With several senders, what a batch does depends on the wall clock.
	repeatable := !batch.Shared && !in.named
	hasRoom := j.storedCount+len(j.unsaved) < maxJournalBatches && j.events <= maxJournalEvents
	cheaper := len(batch.Events) < eventsLikeARequest*in.requests.Count()
	if j.complete = j.complete && in.env.Journals && repeatable && hasRoom && cheaper; j.complete {
		j.unsaved = append(j.unsaved, stored.Batch{
			Number: uint64(j.storedCount + len(j.unsaved)), Sender: batch.Sender, Sequence: batch.Sequence,
			Watermark: batch.Watermark, Receiver: batch.Origin.Receiver, Rereading: batch.Origin.Rereading,
			Resource: resource, Events: stored.NewEvents(batch.Events),
		})
	}
}

// noteWork is told what a call of Work gave.
func (j *journal) noteWork(spans int, unfinished bool) {
	if j.complete = j.complete && !unfinished && len(j.unsaved) > 0; j.complete {
		j.unsaved[len(j.unsaved)-1].Spans += spans
	}
}

func (j *journal) changes() state.Changes {
	parts := state.Changes{}
	for _, batch := range j.unsaved {
		parts[stored.JournalPart.Name(batch.Number)] = batch
	}
	return parts
}

// replay applies a record's journal to its checkpoint. The spans went out before the batches were stored, so they
// are dropped. If another version or other settings make a different number of them, they are all added to out.
func (in *Instance) replay(record state.Record, out ptrace.Traces) error {
	batches, err := stored.Decode[stored.Batch](record, stored.JournalPart)
	if err != nil {
		return err
	}
	slices.SortFunc(batches, func(a, b stored.Batch) int { return cmp.Compare(a.Number, b.Number) })
	again, same := ptrace.NewTraces(), true
	for i, saved := range batches {
		if saved.Number != uint64(i) {
			return state.Damaged("the journal lacks a batch")
		}
		events, err := saved.Events.Restore()
		if err != nil {
			return err
		}
		err = in.Take(&event.Batch{
			Header:   event.Header{Sender: saved.Sender, Sequence: saved.Sequence, Watermark: saved.Watermark},
			Origin:   event.Origin{Receiver: saved.Receiver, Rereading: saved.Rereading},
			Resource: decodeResource(saved.Resource), Events: events,
		})
		if err != nil {
			return err
		}
		before := again.SpanCount()
		for more := true; more; {
			more = in.Work(again)
		}
		same = same && again.SpanCount()-before == saved.Spans
	}
	if !same {
		again.ResourceSpans().MoveAndAppendTo(out.ResourceSpans())
	}
	in.journal = journal{storedCount: len(batches)}
	return nil
}
