package vocabulary

import (
	"strconv"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

var mindie = vocabulary{
	engine:     engine.MindIE.Name,
	recognizes: isMindIE,
	translate:  (*Translator).mindie,
	traits: event.Traits{
		StepEnd:           event.EndsOnWorkers,
		MemberCounts:      event.OutputLengths,
		ShortestPause:     shortestPause,
		RepeatsArrivals:   true, // As httpReq and as encode.
		MaxListedIDLength: 127,
	},
}

// The values of batchType, and of execute_type.
const (
	batchPrefill = 0
	batchDecode  = 1
	batchDummy   = 4
	inference    = 1
)

var mindieStages = map[string]event.Role{
	"GetInputMetadata":     event.Before,
	"convert_request":      event.Before,
	"preprocess":           event.Before,
	"prepare_model_inputs": event.Before,
	"sample":               event.Sample,
	"postprocess":          event.After,
	"GenerateOutput":       event.Report,
}

// mindieIgnored lists the rows that change no figure: spans written for each request in each step,
// hand-offs, waits, and instants that repeat what others say. "decode" is detokenizing.
var mindieIgnored = map[string]bool{
	"decode": true, "ConvertOutputToResponse": true, "HandleGreedySampling": true, "HandleParallelSampling": true, "HandleResponse": true,
	"SerializeRequests": true, "SendRequestToLocal": true, "SendRequestToRemote": true, "ExecuteDummy": true,
	"SerializeResponses": true, "parse_generate": true, "parse_generate_cpp": true, "PullKVCache": true,
	"get_from_input_queue": true, "get_from_output_queue": true, "put_into_input_queue": true, "wait_to_postprocess": true,
	"fill_in_model_result": true, "synchronize_processing_stream": true, "put_prefix_kvcache_to_mempool": true, "verify": true,
	"BuildDecodeParameters": true, "handleDecodeRequest": true, "decodeReCompute": true,
	"Free": true, "SwapIn": true, "sendReqToD": true, "sendReqToDSucc": true, "decodeRes": true,
	"releaseKvcacheRes": true, "timeoutRes": true,
}

func isMindIE(r *row.Row) bool {
	switch string(r.Name) {
	case "SerializeRequests", "RequestDispatch":
		return true
	case "Enqueue", "Queue":
		return r.Has("status")
	case "BatchSchedule":
		return r.Has("batchType")
	}
	return IsOfRank(r)
}

func (t *Translator) mindie(r *row.Row) (err error) {
	switch string(r.Name) {
	case "":
		if isAboutExperts(r) {
			return t.mindieExperts(r)
		}
		t.addUnknown(r)
	case "sendResponse":
		err = t.mindieResponse(r)
	case "AppendSlot":
		t.mindieFreeBlocks(r, "deviceBlock=", t.CacheBlocks)
	case "KVCacheStatus":
		total, _ := r.Number("TotalBlocks=")
		t.mindieFreeBlocks(r, "FreeBlocksAfter=", total)
	case "Allocate":
		t.mindieFreeBlocks(r, "deviceBlock=", t.CacheBlocks)
		err = t.mindieAllocate(r)
	case "SwapOut":
		_, err = t.addSchedulerList(event.Preempted, r)
	case "Queue":
		t.mindieQueueLength(r)
	case "BatchSchedule":
		err = t.mindieBatch(event.Scheduled, r)
	case "Execute": // A hand-off of microseconds, not the model's work.
		err = t.mindieBatch(event.HandedOver, r)
	case "deserializeResponses":
		t.add(event.Replied, r).Thread = r.Thread
	case "forward":
		t.mindieForward(r)
	case "DeserializeRequests":
		if kind, _ := r.Number("execute_type"); kind == inference {
			t.addStage(event.Before, r)
		}
	default:
		if role, ok := mindieStages[string(r.Name)]; ok {
			t.addStage(role, r)
		} else if !mindieIgnored[string(r.Name)] {
			err = t.mindieRequest(r)
		}
	}
	return err
}

// mindieRequest translates the rows of the endpoint and of the coordinator.
func (t *Translator) mindieRequest(r *row.Row) error {
	var kinds []event.Kind
	details := &event.Details{}
	switch string(r.Name) {
	case "httpReq", "encode":
		if !r.Has("rid") || r.Start == 0 {
			return nil // The body could not be parsed, or recording began in the middle of it.
		}
		kinds = []event.Kind{event.Arrived}
	case "decodeReq":
		kinds, details.Side = []event.Kind{event.Arrived}, semconv.Decode
	case "receiveReq":
		kinds, details.Side = []event.Kind{event.Noted}, semconv.Prefill
	case "Enqueue":
		kinds, details.MayBeProbe = []event.Kind{event.Queued}, true
		if r.Is("status", "running") {
			kinds[0] = event.Ready
		}
	case "DecodeEnd":
		kinds = []event.Kind{event.Responded}
	case "httpRes":
		// Only a decode instance's ends the request. A streaming one comes before the first token.
		if r.Has("replyTokenSize=") {
			kinds = []event.Kind{event.Responded}
		}
	case "prefillRes", "ReqFinish":
		kinds = []event.Kind{event.Ended, event.Responded}
	case "RequestDispatch":
		kinds, details.Attributes = []event.Kind{event.Dispatched}, mindieAddresses(r)
	case "GenerateToken":
		if kinds = []event.Kind{event.Noted}; r.Is("IsLast", "true") {
			kinds[0] = event.Responded
		}
	default:
		t.addUnknown(r)
	}
	for _, kind := range kinds {
		e, err := t.addRequest(kind, r)
		if err != nil {
			return err
		}
		e.Details = details
		copyValue(e, measure.InputTokens, r, "recvTokenSize=")
		copyValue(e, measure.OutputTokens, r, "replyTokenSize=")
	}
	return nil
}

func mindieAddresses(r *row.Row) (attributes []event.Attribute) {
	for _, name := range [][2]string{{"PrefillAddress", semconv.PrefillAddress}, {"DecodeAddress", semconv.DecodeAddress}} {
		if address, ok := r.Bytes(name[0]); ok {
			attributes = append(attributes, event.Attribute{Key: name[1], Value: event.ShortText(address)})
		}
	}
	return attributes
}

func (t *Translator) mindieResponse(r *row.Row) error {
	kind := event.Delivered
	if last, _ := r.Number("endFlag"); last != 0 {
		kind = event.LastDelivered
	}
	e, err := t.addRequest(kind, r)
	if err == nil {
		e.Thread = r.Thread
	}
	return err
}

// addSchedulerList adds an event of one scheduler: a daemon has a thread for each
// data-parallel rank.
func (t *Translator) addSchedulerList(kind event.Kind, r *row.Row) (*event.Event, error) {
	e, err := t.addList(kind, r)
	e.Thread = r.Thread
	return e, err
}

func (t *Translator) mindieAllocate(r *row.Row) error {
	e, err := t.addSchedulerList(event.Admitted, r)
	if rank, ok := r.Number("scope#dp"); ok {
		e.Details = &event.Details{Rank: strconv.Itoa(int(rank))}
	}
	return err
}

func (t *Translator) mindieFreeBlocks(r *row.Row, key string, total float64) {
	free, ok := r.Number(key)
	if !ok {
		return
	}
	e := t.add(event.Load, r)
	e.Thread = r.Thread
	e.Values = make(measure.Values, 0, 2)
	e.Values.Set(measure.FreeBlocks, free)
	if total > 0 && free <= total {
		e.Values.Set(measure.CacheUsage, 1-free/total)
	}
}

func (t *Translator) mindieQueueLength(r *row.Row) {
	status, _ := r.Bytes("status")
	if queue, ok := mindieQueues[string(status)]; ok {
		e := t.add(event.Load, r)
		e.Thread = r.Thread
		copyValue(e, queue, r, "QueueSize=")
	}
}

var mindieQueues = map[string]measure.ID{"waiting": measure.Waiting, "running": measure.Running, "swapped": measure.Swapped}

func (t *Translator) mindieBatch(kind event.Kind, r *row.Row) error {
	batchType, typed := r.Number("batchType")
	if typed && batchType == batchDummy {
		return nil
	}
	e, err := t.addSchedulerList(kind, r)
	e.Members = t.changed(e.Members, func(m *event.Member) {
		// Here "iter" is the length of the output, and no count of steps.
		m.OutputLength, m.StepIndex = m.StepIndex, event.Unknown
		switch {
		case typed && batchType == batchPrefill:
			m.Work = event.Prefill
		case typed && batchType == batchDecode:
			m.Work = event.Decoding
		case m.OutputLength == 0:
			// Under SplitFuse every batch is of the mixed type, and every chunk has iter 0.
			m.Work = event.Chunk
		case m.Scheduled > event.MostDrafts:
			m.Work = event.Prefill
		default:
			m.Work = event.Decoding
		}
	})
	return err
}

// mindieForward keeps the rank and one request, by which the worker's scheduler is found.
func (t *Translator) mindieForward(r *row.Row) {
	role := event.Forward
	if r.Has("async") {
		role = event.ForwardAhead
	}
	e := t.addStage(role, r)
	e.Members, _ = t.lists.lead(r.Raw("rid"))
	if rank, ok := r.Bytes("dp_rank"); ok {
		e.Details = &event.Details{Rank: event.ShortText(rank)}
	}
}
