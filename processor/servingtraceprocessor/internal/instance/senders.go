package instance

import (
	"errors"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// ErrAhead asks a sender to wait until the instance's other senders have caught up.
var ErrAhead = errors.New("this sender is far ahead of the instance's other senders")

const (
	// AbandonAfter is the silence after which a sender is taken to have vanished. It is
	// long, because an outage between sidecar and gateway looks the same.
	AbandonAfter = time.Hour
	// maxPending bounds the events that wait for a slower sender.
	maxPending = 100_000
	// longestStride is the most silence that one batch can charge to the other
	// senders. While the pipeline is blocked nobody is heard, and nobody is to blame.
	longestStride = 2 * time.Second
)

// senders holds how far each of an instance's receivers has come.
type senders struct {
	byName map[string]*sender
	// wait is how long the others wait for one, at the start or when it falls silent.
	wait time.Duration
	// gathering is how much of the wait at the start has passed.
	gathering time.Duration
	lastHeard time.Time
}

type sender struct {
	Sequence  int64
	Watermark int64
	Shared    bool
	// Silence is how long it has not been heard while others were.
	Silence time.Duration
	// Receiver and Rereading are the event.Origin of its first batch.
	Receiver, Rereading string
}

func newSenders(wait time.Duration) senders {
	return senders{byName: map[string]*sender{}, wait: wait, lastHeard: time.Now()}
}

// hear is told of every batch, also of a repeated one. It returns the batch's sender.
func (s *senders) hear(batch *event.Batch) *sender {
	stride := min(time.Since(s.lastHeard), longestStride)
	s.lastHeard = time.Now()
	s.gathering = min(s.gathering+stride, s.wait)
	from := s.byName[batch.Sender]
	if from == nil {
		from = &sender{Sequence: batch.Sequence - 1, Shared: batch.Shared}
		from.Receiver, from.Rereading = batch.Origin.Receiver, batch.Origin.Rereading
		s.byName[batch.Sender] = from
	}
	for name, other := range s.byName {
		other.Silence += stride
		if other != from && other.Silence > max(AbandonAfter, s.wait) {
			delete(s.byName, name)
		}
	}
	from.Silence = 0
	return from
}

// isVoidedBy reports whether a batch's receiver now reads again what it sent here.
func (s *senders) isVoidedBy(origin event.Origin) bool {
	for _, each := range s.byName {
		if origin.Rereading != "" && each.Receiver == origin.Receiver && each.Rereading != origin.Rereading {
			return true
		}
	}
	return false
}

// accept moves a sender on to a batch that hear was told of.
func (s *senders) accept(header event.Header) {
	from := s.byName[header.Sender]
	from.Sequence, from.Watermark = header.Sequence, header.Watermark
	if header.Watermark == event.EndOfTime {
		delete(s.byName, header.Sender)
	}
}

// isAhead reports whether others hold the watermark back.
func (s *senders) isAhead(from *sender) bool {
	watermark, ok := s.watermark()
	return !ok || from.Watermark > watermark
}

// watermark returns the least of the senders' watermarks. It leaves out a sender
// that has been silent for too long, and at first waits for more to appear.
func (s *senders) watermark() (watermark int64, ok bool) {
	watermark = event.EndOfTime
	for _, each := range s.byName {
		if each.Shared && s.gathering < s.wait {
			return 0, false
		}
		if each.Silence <= s.wait {
			watermark = min(watermark, each.Watermark)
		}
	}
	return watermark, watermark != event.EndOfTime
}
