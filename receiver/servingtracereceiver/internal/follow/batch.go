package follow

import (
	"cmp"
	"errors"
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/overlap"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	// batchBytes keeps a batch whole below gRPC's limit of 4 MiB.
	batchBytes = 2 << 20
	// readAheadBytes is shared by the streams that have records to read. Each read has a
	// fixed cost, so it takes at least minChunkBytes.
	readAheadBytes = 8 << 20
	minChunkBytes  = 32 << 10
	// firstRead is how many records are read to learn their size.
	firstRead = 16
	// sharedHeartbeat is how often a sender tells a gateway that it is still there.
	sharedHeartbeat = time.Second
	// rarestHeartbeat is well within the silence after which a processor forgets a sender.
	rarestHeartbeat = 20 * time.Minute
)

// readAhead reads from the streams that are furthest behind, until a batch's worth of records
// is ready to go or nothing is left. One read takes about chunkBytes of memory at most.
func (in *instance) readAhead(chunkBytes int, settings *Settings, observer Observer) {
	for in.engine != "" {
		watermark, behind := in.watermark(settings)
		if behind == nil {
			if !in.releaseLastRecords(settings, observer) {
				return
			}
			continue
		}
		if rows, size := in.measure(watermark); rows >= settings.BatchRows || size >= batchBytes {
			return
		}
		limit := firstRead
		if behind.recordSize > 0 {
			limit = max(chunkBytes/behind.recordSize, firstRead)
		}
		if err := behind.fill(in.engine, min(limit, settings.BatchRows), settings, observer); err != nil {
			behind.file.fail(err)
			return
		}
	}
}

// releaseLastRecords lets go of the held records that no further one will judge, and reports whether there were any.
func (in *instance) releaseLastRecords(settings *Settings, observer Observer) (released bool) {
	if in.firstStep() != nil {
		return false
	}
	for s := range in.streams() {
		mayGrow := settings.Policy.awaitsRows && !settings.hurried && in.looked.Sub(s.behindSince) < settings.Lateness
		if len(s.behind) > 0 && !mayGrow {
			s.releaseLast(settings, observer)
			released = true
		}
	}
	return released
}

// fail notes a failed read. The file is tried again at the next look if its
// writer was merely busy, and otherwise when it changes.
func (f *file) fail(err error) {
	if !errors.Is(err, source.ErrBusy) {
		f.setError(err)
	}
}

// measure returns how many buffered records must be sent to reach a watermark, and their size.
func (in *instance) measure(watermark int64) (rows, size int) {
	for s := range in.streams() {
		count, bytes := s.through(watermark)
		rows, size = rows+count, size+bytes
	}
	return rows, size
}

// plan chooses the next batch, and reports whether there is one.
func (in *instance) plan(settings *Settings, observer Observer) bool {
	if in.engine == "" {
		return false
	}
	watermark, _ := in.watermark(settings)
	if in.planNewOffsets(observer) || in.planStep(settings, observer) {
		return true
	}
	watermark = in.narrow(watermark, settings.BatchRows)
	rows := 0
	for s := range in.streams() {
		count, _ := s.through(watermark)
		s.plan(count)
		rows += count
	}
	heartbeat := settings.Policy.awaitsRows && !in.anyCanRead() && in.heartbeatDue()
	if rows == 0 && !heartbeat {
		return false
	}
	in.reportedSilence = in.silence
	in.beginBatch(watermark)
	return true
}

// planEnd plans the batch that tells of the instance's end. It holds no events,
// so that a repeat is harmless after the processor has forgotten the instance.
func (in *instance) planEnd() {
	for s := range in.streams() {
		s.plan(0)
	}
	in.beginBatch(event.EndOfTime)
}

func (in *instance) beginBatch(watermark int64) {
	in.header.Sequence++
	in.header.Watermark = watermark
	in.inFlight, in.unsaved = true, true
	for s := range in.streams() {
		// The skipped range grows with the other recording. An idle file is not stored again for that.
		if s.plannedCount > 0 || len(s.file.plannedSkip) == 0 {
			s.file.plannedSkip = s.file.skip
		}
	}
}

// narrow lowers a watermark until the records up to it fit one batch.
func (in *instance) narrow(watermark int64, maxRows int) int64 {
	earliest, latest := int64(math.MaxInt64), int64(0)
	for s := range in.streams() {
		if !s.isEmpty() {
			earliest = min(earliest, s.corrected(s.records.items()[0].soonest))
			latest = max(latest, s.corrected(s.latest))
		}
	}
	if watermark == event.EndOfTime {
		watermark = latest
	}
	for watermark > earliest {
		if rows, size := in.measure(watermark); rows <= maxRows && size <= batchBytes {
			break
		}
		watermark = earliest + (min(watermark, latest)-earliest)/2
	}
	return watermark
}

// heartbeatDue reports whether to send a batch without events, so that the
// processor's clock runs on. These grow rarer as the silence lasts.
func (in *instance) heartbeatDue() bool {
	if in.header.Shared && in.reportedSilence > event.Linger {
		return in.silence >= in.reportedSilence+sharedHeartbeat
	}
	return in.silence > in.reportedSilence+min(in.reportedSilence/8, rarestHeartbeat)
}

// batch returns the planned batch, with its events in buffer.
func (in *instance) batch(settings *Settings, buffer []event.Event) *event.Batch {
	b := &event.Batch{Header: in.header, Resource: pcommon.NewMap()}
	b.Resource.PutStr(semconv.ServiceName, cmp.Or(settings.ServiceName, in.engine))
	b.Resource.PutStr(semconv.Engine, in.engine)
	in.putSetup(b.Resource)
	b.Events = buffer[:0]
	in.nameRankZero()
	for s := range in.streams() {
		s.file.process.Traits = s.file.source.Traits(in.engine)
		process := s.file.process // A processor may keep it.
		for _, e := range s.eventsOf(s.plannedCount) {
			isVoid := e.Kind == 0
			if !isVoid && !s.file.plannedSkip.Holds(overlap.TimeOf(&e)-int64(s.file.offset)) {
				e.Process = &process
				b.Events = append(b.Events, e)
			}
		}
	}
	if in.tellsOfStep {
		b.Events = append(b.Events, in.stepEvent())
	}
	return b
}

func (in *instance) commit() {
	for s := range in.streams() {
		s.commit()
	}
	in.inFlight, in.tellsOfStep, in.unsaved = false, false, true
}

// nameRankZero gives rank 0 to the schedulers that name no rank in a run whose others do. An
// engine can set up its first data-parallel rank just like a server that has only one.
func (in *instance) nameRankZero() {
	ranked := map[string]bool{}
	for _, f := range in.files {
		if f.run != "" && f.hasScheduler && f.process.Rank != "" {
			ranked[f.run] = true
		}
	}
	for _, f := range in.files {
		if ranked[f.run] && f.hasScheduler && f.process.Rank == "" {
			f.process.Rank = "0"
		}
	}
}

// putSetup goes by the first file that says it: an instance's schedulers are started alike.
func (in *instance) putSetup(resource pcommon.Map) {
	for _, f := range in.files {
		if f.setup.Settings != "" {
			resource.PutStr(semconv.EngineVersion, f.setup.Version)
			resource.PutStr(semconv.EngineSettings, f.setup.Settings)
			return
		}
	}
}
