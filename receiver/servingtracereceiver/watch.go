package servingtracereceiver

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// Watching says how far Watch has come.
type Watching struct {
	// Found is whether the files hold rows of a supported engine.
	Found bool
	// Now is the present by the files' clock, less the lateness.
	Now int64
}

// Watch follows the files as a collector does, but keeps no state, and passes over all but their last stretch
// of the given length. It calls caughtUp each time that next has taken all that the files held.
// It runs until ctx is done or next fails.
func Watch(
	ctx context.Context, settings receiver.Settings, config *Config, last time.Duration,
	next consumer.Traces, caughtUp func(Watching),
) error {
	r, err := newReceiver(settings, config, next)
	if err != nil {
		return err
	}
	defer r.telemetry.Shutdown()
	traces := torch.NewReader(ctx, true)
	defer traces.Close()
	follower, err := follow.New(ctx, config.followSettings(follow.Live, traces, openLive), nil, r.send, r.observer)
	if err != nil {
		return err
	}
	follower.Look()
	follower.SkipTo(follower.Newest() - int64(last))
	for ctx.Err() == nil {
		more, err := follower.Poll(ctx)
		if err != nil {
			return err
		}
		if more {
			continue
		}
		r.observer.warnOfGaps()
		if status := follower.Status(); status.Recognized || !follower.IsAssigning() {
			caughtUp(Watching{Found: status.Recognized, Now: status.Now - int64(config.Lateness)})
		}
		select {
		case <-ctx.Done():
		case <-time.After(follower.Interval()):
		}
	}
	return ctx.Err()
}
