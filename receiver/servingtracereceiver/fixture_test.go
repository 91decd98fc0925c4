package servingtracereceiver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.uber.org/zap"
	logobserver "go.uber.org/zap/zaptest/observer"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/metadatatest"
)

// fixture is a live receiver that keeps the batches it sends.
type fixture struct {
	t         *testing.T
	config    *Config
	host      *testkit.Host
	telemetry *componenttest.Telemetry
	logs      *logobserver.ObservedLogs
	settings  receiver.Settings
	running   receiver.Traces

	mutex   sync.Mutex
	batches []event.Batch
	// refuse, if set, sees each batch first and can fail it.
	refuse func(context.Context, *event.Batch) error
}

func newFixture(t *testing.T, paths ...string) *fixture {
	t.Helper()
	f := &fixture{t: t, config: createDefaultConfig().(*Config), host: testkit.NewHost(), telemetry: componenttest.NewTelemetry()}
	f.config.Paths = paths
	core, logs := logobserver.New(zap.InfoLevel)
	f.settings, f.logs = metadatatest.NewSettings(f.telemetry), logs
	f.settings.Logger = zap.New(core)
	t.Cleanup(func() {
		f.abort()
		require.NoError(t, f.telemetry.Shutdown(context.Background()))
	})
	return f
}

func (*fixture) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (f *fixture) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	batch, err := event.Decode(traces.ResourceSpans().At(0), nil)
	if err != nil {
		f.t.Error(err)
	}
	f.mutex.Lock()
	refuse := f.refuse
	f.mutex.Unlock()
	if refuse != nil {
		if err := refuse(ctx, &batch); err != nil {
			return err
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.batches = append(f.batches, batch)
	return nil
}

func (f *fixture) setRefuse(refuse func(context.Context, *event.Batch) error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.refuse = refuse
}

func (f *fixture) start() {
	f.t.Helper()
	require.NoError(f.t, f.tryStart())
}

func (f *fixture) tryStart() (err error) {
	if f.running, err = createTraces(f.t.Context(), f.settings, f.config, f); err != nil {
		return err
	}
	return f.running.Start(f.t.Context(), f.host)
}

func (f *fixture) stop() {
	f.t.Helper()
	require.NoError(f.t, f.running.Shutdown(f.t.Context()))
	f.running = nil
}

func (f *fixture) abort() {
	if f.running != nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		require.NoError(f.t, f.running.Shutdown(ctx))
		f.running = nil
	}
}

func (f *fixture) sent() []event.Batch {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.batches)
}

// names returns the request ids of the events sent.
func (f *fixture) names() (names []string) {
	for _, batch := range f.sent() {
		for _, e := range batch.Events {
			names = append(names, e.Name)
		}
	}
	return names
}

// responses returns rows, recorded now, that each give one event with the id as its name.
func responses(ids ...string) (rows []testkit.Row) {
	for _, id := range ids {
		time.Sleep(time.Millisecond)
		now := time.Now().UnixNano()
		rows = append(rows, testkit.Row{Name: "httpRes", Start: now, End: now, Text: fmt.Sprintf(`{"rid": %q, "recvTokenSize=": 1}`, id)})
	}
	return rows
}

func process(pid, parent int64, ids ...string) testkit.Process {
	return testkit.Process{Host: "pod", PID: pid, Parent: parent, Rows: responses(ids...)}
}

// settle lets a receiver on a fake clock find and send what is on disk.
func settle() { time.Sleep(5 * time.Second) }
