package sqliteview

import "sync"

const (
	// blockSize is how much is read, and then checked, at a time. It is a multiple
	// of every page size.
	blockSize = 64 << 10
	// keptBlocks is more than one because a leaf lies after its rows' overflow
	// pages, so a scan goes back and forth.
	keptBlocks = 3
)

type block struct {
	offset int64
	data   []byte
}

var spareBlocks = sync.Pool{New: func() any { return &block{data: make([]byte, blockSize)} }}

// recentBlocks holds the blocks that a view used last, the latest first.
type recentBlocks []*block

// get returns the block at an offset, which load fills if it is not held.
// After load's error the blocks must not be used again.
func (r *recentBlocks) get(offset int64, load func(*block) error) (b *block, err error) {
	at := 0
	for at < len(*r) && (*r)[at].offset != offset {
		at++
	}
	if at == len(*r) {
		if at < keptBlocks {
			*r = append(*r, spareBlocks.Get().(*block))
		}
		at = len(*r) - 1
		(*r)[at].offset = offset
		err = load((*r)[at])
	}
	b = (*r)[at]
	copy((*r)[1:], (*r)[:at])
	(*r)[0] = b
	return b, err
}

func (r *recentBlocks) release() {
	for _, b := range *r {
		spareBlocks.Put(b)
	}
	*r = nil
}
