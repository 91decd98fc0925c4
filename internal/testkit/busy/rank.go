package busy

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	stepTime        = 13 * time.Millisecond
	prefillPerToken = 25 * time.Microsecond
	tokensPerStep   = 8192
)

// rank is one scheduler.
type rank struct {
	Load
	index  int
	random *rand.Rand
	out    recording

	// steps counts those begun. The step under way was scheduled from began to handedOver, and ends at now.
	steps             int
	began, handedOver int64
	now               time.Time
	nextArrival       int64

	waiting, running []*request
	// joined is the end of running: the members that prefill in the step under way.
	joined []*request
}

type request struct {
	id             string
	prompt, output int
	// steps counts the steps that have given it a token.
	steps int
	// When it came, when its first step began, and when that ended.
	arrival, admission, firstToken int64
	// ref is its number in a part of the recorder's files.
	ref, part int
}

// computed returns the tokens that are in the cache before the request's next step.
func (r *request) computed() int {
	if r.steps == 0 {
		return 0
	}
	return r.prompt + r.steps - 1
}

func (r *rank) length() int {
	const sigma = 0.8
	return 1 + min(int(r.MeanTokens*math.Exp(sigma*r.random.NormFloat64()-sigma*sigma/2)), tokensPerStep-1)
}

func (r *rank) fillQueue() (added int) {
	for ; r.Rate == 0 && len(r.waiting)+len(r.running) < r.Batch+r.Waiting; added++ {
		r.arrive(r.now.UnixNano() - 1e6)
	}
	for ; r.Rate > 0; added++ {
		r.nextArrival = cmp.Or(r.nextArrival, r.now.UnixNano())
		if due := time.Unix(0, r.nextArrival+1e6); due.After(r.now) {
			if len(r.waiting)+len(r.running) > 0 {
				break
			}
			r.now = due
		}
		r.arrive(r.nextArrival)
		r.nextArrival += int64(r.random.ExpFloat64() / r.Rate * 1e9)
	}
	return added
}

func (r *rank) arrive(at int64) {
	id := fmt.Sprintf("cmpl-%016x%016x-0", r.random.Uint64(), r.random.Uint64())
	next := &request{id: id, prompt: r.length(), output: r.length(), arrival: at}
	r.waiting = append(r.waiting, next)
	r.out.arrived(r, next)
	if r.Arrived != nil {
		r.Arrived(id)
	}
}

// beginStep reports false if there is nothing to run.
func (r *rank) beginStep() bool {
	r.began = r.now.UnixNano() + 2e3
	staying, prefill := len(r.running), 0
	for len(r.waiting) > 0 && len(r.running) < r.Batch && prefill+r.waiting[0].prompt <= tokensPerStep {
		next := r.waiting[0]
		r.waiting, r.running = r.waiting[1:], append(r.running, next)
		next.admission = r.began
		prefill += next.prompt
	}
	if len(r.running) == 0 {
		return false
	}
	r.steps++
	r.joined, r.handedOver = r.running[staying:], r.began+300e3
	cost := float64(stepTime+time.Duration(prefill)*prefillPerToken) * math.Exp(0.02*r.random.NormFloat64())
	r.now = time.Unix(0, r.handedOver+int64(cost))
	r.out.scheduled(r)
	return true
}

func (r *rank) finishStep() {
	if r.steps == 0 {
		return
	}
	for _, member := range r.joined {
		member.firstToken = r.now.UnixNano()
	}
	r.out.executed(r)
	r.running = slices.DeleteFunc(r.running, func(member *request) bool {
		if member.steps++; member.steps < member.output {
			return false
		}
		r.out.finished(r, member)
		return true
	})
}
