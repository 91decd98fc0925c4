package simulate

import "container/heap"

// job is a request in one pool.
type job struct {
	*Request
	index, pool int
	// output is how many tokens it is to have when it leaves the pool.
	output int
	// queued and firstToken are when it came to the pool, and had its first token.
	queued, firstToken float64
	// decodesFrom is firstToken, or its admission if it had that token from another pool.
	decodesFrom float64

	// computed tokens are in the KV cache, and it holds blocks for them.
	// While it is among the decoders, these three stand as they were when it joined.
	computed, generated, blocks int
	// shared is how many of its first blocks others can hit.
	shared int
	// ownCached is how many blocks after those still hold its tokens, while it is preempted.
	ownCached int
	// releases counts how often it has given its blocks back.
	releases int32

	// pulled is whether its KV cache is yet to come from a prefill pool.
	pulled bool
	// running is whether it holds a place, and ended whether it has had its last token.
	running, ended bool
	// yielded is whether it has had a token since it was last admitted.
	yielded bool
	// decoding is whether it is among the decoders.
	decoding bool
	// joined is the decoders' tick when it became one of them.
	joined int

	// key and place are its order and its index in the one heap that it is in.
	key   float64
	place int
}

// lacks returns how many tokens must be computed before it has its next one.
func (j *job) lacks() int { return j.Prompt + j.generated - j.computed }

func blocksFor(tokens, blockSize int) int { return (tokens + blockSize - 1) / blockSize }

// jobHeap has the job with the least key first.
type jobHeap []*job

func (h jobHeap) Len() int { return len(h) }

func (h jobHeap) Less(a, b int) bool {
	return h[a].key < h[b].key || (h[a].key == h[b].key && h[a].index < h[b].index)
}

func (h jobHeap) Swap(a, b int) {
	h[a], h[b] = h[b], h[a]
	h[a].place, h[b].place = a, b
}

func (h *jobHeap) Push(item any) {
	j := item.(*job)
	j.place = len(*h)
	*h = append(*h, j)
}

func (h *jobHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (h *jobHeap) pop() *job { return heap.Pop(h).(*job) }
