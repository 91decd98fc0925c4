package simulate

import (
	"container/list"
	"slices"

	"github.com/servingtrace/servingtrace/internal/engine"
)

// runningFirst is vLLM's scheduler.
//
// vLLM serves its running requests in order of admission, decoding or not. Here the decoders come first,
// which gives the same batch: a request is admitted only if those before it left some of the budget,
// and from then on they never ask for more.
type runningFirst struct {
	*replica
	// splitFuse makes it MindIE's scheduler with chunked prefill. That takes the blocks of a whole prompt
	// at once, and still admits in a pass that preempts. A preempted request is at the back of the queue
	// for one pass, and then in its place by arrival.
	splitFuse bool
	// fresh were preempted in this pass, and misplaced in the one before.
	fresh     []*job
	misplaced []*list.Element
}

func (p *runningFirst) choose(float64) {
	for p.decoders.needBlocks() > p.cache.free {
		p.preempt(p.victim())
	}
	budget := p.continuePrefills()
	p.addDecoders()
	if !p.preempted || p.splitFuse {
		p.admitWaiting(budget)
	}
	p.sortQueue()
}

func (p *runningFirst) victim() *job {
	if p.splitFuse && len(p.prefilling) == 0 && p.decoders.count() > 0 {
		return slices.MaxFunc(p.decoders.byEnd, byArrival)
	}
	return p.newest()
}

// sortQueue moves on the requests that splitFuse has preempted.
func (p *runningFirst) sortQueue() {
	for _, queued := range p.misplaced {
		if j := queued.Value.(*job); !j.running {
			p.waiting.Remove(queued)
			insertByArrival(&p.waiting, j)
		}
	}
	p.misplaced = p.misplaced[:0]
	for _, j := range p.fresh {
		p.misplaced = append(p.misplaced, p.waiting.PushBack(j))
	}
	p.fresh = p.fresh[:0]
}

// continuePrefills leaves the blocks that the decoders need, and returns what is left of the budget.
func (p *runningFirst) continuePrefills() (budget int) {
	used := 0
	for i := 0; i < len(p.prefilling); i++ {
		j := p.prefilling[i]
		tokens := p.chunkOf(j.lacks(), p.settings[engine.TokenBudget]-p.decoders.count()-used)
		if tokens <= 0 {
			break
		}
		for j.running && p.shortfall(j, j.computed+tokens) > p.cache.free-p.decoders.needBlocks() {
			p.preempt(p.victim())
		}
		if j.running {
			p.addChunk(j, tokens)
			used += tokens
		}
	}
	return p.settings[engine.TokenBudget] - p.decoders.count() - used
}

func (p *runningFirst) chunkOf(lacks, budget int) int {
	if limit := p.settings[engine.ChunkLimit]; limit > 0 {
		lacks = min(lacks, limit)
	}
	if lacks > budget && p.settings[engine.Chunking] == 0 {
		return 0
	}
	return min(lacks, budget)
}

// admitWaiting admits in order: nobody overtakes a request that does not fit.
func (p *runningFirst) admitWaiting(budget int) {
	for p.waiting.Len() > 0 && budget > 0 && p.admitted < p.settings[engine.BatchLimit] {
		j := p.waiting.Front().Value.(*job)
		length, h := j.Prompt+j.generated, p.cache.lookUp(j)
		known := h.blocks() * p.cache.blockSize
		if j.pulled {
			known = length - 1
		}
		tokens := p.chunkOf(length-known, budget)
		mustFit := known + tokens
		if p.splitFuse || p.settings[engine.WholePromptFits] != 0 {
			mustFit = length
		}
		if tokens == 0 || blocksFor(mustFit, p.cache.blockSize)-h.blocks() > p.cache.free-h.unused {
			return
		}
		p.admit(p.waiting.Front(), h)
		if p.splitFuse {
			p.grow(j, length)
		}
		p.addChunk(j, tokens)
		budget -= tokens
	}
}

func (p *runningFirst) startDecoding(j *job) { p.decoders.add(j) }

func (p *runningFirst) retire(j *job) { p.release(j) }

func (p *runningFirst) requeue(j *job) {
	if p.splitFuse {
		p.fresh = append(p.fresh, j)
	} else {
		p.waiting.PushFront(j)
	}
}
