package servingtracereceiver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestARefusedBatchIsSentAgainUnchangedAfterACrash(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Storage = &testkit.StorageID
		testkit.WriteInto(t, dir, process(1, 0, "a", "b"))
		refused := make(chan event.Batch, 1000)
		f.setRefuse(func(_ context.Context, batch *event.Batch) error {
			if len(batch.Events) == 0 {
				return nil
			}
			refused <- *batch
			return errors.New("down")
		})
		f.start()
		settle()
		f.abort()
		assert.Equal(t, []componentstatus.Status{componentstatus.StatusRecoverableError}, f.host.Statuses())

		testkit.WriteInto(t, dir, process(1, 0, "c"))
		f.setRefuse(nil)
		before := len(f.sent())
		f.start()
		settle()
		assert.Equal(t, <-refused, f.sent()[before])
		assert.Equal(t, []string{"a", "b", "c"}, f.names())
	})
}

func TestADeletedFileDoesNotHoldUpTheOthersAfterACrash(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Storage = &testkit.StorageID
		testkit.WriteInto(t, dir, process(2, 1, "deleted"), process(1, 0, "kept"))
		f.setRefuse(func(_ context.Context, batch *event.Batch) error {
			if len(batch.Events) > 0 {
				return errors.New("down")
			}
			return nil
		})
		f.start()
		settle()
		f.abort()
		require.NoError(t, os.Remove(filepath.Join(dir, "ms_service_pod-2.db")))
		f.setRefuse(nil)
		f.start()
		settle()
		assert.Equal(t, []string{"kept"}, f.names())
	})
}

func TestShutdownDeliversTheLastRows(t *testing.T) {
	for _, interval := range []time.Duration{createDefaultConfig().(*Config).PollInterval, time.Second, 8 * time.Second, time.Minute} {
		live(t, func(t *testing.T, f *fixture, dir string) {
			f.config.PollInterval = interval
			f.start()
			last := process(1, 0, "last")
			testkit.WriteInto(t, dir, last)
			began := time.Now()
			f.stop()
			require.Equal(t, []string{"last"}, f.names(), interval)
			assert.GreaterOrEqual(t, f.sent()[len(f.sent())-1].Watermark, last.Rows[0].End+int64(event.Linger), interval)
			assert.Less(t, time.Since(began), f.config.ShutdownTimeout, interval)
		})
	}
}

func TestShutdownGivesUpOnAStuckPipelineAndKeepsItsPlace(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Storage = &testkit.StorageID
		testkit.WriteInto(t, dir, process(1, 0, "a"))
		f.setRefuse(func(ctx context.Context, _ *event.Batch) error { <-ctx.Done(); return ctx.Err() })
		f.start()
		time.Sleep(time.Minute)
		lag, err := f.telemetry.GetMetric("otelcol_serving_trace_lag")
		require.NoError(t, err)
		assert.InDelta(t, 60, lag.Data.(metricdata.Gauge[float64]).DataPoints[0].Value, 2)

		began := time.Now()
		f.stop()
		assert.Equal(t, f.config.ShutdownTimeout, time.Since(began))
		f.setRefuse(nil)
		f.start()
		settle()
		assert.Equal(t, []string{"a"}, f.names())
	})
}

// What is sent after giving up cannot be stored as sent, so it would come twice.
func TestShutdownBeginsNoBatchOnceItsTimeIsUp(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		f.config.Storage, f.config.PollInterval = &testkit.StorageID, time.Minute
		testkit.WriteInto(t, dir, process(1, 0, "a"))
		f.start()
		settle()
		f.abort()
		assert.Empty(t, f.names())

		f.start()
		f.stop()
		assert.Equal(t, []string{"a"}, f.names())
	})
}

func TestSkippedRowsAreCountedAndLoggedOnce(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, dir string) {
		p := process(1, 0, "a", "b", "c", "d")
		p.Rows[1].Text, p.Rows[2].Text = `{"rid": `, `{"no": "id"}`
		testkit.WriteInto(t, dir, p)
		f.start()
		settle()
		for name, want := range map[string]int64{"rows_read": 4, "rows_skipped": 2} {
			got, err := f.telemetry.GetMetric("otelcol_serving_trace_" + name)
			require.NoError(t, err)
			assert.Equal(t, want, got.Data.(metricdata.Sum[int64]).DataPoints[0].Value, name)
		}
		logged := f.logs.FilterMessageSnippet("Skipped a row").All()
		require.Len(t, logged, 1)
		assert.Contains(t, fmt.Sprint(logged[0].ContextMap()), "ms_service_pod-1.db")
	})
}

func TestStartSaysWhatARestartWillDo(t *testing.T) {
	live(t, func(t *testing.T, f *fixture, _ string) {
		f.start()
		assert.Equal(t, 1, f.logs.FilterMessageSnippet("a restart sends everything in the files again").Len())
	})
}
