package simulate

import (
	"cmp"
	"container/list"
	"slices"

	"github.com/servingtrace/servingtrace/internal/engine"
)

// These are MindIE's constants and defaults.
const (
	// decodeReserve is the share of the KV cache below which no prefill begins.
	decodeReserve = 0.05
	// queueDelay is how long a request waits for others to join its prefill, even on an idle server.
	queueDelay = 0.005
	// firstTokenPatience is how long a request waits for blocks before a running one is preempted for it.
	firstTokenPatience = 2.5
)

// prefillFirst is MindIE's scheduler without chunked prefill.
type prefillFirst struct {
	*replica
	// delay is queueDelay, or 0 on an instance that only prefills.
	delay float64
	// resumed were preempted, and wait behind all new requests.
	resumed list.List
	// resting are running requests that wait for their turn, since more run than fit a step.
	resting []*job
	swapped []*job
	// retired have ended. MindIE frees their blocks only in its next decode pass, so a prefill cannot use them before.
	retired []*job
	// swaps counts those of this pass.
	swaps int
}

func (p *prefillFirst) choose(now float64) {
	p.swaps = 0
	starved := false
	if p.mayPrefill(now) {
		starved = p.choosePrefill(now)
		p.triedInVain = len(p.chunks) == 0
	}
	if len(p.chunks) == 0 {
		p.chooseDecode(starved)
	}
}

// next returns the first request to be prefilled, or nil.
func (p *prefillFirst) next() *job {
	if first := cmp.Or(p.waiting.Front(), p.resumed.Front()); first != nil {
		return first.Value.(*job)
	}
	return nil
}

func (p *prefillFirst) mayPrefill(now float64) bool {
	if p.next() == nil || len(p.swapped) > 0 {
		return false
	}
	if due := p.next().queued + p.delay; now < due && p.resumed.Len() == 0 {
		p.retryAt = due
		return false
	}
	return p.admitted == 0 || p.cache.free >= int(decodeReserve*float64(p.cache.total))
}

// choosePrefill reports whether a new request has waited too long for blocks.
func (p *prefillFirst) choosePrefill(now float64) (starved bool) {
	budget := p.settings[engine.TokenBudget]
	for j := p.next(); j != nil && len(p.chunks) < p.settings[engine.PrefillBatchLimit]; j = p.next() {
		length, h := j.Prompt+j.generated, p.cache.lookUp(j)
		if blocksFor(length, p.cache.blockSize)-h.blocks() > p.cache.free-h.unused {
			return j.generated == 0 && now-j.queued > firstTokenPatience
		}
		// The budget is never less than the longest request that the server takes.
		tokens := length - h.blocks()*p.cache.blockSize
		if (tokens > budget && len(p.chunks) > 0) || p.resumesIntoLastBlocks(j) {
			break
		}
		if p.waiting.Len() == 0 {
			p.waiting.PushBack(p.resumed.Remove(p.resumed.Front()))
		}
		p.admit(p.waiting.Front(), h)
		p.addChunk(j, tokens)
		budget -= tokens
	}
	return false
}

// resumesIntoLastBlocks reports whether a preempted job would leave no block free, so that MindIE lets it wait.
func (p *prefillFirst) resumesIntoLastBlocks(j *job) bool {
	return j.generated > 0 && p.admitted > 0 && blocksFor(j.Prompt+j.generated, p.cache.blockSize) == p.cache.free
}

func (p *prefillFirst) chooseDecode(starved bool) {
	for _, j := range p.retired {
		p.release(j)
	}
	p.retired = p.retired[:0]
	p.takeTurns()
	for p.admitted > 0 && (starved || p.decoders.needBlocks() > p.cache.free) {
		p.preempt(p.victim())
		starved = false
	}
	p.addDecoders()
	for !p.preempted && len(p.swapped) > 0 && p.decoders.count() < p.settings[engine.BatchLimit] {
		j := p.swapped[0]
		length := j.Prompt + j.generated
		if blocksFor(length, p.cache.blockSize) > p.cache.free {
			break
		}
		p.swapped = p.swapped[1:]
		p.cache.claim(j, hit{})
		p.addRunning(j)
		p.grow(j, length)
		j.computed = length - 1
		p.decoders.add(j)
	}
}

// byArrival goes by the arrival at this scheduler.
func byArrival(a, b *job) int {
	return cmp.Or(cmp.Compare(a.queued, b.queued), cmp.Compare(a.index, b.index))
}

// takeTurns lets those who rested decode, and the others rest. Only this costs time for each member of a step.
func (p *prefillFirst) takeTurns() {
	if len(p.resting) == 0 {
		return
	}
	p.restAll()
	limit := p.settings[engine.BatchLimit]
	for len(p.resting) > 0 && p.decoders.count() < limit {
		if j := p.resting[0]; j.running {
			p.decoders.add(j)
		}
		p.resting = p.resting[1:]
	}
	// MindIE looks at twice as many as fit, and puts the rest back in order of arrival.
	slices.SortFunc(p.resting[:min(limit, len(p.resting))], byArrival)
}

func (p *prefillFirst) restAll() {
	from := len(p.resting)
	for p.decoders.count() > 0 {
		j := p.decoders.byEnd[p.decoders.count()-1]
		p.decoders.remove(j)
		p.resting = append(p.resting, j)
	}
	slices.SortFunc(p.resting[from:], byArrival)
}

// victim returns the last of the running requests that the pass looks at.
func (p *prefillFirst) victim() *job {
	for i := min(p.settings[engine.BatchLimit], len(p.resting)) - 1; i >= 0; i-- {
		if j := p.resting[i]; j.running {
			p.resting = slices.Delete(p.resting, i, i+1)
			return j
		}
	}
	// Each decode step sorts its members, and those prefilled since then come after them.
	if newest := p.newest(); p.decoders.count() == 0 || (newest.decoding && newest.joined == p.decoders.tick) {
		return newest
	}
	return slices.MaxFunc(p.decoders.byEnd, byArrival)
}

func (p *prefillFirst) startDecoding(j *job) {
	if len(p.resting) == 0 && p.decoders.count() < p.settings[engine.BatchLimit] {
		p.decoders.add(j)
		return
	}
	p.restAll()
	p.resting = append(p.resting, j)
}

func (p *prefillFirst) retire(j *job) { p.retired = append(p.retired, j) }

func (p *prefillFirst) requeue(j *job) {
	if p.swaps < p.settings[engine.SwapLimit] {
		p.swaps++
		p.swapped = append(p.swapped, j)
		return
	}
	insertByArrival(&p.resumed, j)
}

func insertByArrival(queue *list.List, j *job) {
	for later := queue.Front(); later != nil; later = later.Next() {
		if byArrival(later.Value.(*job), j) > 0 {
			queue.InsertBefore(j, later)
			return
		}
	}
	queue.PushBack(j)
}
