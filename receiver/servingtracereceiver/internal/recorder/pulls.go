package recorder

const (
	// leastBlockSize divides the size of a block of the KV cache, on all but a few back ends.
	leastBlockSize = 8
	// fullCache is the KV cache use from which a request may be waiting for room.
	fullCache = 0.9
)

// pulls finds the requests whose KV cache came through a connector, of which version 1 has no line.
//
// Such a request begins with all but the last token of its prompt computed. The engine's own
// prefix cache holds whole blocks, so it can give that only where those tokens fill their blocks.
type pulls struct {
	// queued holds when each request entered the queue, until its first step.
	queued map[string]int64
	// seen is whether a request was certainly pulled, and prefilled whether one was not.
	seen, prefilled bool
	// mostRunning is the most requests that have run at once, and lastAtMost the last pass with so many.
	mostRunning, lastAtMost int64
	// lastCacheFull is the last pass that left the cache full.
	lastCacheFull int64
	// roomSince is the first pass after both of those, or zero.
	roomSince int64
}

// pull is what the file shows of how a request got its KV cache.
type pull struct {
	// since is from when only its blocks can have held it back, or zero.
	since int64
	// onlyDecodes is whether the engine has got every prompt so, as a decode instance does.
	onlyDecodes bool
}

// admit is told of a request's first step, before endPass is told of that step.
func (p *pulls) admit(id string, prompt, computed int64, l *line) (found pull) {
	queued := p.queued[id]
	delete(p.queued, id)
	if computed == 0 || computed != prompt-1 {
		p.prefilled = p.prefilled || prompt > 1
		return found
	}
	certain := computed%leastBlockSize != 0
	p.seen = p.seen || certain
	found.onlyDecodes = p.seen && !p.prefilled
	if queued == 0 || (!certain && !found.onlyDecodes) {
		return found
	}
	// The file does not give the limit on the batch, so the greatest so far may be it.
	batchHadRoom := l.running > p.mostRunning || p.lastAtMost < queued
	found.since = p.roomSince
	if batchHadRoom && p.lastCacheFull < queued {
		found.since = queued
	}
	return found
}

func (p *pulls) endPass(l *line) {
	if l.running >= p.mostRunning {
		p.mostRunning, p.lastAtMost = l.running, l.time
	}
	if l.cacheUsage >= fullCache {
		p.lastCacheFull = l.time
	}
	if max(p.lastAtMost, p.lastCacheFull) == l.time {
		p.roomSince = 0
	} else if p.roomSince == 0 {
		p.roomSince = l.time
	}
}
