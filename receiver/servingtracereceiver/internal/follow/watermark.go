package follow

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// watermark returns the time up to which every record has been read, and the stream with unread
// records that holds it back most, if there is one. It parks the streams that need not be read yet.
func (in *instance) watermark(settings *Settings) (watermark int64, behind *stream) {
	watermark = event.EndOfTime
	stepAt := int64(event.EndOfTime)
	if first := in.firstStep(); first != nil {
		stepAt = in.timeOfStep(first, settings.Lateness)
	}
	hosts := in.timekeepers()
	idle := int64(event.EndOfTime)
	if settings.Policy.awaitsRows {
		idle = in.idleWatermark(hosts, settings)
	}
	for s := range in.streams() {
		readThrough := s.readThrough(settings.Lateness)
		// Another host's clock may be far ahead. Its rows then wait in their file.
		s.parked = readThrough >= stepAt || (!s.keepsTime(hosts) && readThrough > idle)
		if s.canRead() && readThrough < watermark {
			watermark, behind = readThrough, s
		}
	}
	return min(watermark, stepAt, idle), behind
}

// timekeepers returns the hosts by whose clocks an instance of several goes: those
// of its schedulers. It returns none if every file counts.
func (in *instance) timekeepers() (hosts []string) {
	if in.header.Instance == in.header.Sender {
		return nil
	}
	for s := range in.streams() {
		if s.order.schedules && s.file.exists() && !slices.Contains(hosts, s.file.process.Host) {
			hosts = append(hosts, s.file.process.Host)
		}
	}
	return hosts
}

func (s *stream) keepsTime(hosts []string) bool {
	return hosts == nil || slices.Contains(hosts, s.file.process.Host)
}

// idleWatermark returns the watermark of a file that has been read to its end. It runs on from the newest
// record that is believed, not from the wall clock, so that it also suits files stamped by another clock.
func (in *instance) idleWatermark(hosts []string, settings *Settings) int64 {
	in.moveClock(hosts)
	for s := range in.streams() {
		if s.ahead.end == 0 {
			continue
		}
		// A gap is real if about as much time has passed.
		expected := in.clock + int64(in.looked.Sub(in.clockSeen))
		if (in.clock == 0 && !in.anyCanRead()) || (in.clock != 0 && s.corrected(s.ahead.end) <= expected+longGap) {
			s.believeAhead()
			in.moveClock(hosts)
		}
	}
	if in.clock == 0 {
		return 0
	}
	idle := in.clock + int64(in.looked.Sub(in.clockSeen))
	if !settings.hurried {
		idle -= int64(settings.Lateness)
	}
	return idle
}

func (in *instance) moveClock(hosts []string) {
	var newest int64
	for s := range in.streams() {
		if s.order.latest > 0 && s.keepsTime(hosts) {
			newest = max(newest, s.corrected(s.order.latest))
		}
	}
	if newest != in.clock {
		in.clock, in.clockSeen = newest, in.grew
	}
}

// readThrough returns the time before which the stream has no unread record.
func (s *stream) readThrough(lateness time.Duration) int64 {
	latest := s.order.latest
	if s.file.isTrace() {
		latest = max(latest, s.first.End)
	}
	if latest == 0 {
		return 0
	}
	return s.corrected(latest) - int64(lateness)
}
