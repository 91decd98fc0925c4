package servingtracereceiver

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/metadata"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// observer counts what the follower reads and skips, and logs each cause once.
type observer struct {
	logger       *zap.Logger
	telemetry    *metadata.TelemetryBuilder
	logged       map[skippedRows]bool
	socketCauses sync.Map
	ledger       account.Ledger

	rowsRead, rowsSkipped int64
	// filesLost counts the skipped files that should have been recordings.
	filesLost int
}

type skippedRows struct{ path, cause string }

func newObserver(logger *zap.Logger, telemetry *metadata.TelemetryBuilder) *observer {
	return &observer{logger: logger, telemetry: telemetry, logged: map[skippedRows]bool{}}
}

func (o *observer) RowsRead(count int) {
	o.rowsRead += int64(count)
	o.telemetry.ServingTraceRowsRead.Add(context.Background(), int64(count))
}

// Account enters what became of a file's content. Its warnings wait for warnOfGaps, so that they can give a share.
func (o *observer) Account(path string, entries ...account.Entry) {
	o.ledger.Add(path, entries...)
	for _, entry := range entries {
		if entry.Amount > 0 {
			o.telemetry.ServingTraceInput.Add(context.Background(), entry.Amount, metric.WithAttributes(
				attribute.String("kind", string(entry.Kind)), attribute.String("outcome", entry.Outcome())))
		}
	}
}

// warnOfGaps logs what was not understood, once for each file and cause.
func (o *observer) warnOfGaps() {
	for _, gap := range o.ledger.NewGaps() {
		o.logger.Warn(gap.String())
	}
}

// unreadable has no warning of the account's, since RowSkipped logs one with the row's own error.
var unreadable = &account.Cause{Kind: account.Rows, Tolerance: 1}

func (o *observer) RowSkipped(path string, position int64, err error) {
	cause := causeOf(err)
	if errors.Is(err, source.ErrCutShort) {
		o.telemetry.ServingTraceFilesSkipped.Add(context.Background(), 1, withCause(cause))
		o.logger.Warn("A trace is cut short; only its whole steps are kept", zap.String("path", path))
		return
	}
	o.rowsSkipped++
	o.Account(path, unreadable.Entry("", 1))
	o.telemetry.ServingTraceRowsSkipped.Add(context.Background(), 1, withCause(cause))
	if key := (skippedRows{path, cause}); !o.logged[key] {
		o.logged[key] = true
		o.logger.Warn("Skipped a row; more of its kind in this file are only counted",
			zap.String("path", path), zap.Int64("row", position), zap.Error(err))
	}
}

func (o *observer) FileSkipped(path string, err error) {
	cause := causeOf(err)
	holdsNothingNew := slices.Contains([]string{"foreign", "repeated", "no_steps", "deleted"}, cause)
	if !holdsNothingNew && !errors.Is(err, source.ErrNotYet) {
		o.filesLost++
	}
	o.telemetry.ServingTraceFilesSkipped.Add(context.Background(), 1, withCause(cause))
	o.logger.Warn("Skipped a path", zap.String("path", path), zap.Error(err))
}

func (o *observer) ClockStepped(host string, at time.Time, by time.Duration) {
	o.logger.Warn("A host's clock was set, or its offset changed; the requests that were open are partial",
		zap.String("host", host), zap.String("at", at.UTC().Format(time.RFC3339)), zap.Stringer("by", by.Round(time.Millisecond)))
}

func (o *observer) NothingFound(path string) {
	o.logger.Warn("This path holds no recording so far", zap.String("path", path))
}

// socketDrop is called from the socket's goroutines.
func (o *observer) socketDrop(cause string, err error) {
	o.telemetry.ServingTraceSocketDrops.Add(context.Background(), 1, withCause(cause))
	if _, logged := o.socketCauses.LoadOrStore(cause, true); !logged {
		o.logger.Warn("Dropped input of MindIE's socket; more of its kind is only counted",
			zap.String("cause", cause), zap.Error(err))
	}
}

func withCause(cause string) metric.AddOption {
	return metric.WithAttributes(attribute.String("cause", cause))
}

func causeOf(err error) string {
	switch {
	case errors.Is(err, source.ErrOversize), errors.Is(err, source.ErrTooLarge):
		return "oversize"
	case errors.Is(err, source.ErrMalformed):
		return "malformed"
	case errors.Is(err, source.ErrRepeated):
		return "repeated"
	case errors.Is(err, source.ErrNoSteps):
		return "no_steps"
	case errors.Is(err, source.ErrDeleted):
		return "deleted"
	case errors.Is(err, source.ErrCutShort):
		return "cut_short"
	case errors.Is(err, source.ErrForeign):
		return "foreign"
	case errors.Is(err, source.ErrUnsupported):
		return "unsupported"
	case errors.Is(err, fs.ErrNotExist):
		return "missing"
	case errors.Is(err, fs.ErrPermission):
		return "unreadable"
	}
	return "damaged"
}
