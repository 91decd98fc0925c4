package torch

import (
	"fmt"
	"io"
	"math"
	"runtime"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	// liveMemory is for the trace being read and the steps of all others. It leaves room in a sidecar of 256 MiB.
	liveMemory = 64 << 20
	unlimited  = math.MaxInt64
)

var errTooLarge = fmt.Errorf("%w, which gives %d MiB to all traces together, enough for about a million kernels; "+
	"read it with servingtrace export, or profile fewer steps", source.ErrTooLarge, liveMemory>>20)

// read reads a trace within the memory that the earlier ones have left. Only a live reader has a limit.
func (r *Reader) read(file io.Reader) (*trace, error) {
	if !r.live {
		return read(r.ctx, file, unlimited)
	}
	t, err := read(r.ctx, file, r.memory-r.held.Load())
	if err != nil {
		return nil, err
	}
	// Nothing tells a File that it was deleted, so the collector of garbage gives the memory back.
	size := int64(cap(t.steps)) * stepCost
	r.held.Add(size)
	runtime.AddCleanup(t, func(size int64) { r.held.Add(-size) }, size)
	return t, nil
}
