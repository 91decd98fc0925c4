package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

// resendPause is the wait before spans go again to a back end that did not take them.
const resendPause = time.Second

// liveExport sends a recording's traces while its command runs. Without a back end it does nothing.
type liveExport struct {
	backend destination
	steps   stepfilter.Steps
	console *console

	// stop sends the rest. It is nil unless start succeeded.
	stop         func(context.Context) error
	commandEnded atomic.Bool
	// failure is why sending was given up.
	failure error
	// skipped is why some traces were left out.
	skipped error
}

func (o *runOptions) newLiveExport(ctx context.Context, console *console) (*liveExport, error) {
	export := exportOptions{backend: o.backend}
	destinations, err := export.open(ctx, nil, io.Discard, console)
	l := &liveExport{steps: stepfilter.Steps(o.steps), console: console}
	if len(destinations) > 0 {
		l.backend = destinations[0]
	}
	return l, err
}

func (l *liveExport) start(ctx context.Context, in *input, folder string) {
	if l.backend == nil {
		return
	}
	job, err := in.newJob([]string{folder}, l.console)
	job.Logger = zap.NewNop() // The summary reads the same files, and gives their warnings.
	if err == nil {
		l.stop, err = job.Follow(ctx, l.send)
	}
	if err != nil {
		l.giveUp(err)
	}
}

// send waits out a back end's outage for as long as the command runs. Later rows wait in the files.
func (l *liveExport) send(ctx context.Context, traces ptrace.Traces) error {
	kept := l.steps.Apply(traces)
	for tries := 0; l.failure == nil; tries++ {
		err := l.backend.write(ctx, kept)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errOldSpans): // They aged during an outage. Later ones may be young enough.
			l.skipped = fmt.Errorf("some traces were not sent: %w", err)
			return nil
		case l.commandEnded.Load() || consumererror.IsPermanent(err):
			l.giveUp(err)
			return nil
		case tries == 0:
			l.console.warn("the command goes on, and its traces wait: " + err.Error())
		}
		time.Sleep(resendPause)
	}
	return nil
}

func (l *liveExport) giveUp(err error) {
	l.failure = fmt.Errorf("not all traces were sent: %w", err)
	if !l.commandEnded.Load() {
		l.console.warn("the command goes on, but no more traces are sent: " + err.Error())
	}
}

// finish sends the rest, and returns a line that says where the spans went.
func (l *liveExport) finish(ctx context.Context) (string, error) {
	if l.backend == nil {
		return "", nil
	}
	l.commandEnded.Store(true)
	var stopErr error
	if l.stop != nil {
		stopErr = l.stop(ctx)
	}
	where, err := l.backend.close(ctx, whole)
	return where + "\n", errors.Join(l.failure, l.skipped, stopErr, err)
}
