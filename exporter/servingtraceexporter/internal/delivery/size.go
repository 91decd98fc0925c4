package delivery

import (
	"sync"
	"time"
)

const (
	// maxBytes leaves a margin below the 4 MiB that gRPC servers take by default.
	maxBytes = 3 << 20
	// A limit that throttling has lowered stays above minBytes, and lasts for loweredFor.
	minBytes   = 4 << 10
	loweredFor = time.Minute
)

// sizeLimit is the most bytes in a request. A rate limiter never admits a request above
// its burst size, however long one waits, so repeated throttling lowers the limit.
type sizeLimit struct {
	mutex        sync.Mutex
	wasThrottled bool
	lowered      int
	until        time.Time
}

func (l *sizeLimit) bytes() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// The back end may ask for a longer wait than loweredFor.
	if l.lowered > 0 && (l.wasThrottled || time.Now().Before(l.until)) {
		return l.lowered
	}
	l.lowered = 0
	return maxBytes
}

// observe takes the size and the outcome of a request.
func (l *sizeLimit) observe(size int, throttled bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if throttled && l.wasThrottled {
		l.lowered = max(size/2, minBytes)
	}
	if throttled || l.wasThrottled {
		l.until = time.Now().Add(loweredFor)
	}
	l.wasThrottled = throttled
}
