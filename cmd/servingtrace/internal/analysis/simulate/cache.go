package simulate

import "slices"

// cache is a scheduler's KV cache. Only the blocks that several requests can hit are known one by one.
// A freed block keeps its tokens until it is used again, and the longest free is used first.
type cache struct {
	blockSize   int
	total, free int
	// remembers is whether prefix caching is on.
	remembers bool
	layout    layout
	shared    []sharedBlock
	// freed lists the free blocks, oldest first. An entry that has since been hit is skipped when its turn comes.
	freed []freeRun
}

type sharedBlock struct {
	holders int32
	// releases counts how often it became free, which tells its entry in freed from outdated ones.
	releases int32
	cached   bool
}

// freeRun is one shared block, or a preempted job's own blocks, or blocks that nobody can hit.
type freeRun struct {
	count    int
	block    *sharedBlock
	owner    *job
	releases int32
}

func (f *freeRun) outdated() bool {
	if f.block != nil {
		return f.block.holders > 0 || f.block.releases != f.releases
	}
	return f.owner != nil && (f.owner.running || f.owner.releases != f.releases)
}

// layout numbers the blocks that several requests have in common.
type layout struct {
	// sequences has, for each, the positions of its shared blocks, and the number of the first.
	sequences []struct{ from, to, first int }
	blocks    int
}

func newLayout(load Load, blockSize int) (l layout) {
	l.sequences = make([]struct{ from, to, first int }, load.sequences())
	longest := make([]int, len(l.sequences))
	for i := range load.Requests {
		from := 0
		for _, segment := range load.Requests[i].Prefix {
			s, to := &l.sequences[segment.Sequence], segment.End/blockSize
			if longest[segment.Sequence] == 0 || from < s.from {
				s.from = from
			}
			// What only its longest user has is not shared.
			s.to = max(s.to, min(to, longest[segment.Sequence]))
			longest[segment.Sequence] = max(longest[segment.Sequence], to)
			from = to
		}
	}
	for _, segment := range load.Warm {
		s := &l.sequences[segment.Sequence]
		s.to = max(s.to, min(segment.End/blockSize, longest[segment.Sequence]))
	}
	for i := range l.sequences {
		s := &l.sequences[i]
		s.first = l.blocks
		l.blocks += max(s.to-s.from, 0)
	}
	return l
}

func newCache(total, blockSize int, remembers bool, blocks layout, warm []Segment) cache {
	c := cache{blockSize: blockSize, total: total, free: total, remembers: remembers, layout: blocks}
	if !remembers {
		return c
	}
	c.shared = make([]sharedBlock, blocks.blocks)
	c.freed = []freeRun{{count: total}}
	for _, segment := range warm {
		s := blocks.sequences[segment.Sequence]
		for at := min(segment.End/blockSize, s.to) - 1; at >= s.from && c.freed[0].count > 0; at-- {
			if block := &c.shared[s.first+at-s.from]; !block.cached {
				block.cached = true
				c.freed[0].count--
				c.addFreed(freeRun{count: 1, block: block})
			}
		}
	}
	return c
}

// addFreed drops the outdated entries whenever the list is full, so that it stays as short as the cache.
func (c *cache) addFreed(run freeRun) {
	if len(c.freed) == cap(c.freed) {
		c.freed = slices.DeleteFunc(c.freed, func(f freeRun) bool { return f.outdated() })
		c.freed = slices.Grow(c.freed, len(c.freed)+1)
	}
	c.freed = append(c.freed, run)
}

// sharedAt returns a job's block at a position, or nil if it is the job's own.
func (c *cache) sharedAt(j *job, position int) *sharedBlock {
	if !c.remembers {
		return nil
	}
	for _, segment := range j.Prefix {
		if (position+1)*c.blockSize > segment.End {
			continue
		}
		if s := c.layout.sequences[segment.Sequence]; position >= s.from && position < s.to {
			return &c.shared[s.first+position-s.from]
		}
		break
	}
	return nil
}

// hit is the blocks at a waiting job's start that need not be computed.
type hit struct {
	shared, own int
	// unused of them count as free.
	unused int
}

func (h hit) blocks() int { return h.shared + h.own }

func (c *cache) lookUp(j *job) (h hit) {
	// The last token is always computed, since it gives the next.
	most := (j.Prompt + j.generated - 1) / c.blockSize
	for ; h.shared < most; h.shared++ {
		block := c.sharedAt(j, h.shared)
		if block == nil || !block.cached {
			break
		}
		if block.holders == 0 {
			h.unused++
		}
	}
	if h.shared == j.shared {
		h.own = j.ownCached
		h.unused += h.own
	}
	return h
}

// claim gives a job the blocks that it hit.
func (c *cache) claim(j *job, h hit) {
	for position := range h.shared {
		c.sharedAt(j, position).holders++
	}
	if missed := j.ownCached - h.own; missed > 0 {
		// Their entry is outdated once the job runs, but they are still free.
		c.addFreed(freeRun{count: missed})
	}
	c.free -= h.unused
	j.shared, j.ownCached = h.shared, 0
	j.blocks, j.computed = h.blocks(), h.blocks()*c.blockSize
}

// allocate needs so many blocks to be free.
func (c *cache) allocate(count int) {
	c.free -= count
	for c.remembers && count > 0 {
		oldest := &c.freed[0]
		if oldest.count == 0 || oldest.outdated() {
			c.freed = c.freed[1:]
			continue
		}
		taken := min(count, oldest.count)
		count -= taken
		oldest.count -= taken
		if oldest.block != nil {
			oldest.block.cached = false
		} else if oldest.owner != nil {
			oldest.owner.ownCached -= taken
		}
	}
}

// publish lets others hit the full blocks among a job's first tokens. Of two copies of a block, one is freed.
func (c *cache) publish(j *job, tokens int) {
	for ; j.shared < tokens/c.blockSize; j.shared++ {
		block := c.sharedAt(j, j.shared)
		if block == nil {
			return
		}
		if block.cached {
			c.addFreed(freeRun{count: 1})
		}
		if block.holders > 0 {
			c.free++
		}
		block.cached = true
		block.holders++
	}
}

// release frees the blocks of a job that no longer runs, the last first.
func (c *cache) release(j *job) {
	c.publish(j, j.computed)
	j.releases++
	own := j.blocks - j.shared
	c.free += own
	if c.remembers {
		if !j.ended {
			j.ownCached = j.computed/c.blockSize - j.shared
		}
		c.addFreed(freeRun{count: own - j.ownCached})
		if j.ownCached > 0 {
			c.addFreed(freeRun{count: j.ownCached, owner: j, releases: j.releases})
		}
	}
	for position := j.shared - 1; position >= 0; position-- {
		block := c.sharedAt(j, position)
		if block.holders--; block.holders == 0 {
			c.free++
			block.releases++
			c.addFreed(freeRun{count: 1, block: block, releases: block.releases})
		}
	}
	j.blocks, j.computed = 0, 0
}
