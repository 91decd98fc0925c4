package integration_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// A save writes only what the processor has noted as changed. A change that it failed to note, or a
// field that is not stored, shows here: every few batches go to a new processor that knows only the store.
func TestSameSpansWhenTheProcessorRestartsBetweenBatches(t *testing.T) {
	forEachRecording(t, func(t *testing.T, name string, want testkit.Spans) {
		c, random := newCollector(testkit.Prof(t, name)).withStorage(), seeded(name, 8)
		c.receiver.BatchRows = 5 + len(want)/200
		processor := c.startProcessor(t)
		restarting, err := consumer.NewTraces(func(ctx context.Context, batch ptrace.Traces) error {
			if random.IntN(2) == 0 {
				c.kill()
				processor = c.startProcessor(t)
			}
			return processor.ConsumeTraces(ctx, batch)
		})
		require.NoError(t, err)
		settings := receivertest.NewNopSettings(servingtracereceiver.NewFactory().Type())
		_, err = servingtracereceiver.ReadOnce(t.Context(), settings, c.receiver, servingtracereceiver.Once{}, restarting)
		require.NoError(t, err)
		testkit.RequireSame(t, want, c.sink.Spans())
		require.Len(t, c.host.Data, 1, "an instance that has ended leaves only the index")
	})
}
