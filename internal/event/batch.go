package event

import (
	"context"
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// EndOfTime is the watermark of a sender that has nothing more to send.
const EndOfTime = math.MaxInt64

// LatestTime is in the year 2128. It bounds the times of events, so that sums of them do not overflow.
const LatestTime = 5_000_000_000_000_000_000

// Header identifies a batch and says how far its sender has come.
type Header struct {
	// Instance names the engine whose events the processor merges. It is the
	// Sender unless a name was configured.
	Instance string
	// Sender names one stream of batches. An instance that spans hosts has several.
	Sender string
	// Shared is whether the instance may have other senders, which the processor then waits for.
	Shared bool
	// Sequence counts a sender's batches from 1. A repeated number is a repeated batch.
	Sequence int64
	// Watermark is the time up to which the sender expects no more events.
	Watermark int64
	// Shift is what was added to every time to move the recording. It changes every id.
	Shift int64
}

// Origin says which receiver sent a batch.
type Origin struct {
	// Receiver is the same for all of a receiver's senders, also over restarts.
	Receiver string
	// Rereading is set, to a new text each time, by a receiver that has lost its state and reads its
	// files again from their start. What the processor holds of its earlier senders is then void.
	Rereading string
}

// Batch is the events that one sender read in one go.
type Batch struct {
	Header
	Origin Origin
	// Resource holds the attributes that the derived spans inherit.
	Resource pcommon.Map
	Events   []Event
	// UnknownEvents counts those of a later version that Decode left out.
	UnknownEvents int64
}

// Consumer is a processor in the same process, to which a batch can go without being encoded.
type Consumer interface {
	// ConsumeEvents keeps nothing of the batch but what its events point to, and changes none of that.
	ConsumeEvents(ctx context.Context, batch *Batch) error
}

// Move shifts the whole batch in time.
func (b *Batch) Move(by time.Duration) {
	b.Shift += int64(by)
	if b.Watermark != EndOfTime {
		b.Watermark += int64(by)
	}
	for i := range b.Events {
		b.Events[i].Move(by)
	}
}
