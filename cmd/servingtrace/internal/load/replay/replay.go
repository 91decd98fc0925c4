// Package replay sends a recorded load to an OpenAI-compatible server, and measures it as a client.
package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai"
)

const (
	// maxOpen bounds the memory and the connections that an overloaded server can cost. Further requests wait.
	maxOpen = 4096
	// maxUnanswered calls in a row without a whole answer or a refusal mean that the server is gone.
	maxUnanswered = 20
	// warmUpPrompt is shorter than a block of the prefix cache, and so leaves nothing there.
	warmUpPrompt = 8
	// maxPrompt is beyond any model's context, so a longer prompt comes from a damaged recording.
	maxPrompt = 1 << 24
)

// Sender sends loads to one server.
type Sender struct {
	Client *openai.Client
	Tokens Tokens
	// Progress, unless it is nil, is told how many requests have ended. Its calls do not overlap.
	Progress func(ended int)
}

// WarmUp sends one short request. It shows that the server takes our calls, and bears the cost of being its first.
func (s Sender) WarmUp(ctx context.Context) error {
	prompt := s.Tokens.prompt(-1, simulate.Request{Prompt: warmUpPrompt})
	prompt[0] = s.Tokens.Vocabulary - 1 // So that a smaller vocabulary shows now.
	_, err := s.Client.Send(ctx, s.Client.Single(prompt, 2), time.Now())
	return err
}

// fillCache sends the prefixes that the recorded server had cached before the load began.
func (s Sender) fillCache(ctx context.Context, load simulate.Load) error {
	missing := map[int]int{}
	for _, segment := range load.Warm {
		missing[segment.Sequence] = segment.End
	}
	for i, request := range load.Requests {
		cached := 0
		for _, segment := range request.Prefix {
			cached = max(cached, missing[segment.Sequence])
			delete(missing, segment.Sequence)
		}
		if request.Prompt = min(request.Prompt, cached); cached == 0 {
			continue
		}
		_, err := s.Client.Send(ctx, s.Client.Single(s.Tokens.prompt(i, request), 1), time.Now())
		// A refusal is reported when the request itself gets it.
		if err != nil && !isRefusal(err) {
			return fmt.Errorf("filling the prefix cache: %w", err)
		}
	}
	return nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[openai.Refusal](err)
	return refused
}

// run is one sending of a load.
type run struct {
	Sender
	load  simulate.Load
	began time.Time
	calls sync.WaitGroup
	stop  context.CancelCauseFunc

	mutex  sync.Mutex
	result Result
	// unanswered counts the latest calls that failed without a refusal.
	unanswered int
}

// Send sends a load, and waits for its answers. It fails if ctx ends, the server is gone, or it served nothing.
func (s Sender) Send(ctx context.Context, load simulate.Load) (Result, error) {
	for _, request := range load.Requests {
		if request.Prompt > maxPrompt {
			return Result{}, fmt.Errorf("a recorded prompt has %d tokens, and the limit is %d", request.Prompt, maxPrompt)
		}
	}
	if err := s.fillCache(ctx, load); err != nil {
		return Result{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &run{Sender: s, load: load, began: time.Now(), stop: stop}
	if load.Users > 0 {
		r.closedLoop(ctx)
	} else {
		r.openLoop(ctx)
	}
	r.calls.Wait()
	if err := context.Cause(ctx); err != nil {
		return Result{}, fmt.Errorf("stopped after %d of %d requests: %w", r.result.Sent, len(load.Requests), err)
	}
	if r.result.Failed == r.result.Sent {
		return Result{}, fmt.Errorf("every request failed: %s", r.result.FirstFailure)
	}
	return r.result, nil
}

// openLoop sends each request at its time, whatever became of the others.
func (r *run) openLoop(ctx context.Context) {
	open := make(chan struct{}, maxOpen)
	for i, request := range r.load.Requests {
		call, due := r.prepare(i), r.began.Add(duration(request.Arrival))
		if !sleepUntil(ctx, due) {
			return
		}
		open <- struct{}{} // The end of ctx ends the open calls, and so this wait.
		r.calls.Go(func() {
			r.send(ctx, i, call, due)
			<-open
		})
	}
}

// closedLoop has users who join at their recorded times, and take the next request when they have their answer.
func (r *run) closedLoop(ctx context.Context) {
	users := min(r.load.Users, len(r.load.Requests))
	var taken atomic.Int64
	taken.Store(int64(users))
	for user := range users {
		r.calls.Go(func() {
			next, due := user, r.began.Add(duration(r.load.Requests[user].Arrival))
			for {
				call := r.prepare(next)
				if !sleepUntil(ctx, due) {
					return
				}
				r.send(ctx, next, call, due)
				if next = int(taken.Add(1)) - 1; next >= len(r.load.Requests) {
					return
				}
				due = time.Now().Add(duration(r.load.Think))
			}
		})
	}
}

// prepare makes a prompt just before it is needed, so that memory does not grow with the load's tokens.
func (r *run) prepare(index int) openai.Call {
	request := r.load.Requests[index]
	return r.Client.Single(r.Tokens.prompt(index, request), request.Output)
}

func (r *run) send(ctx context.Context, index int, call openai.Call, due time.Time) {
	sent := time.Now()
	answer, err := r.Client.Send(ctx, call, sent)
	if ctx.Err() != nil {
		return
	}

	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.result.addLag(sent.Sub(due))
	if err != nil {
		r.result.addFailure(err)
	} else {
		r.result.addAnswer(r.load.Requests[index], sent.Sub(r.began), answer)
	}
	if err == nil || isRefusal(err) {
		r.unanswered = 0
	} else if r.unanswered++; r.unanswered == maxUnanswered {
		r.stop(fmt.Errorf("%d in a row got no answer: %w", maxUnanswered, err))
	}
	if r.Progress != nil {
		r.Progress(r.result.Sent)
	}
}

// sleepUntil returns false if ctx has ended.
func sleepUntil(ctx context.Context, due time.Time) bool {
	select {
	case <-time.After(time.Until(due)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
