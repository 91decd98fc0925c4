// Package busy simulates a busy vLLM, and writes what the recorder's first version would have recorded.
// Prompts and outputs have log-normal lengths, and each prefill stalls the rest of the batch.
package busy

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Load describes the traffic. The server is saturated: a request that leaves is replaced at once.
type Load struct {
	Seed uint64
	// Ranks is the number of schedulers, and Batch the most requests in a step of each.
	Ranks, Batch int
	// Waiting is how many more requests each scheduler keeps in its queue.
	Waiting int
	// MeanTokens is the mean length of prompts, and of outputs.
	MeanTokens float64
	// Live writes each step when it is due, from now on. Otherwise the load has just ended.
	Live bool
	// Duration is how long requests keep coming, unless Stop, if set, ends that sooner.
	Duration time.Duration
	Stop     func() bool
	// Cut ends the recording then, with requests still open.
	Cut bool
}

// Usual is an ordinary busy server: about 25 requests and 53 steps a second.
func Usual(seed uint64, duration time.Duration) Load {
	return Load{Seed: seed, Ranks: 1, Batch: 256, MeanTokens: 500, Duration: duration}
}

const (
	stepTime        = 13 * time.Millisecond
	prefillPerToken = 25 * time.Microsecond
	tokensPerStep   = 8192
	frontEndPID     = 100
)

// Write records the load into a folder, and returns how many requests came.
func (l Load) Write(dir string) (requests int, err error) {
	start := time.Now()
	if !l.Live {
		start = start.Add(-l.Duration - time.Minute)
	}
	run := fmt.Sprintf("%s_%08x", start.UTC().Format("20060102T150405Z"), uint32(l.Seed))
	front := &stream{dir: dir, run: run, pid: frontEndPID}
	streams := []*stream{front}
	var ranks []*rank
	for i := range l.Ranks {
		engine := &stream{dir: dir, run: run, pid: frontEndPID + 1 + i}
		streams = append(streams, engine)
		ranks = append(ranks, &rank{Load: l, random: rand.New(rand.NewPCG(l.Seed, uint64(i))), now: start, front: front, engine: engine})
	}
	for arriving := true; len(ranks) > 0 && (arriving || !l.Cut); {
		next := slices.MinFunc(ranks, func(a, b *rank) int { return a.now.Compare(b.now) })
		if l.Live {
			time.Sleep(time.Until(next.now))
		}
		arriving = arriving && next.now.Sub(start) < l.Duration && (l.Stop == nil || !l.Stop())
		next.finishStep()
		if arriving {
			requests += next.fillQueue()
		}
		if !next.beginStep() {
			ranks = slices.DeleteFunc(ranks, func(r *rank) bool { return r == next })
		}
		if l.Live {
			err = errors.Join(err, front.flush(), next.engine.flush())
		}
	}
	for _, s := range streams {
		err = errors.Join(err, s.close())
	}
	return requests, err
}

// rank is one scheduler.
type rank struct {
	Load
	random        *rand.Rand
	front, engine *stream
	// now is when the step under way ends, and handedOver when it began, or zero.
	now        time.Time
	handedOver int64

	waiting, running []*request
	lastRef          int
}

type request struct {
	ref            int
	id             string
	prompt, output int
	steps          int
}

func (r *rank) length() int {
	const sigma = 0.8
	return 1 + min(int(r.MeanTokens*math.Exp(sigma*r.random.NormFloat64()-sigma*sigma/2)), tokensPerStep-1)
}

func (r *rank) fillQueue() (added int) {
	for now := r.now.UnixNano(); len(r.waiting)+len(r.running) < r.Batch+r.Waiting; added++ {
		r.lastRef++
		id := fmt.Sprintf("cmpl-%016x%016x-0", r.random.Uint64(), r.random.Uint64())
		next := &request{ref: r.lastRef, id: id, prompt: r.length(), output: r.length()}
		r.front.line(now, `"arrived","start":%d,"id":%q,"n":1`, now-1e6, id)
		r.engine.line(now+1e3, `"queued","id":%q,"prompt":%d,"model":"busy","max_tokens":%d`, id, next.prompt, next.output)
		r.waiting = append(r.waiting, next)
	}
	return added
}

// beginStep reports false if there is nothing to run.
func (r *rank) beginStep() bool {
	var names, tokens, refs, computed []byte
	if r.engine.endFullPart() {
		// Each part names its members afresh.
		for _, member := range r.running {
			names = fmt.Appendf(withComma(names), "[%d,%q,%d,%d]", member.ref, member.id, member.prompt, member.steps)
		}
	}
	prefill := 0
	for len(r.waiting) > 0 && len(r.running) < r.Batch && prefill+r.waiting[0].prompt <= tokensPerStep {
		next := r.waiting[0]
		r.waiting, r.running = r.waiting[1:], append(r.running, next)
		prefill += next.prompt
		names = fmt.Appendf(withComma(names), "[%d,%q,%d,0]", next.ref, next.id, next.prompt)
		tokens = appendNumber(tokens, next.prompt)
	}
	if len(r.running) == 0 {
		return false
	}
	for _, member := range r.running {
		refs = appendNumber(refs, member.ref)
		computed = appendNumber(computed, min(member.steps, 1)*(member.prompt+member.steps-1))
	}
	began := r.now.UnixNano() + 2e3
	r.handedOver = began + 300e3
	r.engine.line(r.handedOver, `"scheduled","start":%d,"waiting":%d,"running":%d,"kv":0.5,"names":[%s],"tokens":[%s],"refs":[%s],"computed":[%s]`,
		began, len(r.waiting), len(r.running), names, tokens, refs, computed)
	cost := float64(stepTime+time.Duration(prefill)*prefillPerToken) * math.Exp(0.02*r.random.NormFloat64())
	r.now = time.Unix(0, r.handedOver+int64(cost))
	return true
}

func (r *rank) finishStep() {
	if r.handedOver == 0 {
		return
	}
	now := r.now.UnixNano()
	r.engine.line(now, `"executed","start":%d`, r.handedOver)
	r.running = slices.DeleteFunc(r.running, func(member *request) bool {
		if member.steps++; member.steps < member.output {
			return false
		}
		r.engine.line(now, `"finished","id":%q,"reason":"length","output":%d`, member.id, member.output)
		r.front.line(now, `"responded","id":%q,"reason":"length","output":%d`, member.id, member.output)
		return true
	})
}
