package vocabulary

import (
	"bytes"
	"errors"

	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

var vllm = vocabulary{
	engine:     engine.VLLM.Name,
	recognizes: isVLLM,
	translate:  (*Translator).vllm,
	traits: event.Traits{
		StepEnd:         event.EndsWithCallOrSampling,
		MemberCounts:    event.Positions,
		ShortestPause:   shortestPause,
		RepeatsArrivals: true,
	},
}

var vllmStages = map[string]event.Role{
	"modelRunnerExec":  event.Anywhere,
	"prepare input":    event.Before,
	"_update_states":   event.Before,
	"_prepare_inputs":  event.Before,
	"post process":     event.After,
	"computing_logits": event.After,
	"sample":           event.Sample,
	"sample_token":     event.Sample,
	"Draft":            event.After,
	"draft_token":      event.After,
	"EPLB update":      event.After,
}

func isVLLM(r *row.Row) bool {
	switch string(r.Name) {
	case "modelRunnerExec", "prepare input", "_update_states":
		return true
	case "tokenize", "detokenize":
		return r.Start == r.End // SGLang's are spans.
	case "httpRes":
		return r.Has("recvTokenSize=")
	case "Enqueue", "Dequeue":
		return r.Has("scope#QueueName") && r.Has("QueueSize=")
	case "batchFrameworkProcessing", "modelExec":
		return firstMemberHas(r, "num_scheduled_tokens")
	}
	return false
}

func (t *Translator) vllm(r *row.Row) (err error) {
	switch string(r.Name) {
	case "httpReq":
		var e *event.Event
		if e, err = t.addRequest(event.Arrived, r); err == nil {
			e.Details = &event.Details{ResponseID: engine.VLLM.ResponseID(e.Name)}
		}
	case "detokenize":
		_, err = t.addList(event.Delivered, r)
	case "httpRes":
		err = t.vllmResponse(r)
	case "Enqueue":
		err = t.vllmEnqueue(r)
	case "Dequeue":
		t.vllmQueueLength(r)
	case "batchFrameworkProcessing":
		err = t.vllmBatch(event.Scheduled, r)
	case "modelExec":
		err = t.vllmBatch(event.Executed, r)
	case "forward":
		t.vllmForward(r)
	case "Free":
		_, err = t.addRequest(event.Released, r)
	case "KVCacheStatus":
		e := t.add(event.Load, r)
		copyValue(e, measure.CacheUsage, r, "UsagePercent=")
		copyValue(e, measure.FreeBlocks, r, "FreeBlocks=")
	case "tokenize", "CacheHitRate": // httpReq and the first step say the same.
	default:
		t.vllmStage(r)
	}
	return err
}

func (t *Translator) vllmStage(r *row.Row) {
	switch role, known := vllmStages[string(r.Name)]; {
	case known:
		t.addStage(role, r)
	case bytes.HasSuffix(r.Name, []byte("Scheduler.schedule")):
		// So vllm-ascend's symbols file names the passes of its own schedulers.
		t.addStage(event.Scheduling, r)
	default:
		t.addUnknown(r)
	}
}

func (t *Translator) vllmResponse(r *row.Row) error {
	e, err := t.addRequest(event.Responded, r)
	if err != nil {
		return err
	}
	copyValue(e, measure.InputTokens, r, "recvTokenSize=")
	if tokens, ok := r.Number("replyTokenSize="); ok {
		// The count leaves out the last step, which yields at least one.
		e.Values.Set(measure.MinOutputTokens, tokens+1)
	}
	return nil
}

// vllmEnqueue tells a new request from a preempted one: only the latter come in a list.
func (t *Translator) vllmEnqueue(r *row.Row) (err error) {
	switch {
	case r.Is("scope#QueueName", "RUNNING"):
		_, err = t.addList(event.Admitted, r)
	case r.Raw("rid").Type() == jx.Array:
		_, err = t.addList(event.Preempted, r)
	default:
		var e *event.Event
		if e, err = t.addRequest(event.Queued, r); err == nil {
			e.Details = &event.Details{RequestID: engine.VLLM.ParseID(e.Name)}
		}
	}
	t.vllmQueueLength(r)
	return err
}

func (t *Translator) vllmQueueLength(r *row.Row) {
	queue := measure.Waiting
	if r.Is("scope#QueueName", "RUNNING") {
		queue = measure.Running
	}
	copyValue(t.add(event.Load, r), queue, r, "QueueSize=")
}

func (t *Translator) vllmBatch(kind event.Kind, r *row.Row) error {
	e, err := t.addList(kind, r)
	if err == nil && e.Members != nil && !t.lists.positioned {
		return errors.New("its members' token counts are missing or negative; only the V1 engine's hooks are supported")
	}
	return err
}

// vllmForward keeps one request and their number, if a worker on another host may need them.
func (t *Translator) vllmForward(r *row.Row) {
	e := t.addStage(event.Forward, r)
	if !t.SpansHosts {
		return
	}
	if lead, count := t.lists.lead(r.Raw("rid")); lead != nil {
		e.Members = lead
		e.Values.Set(measure.BatchRequests, float64(count))
	}
}
