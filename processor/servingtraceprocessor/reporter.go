package servingtraceprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/metadata"
)

// window is how many steps and requests a collector judges together. Fewer would not tell a
// fault from the edge of a recording, and more would hide a new one.
const window = 500

// reporter counts anomalies in the collector's own metrics, and logs each cause once.
type reporter struct {
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	tally     instance.Tally
	totals    instance.Totals
	logged    map[string]bool
	// ledger holds the current window or, if offline, everything.
	ledger   account.Ledger
	inWindow float64
	offline  bool
}

func newReporter(settings component.TelemetrySettings) (*reporter, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings)
	return &reporter{logger: settings.Logger, telemetry: telemetry, logged: map[string]bool{}}, err
}

func (r *reporter) publish(ctx context.Context, openRequests int) {
	r.telemetry.ServingTraceOpenRequests.Record(ctx, int64(openRequests))
	r.publishAnomalies(ctx)
	r.publishAccount(ctx)
	r.reset()
	if !r.offline && r.inWindow >= window {
		r.warnOfGaps()
		r.ledger, r.inWindow = account.Ledger{}, 0
	}
}

func (r *reporter) reset() { r.tally, r.totals = instance.Tally{}, instance.Totals{} }

// anomaly is one value of the metric's cause.
type anomaly struct {
	count int64
	cause string
	// message is empty for one that the account warns of, by its share.
	message string
}

func anomaliesOf(t *instance.Tally) []anomaly {
	return []anomaly{{
		count: t.Late, cause: "late_event",
		message: "Rows came later than the receiver's lateness; their requests are marked partial",
	}, {
		count: t.Evicted, cause: "evicted_request",
		message: "More than max_open_requests were open; the oldest went out as unfinished",
	}, {
		count: t.MissedBatches, cause: "missed_batch",
		message: "Event batches were lost on their way; open requests are marked partial",
	}, {
		count: t.UnknownEvents, cause: "unknown_event",
		message: "A newer receiver sends kinds of event that this processor does not know; they are left out. Upgrade it",
	}, {
		count: t.UnseenWork, cause: "unseen_work",
	}, {
		count: t.CutSteps, cause: "cut_step",
	}, {
		count: t.UnmatchedProfiles, cause: "unmatched_profile",
		message: "Steps of a profiler trace fit no single recorded step; their device times are left out",
	}, {
		count: t.UnpairedServerSpans, cause: "unpaired_native_span",
		message: "Some llm_request spans get neither a link nor phases: their requests may have been recorded and forgotten",
	}, {
		count: t.Unmatched, cause: "unmatched_event",
	}}
}

func (r *reporter) publishAnomalies(ctx context.Context) {
	for _, a := range anomaliesOf(&r.tally) {
		if a.count == 0 {
			continue
		}
		r.count(ctx, a.cause, a.count)
		if a.message != "" {
			r.warnOnce(a.cause, a.message)
		}
	}
}

func (r *reporter) publishAccount(ctx context.Context) {
	for _, entry := range entriesOf(&r.tally, &r.totals) {
		if entry.Amount <= 0 {
			continue
		}
		r.ledger.Add("", entry)
		r.telemetry.ServingTraceDerived.Add(ctx, entry.Amount, metric.WithAttributes(
			attribute.String("kind", string(entry.Kind)), attribute.String("outcome", entry.Outcome())))
		if entry.Kind == account.Steps || entry.Kind == account.Requests {
			r.inWindow += entry.Amount
		}
	}
}

// finish ends a single reading's account, unless that was given up.
func (r *reporter) finish(ctx context.Context) {
	if r.offline && ctx.Err() == nil {
		r.publish(ctx, 0)
		r.warnOfGaps()
	}
}

func (r *reporter) warnOfGaps() {
	for _, gap := range r.ledger.NewGaps() {
		r.warnOnce(gap.Problem, gap.String())
	}
}

func (r *reporter) warnOnce(key, message string) {
	if !r.logged[key] {
		r.logged[key] = true
		r.logger.Warn(message)
	}
}

func (r *reporter) invalidBatch(ctx context.Context) {
	r.count(ctx, "invalid_batch", 1)
}

func (r *reporter) count(ctx context.Context, cause string, count int64) {
	r.telemetry.ServingTraceAnomalies.Add(ctx, count, metric.WithAttributes(attribute.String("cause", cause)))
}

func (r *reporter) spansOut(ctx context.Context, count int) {
	r.telemetry.ServingTraceSpansOut.Add(ctx, int64(count))
}

func (r *reporter) shutdown() {
	r.telemetry.Shutdown()
}
