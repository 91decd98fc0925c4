//go:build e2e && linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

const (
	batchSize = 256
	stepTime  = 20 * time.Millisecond
)

type loadRequest struct {
	id                   string
	prompt, output, turn int
}

// load makes the rows of a saturated vLLM, with every row and member list that
// the recordings show for a step. No recording has batches this large.
type load struct {
	random        *rand.Rand
	running       []*loadRequest
	front, engine []testkit.Row
	// now is when the next step begins.
	now       time.Time
	completed int
}

// add appends a row, with times in microseconds from the step's beginning.
func (l *load) add(rows *[]testkit.Row, name string, start, end int64, format string, args ...any) {
	at := l.now.UnixNano()
	*rows = append(*rows, testkit.Row{Name: name, Start: at + start*1e3, End: at + end*1e3, Thread: 1, Text: fmt.Sprintf(format, args...)})
}

// list joins what format gives for each request.
func list(requests []*loadRequest, format func(*loadRequest) string) string {
	items := make([]string, len(requests))
	for i, r := range requests {
		items[i] = format(r)
	}
	return strings.Join(items, ", ")
}

func quotedID(r *loadRequest) string { return `"` + r.id + `"` }

func member(r *loadRequest) string {
	kind, scheduled, computed := 1, 1, r.prompt+r.turn-1
	if r.turn == 0 {
		kind, scheduled, computed = 0, r.prompt, 0
	}
	return fmt.Sprintf(`{"rid": "%s", "iter": %d, "type": %d, "num_scheduled_tokens": %d, "num_prompt_tokens": %d, "num_computed_tokens": %d}`,
		r.id, r.turn, kind, scheduled, r.prompt, computed)
}

func (l *load) step() {
	l.admit()
	ids, members := list(l.running, quotedID), list(l.running, member)
	l.add(&l.engine, "KVCacheStatus", 900, 900,
		`{"rid": [%s], "TotalBlocks=": 65536, "UsedBlocks=": 16384, "FreeBlocks=": 49152, "UsagePercent=": 0.25, "AllocatedBlocks=": 6, "type": 0}`, ids)
	l.add(&l.engine, "batchFrameworkProcessing", 500, 1000, `{"type": 2, "rid": [%s], "batch_type": "Decode"}`, members)
	l.add(&l.engine, "_update_states", 1300, 1400, `{"type": 2}`)
	l.add(&l.engine, "_prepare_inputs", 1450, 1900, `{"type": 2}`)
	l.add(&l.engine, "prepare input", 1250, 2000, `{"type": 2}`)
	l.add(&l.engine, "forward", 2100, 15000, `{"type": 2, "rid": [%s]}`, ids)
	l.add(&l.engine, "computing_logits", 15200, 16000, `{"type": 2}`)
	l.add(&l.engine, "post process", 15100, 16100, `{"type": 2}`)
	l.add(&l.engine, "sample", 16200, 18800, `{"type": 2}`)
	l.add(&l.engine, "modelRunnerExec", 1200, 18900, `{"rid": [%s], "type": 2, "spec_decode_accepted_by_req": {%s}}`,
		list(l.running, func(r *loadRequest) string { return `{"rid": "` + r.id + `"}` }),
		list(l.running, func(r *loadRequest) string { return `"` + r.id + `": 0` }))
	l.add(&l.engine, "modelExec", 1100, 19000, `{"rid": [%s], "batch_type": "Decode", "type": 2, "batch_size": %d}`, members, batchSize)
	l.add(&l.front, "detokenize", 19500, 19500, `{"rid": [%s], "type": 0}`, ids)
	l.running = slices.DeleteFunc(l.running, l.advance)
	l.now = l.now.Add(stepTime)
}

// admit fills the batch with requests of 100 to 400 output tokens: about 50 a second.
func (l *load) admit() {
	var arrived []*loadRequest
	for len(l.running)+len(arrived) < batchSize {
		r := &loadRequest{
			id:     fmt.Sprintf("chatcmpl-%016x%016x", l.random.Uint64(), l.random.Uint64()),
			prompt: 50 + l.random.IntN(950), output: 100 + l.random.IntN(301),
		}
		arrived = append(arrived, r)
		for _, name := range []string{"httpReq", "tokenize", "httpReq", "tokenize"} {
			l.add(&l.front, name, 0, 0, `{"rid": "%s", "type": 0}`, r.id)
		}
		l.add(&l.engine, "Enqueue", 400, 400, `{"rid": "%s", "QueueSize=": %d, "scope#QueueName": "WAITING", "type": 0}`, r.id, len(arrived))
	}
	if arrived == nil {
		return
	}
	for _, r := range arrived {
		l.add(&l.engine, "CacheHitRate", 600, 600, `{"rid": "%s", "hitCache": 0.0, "type": 0}`, r.id)
	}
	ids := list(arrived, quotedID)
	l.add(&l.engine, "Enqueue", 700, 700, `{"rid": [%s], "QueueSize=": %d, "scope#QueueName": "RUNNING", "type": 0}`, ids, batchSize)
	l.add(&l.engine, "Dequeue", 800, 800, `{"rid": [%s], "QueueSize=": 0, "scope#QueueName": "WAITING", "type": 0}`, ids)
	l.running = append(l.running, arrived...)
}

// advance counts a request's token, and reports whether that was its last.
func (l *load) advance(r *loadRequest) bool {
	if r.turn++; r.turn < r.output {
		return false
	}
	l.add(&l.engine, "Free", 19200, 19200, `{"rid": "%s", "deviceBlock=": 49152, "UsagePercent=": 0.25, "type": 0}`, r.id)
	l.add(&l.front, "httpRes", 19900, 19900, `{"rid": "%s", "recvTokenSize=": %d, "replyTokenSize=": %d, "type": 0}`, r.id, r.prompt, r.output-1)
	l.completed++
	return true
}
