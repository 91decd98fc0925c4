package torch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// earliestTime is in 2001. A time before it counts from something other than the epoch.
const earliestTime = int64(1e9 * time.Second)

var errCut = errors.New("it is cut short before its first whole step")

// trace is what a file amounts to. Its records are its steps, then its faults.
type trace struct {
	steps       []step
	base        int64
	engine      string
	host        string
	rank, world int64
	whole       bool
	skipped     int64
	firstSkip   error
	// label is the rank that was read of a merged trace.
	label   string
	account []account.Entry
}

// read takes no more memory than it is given, in bytes.
func read(ctx context.Context, file io.Reader, memory int64) (*trace, error) {
	c, err := scan(ctx, file, memory)
	if err != nil {
		return nil, err
	}
	t := &trace{
		steps: c.steps(), base: c.base, engine: engine.VLLM.Name, host: c.host, rank: c.rank, world: c.world,
		whole: c.whole, skipped: c.skipped, firstSkip: c.firstSkip, label: c.label,
	}
	t.account = c.tally.entries(c.operators)
	if c.isSGLang() {
		t.engine = engine.SGLang.Name
	}
	switch {
	case len(t.steps) == 0 && !t.whole:
		return nil, errCut
	case len(t.steps) == 0:
		return nil, c.whyNoSteps()
	}
	for _, s := range t.steps {
		if s.start < earliestTime-t.base || max(s.done(), s.sample.end) > event.LatestTime-t.base {
			return nil, errors.New("its times are not those of a calendar; is baseTimeNanoseconds missing?")
		}
		if s.pid != t.steps[0].pid {
			return nil, fmt.Errorf("%w: it holds the steps of several processes; give each rank's own trace", source.ErrUnsupported)
		}
	}
	return t, nil
}

func (c *capture) whyNoSteps() error {
	if c.skipped > 0 {
		return fmt.Errorf("no step is left, since %d of its events were skipped: %w", c.skipped, c.firstSkip)
	}
	for _, g := range c.tally.gaps {
		switch g.cause {
		case unknownMarker:
			return fmt.Errorf("%w: %d of its step markers are of an unknown form, such as %q",
				source.ErrUnsupported, g.amount, g.name)
		case uncheckedDraft:
			return fmt.Errorf("%w: its step markers are all of a draft model", source.ErrUnsupported)
		}
	}
	return fmt.Errorf("%w: no marker, Python frame or scope shows the model at work", source.ErrNoSteps)
}

func (t *trace) records() int64 {
	if t.whole {
		return int64(len(t.steps)) + t.skipped
	}
	return int64(len(t.steps)) + t.skipped + 1
}

func (t *trace) cursor(position int64) source.Cursor {
	if position == 0 {
		return source.Cursor{}
	}
	return source.Cursor{Position: position, End: t.base + t.steps[min(position, int64(len(t.steps)))-1].start}
}

func (t *trace) record(position int64) source.Record {
	record := source.Record{Cursor: t.cursor(position)}
	if position == 1 {
		record.Account = t.account
	}
	switch fault := position - int64(len(t.steps)); {
	case fault <= 0:
		record.Events = []event.Event{t.event(int(position - 1))}
	case fault <= t.skipped:
		record.Err = t.firstSkip
	default:
		record.Err = source.ErrCutShort
	}
	return record
}

func (t *trace) event(i int) event.Event {
	s := &t.steps[i]
	e := event.Event{Kind: event.Profiled, Start: t.base + s.start, End: t.base + s.start}
	e.Details = &event.Details{Attributes: s.attributes()}
	profile := &e.Details.Profile
	profile.ExecuteEnd = s.done() - s.start
	// With asynchronous scheduling the device is still on the step before.
	profile.ExecuteStart = max(min(s.deviceFree, s.device.span.start)-s.start, 0)
	if s.schedule != (interval{}) {
		profile.ScheduleStart, profile.ScheduleEnd = s.schedule.start-s.start, s.schedule.end-s.start
	}
	if s.sample != (interval{}) {
		profile.SampleStart, profile.SampleEnd = s.sample.start-s.start, s.sample.end-s.start
	}
	if s.shape != nil {
		s.shape.describe(&e)
	}
	s.setTimes(&e.Values)
	return e
}

func (s *shape) describe(e *event.Event) {
	e.Details.Profile.Phase, e.Details.Profile.PhaseInferred = s.phase, s.inferred
	e.Values.SetCount(measure.BatchRequests, s.requests)
	e.Values.SetCount(measure.BatchTokens, s.tokens)
	e.Values.SetCount(measure.BatchPrefillTokens, s.prefillTokens)
	e.Values.SetCount(measure.BatchContext, s.context)
}

func (s *step) setTimes(values *measure.Values) {
	set := func(id measure.ID, nanoseconds int64) {
		if nanoseconds > 0 {
			values.SetNanoseconds(id, nanoseconds)
		}
	}
	set(measure.HostTime, s.length())
	set(measure.EngineTime, s.engine.length())
	if s.deviceUnknown {
		return
	}
	if !s.spanUnclear {
		set(measure.DeviceTime, s.device.span.length())
	}
	set(measure.DeviceBusyTime, s.device.busy)
	if s.samplingUnclear {
		return
	}
	for kind, time := range s.device.byKind {
		set(measure.OperatorTime[semconv.OperatorKinds[kind]], time)
	}
}

func (s *step) attributes() (attributes []event.Attribute) {
	if s.incomplete {
		attributes = append(attributes, event.Attribute{Key: semconv.StepTraceIncomplete, Value: true})
	}
	if s.deviceUnknown || s.samplingUnclear {
		return attributes
	}
	for i, kernel := range s.device.top {
		key := semconv.TopKernelPrefix + strconv.Itoa(i+1)
		attributes = append(attributes,
			event.Attribute{Key: key + ".name", Value: kernel.name},
			event.Attribute{Key: key + ".time", Value: float64(kernel.time) / 1e9})
	}
	return attributes
}
