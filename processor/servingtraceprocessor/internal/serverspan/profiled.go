package serverspan

import (
	"slices"
	"time"
)

// A profiler's trace can show the same steps as the server's spans. Each is taken from whichever goes out first.

const (
	// launchWithin is how long after its pass a step may be launched.
	launchWithin = int64(time.Second)
	// maxProfiled bounds the profiled steps that are remembered. A trace of so many takes gigabytes.
	maxProfiled = 1 << 16
)

// launch is when a process began a profiled step.
type launch struct{ pid, at int64 }

// ClaimStep is told of a profiled step before it goes out. It reports false if the spans have given that step.
func (m *Matcher) ClaimStep(pid, launched int64) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	c := &m.collator
	for id, s := range c.schedulers {
		if id.pid == pid && s.firstSent != 0 && s.firstSent <= launched && launched < s.lastSent+launchWithin {
			return false
		}
	}
	if len(c.profiled) >= maxProfiled {
		c.profiled = slices.Delete(c.profiled, 0, maxProfiled/2)
	}
	c.profiled = append(c.profiled, launch{pid, launched})
	return true
}

// takeProfiled reports whether a profiled step was launched between a step's pass and the next pass.
func (c *collator) takeProfiled(pid, pass, nextPass int64) bool {
	until := min(nextPass, pass+launchWithin)
	at := slices.IndexFunc(c.profiled, func(l launch) bool { return l.pid == pid && pass <= l.at && l.at < until })
	if at >= 0 {
		c.profiled = slices.Delete(c.profiled, at, at+1)
	}
	return at >= 0
}
