package integration_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
	"github.com/servingtrace/servingtrace/test/offline"
)

// pastTimeout is long enough, on a fake clock, for unfinished requests to go out.
const pastTimeout = 8 * time.Minute

// collector is a live receiver and processor, which can be stopped and started again.
type collector struct {
	host      *testkit.Host
	receiver  *servingtracereceiver.Config
	processor *servingtraceprocessor.Config
	sink      testkit.Sink
	// next takes the processor's output, and is the sink unless it is set.
	next    consumer.Traces
	running []component.Component
}

func newCollector(paths ...string) *collector {
	c := &collector{
		host: testkit.NewHost(), receiver: offline.NewJob(paths...).Receiver,
		processor: servingtraceprocessor.NewFactory().CreateDefaultConfig().(*servingtraceprocessor.Config),
	}
	c.next = &c.sink
	return c
}

func (c *collector) withStorage() *collector {
	c.receiver.Storage, c.processor.Storage = &testkit.StorageID, &testkit.StorageID
	return c
}

func (c *collector) start(t *testing.T) {
	t.Helper()
	c.startReceiver(t, c.startProcessor(t))
}

func (c *collector) startProcessor(t *testing.T) consumer.Traces {
	t.Helper()
	factory := servingtraceprocessor.NewFactory()
	p, err := factory.CreateTraces(t.Context(), processortest.NewNopSettings(factory.Type()), c.processor, c.next)
	require.NoError(t, err)
	c.launch(t, p)
	return p
}

func (c *collector) startReceiver(t *testing.T, next consumer.Traces) {
	t.Helper()
	factory := servingtracereceiver.NewFactory()
	settings := receivertest.NewNopSettings(factory.Type())
	settings.ID = component.NewID(factory.Type()) // The same at each start, unlike the test default.
	r, err := factory.CreateTraces(t.Context(), settings, c.receiver, next)
	require.NoError(t, err)
	c.launch(t, r)
}

func (c *collector) launch(t *testing.T, started component.Component) {
	t.Helper()
	require.NoError(t, started.Start(t.Context(), c.host))
	c.running = append([]component.Component{started}, c.running...)
	t.Cleanup(c.kill)
}

func (c *collector) stop(t *testing.T) {
	t.Helper()
	for _, running := range c.running {
		require.NoError(t, running.Shutdown(t.Context()))
	}
	c.running = nil
}

// kill stops the components without letting them drain.
func (c *collector) kill() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for _, running := range c.running {
		_ = running.Shutdown(ctx)
	}
	c.running = nil
}
