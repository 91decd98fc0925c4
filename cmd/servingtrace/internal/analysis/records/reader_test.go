package records_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/pipeline"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

type attrs = recordstest.Attrs

func TestEveryMeasurementReachesTheRecords(t *testing.T) {
	recordstest.ForEachMeasurement(t, func(t *testing.T, row *measure.Measurement, rec *records.Recording, want records.Value) {
		if row.Of == measure.OfStep {
			assert.Equal(t, want, rec.Steps[0].Get(row.ID))
		} else {
			assert.Equal(t, want, rec.Requests[0].Get(row.ID))
		}
	})
}

func TestWhatASpanLacksIsUnknown(t *testing.T) {
	rec := recordstest.New().Step(0, 10, nil).Request("a", 0, 10, nil).Recording()
	assert.Equal(t, records.UnknownPhase, rec.Steps[0].Phase)
	assert.False(t, rec.Steps[0].Tokens().Known())
	assert.False(t, rec.Steps[0].Get(measure.OperatorTime["matmul"]).Known())
	assert.False(t, rec.Requests[0].TimeIn(semconv.Preempted).Known())
}

func TestWhatASpanLeavesOutForBeingZeroIsZero(t *testing.T) {
	rec := recordstest.New().
		Step(0, 10, attrs{semconv.OperatorTimePrefix + "attention": 0.004}).
		Request("a", 0, 10, attrs{semconv.Steps: 3}).Recording()
	assert.Zero(t, rec.Steps[0].Get(measure.OperatorTime["matmul"]))
	assert.Zero(t, rec.Requests[0].TimeIn(semconv.Preempted))
	assert.False(t, rec.Requests[0].TimeIn(semconv.Ingress).Known(), "the front end may not have been recorded")
}

func TestStagesAreTheOutermostOfOneWorker(t *testing.T) {
	rec := recordstest.New().Step(0, 10, nil).
		Stage("forward", 13, 1, 9).
		Stage("wrapper", 12, 0, 10).Stage("forward", 12, 1, 6).Stage("postprocess", 12, 6, 9).Stage("sample", 12, 7, 8).
		Recording()
	step := rec.Steps[0]
	assert.Equal(t, []records.Stage{{"forward", 5}, {"postprocess", 3}, {"rest of execute_model", 2}}, step.Stages())
	assert.Equal(t, records.Value(1), step.Sampling())
	assert.Len(t, rec.Workers, 2)
}

func TestDetailsAreReadOnlyIfAConsumerNeedsThem(t *testing.T) {
	spans := recordstest.New().Step(0, 10, nil).Stage("forward", 12, 1, 6).Request("a", 0, 10, nil)
	spans.Add(semconv.Queue, 0, 10, nil)
	for _, needed := range []bool{false, true} {
		var details []int
		records.NewReader(records.Consumer{
			Step:         func(s *records.Step) { details = append(details, len(s.Stages()), len(s.Forwards())) },
			Request:      func(r *records.Request) { details = append(details, len(r.Phases)) },
			NeedsDetails: needed,
		}).Add(spans.Traces)
		assert.Equal(t, map[bool][]int{false: {0, 0, 0}, true: {2, 1, 1}}[needed], details)
	}
}

func TestSchedulersAreToldApartByProcessAndRank(t *testing.T) {
	stepsByScheduler := func(ranks ...string) map[string]int {
		spans := recordstest.New()
		for i, rank := range ranks {
			spans.Step(float64(i), float64(i+1), attrs{semconv.ProcessID: 20, semconv.DataParallelRank: rank})
		}
		found := map[string]int{}
		for _, scheduler := range spans.Recording().Schedulers {
			found[scheduler.String()] = len(scheduler.Steps)
		}
		return found
	}
	assert.Equal(t, map[string]int{"pod pid 20": 2}, stepsByScheduler("", ""))
	assert.Equal(t, map[string]int{"pod pid 20, DP rank 1": 3}, stepsByScheduler("", "1", ""))
	assert.Equal(t, map[string]int{
		"pod pid 20, DP rank 0": 2, "pod pid 20, DP rank 1": 1, "pod pid 20, DP rank not recorded": 1,
	}, stepsByScheduler("0", "1", "", "0"))
}

// A live view keeps the last second of steps. It must be able to draw while the recording is still being read.
func TestARollingWindowIsFedWhileSpansArrive(t *testing.T) {
	var window []*records.Step
	var fed, derived, batches, largestWindow int
	reader := records.NewReader(records.Consumer{Step: func(step *records.Step) {
		fed++
		window = slices.DeleteFunc(append(window, step), func(s *records.Step) bool { return s.End <= step.End-1e9 })
	}})
	reader.MaxWait = time.Minute

	server := testkit.NewVLLM()
	for i := range 40 {
		id := fmt.Sprint("r", i)
		server.Serve(float64(i)*1000, id, id, 99)
	}
	_, err := pipeline.NewJob(testkit.Write(t, server.Processes()...)).Run(t.Context(), func(_ context.Context, traces ptrace.Traces) error {
		records.Trees(traces, func(tree records.Tree) {
			if tree.Root.Name() == semconv.Step {
				derived++
			}
		})
		reader.Add(traces)
		assert.Equal(t, derived, fed, "no step is held back")
		largestWindow = max(largestWindow, len(window))
		batches++
		return nil
	})
	require.NoError(t, err)
	assert.Greater(t, batches, 1)
	assert.Equal(t, 40*99, fed)
	assert.Equal(t, 99, largestWindow)
}
