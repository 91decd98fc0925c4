package recorder

import (
	"errors"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// This file translates version 2. Where a kind of line is also in version 1, it adds to that translation.

var kinds2 = map[string]kind{
	"arrived":   {true, true, (*translator).arrived2},
	"queued":    {true, false, (*translator).queued2},
	"extended":  {true, false, (*translator).extended},
	"fetching":  {true, false, (*translator).fetching},
	"fetched":   {true, false, (*translator).fetched},
	"preempted": {true, false, (*translator).preempted},
	"resumed":   {true, false, (*translator).resumed},
	"scheduled": {false, true, (*translator).scheduled2},
	"executed":  {false, true, (*translator).executed2},
	"finished":  {true, false, (*translator).finished2},
	"responded": {true, false, (*translator).responded2},
}

// spellOut takes in the names that a line defines, and fills in the id and the start that it gives in short.
func (t *translator) spellOut(l *line) {
	for _, n := range l.names {
		t.name(n, t.missedSteps)
	}
	if r := t.requests[l.ref]; r != nil && l.id == "" {
		l.id = string(r.id)
	}
	if l.took != event.Unknown {
		l.start = l.time - l.took
	}
}

func (t *translator) last() *event.Event { return &t.events[len(t.events)-1] }

func (t *translator) arrived2(l *line) error {
	if l.http > 0 {
		l.start = min(l.start, l.http)
	}
	err := t.arrived(l)
	t.last().Details.CallID = l.call
	addText(t.last().Details, semconv.Tenant, l.tenant)
	return err
}

func (t *translator) queued2(l *line) error {
	if l.ref < 0 || l.prompt < 0 {
		return errors.New("it has no number or no prompt")
	}
	t.name(name{ref: l.ref, id: l.id, prompt: l.prompt}, t.missedSteps)
	err := t.queued(l)
	e := t.last()
	e.Details.MayBeProbe = l.probe
	if l.call != "" {
		e.Details.FrontEndIDs = []string{l.call} // Without an arrival, this names its trace.
	}
	if l.side == semconv.Prefill || l.side == semconv.Decode {
		e.Details.Side = l.side
	}
	addOption(e.Details, semconv.RequestPriority, l.priority, 0)
	if l.sinceArrival < l.time {
		setTime(&e.Values, measure.SinceArrival, l.sinceArrival)
	}
	return err
}

func (t *translator) extended(l *line) error {
	if l.prompt < 0 || l.input < 0 {
		return errors.New("it has no lengths")
	}
	if r := t.requests[l.ref]; r != nil {
		r.prompt = l.prompt
	}
	e := t.add(event.Noted)
	e.Name = l.id
	e.Values.SetCount(measure.StreamedInputTokens, l.input)
	e.Values.SetCount(measure.FurtherInputs, 1)
	return nil
}

func (t *translator) fetching(l *line) error {
	e := t.add(event.Admitted)
	e.Members = t.builder.List(event.Bare([]byte(l.id)))
	e.Values.SetCount(measure.LocalCachedTokens, l.local)
	return nil
}

func (t *translator) fetched(l *line) error {
	t.add(event.Ready).Name = l.id
	return nil
}

func (t *translator) resumed(l *line) error {
	e := t.add(event.Noted)
	e.Name = l.id
	e.Values.SetCount(measure.RecomputedContext, l.context)
	return nil
}

func (t *translator) scheduled2(l *line) error {
	// Steps whose lines were bad must show in every request's count, so that the processor finds the hole.
	if t.skipped > 0 && l.step != t.lastStep+1 {
		t.missedSteps++
	}
	members := &t.batch
	if l.isApart {
		t.batch.sitOut(l.step)
		members, t.apart.step = &t.apart, 0
	}
	if err := members.apply(l, t.requests); err != nil {
		return err
	}
	t.lastStep = l.step
	t.addStep(l, t.listBatch(members, t.missedSteps, func(*slot) {}))
	return nil
}

func (t *translator) executed2(l *line) error {
	if len(l.yields) != len(l.refs) || (len(l.drafts) > 0 && len(l.drafts) != len(l.refs)) {
		return errors.New("its lists differ in length")
	}
	if len(l.refs) > 0 {
		if err := t.addYields(l); err != nil {
			return err
		}
	}
	e := t.add(event.Executed)
	e.Start = l.start
	setTime(&e.Values, measure.HostTime, l.host)
	setTime(&e.Values, measure.DeviceTime, l.device)
	setTime(&e.Values, measure.LaunchTime, l.launch)
	return nil
}

func (t *translator) addYields(l *line) error {
	size := 0
	t.builder.Begin()
	for i, ref := range l.refs {
		r := t.requests[ref]
		if r == nil {
			return unnamed(ref)
		}
		if size += len(r.id) + memberSize; size > source.MaxRecordSize {
			return source.ErrOversize
		}
		member := event.Bare(r.id)
		member.OutputLength = l.yields[i]
		if len(l.drafts) > 0 {
			member.Scheduled = l.drafts[i]
		}
		t.builder.Add(member)
	}
	e := t.add(event.Yielded)
	e.Start, e.Members = l.start, t.builder.End()
	return nil
}

func (t *translator) finished2(l *line) error {
	if ref, named := t.refs[l.id]; named {
		t.batch.remove(ref)
	}
	if err := t.finished(l); err != nil {
		return err
	}
	details := t.last().Details
	if l.reason == "dropped" {
		details.Outcome, details.Attributes = semconv.Aborted, nil
	}
	addText(details, semconv.RequestPrefix, l.prefix)
	return nil
}

func (t *translator) responded2(l *line) error {
	err := t.responded(l)
	e := t.last()
	if l.first > 0 {
		setTime(&e.Values, measure.SinceFirstOutput, l.time-l.first)
	}
	setTime(&e.Values, measure.EventLoopLag, l.lag)
	return err
}

func addText(details *event.Details, key, value string) {
	if value != "" {
		details.Attributes = append(details.Attributes, event.Attribute{Key: key, Value: value})
	}
}

// setTime leaves out a time that is unknown, or negative since a clock was set back.
func setTime(values *measure.Values, id measure.ID, nanoseconds int64) {
	if nanoseconds >= 0 {
		values.SetNanoseconds(id, nanoseconds)
	}
}
