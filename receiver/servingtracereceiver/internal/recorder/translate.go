package recorder

import (
	"errors"
	"fmt"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// translator turns the lines after a header into events. It must see them all, in order.
type translator struct {
	engine  *engine.Engine
	stream  int64
	version int
	// requests and refs hold the unfinished requests that have a name.
	requests map[int64]*request
	refs     map[string]int64
	// skipped counts the bad lines. Each may have been a step, so it adds to every request's steps.
	skipped int64
	// gap is whether the next good line follows lost ones.
	gap   bool
	pulls pulls

	batch batch

	// These are for version 2. lastStep is the number of the last step that was read, and missedSteps counts the holes.
	apart                 batch
	lastStep, missedSteps int64

	line    line
	builder event.ListBuilder
	events  []event.Event
}

type request struct {
	id            []byte
	prompt, steps int64
	memo          event.Memo
	// forgotten is whether its number no longer stands for it.
	forgotten bool
}

func newTranslator(h header) *translator {
	return &translator{
		engine: engine.NamedOrBlank(h.Engine), stream: h.Stream, version: h.Version, gap: h.Lost,
		requests: map[int64]*request{}, refs: map[string]int64{}, pulls: pulls{queued: map[string]int64{}},
	}
}

// translate returns events that are valid until the next call. Their Members stay valid.
func (t *translator) translate(text []byte) ([]event.Event, error) {
	t.events = t.events[:0]
	err := t.line.parse(text)
	if err == nil {
		if t.gap {
			t.add(event.Gap)
		}
		err = t.addLine(&t.line)
	}
	if err != nil {
		t.skip()
		return nil, fmt.Errorf("%w: %w", source.ErrMalformed, err)
	}
	t.gap = false
	return t.events, nil
}

func (t *translator) skip() {
	t.skipped++
	t.gap = true
	clear(t.pulls.queued) // The line may have ended a wait.
}

func (t *translator) add(kind event.Kind) *event.Event {
	t.events = append(t.events, event.Event{Kind: kind, Start: t.line.time, End: t.line.time, Thread: t.stream})
	return &t.events[len(t.events)-1]
}

// kinds returns the kinds of line that the file's version has.
func (t *translator) kinds() map[string]kind {
	if t.version >= 2 {
		return kinds2
	}
	return kinds1
}

func (t *translator) addLine(l *line) error {
	if t.version >= 2 {
		t.spellOut(l)
	}
	kind, known := t.kinds()[l.kind]
	switch {
	case !known:
		return nil // A later recorder's.
	case kind.needsID && l.id == "":
		return errors.New("it names no request")
	case kind.needsStart && l.start <= 0:
		return errors.New("it has no start")
	case kind.needsStart && l.start > l.time:
		return errors.New("it ends before it starts: the clock was set back")
	}
	return kind.add(t, l)
}

// kind says how to translate one kind of line.
type kind struct {
	needsID, needsStart bool
	add                 func(*translator, *line) error
}

// memberSize is about what a member takes in a list, beside its id.
const memberSize = 12

var kinds1 = map[string]kind{
	"arrived":   {true, true, (*translator).arrived},
	"queued":    {true, false, (*translator).queued},
	"preempted": {true, false, (*translator).preempted},
	"scheduled": {false, true, (*translator).scheduled},
	"executed":  {false, true, (*translator).executed},
	"finished":  {true, false, (*translator).finished},
	"responded": {true, false, (*translator).responded},
}

func (t *translator) arrived(l *line) error {
	e := t.add(event.Arrived)
	e.Start, e.Name = l.start, l.id
	e.Details = &event.Details{ResponseID: t.engine.ResponseID(l.id), TraceParent: l.traceParent}
	addOption(e.Details, semconv.RequestChoices, l.choices, event.Unknown)
	return nil
}

func (t *translator) queued(l *line) error {
	e := t.add(event.Queued)
	e.Name, e.Details = l.id, &event.Details{RequestID: t.engine.ParseID(l.id)}
	e.Details.TraceParent = l.traceParent
	// So looks the message by which a decode instance's front end has a failed call's remote blocks freed.
	e.Details.MayBeProbe = l.prompt == 1 && l.maxTokens == 1 && !e.Details.ViaFrontEnd
	// A front end that is not written in Python makes the same ids, and records no arrival.
	e.Details.ViaFrontEnd = false
	t.pulls.queued[l.id] = l.time
	e.Values.SetCount(measure.InputTokens, l.prompt)
	if l.model != "" {
		e.Details.Attributes = append(e.Details.Attributes, event.Attribute{Key: semconv.RequestModel, Value: l.model})
	}
	addOption(e.Details, semconv.RequestMaxTokens, l.maxTokens, event.Unknown)
	addOption(e.Details, semconv.RequestLogprobs, l.logprobs, absent)
	addOption(e.Details, semconv.RequestPromptLogprobs, l.promptLogprobs, absent)
	return nil
}

func (t *translator) preempted(l *line) error {
	t.add(event.Preempted).Members = t.builder.List(event.Bare([]byte(l.id)))
	return nil
}

func (t *translator) scheduled(l *line) error {
	for _, n := range l.names {
		t.name(n, t.skipped)
	}
	if err := t.batch.replace(l, t.requests); err != nil {
		return err
	}
	if err := t.batch.complete(l.tokens); err != nil {
		return err
	}
	members := t.listBatch(&t.batch, t.skipped, func(s *slot) {
		t.addPull(string(s.id), t.pulls.admit(string(s.id), s.prompt, s.computed, l))
	})
	t.pulls.endPass(l)
	t.addStep(l, members)
	return nil
}

// name defines a request's number. missed is how many steps have been counted as missed so far.
func (t *translator) name(n name, missed int64) {
	t.forget(n.ref)
	t.requests[n.ref] = &request{id: []byte(n.id), prompt: n.prompt, steps: n.turn - missed}
	t.refs[n.id] = n.ref
}

func (t *translator) forget(ref int64) {
	if r := t.requests[ref]; r != nil {
		r.forgotten = true
		delete(t.requests, ref)
	}
}

// listBatch counts a step for each member of a batch, and calls begins for those whose first it is.
func (t *translator) listBatch(b *batch, missed int64, begins func(*slot)) *event.Members {
	t.builder.BeginStep()
	for i := range b.slots {
		s := &b.slots[i]
		if s.steps+missed == 0 {
			begins(s)
		}
		t.builder.AddToStep(&s.memo, s.id, s.steps+missed, s.tokens, s.prompt, s.computed)
		s.steps++
	}
	return t.builder.End()
}

func (t *translator) addStep(l *line, members *event.Members) {
	load := t.add(event.Load)
	load.Values = make(measure.Values, 0, 3)
	load.Values.SetCount(measure.Waiting, l.waiting)
	load.Values.SetCount(measure.Running, l.running)
	if l.cacheUsage >= 0 && l.cacheUsage <= 1 {
		load.Values.Set(measure.CacheUsage, l.cacheUsage)
	}
	e := t.add(event.Scheduled)
	e.Start, e.Members = l.start, members
}

func (t *translator) addPull(id string, found pull) {
	if found.onlyDecodes {
		e := t.add(event.Noted)
		e.Name, e.Details = id, &event.Details{Side: semconv.Decode}
	}
	if found.since != 0 {
		e := t.add(event.Ready)
		e.Name, e.Start = id, min(found.since, e.End)
	}
}

func (t *translator) executed(l *line) error {
	t.add(event.Executed).Start = l.start
	return nil
}

func (t *translator) finished(l *line) error {
	delete(t.pulls.queued, l.id)
	if ref, named := t.refs[l.id]; named {
		t.forget(ref)
		delete(t.refs, l.id)
	}
	if l.reason == "" {
		return errors.New("it has no reason")
	}
	e := t.add(event.Ended)
	e.Name, e.Details = l.id, &event.Details{Outcome: semconv.Completed}
	e.Values.SetCount(measure.OutputTokens, l.output)
	switch l.reason {
	case "abort":
		// To the engine a stop string is an abort too. Only the front end can say which it was.
		e.Details.Outcome = semconv.Stopped
		return nil
	case "error":
		e.Details.Outcome = semconv.Aborted
	}
	e.Details.Attributes = []event.Attribute{{Key: semconv.FinishReason, Value: l.reason}}
	return nil
}

func (t *translator) responded(l *line) error {
	note := func(outcome string) {
		e := t.add(event.Noted)
		e.Name, e.Details = l.id, &event.Details{Outcome: outcome}
		if l.reason == semconv.FinishedByError {
			e.Details.Attributes = []event.Attribute{{Key: semconv.FinishReason, Value: l.reason}}
		}
	}
	switch l.reason {
	case "abort", "error":
		note(semconv.Aborted)
		return nil
	case "stop_string":
		note(semconv.Stopped)
		l.output = event.Unknown // The engine runs on until it is told, and the steps go by its count.
	}
	e := t.add(event.Responded)
	e.Name = l.id
	e.Values.SetCount(measure.OutputTokens, l.output)
	return nil
}

func addOption(details *event.Details, key string, value, unset int64) {
	if value != unset {
		details.Attributes = append(details.Attributes, event.Attribute{Key: key, Value: value})
	}
}
