package busy

import (
	"errors"
	"fmt"
	"time"
)

const (
	frontEndPID = 100
	// wholeEvery is how often version 2 lists a whole batch.
	wholeEvery = 256
)

// recorder writes the lines of docs/recorder-format.md.
type recorder struct {
	version1   bool
	front      *stream
	schedulers []*scheduler
}

// scheduler is a rank's stream.
type scheduler struct {
	stream
	lastRef int
	// wholeAt is the step that must next list its whole batch.
	wholeAt int
}

func newRecorder(l Load, dir string, start time.Time) *recorder {
	w := &recorder{version1: l.Format == RecorderV1}
	run := fmt.Sprintf("%s_%08x", start.UTC().Format("20060102T150405Z"), uint32(l.Seed))
	header := `"engine":"vllm","host":"busy","version":2`
	if w.version1 {
		header = `"engine":"vllm","host":"busy","version":1`
	}
	w.front = &stream{dir: dir, run: run, pid: frontEndPID, header: header}
	if !w.version1 {
		header += fmt.Sprintf(`,"settings":{"max-num-seqs":%d,"max-num-batched-tokens":%d,"async-scheduling":false}`,
			l.Batch, tokensPerStep)
	}
	for i := range l.Ranks {
		s := &scheduler{stream: stream{dir: dir, run: run, pid: frontEndPID + 1 + i, header: header}}
		if l.Ranks > 1 {
			s.header += fmt.Sprintf(`,"rank":%d`, i)
		}
		w.schedulers = append(w.schedulers, s)
	}
	return w
}

func (w *recorder) arrived(r *rank, next *request) {
	s, now := w.schedulers[r.index], r.now.UnixNano()
	details := fmt.Sprintf(`"id":%q,"prompt":%d,"model":"busy","max_tokens":%d`, next.id, next.prompt, next.output)
	if w.version1 {
		w.front.line(now, `"arrived","start":%d,"id":%q,"n":1`, next.arrival, next.id)
		s.line(now+1e3, `"queued",%s`, details)
		return
	}
	s.number(next)
	w.front.line(now, `"arrived","id":%q,"start":%d,"http":%d,"n":1`, next.id, next.arrival, next.arrival)
	s.line(now+1e3, `"queued","ref":%d,%s,"since_arrival":%d`, next.ref, details, now+1e3-next.arrival)
}

// number gives a request a number in the current part.
func (s *scheduler) number(r *request) {
	s.lastRef++
	r.ref, r.part = s.lastRef, s.earlierParts+1
}

func (w *recorder) scheduled(r *rank) {
	s := w.schedulers[r.index]
	if s.endFullPart() {
		s.lastRef, s.wholeAt = 0, 0
	}
	var members string
	if w.version1 || r.steps >= s.wholeAt {
		s.wholeAt = r.steps + wholeEvery
		members = s.members("refs", r.running)
	} else if len(r.joined) > 0 {
		members = s.members("joined", r.joined)
	}
	var tokens []byte
	for _, member := range r.joined {
		tokens = appendNumber(tokens, member.prompt)
	}
	if tokens != nil {
		members += fmt.Sprintf(`,"tokens":[%s]`, tokens)
	}
	load := fmt.Sprintf(`"waiting":%d,"running":%d,"kv":0.5000`, len(r.waiting), len(r.running))
	if w.version1 {
		s.line(r.handedOver, `"scheduled","start":%d,%s%s`, r.began, load, members)
		return
	}
	context := 0
	for _, member := range r.running {
		context += member.computed()
	}
	s.line(r.handedOver, `"scheduled","step":%d,"took":%d,"context":%d,%s%s`, r.steps, r.handedOver-r.began, context, load, members)
}

// members returns the fields that list requests under a key, and name those that this part does not know yet.
func (s *scheduler) members(key string, list []*request) string {
	var names, refs, computed []byte
	for _, member := range list {
		if member.part != s.earlierParts+1 {
			s.number(member)
			names = fmt.Appendf(withComma(names), "[%d,%q,%d,%d]", member.ref, member.id, member.prompt, member.steps)
		}
		refs = appendNumber(refs, member.ref)
		computed = appendNumber(computed, member.computed())
	}
	if names != nil {
		names = fmt.Appendf(nil, `,"names":[%s]`, names)
	}
	return fmt.Sprintf(`%s,%q:[%s],"computed":[%s]`, names, key, refs, computed)
}

func (w *recorder) executed(r *rank) {
	s, now := w.schedulers[r.index], r.now.UnixNano()
	if w.version1 {
		s.line(now, `"executed","start":%d`, r.handedOver)
		return
	}
	const host = 2_000_000
	took := now - r.handedOver
	s.line(now, `"executed","took":%d,"host":%d,"device":%d,"launch":0`, took, host, took-host/2)
}

func (w *recorder) finished(r *rank, member *request) {
	s, now := w.schedulers[r.index], r.now.UnixNano()
	end := fmt.Sprintf(`"reason":"length","output":%d`, member.output)
	if w.version1 {
		s.line(now, `"finished","id":%q,%s`, member.id, end)
		w.front.line(now, `"responded","id":%q,%s`, member.id, end)
		return
	}
	const blockSize = 16
	if cached := member.computed() / blockSize * blockSize; cached > 0 {
		// No two requests share a prefix, so each is a sequence of its own.
		s.line(now, `"finished","ref":%d,%s,"prefix":"%s:%d"`, member.ref, end, member.id[len("cmpl-"):][:12], cached)
	} else {
		s.line(now, `"finished","ref":%d,%s`, member.ref, end)
	}
	w.front.line(now, `"responded","id":%q,%s,"first":%d,"lag":500000`, member.id, end, member.firstToken)
}

func (w *recorder) flush(r *rank) error {
	return errors.Join(w.front.flush(), w.schedulers[r.index].flush())
}

func (w *recorder) close() error {
	err := w.front.close()
	for _, s := range w.schedulers {
		err = errors.Join(err, s.close())
	}
	return err
}
