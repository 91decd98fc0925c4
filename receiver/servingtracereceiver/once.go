package servingtracereceiver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// ErrNoRecording means that the paths hold no rows of a supported engine.
var ErrNoRecording = errors.New("found no recording to read")

// Once adjusts ReadOnce.
type Once struct {
	// ShiftToNow moves the recording so that it ends at the present.
	ShiftToNow bool
	// Progress, if set, is called after each batch.
	Progress func(Reading)
}

// Reading says how far ReadOnce came.
type Reading struct {
	Files int
	// FilesLost counts the paths that are missing, unreadable, damaged or of an
	// unsupported kind. Each was logged with its cause.
	FilesLost   int
	RowsSkipped int64
	// Account is set at the end. Each of its gaps was logged.
	Account account.Statement
	// Done is the part of the rows that the consumer has taken, from 0 to 1.
	Done float64
	// Shift is what ShiftToNow added to every time.
	Shift time.Duration
}

// ReadOnce sends what the files hold now to next, and tells the processor that
// the recording ends there. It stops at next's first error.
func ReadOnce(ctx context.Context, settings receiver.Settings, config *Config, once Once, next consumer.Traces) (Reading, error) {
	var reading Reading
	r, err := newReceiver(settings, config, next)
	if err != nil {
		return reading, err
	}
	defer r.telemetry.Shutdown()
	traces := torch.NewReader(ctx, false)
	defer traces.Close()
	spans := &spanFiles{observer: r.observer}
	following := config.followSettings(follow.Finished, traces, spans.read)
	follower, err := follow.New(ctx, following, nil, func(ctx context.Context, batch *event.Batch) error {
		batch.Move(reading.Shift)
		return r.send(ctx, batch)
	}, r.observer)
	if err != nil {
		return reading, err
	}
	follower.Look()
	first := follower.Status()
	if first.Recognized {
		warnOfUnknownHosts(settings.Logger, config, first.Hosts)
	}
	found := first.Recognized || spans.files > 0
	if once.ShiftToNow && found {
		reading.Shift = time.Since(time.Unix(0, max(first.Newest, spans.newest))).Truncate(time.Second)
	}
	// They go first, so that the requests can join their traces.
	spans.prepare(config.ServiceName, reading.Shift)
	for _, batch := range spans.batches {
		if err := r.forward(ctx, batch); err != nil {
			return reading, err
		}
	}
	spans.batches = nil
	for more := true; more && err == nil; {
		more, err = follower.Poll(ctx)
		reading.Files = first.Files + spans.files
		reading.FilesLost = r.observer.filesLost
		reading.RowsSkipped = r.observer.rowsSkipped
		reading.Done = 1 - float64(follower.Status().Unsent)/float64(max(first.Unsent, 1))
		if once.Progress != nil {
			once.Progress(reading)
		}
	}
	r.observer.warnOfGaps()
	reading.Account = r.observer.ledger.Statement()
	if err == nil && !found {
		err = ErrNoRecording
	}
	return reading, err
}

func warnOfUnknownHosts(logger *zap.Logger, config *Config, recorded []string) {
	configured := slices.Concat(slices.Sorted(maps.Keys(config.ClockOffsets)), slices.Sorted(maps.Keys(config.Roles)))
	for _, host := range configured {
		if host != "*" && !slices.Contains(recorded, host) {
			logger.Warn("A clock offset or role names a host that recorded nothing",
				zap.String("host", host), zap.Strings("recorded", recorded))
		}
	}
}
