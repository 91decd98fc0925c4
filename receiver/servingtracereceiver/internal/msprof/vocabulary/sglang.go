package vocabulary

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

var sglang = vocabulary{
	engine:     engine.SGLang.Name,
	recognizes: isSGLang,
	translate:  (*Translator).sglang,
	unreadable: map[string]event.Kind{"": event.OutputLost, "httpRes": event.OutputLost, "postprocess": event.Collected},
	traits: event.Traits{
		StepEnd:       event.EndsWithCollection,
		MemberCounts:  event.Lookups,
		ShortestPause: shortestPause,
		UnmarkedEnds:  true,
		Requeues:      true,
		RanksRepeat:   true,
	},
}

// pythonString is an item of a list that Python has formatted, such as ['a', "b's"].
var pythonString = regexp.MustCompile(`'[^']*'|"[^"]*"`)

func isSGLang(r *row.Row) bool {
	switch string(r.Name) {
	case "recvReq", "processReq", "HitCache", "PrefillEnd", "send_to_scheduler.dispatch":
		return true
	case "httpReq":
		return r.Has("bootstrap_room")
	case "httpRes":
		return r.Has("stream")
	case "batchFrameworkProcessing", "modelExec", "postprocess":
		return r.Is("batch_type", "prefill") || r.Is("batch_type", "decode") || r.Is("batch_type", "unknown")
	}
	return false
}

func (t *Translator) sglang(r *row.Row) (err error) {
	switch string(r.Name) {
	case "httpReq", "send_to_scheduler.dispatch", "httpRes":
		err = t.sglangFrontEnd(r)
	case "Enqueue":
		var e *event.Event
		if e, err = t.addRequest(event.Queued, r); err == nil {
			e.Details = &event.Details{MayBeProbe: engine.IsSGLangProbe(e.Name)}
			e.Details.ViaFrontEnd = true
		}
	case "Queue":
		copyValue(t.add(event.Load, r), measure.Waiting, r, "QueueSize=")
	case "allocate":
		t.sglangCache(r)
	case "HitCache":
		err = t.sglangLookup(r)
	case "batchFrameworkProcessing":
		err = t.sglangBatch(event.Scheduled, r)
	case "modelExec":
		err = t.sglangBatch(event.HandedOver, r)
	case "postprocess":
		err = t.sglangBatch(event.Collected, r)
	case "preprocess":
		t.addStage(event.Before, r)
	case "forward":
		t.addStage(event.Forward, r)
	case "sample":
		t.addStage(event.Sample, r)
	case "DecodeEnd", "PrefillEnd":
		err = t.sglangEnd(r)
	case "tokenize", "detokenize", "recvReq", "processReq", "Dequeue", "free": // Other rows say the same.
	default:
		t.addUnknown(r)
	}
	return err
}

func (t *Translator) sglangFrontEnd(r *row.Row) (err error) {
	id, _ := r.Bytes("rid")
	var e *event.Event
	switch name := string(r.Name); {
	case engine.IsSGLangProbe(string(id)):
	case name == "httpRes":
		if e, err = t.addRequest(event.Answered, r); err == nil && string(r.Raw("stream")) == "true" {
			e.Values.Set(measure.Streamed, 1)
		}
	case name != "httpReq":
		_, err = t.addList(event.Forwarded, r)
	case bytes.HasPrefix(id, []byte("['")) && bytes.HasSuffix(id, []byte("']")):
		t.lists.builder.Begin()
		for _, quoted := range pythonString.FindAll(id, -1) {
			t.lists.builder.Add(event.Bare([]byte(event.ShortText(quoted[1 : len(quoted)-1]))))
		}
		t.add(event.Announced, r).Members = t.lists.builder.End()
	default:
		_, err = t.addRequest(event.Arrived, r)
	}
	return err
}

// sglangCache counts in tokens. What finished requests have left in the cache can be taken too.
func (t *Translator) sglangCache(r *row.Row) {
	free, hasFree := r.Number("FreeBlocks=")
	evictable, hasEvictable := r.Number("fullEvictableSize=")
	// Hybrid attention has a second pool, which may be the fuller one.
	if hasFree && hasEvictable && !r.Has("swaAvailableSize=") {
		t.add(event.Load, r).Values.Set(measure.FreeBlocks, free+evictable)
	}
}

func (t *Translator) sglangLookup(r *row.Row) error {
	e, err := t.addRequest(event.LookedUp, r)
	if err != nil {
		return err
	}
	// The share is written as text. After a retraction it includes the output, and can pass 1.
	text, _ := r.Bytes("hitRate=")
	if share, err := strconv.ParseFloat(string(text), 64); err == nil && share >= 0 && share <= 1 {
		e.Values.Set(measure.CachedShare, share)
	}
	return nil
}

func (t *Translator) sglangBatch(kind event.Kind, r *row.Row) error {
	e, err := t.addList(kind, r)
	switch {
	case e.Members == nil:
	case r.Is("batch_type", "decode"):
		e.Members = t.changed(e.Members, func(m *event.Member) { m.Work, m.Scheduled = event.Decoding, 1 })
	case r.Is("batch_type", "prefill"):
		e.Members = t.changed(e.Members, func(m *event.Member) { m.Work = event.Chunk })
		if kind == event.HandedOver && r.Start != 0 {
			// A decode step's launch is short, unless it waits for the step before.
			e.Values.Set(measure.LaunchTime, time.Duration(r.End-r.Start).Seconds())
		}
	default:
		return errors.New("its batch is neither of prefill nor of decode")
	}
	return err
}

func (t *Translator) sglangEnd(r *row.Row) error {
	e, err := t.addRequest(event.Ended, r)
	if err != nil {
		return err
	}
	if tokens, ok := r.Number("replyTokenSize="); ok && tokens == 0 && string(r.Name) == "PrefillEnd" {
		// It was rejected, and its prompt replaced by one token.
		e.Details = &event.Details{Outcome: semconv.Aborted}
		return nil
	}
	copyValue(e, measure.InputTokens, r, "recvTokenSize=")
	copyValue(e, measure.OutputTokens, r, "replyTokenSize=")
	return nil
}
