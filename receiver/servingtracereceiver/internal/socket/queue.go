package socket

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	// maxWaiting bytes of frames hold some 20,000 of MindIE's spans.
	maxWaiting = 8 << 20
	retryPause = time.Second
)

// queue gathers the frames that come while the last ones are being sent.
type queue struct {
	settings Settings
	wake     chan struct{}
	done     chan struct{}
	abort    context.CancelFunc

	mutex   sync.Mutex
	waiting ptrace.Traces
	size    int
	closed  bool
}

func startQueue(settings Settings) *queue {
	ctx, abort := context.WithCancel(context.Background())
	q := &queue{
		settings: settings,
		wake:     make(chan struct{}, 1),
		done:     make(chan struct{}),
		abort:    abort,
		waiting:  ptrace.NewTraces(),
	}
	go q.run(ctx)
	return q
}

func (q *queue) add(traces ptrace.Traces, size int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.size+size > maxWaiting {
		q.settings.Dropped(Overflow, errors.New("the pipeline does not keep up"))
		return
	}
	q.size += size
	traces.ResourceSpans().MoveAndAppendTo(q.waiting.ResourceSpans())
	q.signal()
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) run(ctx context.Context) {
	defer close(q.done)
	for closed := false; !closed; {
		<-q.wake
		q.mutex.Lock()
		traces := q.waiting
		q.waiting, q.size, closed = ptrace.NewTraces(), 0, q.closed
		q.mutex.Unlock()
		if traces.SpanCount() > 0 {
			q.send(ctx, traces)
		}
	}
}

func (q *queue) send(ctx context.Context, traces ptrace.Traces) {
	for {
		attempt := ptrace.NewTraces() // The pipeline may change what it is given.
		traces.CopyTo(attempt)
		err := q.settings.Send(ctx, attempt)
		if err == nil {
			return
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			for range traces.ResourceSpans().Len() {
				q.settings.Dropped(Overflow, err)
			}
			return
		}
	}
}

func (q *queue) close(ctx context.Context) {
	defer q.abort()
	defer context.AfterFunc(ctx, q.abort)()
	q.mutex.Lock()
	q.closed = true
	q.signal()
	q.mutex.Unlock()
	<-q.done
}
