package servingtracereceiver

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/bounded"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/health"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/metadata"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/socket"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// traceReceiver polls the files on one goroutine, and sends what it reads down
// the pipeline before it reads more.
type traceReceiver struct {
	settings  receiver.Settings
	config    *Config
	next      consumer.Traces
	report    *receiverhelper.ObsReport
	telemetry *metadata.TelemetryBuilder
	observer  *observer
	// environment goes on the resource of every batch.
	environment []attribute.KeyValue

	socket *socket.Listener
	traces *torch.Reader
	health *health.Reporter
	store  *state.Store
	origin event.Origin
	// stopping asks the goroutine to drain, and abort to give up.
	stopping, done chan struct{}
	abort          context.CancelFunc
	// oldestUnsent is when the oldest unsent row was recorded, or zero. The lag
	// is worked out from it, so that it also grows while a send is stuck.
	oldestUnsent atomic.Int64
}

func newReceiver(settings receiver.Settings, config *Config, next consumer.Traces) (*traceReceiver, error) {
	settings.Logger = bounded.Logger(settings.Logger)
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{
		ReceiverID:             settings.ID,
		ReceiverCreateSettings: settings,
	})
	if err != nil {
		return nil, err
	}
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	return &traceReceiver{
		settings: settings, config: config, next: next, report: report,
		telemetry: telemetry, observer: newObserver(settings.Logger, telemetry),
		environment: environmentAttributes(config, settings.Logger),
	}, nil
}

func (r *traceReceiver) Start(ctx context.Context, host component.Host) (err error) {
	r.health = &health.Reporter{
		Host: host, Logger: r.settings.Logger,
		Failing: "Reading has paused, and resumes when this passes", Recovered: "Reading has resumed",
	}
	if config := r.config.Socket.Get(); config != nil {
		settings := socket.Settings{
			Name:        config.Name,
			AllowedUIDs: config.AllowedUIDs,
			Send:        r.forward,
			Dropped:     r.observer.socketDrop,
		}
		if r.socket, err = socket.Listen(ctx, settings); err != nil {
			return fmt.Errorf("mindie_socket: %w", err)
		}
	}
	if len(r.config.Paths) == 0 {
		return nil
	}
	owner := state.Owner{Kind: component.KindReceiver, ID: r.settings.ID, Logger: r.settings.Logger}
	if r.store, err = state.New(host, r.config.Storage, owner); err != nil {
		return err
	}
	if r.store == nil {
		r.settings.Logger.Warn("No storage is set, so " + map[string]string{
			startAtBeginning: "a restart sends everything in the files again",
			startAtEnd:       "a restart skips what was recorded while the collector was down",
		}[r.config.StartAt])
	}
	r.traces = torch.NewReader(context.WithoutCancel(ctx), true)
	follower, err := follow.New(ctx, r.config.followSettings(follow.Live, r.traces, openLive), r.store, r.send, r.observer)
	if err != nil {
		return err
	}
	r.origin = r.newOrigin()
	follower.Look()
	if err := r.telemetry.RegisterServingTraceLagCallback(r.observeLag); err != nil {
		return err
	}
	ctx, r.abort = context.WithCancel(context.WithoutCancel(ctx))
	r.stopping, r.done = make(chan struct{}), make(chan struct{})
	go r.run(ctx, follower)
	return nil
}

func (r *traceReceiver) run(ctx context.Context, follower *follow.Follower) {
	defer close(r.done)
	stopping := r.stopping
	var hurry <-chan time.Time
	drained := func() bool { return false }
	for !drained() {
		more, err := follower.Poll(ctx)
		if ctx.Err() != nil {
			r.settings.Logger.Warn("Gave up delivering at shutdown; the rows stay in the files",
				zap.Int64("rows", follower.Status().Unsent))
			return
		}
		r.publish(ctx, follower.Status(), err)
		pause := follower.Interval()
		if more {
			pause = 0
		}
		select {
		case <-stopping:
			stopping, drained = nil, follower.Drain()
			if r.store == nil {
				// Rows that are held back for their lateness would be lost.
				hurry = time.After(r.config.ShutdownTimeout / 2)
			}
		case <-hurry:
			follower.Hurry()
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (r *traceReceiver) send(ctx context.Context, batch *event.Batch) error {
	if len(batch.Events) > 0 {
		r.oldestUnsent.CompareAndSwap(0, time.Now().Add(-r.config.Lateness).UnixNano())
	}
	batch.Origin = r.origin
	for _, kv := range r.environment {
		batch.Resource.PutStr(string(kv.Key), kv.Value.AsString())
	}
	if processor, direct := r.next.(event.Consumer); direct {
		return processor.ConsumeEvents(ctx, batch)
	}
	return r.forward(ctx, batch.Encode())
}

func (r *traceReceiver) newOrigin() event.Origin {
	host, _ := os.Hostname() // Without one, the id and the paths still tell most receivers apart.
	origin := event.Origin{Receiver: fmt.Sprint(host, " ", r.settings.ID, " ", r.config.Paths)}
	if r.store.WasSetAside() && r.config.StartAt == startAtBeginning {
		origin.Rereading = rand.Text()
	}
	return origin
}

func (r *traceReceiver) forward(ctx context.Context, traces ptrace.Traces) error {
	count := traces.SpanCount()
	ctx = r.report.StartTracesOp(ctx)
	err := r.next.ConsumeTraces(ctx, traces)
	r.report.EndTracesOp(ctx, metadata.Type.String(), count, err)
	if consumererror.IsPermanent(err) {
		r.settings.Logger.Error("The pipeline refused a batch for good; it is dropped", zap.Int("spans", count), zap.Error(err))
		return nil
	}
	return err
}

// publish shows the outcome of a poll in the metrics and the component's status.
func (r *traceReceiver) publish(ctx context.Context, status follow.Status, err error) {
	r.telemetry.ServingTraceFiles.Record(ctx, int64(status.Files))
	if status.Unsent == 0 {
		r.oldestUnsent.Store(0)
	} else {
		r.oldestUnsent.Store(time.Now().Add(-status.Lag).UnixNano())
	}
	r.health.Observe(err)
	r.observer.warnOfGaps()
}

func (r *traceReceiver) observeLag(_ context.Context, o metric.Float64Observer) error {
	var lag time.Duration
	if oldest := r.oldestUnsent.Load(); oldest != 0 {
		lag = time.Since(time.Unix(0, oldest))
	}
	o.Observe(lag.Seconds())
	return nil
}

// Shutdown delivers what the engine last wrote. The collector sets no deadline,
// so it sets its own.
func (r *traceReceiver) Shutdown(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, r.config.ShutdownTimeout)
	defer cancel()
	if r.done != nil {
		// With no time left, a drain could begin a batch just before the abort below.
		if limited.Err() == nil {
			close(r.stopping)
		}
		select {
		case <-r.done:
		case <-limited.Done():
		}
		r.abort()
		<-r.done
		r.done = nil
	}
	if r.traces != nil {
		r.traces.Close()
	}
	if r.socket != nil {
		r.socket.Close(limited)
	}
	r.telemetry.Shutdown()
	return r.store.Close(ctx)
}
