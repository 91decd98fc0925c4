package simulate

import (
	"cmp"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/internal/engine"
)

// These are SGLang's constants.
const (
	// Room is kept for firstShare of the output that is still allowed. Over decaySteps decode steps
	// that falls to lastShare of itself.
	firstShare = 0.7
	lastShare  = 0.14
	decaySteps = 600
	// mostReserved is the most output that counts for one request.
	mostReserved = 4096
	// A retraction sets the share to what the others will have used of their output after so many more steps.
	retractSteps = 20
)

// reserving is SGLang's scheduler, which takes its queue in order.
type reserving struct {
	*replica
	// share is that of the allowed output for which room is kept, and first what it is after an idle moment.
	share, first float64
	// full is whether a pass found no room. None tries again until one has seen a request leave.
	full bool
	// unseen have left, but keep their places until the next pass that decodes.
	unseen int
	// lastAdmitted, lastChunks and lastMixed are as the last pass left them.
	lastAdmitted int
	lastChunks   []chunk
	lastMixed    bool
}

func newReserving(s *replica) *reserving {
	first := min(firstShare*float64(s.settings[engine.Caution])/100, 1)
	return &reserving{replica: s, share: first, first: first}
}

func (p *reserving) choose(float64) {
	p.takeResults()
	mixes := p.settings[engine.Mixing] != 0 && p.settings[engine.TokenBudget] > 0 && p.decoders.needBlocks() <= p.cache.free
	p.choosePrefill(mixes)
	switch {
	case len(p.chunks) == 0:
		p.chooseDecode()
	case mixes:
		p.addDecoders()
	}
	if len(p.chunks) == 0 && p.decoders.count() == 0 {
		// The pass that follows an empty one takes no time.
		p.choosePrefill(false)
	}
	if p.admitted == 0 {
		p.share = p.first
	}
	p.lastAdmitted, p.lastChunks = p.admitted, append(p.lastChunks[:0], p.chunks...)
	p.lastMixed = p.decodes && len(p.chunks) > 0
}

// takeResults deals with the last step. Only now can others hit what it has computed.
func (p *reserving) takeResults() {
	p.unseen += p.lastAdmitted - p.admitted
	for _, c := range p.lastChunks {
		if c.job.running {
			p.cache.publish(c.job, c.job.computed)
		} else {
			p.unseen--
		}
		p.full = p.full && c.job.decoding
	}
	if p.lastMixed {
		p.full, p.unseen = false, 0
	}
}

// prefillRoom is what a step that prefills has left.
type prefillRoom struct {
	places, tokens, promptTokens int
	// blocks must stay free for the decoders of this step, and reserved tokens for later output.
	blocks   int
	reserved float64
}

func (p *reserving) choosePrefill(mixes bool) {
	if len(p.prefilling) == 0 && (p.full || p.waiting.Len() == 0) {
		return
	}
	room := p.roomOfStep(mixes)
	if len(p.prefilling) > 0 {
		j := p.prefilling[0]
		tokens := min(j.lacks(), max(room.tokens, 1), (p.cache.free-room.blocks)*p.cache.blockSize)
		if spare := int(p.spare(room)); spare > 0 {
			tokens = min(tokens, spare)
		}
		if tokens == 0 || !p.prefill(j, tokens, &room) {
			return
		}
	}
	for !p.full && p.waiting.Len() > 0 {
		j, size := p.waiting.Front().Value.(*job), p.cache.blockSize
		h := p.cache.lookUp(j)
		lacks := j.Prompt + j.generated - h.blocks()*size
		// SGLang lowers the allowed output until a request fits an empty cache.
		fits := p.admitted == 0 || float64(lacks+p.stillAllowed(j)+size+h.unused*size) < p.spare(room)
		if p.full = room.places <= 0 || !fits; p.full {
			return
		}
		tokens := min(lacks, room.tokens/size*size)
		whole := p.settings[engine.TokenBudget] <= 0
		if tokens <= 0 || (whole && len(p.chunks) > 0 && lacks >= room.promptTokens) {
			return
		}
		p.admit(p.waiting.Front(), h)
		if !p.prefill(j, tokens, &room) {
			return
		}
	}
}

func (p *reserving) roomOfStep(mixes bool) prefillRoom {
	room := prefillRoom{
		places:       p.settings[engine.BatchLimit] - p.decoders.count() - max(p.unseen, len(p.prefilling)),
		tokens:       p.settings[engine.TokenBudget],
		promptTokens: p.settings[engine.PromptBudget],
	}
	if room.tokens <= 0 {
		room.tokens = math.MaxInt32
	}
	for _, j := range p.decoders.byEnd {
		room.reserved += p.share * float64(p.stillAllowed(j))
	}
	if count := p.decoders.count(); mixes {
		room.tokens, room.promptTokens, room.blocks = room.tokens-count, room.promptTokens-count, p.decoders.needBlocks()
	}
	return room
}

// spare returns the tokens of the cache that are neither used nor reserved.
func (p *reserving) spare(room prefillRoom) float64 {
	return float64((p.cache.free-room.blocks)*p.cache.blockSize) - room.reserved
}

// prefill adds a chunk, and reports whether the step may take another.
func (p *reserving) prefill(j *job, tokens int, room *prefillRoom) bool {
	p.grow(j, j.computed+tokens)
	p.chunks = append(p.chunks, chunk{j, tokens})
	size := p.cache.blockSize
	paged := blocksFor(tokens, size) * size
	room.places, room.tokens, room.promptTokens = room.places-1, room.tokens-paged, room.promptTokens-paged
	room.reserved += float64(min(allowed(j), mostReserved) + size)
	return tokens == j.lacks() && room.promptTokens > 0 && len(p.chunks) != p.settings[engine.PrefillBatchLimit]
}

func allowed(j *job) int { return max(j.MaxOutput, j.output) }

func (p *reserving) stillAllowed(j *job) int {
	return min(max(allowed(j)-p.decoders.generated(j), 0), mostReserved)
}

func (p *reserving) chooseDecode() {
	if p.unseen > 0 || p.decoders.count() == 0 {
		p.full, p.unseen = false, 0
	}
	if p.decoders.needBlocks() > p.cache.free {
		p.retract()
	} else if p.decoders.count() > 0 {
		p.share = max(p.share-p.first*(1-lastShare)/decaySteps, p.first*lastShare)
	}
	p.addDecoders()
}

// retract preempts those with the least output, and of those the longest prompt.
func (p *reserving) retract() {
	for p.decoders.needBlocks() > p.cache.free {
		j := slices.MinFunc(p.decoders.byEnd, func(a, b *job) int {
			return cmp.Or(cmp.Compare(p.decoders.generated(a), p.decoders.generated(b)), cmp.Compare(b.Prompt, a.Prompt))
		})
		p.decoders.remove(j)
		// Its output does not stay in the cache.
		j.computed = max(min(j.computed, j.Prompt), j.shared*p.cache.blockSize)
		p.preempt(j)
	}
	used, all := 0, 1
	for _, j := range p.decoders.byEnd {
		used, all = used+p.decoders.generated(j)+retractSteps, all+allowed(j)
	}
	p.share, p.full = min(float64(used)/float64(all), 1), false
}

func (p *reserving) startDecoding(j *job) { p.decoders.add(j) }

func (p *reserving) retire(j *job) { p.release(j) }

func (p *reserving) requeue(j *job) { p.waiting.PushBack(j) }
