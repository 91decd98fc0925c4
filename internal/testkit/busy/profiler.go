package busy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// commitRows is how many rows a process gathers before it writes them.
const commitRows = 10_000

// databases writes the rows of some processes as msServiceProfiler does. It is for one rank.
type databases struct {
	dir       string
	processes []*testkit.Process
	writers   []*testkit.Writer
	err       error
}

// milliseconds converts a time for testkit.
func milliseconds(at int64) float64 { return float64(at-testkit.Epoch) / 1e6 }

func (d *databases) scheduled(r *rank) {
	for _, p := range d.processes {
		if len(p.Rows) >= commitRows {
			_ = d.flush(r) // Closing reports the error.
		}
	}
}

func (d *databases) flush(*rank) error {
	for i, p := range d.processes {
		if d.err == nil && i == len(d.writers) {
			writer, err := p.Create(d.dir)
			if d.err = err; err == nil {
				d.writers = append(d.writers, writer)
			}
		}
		if d.err == nil {
			d.err = d.writers[i].Append(p.Rows...)
		}
		p.Rows = p.Rows[:0]
	}
	return d.err
}

func (d *databases) close() error {
	err := d.flush(nil)
	for _, writer := range d.writers {
		err = errors.Join(err, writer.Conn.Close())
	}
	return err
}

func membersOf(requests []*request) (members []testkit.Member) {
	for _, m := range requests {
		member := testkit.Member{ID: m.id, Turn: m.steps, Scheduled: 1, Prompt: m.prompt, Computed: m.computed()}
		if m.steps == 0 {
			member.Scheduled = m.prompt
		}
		members = append(members, member)
	}
	return members
}

// execution returns the step under way in milliseconds, less a moment at its end for what follows it.
func (r *rank) execution() (start, end float64) {
	return milliseconds(r.began), milliseconds(r.now.UnixNano()) - 0.6
}

// prefillApart gives the step under way as one that prefills and one that decodes, for an engine that does not mix them.
func (r *rank) prefillApart(step func(start, end float64, batch []*request)) {
	start, end := r.execution()
	decoding := r.running[:len(r.running)-len(r.joined)]
	if len(r.joined) == 0 || len(decoding) == 0 {
		step(start, end, r.running)
		return
	}
	prefilled := max(start+3, end-stepTime.Seconds()*1000)
	step(start, prefilled, r.joined)
	step(prefilled+0.6, end, decoding)
}

type vllmProfiler struct {
	databases
	rows *testkit.VLLM
}

func newVLLMProfiler(dir string) *vllmProfiler {
	v := testkit.NewVLLM()
	return &vllmProfiler{databases{dir: dir, processes: []*testkit.Process{&v.Front, &v.Engine, &v.Worker}}, v}
}

func (v *vllmProfiler) arrived(r *rank, next *request) {
	v.rows.Arrive(milliseconds(next.arrival), next.id)
	v.rows.Queue(milliseconds(r.now.UnixNano()), next.id, len(r.waiting))
}

func (v *vllmProfiler) executed(r *rank) {
	start, end := r.execution()
	if len(r.joined) > 0 {
		v.rows.Admit(start+0.5, len(r.running), len(r.waiting), idsOf(r.joined)...)
	}
	v.rows.Step(start, end, membersOf(r.running)...)
	v.rows.CacheStatus(start + 0.6)
	v.rows.Worker.Add("prepare input", start+1.1, start+2, `{"type": 2}`)
	v.rows.Worker.Add("forward", start+2, end-2, `{"type": 2}`)
	v.rows.Worker.Add("post process", end-2, end-1.5, `{"type": 2}`)
	v.rows.Worker.Add("sample", end-1.5, end-0.1, `{"type": 2}`)
}

func (v *vllmProfiler) finished(r *rank, member *request) {
	_, end := r.execution()
	v.rows.Complete(end+0.1, member.id)
}

type mindieProfiler struct {
	databases
	rows *testkit.MindIE
}

func newMindIEProfiler(dir string) *mindieProfiler {
	m := testkit.NewMindIE(1)
	return &mindieProfiler{databases{dir: dir, processes: []*testkit.Process{&m.Daemon, &m.Workers[0]}}, m}
}

func (m *mindieProfiler) arrived(_ *rank, next *request) {
	m.rows.Arrive(milliseconds(next.arrival), next.id)
}

func (m *mindieProfiler) executed(r *rank) {
	r.prefillApart(func(start, end float64, batch []*request) { m.rows.Step(0, start, end, membersOf(batch)...) })
}

func (m *mindieProfiler) finished(r *rank, member *request) {
	_, end := r.execution()
	m.rows.Complete(end+0.5, member.id, member.output)
}

type sglangProfiler struct {
	databases
	front, scheduler *testkit.Process
}

func newSGLangProfiler(dir string) *sglangProfiler {
	front, scheduler := &testkit.Process{Host: "pod", PID: 10, Parent: 1}, &testkit.Process{Host: "pod", PID: 11, Parent: 10}
	return &sglangProfiler{databases{dir: dir, processes: []*testkit.Process{front, scheduler}}, front, scheduler}
}

func (s *sglangProfiler) arrived(r *rank, next *request) {
	at := milliseconds(next.arrival)
	s.front.Add("httpReq", at, at, `{"rid": %q, "bootstrap_room": null, "type": 0}`, next.id)
	s.front.Add("send_to_scheduler.dispatch", at+0.4, at+0.6, `{"type": 2, "rid": %q}`, next.id)
	s.scheduler.Add("Enqueue", at+0.9, at+0.9, `{"rid": %q, "scope#QueueName": "WAITING", "type": 0}`, next.id)
	s.scheduler.Add("Queue", at+0.95, at+0.95, `{"QueueSize=": %d, "scope#QueueName": "WAITING", "type": 0}`, len(r.waiting))
}

func (s *sglangProfiler) executed(r *rank) { r.prefillApart(s.step) }

func (s *sglangProfiler) step(start, end float64, members []*request) {
	kind := "decode"
	if members[0].steps == 0 {
		kind = "prefill"
		for _, m := range members {
			s.scheduler.Add("HitCache", start+0.1, start+0.1, `{"hitRate=": "0.0", "rid": %q, "type": 0}`, m.id)
		}
	}
	batch := fmt.Sprintf(`{"type": 2, "rid": ["%s"], "batch_type": %q}`, strings.Join(idsOf(members), `", "`), kind)
	s.scheduler.Add("allocate", start+0.2, start+0.2, `{"FreeBlocks=": 16378, "fullEvictableSize=": 0, "type": 0}`)
	s.scheduler.Add("batchFrameworkProcessing", start, start+0.3, "%s", batch)
	for i, stage := range []string{"preprocess", "forward", "sample"} {
		s.scheduler.Add(stage, start+0.5+0.3*float64(i), start+0.75+0.3*float64(i), `{"type": 2}`)
	}
	s.scheduler.Add("modelExec", start+0.4, start+1.4, "%s", batch)
	s.scheduler.Add("postprocess", start+1.5, end, "%s", batch)
	for _, m := range members {
		s.front.Add("httpRes", end+0.3, end+0.3, `{"stream": true, "rid": %q, "type": 0}`, m.id)
	}
}

func (s *sglangProfiler) finished(r *rank, member *request) {
	_, end := r.execution()
	s.scheduler.Add("DecodeEnd", end-1, end-0.1,
		`{"type": 2, "rid": %q, "recvTokenSize=": %d, "replyTokenSize=": %d}`, member.id, member.prompt, member.output)
}

func idsOf(requests []*request) (ids []string) {
	for _, r := range requests {
		ids = append(ids, r.id)
	}
	return ids
}
