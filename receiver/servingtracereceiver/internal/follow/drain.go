package follow

import (
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/event"
)

// A drain takes several looks, which must fit into the time that a shutdown is given.
const drainInterval = 250 * time.Millisecond

// Drain prepares for a shutdown. It returns a test for whether everything now on disk
// has been sent, with a watermark so far past it that the processor has let go of its spans.
func (f *Follower) Drain() func() bool {
	f.settings.PollInterval = min(f.settings.PollInterval, drainInterval)
	f.Look()
	began := time.Now()
	targets := map[*instance]int64{}
	return func() bool {
		drained := true
		for _, in := range f.instances {
			if in.engine == "" {
				continue
			}
			if _, set := targets[in]; !set {
				targets[in] = in.newest + int64(event.Linger)
			}
			drained = drained && !in.inFlight && in.header.Watermark >= targets[in]
		}
		// A file that appeared just before the shutdown has no instance yet.
		pending := func(c *file) bool { return c.awaitsInstance() && !c.described.After(began) }
		return drained && !slices.ContainsFunc(f.unassigned, pending)
	}
}

// Hurry stops waiting for late rows.
func (f *Follower) Hurry() { f.settings.hurried = true }
