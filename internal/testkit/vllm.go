package testkit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Epoch is when constructed recordings begin.
const Epoch = int64(1_790_000_000_000_000_000)

// At returns the time so many milliseconds after Epoch.
func At(ms float64) int64 { return Epoch + int64(ms*1e6) }

// Add appends a row, with times in milliseconds after Epoch.
func (p *Process) Add(name string, start, end float64, format string, args ...any) {
	p.Rows = append(p.Rows, Row{Name: name, Start: At(start), End: At(end), Thread: p.PID, Text: fmt.Sprintf(format, args...)})
}

// Without returns the process without the rows for which drop holds.
func (p Process) Without(drop func(Row) bool) Process {
	p.Rows = slices.DeleteFunc(slices.Clone(p.Rows), drop)
	return p
}

// Member is a request's part in a constructed step.
type Member struct {
	ID                                string
	Turn, Scheduled, Prompt, Computed int
}

// VLLM constructs the rows of a vLLM server. Times are milliseconds after Epoch.
type VLLM struct {
	Front, Engine, Worker Process
}

// NewVLLM returns an API server, its engine and one worker, without rows.
func NewVLLM() *VLLM {
	return &VLLM{
		Front:  Process{Host: "pod", PID: 10, Parent: 1},
		Engine: Process{Host: "pod", PID: 11, Parent: 10},
		Worker: Process{Host: "pod", PID: 12, Parent: 11},
	}
}

// Processes returns the three files' contents.
func (v *VLLM) Processes() []Process { return []Process{v.Front, v.Engine, v.Worker} }

func quoted(value any) string {
	text, _ := json.Marshal(value) // Strings and lists of them cannot fail.
	return string(text)
}

// Arrive adds a request's two arrival rows.
func (v *VLLM) Arrive(at float64, id string) {
	v.Front.Add("httpReq", at, at, `{"rid": %s, "type": 0}`, quoted(id))
	v.Front.Add("httpReq", at+0.05, at+0.05, `{"rid": %s, "type": 0}`, quoted(id))
}

// Queue adds a request's entry into a queue that then has a length.
func (v *VLLM) Queue(at float64, id string, length int) {
	v.Engine.Add("Enqueue", at, at, `{"rid": %s, "QueueSize=": %d, "scope#QueueName": "WAITING", "type": 0}`, quoted(id), length)
}

// Admit adds the rows of requests that leave the queue.
func (v *VLLM) Admit(at float64, running, waiting int, ids ...string) {
	v.Engine.Add("Enqueue", at, at, `{"rid": %s, "QueueSize=": %d, "scope#QueueName": "RUNNING", "type": 0}`, quoted(ids), running)
	v.Engine.Add("Dequeue", at, at, `{"rid": %s, "QueueSize=": %d, "scope#QueueName": "WAITING", "type": 0}`, quoted(ids), waiting)
}

// Preempt adds the rows of a preemption.
func (v *VLLM) Preempt(at float64, id string) {
	v.Free(at, id)
	v.Engine.Add("Enqueue", at, at, `{"rid": [%s], "QueueSize=": 1, "scope#QueueName": "WAITING", "type": 0}`, quoted(id))
}

// Step adds a scheduling pass of 1 ms from start, an execution until end, and the outputs 1 ms later.
func (v *VLLM) Step(start, end float64, members ...Member) {
	var listed, yielding []string
	for _, m := range members {
		listed = append(listed, fmt.Sprintf(`{"rid": %s, "iter": %d, "type": 0, "num_scheduled_tokens": %d, "num_prompt_tokens": %d, "num_computed_tokens": %d}`,
			quoted(m.ID), m.Turn, m.Scheduled, m.Prompt, m.Computed))
		if m.Computed+m.Scheduled >= m.Prompt {
			yielding = append(yielding, m.ID)
		}
	}
	list := strings.Join(listed, ", ")
	v.Engine.Add("batchFrameworkProcessing", start, start+1, `{"type": 2, "rid": [%s], "batch_type": "Decode"}`, list)
	v.Engine.Add("modelExec", start+1, end, `{"rid": [%s], "batch_type": "Decode", "type": 2}`, list)
	if yielding != nil {
		v.Front.Add("detokenize", end+1, end+1, `{"rid": %s, "type": 0}`, quoted(yielding))
	}
}

// CacheStatus adds a row that says that a tenth of the KV cache is in use.
func (v *VLLM) CacheStatus(at float64) {
	v.Engine.Add("KVCacheStatus", at, at, `{"TotalBlocks=": 10, "FreeBlocks=": 9, "UsagePercent=": 0.1, "type": 0}`)
}

// Free adds the engine's release of a request.
func (v *VLLM) Free(at float64, id string) {
	v.Engine.Add("Free", at, at, `{"rid": %s, "deviceBlock=": 9, "UsagePercent=": 0.1, "type": 0}`, quoted(id))
}

// Complete adds a request's release, and its response 2 ms later.
func (v *VLLM) Complete(at float64, id string) {
	v.Free(at, id)
	v.Front.Add("httpRes", at+2, at+2, `{"rid": %s, "recvTokenSize=": 8, "replyTokenSize=": null, "type": 0}`, quoted(id))
}

// Serve adds a whole request with a prompt of 8 that runs alone, in steps of 10 ms
// from 5 ms after its arrival. It returns the end of its last step.
func (v *VLLM) Serve(at float64, frontID, engineID string, tokens int) float64 {
	v.Arrive(at, frontID)
	v.Queue(at+2, engineID, 1)
	v.Admit(at+5.5, 1, 0, engineID)
	v.CacheStatus(at + 5.6)
	v.Step(at+5, at+15, Member{engineID, 0, 8, 8, 0})
	end := at + 15
	for turn := 1; turn < tokens; turn++ {
		v.CacheStatus(end + 0.6)
		v.Step(end, end+10, Member{engineID, turn, 1, 8, 7 + turn})
		end += 10
	}
	v.Complete(end+0.1, engineID)
	return end
}
