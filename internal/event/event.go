// Package event defines the engine-neutral events that the receiver sends to
// the processor, and their encoding as ordinary OTLP spans.
package event

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/internal/measure"
)

// Event is one thing that an engine did. Times are Unix nanoseconds, and an
// instant has Start equal to End.
type Event struct {
	Kind       Kind
	Role       Role
	Start, End int64
	Process    *Process
	// Thread tells a process's schedulers apart, and a worker's threads. It is
	// zero where that is not needed.
	Thread int64
	// Name is the engine's id of the request, or the name of a stage.
	Name    string
	Members *Members
	// Values holds what was measured of the request or the step that the event is about.
	Values measure.Values
	// Details is nil on the frequent kinds.
	Details *Details
}

// Process is the operating system process that recorded an event.
type Process struct {
	Host   string
	PID    int64
	Parent int64
	// Rank is the data-parallel rank, or empty.
	Rank string
	// Side is semconv.Prefill or semconv.Decode on a disaggregated instance, or empty.
	Side string
	// Traits are those of the source that recorded it.
	Traits Traits
}

// String names the process by its host and pid.
func (p Process) String() string { return fmt.Sprintf("%s pid %d", p.Host, p.PID) }

// Linger is how far a receiver that stops lets the watermark run past its last event. By then
// the processor has sent every request that has ended, unless it waits for a file that is behind.
const Linger = 2 * time.Second

// Move shifts the event in time, but never out of the times that Decode accepts. A lost start stays lost.
func (e *Event) Move(by time.Duration) {
	e.End = min(max(e.End+int64(by), 1), LatestTime)
	if e.Start != 0 {
		e.Start = min(max(e.Start+int64(by), 1), e.End)
	}
}

// Count returns a measured count, or Unknown.
func (e *Event) Count(id measure.ID) int64 {
	if value, ok := e.Values.Get(id); ok {
		return int64(value)
	}
	return Unknown
}

// Earlier returns the moment that a measured time lies before End, or zero.
func (e *Event) Earlier(id measure.ID) int64 {
	if seconds, ok := e.Values.Get(id); ok && seconds >= 0 && seconds*1e9 < float64(e.End) {
		return e.End - int64(math.Round(seconds*1e9))
	}
	return 0
}

// ValidText returns text as valid UTF-8. Protobuf refuses any other string, and with it the whole batch.
func ValidText[T string | []byte](text T) string {
	return strings.ToValidUTF8(string(text), "\uFFFD")
}
