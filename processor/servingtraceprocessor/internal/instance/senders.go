package instance

import (
	"errors"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// ErrAhead asks a sender to wait until the instance's other senders have caught up.
var ErrAhead = errors.New("this sender is far ahead of the instance's other senders")

const (
	// maxPending bounds the events that wait for a slower sender.
	maxPending = 100_000
	// longestStride is the most silence that one batch can charge to the other
	// senders. While the pipeline is blocked nobody is heard, and nobody is to blame.
	longestStride = 2 * time.Second
)

type sender struct {
	Sequence  int64
	Watermark int64
	Shared    bool
	// Silence is how long it has not been heard while others were.
	Silence time.Duration
}

// admit books a batch, and reports whether its events are new.
func (in *Instance) admit(batch *event.Batch) (fresh bool, err error) {
	stride := min(in.Silence(), longestStride)
	in.lastHeard = time.Now()
	in.Gathering = min(in.Gathering+stride, in.limits.SenderWait)
	for _, other := range in.Senders {
		other.Silence += stride
	}
	from := in.Senders[batch.Sender]
	if from == nil {
		from = &sender{Sequence: batch.Sequence - 1, Shared: batch.Shared}
		in.Senders[batch.Sender] = from
	}
	from.Silence = 0

	if batch.Sequence <= from.Sequence {
		return false, nil
	}
	if watermark, ok := in.watermark(); len(in.Pending) > maxPending && (!ok || from.Watermark > watermark) {
		return false, ErrAhead
	}
	if missed := batch.Sequence - from.Sequence - 1; missed > 0 {
		in.tally.MissedBatches += missed
		in.Requests.MarkGap(event.Unknown)
	}
	from.Sequence, from.Watermark = batch.Sequence, batch.Watermark
	if batch.Watermark == event.EndOfTime {
		delete(in.Senders, batch.Sender)
	}
	return true, nil
}

// watermark returns the least of the senders' watermarks. It leaves out a sender
// that has been silent for SenderWait, and at first waits that long for more to appear.
func (in *Instance) watermark() (watermark int64, ok bool) {
	watermark = event.EndOfTime
	for _, s := range in.Senders {
		if s.Shared && in.Gathering < in.limits.SenderWait {
			return 0, false
		}
		if s.Silence <= in.limits.SenderWait {
			watermark = min(watermark, s.Watermark)
		}
	}
	return watermark, watermark != event.EndOfTime
}
