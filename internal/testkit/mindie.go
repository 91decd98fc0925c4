package testkit

import (
	"fmt"
	"strings"
)

// The threads of a constructed MindIE daemon. Each rank has a scheduler and a reply thread.
const (
	endpointThread  = 100
	schedulerThread = 200
	replyThread     = 300
)

// MindIE constructs the rows of a MindIE daemon with one worker for each
// data-parallel rank. Times are milliseconds after Epoch, and ids are not escaped.
type MindIE struct {
	Daemon  Process
	Workers []Process
}

// NewMindIE returns a daemon and its workers, without rows.
func NewMindIE(ranks int) *MindIE {
	m := &MindIE{Daemon: Process{Host: "npu", PID: 20, Parent: 1, Meta: map[string]string{"npuBlockNum": "1000"}}}
	for rank := range ranks {
		m.Workers = append(m.Workers, Process{Host: "npu", PID: int64(21 + rank), Parent: 20})
	}
	return m
}

// Processes returns the files' contents.
func (m *MindIE) Processes() []Process { return append([]Process{m.Daemon}, m.Workers...) }

func (m *MindIE) add(thread int, name string, start, end float64, format string, args ...any) {
	m.Daemon.Add(name, start, end, format, args...)
	m.Daemon.Rows[len(m.Daemon.Rows)-1].Thread = int64(thread)
}

// Arrive adds the rows of a request with a prompt of 8, until it is queued 1 ms later.
func (m *MindIE) Arrive(at float64, id string) {
	m.add(endpointThread, "encode", at+0.1, at+0.8, `{"rid":"%s","type":2,"recvTokenSize=":8}`, id)
	m.add(endpointThread, "httpReq", at, at+0.9, `{"type":2,"rid":"%s"}`, id)
	m.add(endpointThread, "Enqueue", at+1, at+1, `{"rid":"%s","QueueSize=":1,"status":"waiting","type":3}`, id)
}

// Step adds a step of a rank whose result is ready at end. Turn is a member's
// iter, and a step of requests with Turn 0 is a prefill.
func (m *MindIE) Step(rank int, start, end float64, members ...Member) {
	scheduler, reply, worker := schedulerThread+rank, replyThread+rank, &m.Workers[rank]
	var listed, named []string
	for _, member := range members {
		listed = append(listed, fmt.Sprintf(`{"rid":"%s","iter":%d,"num_scheduled_tokens=":%d}`, member.ID, member.Turn, member.Scheduled))
		named = append(named, fmt.Sprintf(`{"rid": %s}`, quoted(member.ID)))
		m.add(scheduler, map[bool]string{true: "Allocate", false: "AppendSlot"}[member.Turn == 0], start+0.1, start+0.1,
			`{"rid":"%s","deviceBlock=":750,"scope#dp":%d,"type":3}`, member.ID, rank)
	}
	list := strings.Join(listed, ",")
	m.add(scheduler, "BatchSchedule", start, start+0.5, `{"type":2,"rid":[%s],"batchType":%d}`, list, min(members[0].Turn, 1))
	m.add(scheduler, "Execute", start+1, start+1.1, `{"type":2,"rid":[%s]}`, list)
	worker.Add("preprocess", start+1.2, start+1.5, `{"type": 2}`)
	worker.Add("forward", start+1.5, end-1, `{"type": 2, "rid": [%s]}`, strings.Join(named, ", "))
	worker.Add("sample", end-1, end-0.5, `{"type": 2}`)
	worker.Add("postprocess", end-0.5, end, `{"type": 2}`)
	m.add(reply, "deserializeResponses", end+0.1, end+0.2, `{"type":2}`)
	for _, member := range members {
		for _, name := range []string{"ConvertOutputToResponse", "HandleGreedySampling", "HandleResponse"} {
			m.add(reply, name, end+0.2, end+0.3, `{"type":2}`)
		}
		m.add(reply, "sendResponse", end+0.3, end+0.3, `{"rid":"%s","endFlag":0,"type":3}`, member.ID)
		m.add(endpointThread, "decode", end+0.3, end+0.4, `{"rid":"%s","type":2}`, member.ID)
	}
}

// Complete makes a request's latest response its last, and adds the end of its generation.
func (m *MindIE) Complete(at float64, id string, tokens int) {
	for i := len(m.Daemon.Rows) - 1; i >= 0; i-- {
		if r := &m.Daemon.Rows[i]; r.Name == "sendResponse" && strings.HasPrefix(r.Text, `{"rid":"`+id+`",`) {
			r.Text = strings.Replace(r.Text, `"endFlag":0`, `"endFlag":1`, 1)
			break
		}
	}
	m.add(endpointThread, "DecodeEnd", at, at, `{"rid":"%s","replyTokenSize=":%d,"type":3}`, id, tokens)
}

// Serve adds whole requests that run together on a rank, in steps of a length
// from 2 ms after their arrival. It returns the end of the last step.
func (m *MindIE) Serve(rank int, at, length float64, tokens int, ids ...string) (end float64) {
	for _, id := range ids {
		m.Arrive(at, id)
	}
	for turn := range tokens {
		members := make([]Member, len(ids))
		for i, id := range ids {
			members[i] = Member{ID: id, Turn: turn, Scheduled: max(1, 8*(1-turn))}
		}
		start := at + 2 + float64(turn)*length
		end = start + length - 1
		m.Step(rank, start, end, members...)
	}
	for _, id := range ids {
		m.Complete(end+0.5, id, tokens)
	}
	return end
}
