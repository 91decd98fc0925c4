package simulate

import (
	"container/heap"
	"math"
)

// decoders are the requests that get a token in each decode step. A step changes only their sums.
type decoders struct {
	// byEnd is ordered by the tick at which each has its last token.
	byEnd jobHeap
	// tick counts the decode steps.
	tick int
	// context is the sum of their computed tokens.
	context int
	// filling counts them by the tick, modulo the block size, at which their last block is full.
	filling []int
}

func (d *decoders) count() int { return len(d.byEnd) }

// needBlocks returns how many of them need a new block for the next step.
func (d *decoders) needBlocks() int { return d.filling[d.tick%len(d.filling)] }

func (d *decoders) fillingOf(j *job) *int {
	size := len(d.filling)
	return &d.filling[(j.joined+size-j.computed%size)%size]
}

func (d *decoders) add(j *job) {
	j.decoding, j.joined = true, d.tick
	j.key = float64(d.tick + j.output - j.generated)
	if j.ended {
		j.key = math.Inf(1)
	}
	heap.Push(&d.byEnd, j)
	d.context += j.computed
	*d.fillingOf(j)++
}

// remove brings the job's counts up to date. It does nothing to a job that is not decoding.
func (d *decoders) remove(j *job) {
	if !j.decoding {
		return
	}
	*d.fillingOf(j)--
	steps := d.tick - j.joined
	j.computed += steps
	j.generated += steps
	j.blocks = blocksFor(j.computed, len(d.filling))
	j.decoding = false
	d.context -= j.computed
	heap.Remove(&d.byEnd, j.place)
}

func (d *decoders) step() {
	d.tick++
	d.context += d.count()
}

// nextEnded removes and returns one that has had its last token, or nil.
func (d *decoders) nextEnded() *job {
	if d.count() == 0 || d.byEnd[0].key > float64(d.tick) {
		return nil
	}
	j := d.byEnd[0]
	d.remove(j)
	return j
}

// generated returns how many tokens a job has now, decoding or not.
func (d *decoders) generated(j *job) int {
	if j.decoding {
		return j.generated + d.tick - j.joined
	}
	return j.generated
}
