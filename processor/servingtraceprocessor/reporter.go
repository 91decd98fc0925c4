package servingtraceprocessor

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/metadata"
)

// manyCutSteps at once are more than the edges of a recording explain.
const manyCutSteps = 16

// reporter counts anomalies in the collector's own metrics, and logs each cause once.
type reporter struct {
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	tally     instance.Tally
	logged    map[string]bool
}

func newReporter(settings component.TelemetrySettings) (*reporter, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings)
	return &reporter{logger: settings.Logger, telemetry: telemetry, logged: map[string]bool{}}, err
}

func (r *reporter) publish(ctx context.Context, openRequests int) {
	r.telemetry.ServingTraceOpenRequests.Record(ctx, int64(openRequests))
	r.publishAnomalies(ctx)
}

// anomaly is one value of the metric's cause.
type anomaly struct {
	count   int64
	cause   string
	message string
	// expected is whether a sound recording has some too.
	expected bool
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
		message: "Some requests' steps or preemptions were not recorded; their figures are left out. " +
			"Is a file missing, or a domain filter set?",
	}, {
		count: t.CutSteps, cause: "cut_step", expected: t.CutSteps < manyCutSteps,
		message: "Steps whose start or result was not recorded are left out. Are the workers' files missing?",
	}, {
		count: t.UnmatchedProfiles, cause: "unmatched_profile",
		message: "Steps of a profiler trace fit no single recorded step; their device times are left out",
	}, {
		count: t.UnpairedServerSpans, cause: "unpaired_native_span",
		message: "Some llm_request spans get neither a link nor phases: their requests may have been recorded and forgotten",
	}, {
		count: t.Unmatched, cause: "unmatched_event", expected: true,
		message: "Rows lie outside every request and step; they are left out",
	}}
}

func (r *reporter) publishAnomalies(ctx context.Context) {
	for _, a := range anomaliesOf(&r.tally) {
		if a.count == 0 {
			continue
		}
		r.count(ctx, a.cause, a.count)
		level := zap.WarnLevel
		if a.expected {
			level = zap.InfoLevel
		}
		if key := a.cause + level.String(); !r.logged[key] {
			r.logged[key] = true
			r.logger.Log(level, a.message)
		}
	}
	r.tally = instance.Tally{}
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
