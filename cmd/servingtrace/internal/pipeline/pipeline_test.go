package pipeline

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestAJobGivesTheRecordingsSpans(t *testing.T) {
	var sink testkit.Sink
	reading, err := NewJob(testkit.Prof(t, "serve-ids")).Run(t.Context(), sink.ConsumeTraces)
	require.NoError(t, err)
	assert.EqualValues(t, 1, reading.Done)
	testkit.CheckRecording(t, "serve-ids", sink.Spans())
}

func TestTheSinkDoesNotOutliveAJobThatIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var begun, ended atomic.Int64
	job := NewJob(testkit.Prof(t, "serve-basic"))
	job.Receiver.BatchRows = 50
	_, err := job.Run(ctx, func(sending context.Context, _ ptrace.Traces) error {
		begun.Add(1)
		defer ended.Add(1)
		cancel()
		<-sending.Done()
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.EqualValues(t, 1, begun.Load(), "the open requests do not go out as unfinished")
	assert.EqualValues(t, 1, ended.Load())
}

func TestWrongSettingsAreRefusedBeforeAnythingIsRead(t *testing.T) {
	job := NewJob(testkit.Prof(t, "serve-basic"))
	job.Receiver.Roles = map[string]string{"pod": "both"}
	var sink testkit.Sink
	_, err := job.Run(t.Context(), sink.ConsumeTraces)
	assert.ErrorContains(t, err, "roles")
	assert.Zero(t, sink.Count())
}

func TestASinksErrorEndsTheJobAlsoOnTheLastBatch(t *testing.T) {
	failAt := func(failing int) (calls int, err error) {
		job := NewJob(testkit.Prof(t, "serve-basic"))
		job.Receiver.BatchRows = 500
		_, err = job.Run(t.Context(), func(context.Context, ptrace.Traces) error {
			if calls++; calls == failing {
				return assert.AnError
			}
			return nil
		})
		return calls, err
	}
	batches, err := failAt(0)
	require.NoError(t, err)
	require.Greater(t, batches, 2)
	for _, failing := range []int{1, batches} {
		calls, err := failAt(failing)
		assert.ErrorIs(t, err, assert.AnError)
		assert.Equal(t, failing, calls)
	}
}
