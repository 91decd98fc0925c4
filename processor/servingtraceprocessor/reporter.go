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

func (r *reporter) publishAnomalies(ctx context.Context) {
	for _, anomaly := range []struct {
		count          int64
		cause, message string
		expected       bool
	}{
		{r.tally.Late, "late_event", "Rows came later than the receiver's lateness; their requests are marked partial", false},
		{r.tally.Evicted, "evicted_request", "More than max_open_requests were open; the oldest went out as unfinished", false},
		{r.tally.MissedBatches, "missed_batch", "Event batches were lost on their way; open requests are marked partial", false},
		{r.tally.Unseen, "unseen_work", "Some requests' steps or preemptions were not recorded; their figures are left out. Is a file missing, or a domain filter set?", false},
		{r.tally.CutSteps, "cut_step", "Steps whose start or result was not recorded are left out. Are the workers' files missing?", r.tally.CutSteps < manyCutSteps},
		{r.tally.UnmatchedProfiles, "unmatched_profile", "Steps of a profiler trace fit no single recorded step; their device times are left out", false},
		{r.tally.UnpairedNatives, "unpaired_native_span", "Some llm_request spans get neither a link nor phases: their requests may have been recorded and forgotten", false},
		{r.tally.Unmatched, "unmatched_event", "Rows lie outside every request and step; they are left out", true},
	} {
		if anomaly.count == 0 {
			continue
		}
		r.count(ctx, anomaly.cause, anomaly.count)
		level := zap.WarnLevel
		if anomaly.expected {
			level = zap.InfoLevel
		}
		if key := anomaly.cause + level.String(); !r.logged[key] {
			r.logged[key] = true
			r.logger.Log(level, anomaly.message)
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
