// Package heap sets how much garbage may pile up between two collections.
//
// Go allows as much as is live. With the few megabytes that a reading holds, it would then collect
// all the time; with the records of an hour, it would take twice the memory that they need.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const megabyte = 1 << 20

// keeping is whether the command keeps a whole recording.
var keeping atomic.Bool

// Pace sets the allowance anew after each collection. It overrides GOGC, which the image sets for the collector.
func Pace() { adjust(struct{}{}) }

// Keep says that the live heap will grow with the recording.
func Keep() { keeping.Store(true) }

// allowance returns the bytes of garbage for so many live ones.
func allowance(live int64, keeping bool) int64 {
	if keeping {
		return max(28*megabyte, live)
	}
	return max(36*megabyte-live, live/2)
}

// limit returns how much memory Go may hold while it keeps a recording. An hour of a busy server
// nearly fills the budget, and is worth some more collections. Beyond it, time counts for more.
func limit(live int64) int64 {
	const budget, leastRoom = 205 * megabyte, 20 * megabyte
	return budget + max(live+leastRoom-budget, 0)*3/2
}

func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	live, globals := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
	// Go takes the percentage of both together, and of at least 4 MB.
	base := max(live+globals, 4*megabyte)
	debug.SetGCPercent(int(100 * allowance(live, keeping.Load()) / base))
	if keeping.Load() && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit(live))
	}

	// The next collection finds this unreachable. It holds a pointer, so that it is allocated alone.
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}
