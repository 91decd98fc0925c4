package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestARunThatTwoRecordersWroteCountsOnce(t *testing.T) {
	recorded := testkit.Prof(t, "recorder-chunked")
	alone := derive(t, recorded)
	step := alone.Named("step")[3]
	// The profiler's file of the same scheduler, with a step at a time.
	profiled := func(at int64) string {
		v := testkit.NewVLLM()
		v.Serve(0, "profiled", "profiled", 2)
		v.Engine.Host, v.Engine.PID = step.Resource[semconv.HostName].(string), step.Attrs[semconv.ProcessID].(int64)
		for i := range v.Engine.Rows {
			v.Engine.Rows[i].Start += at - testkit.Epoch
			v.Engine.Rows[i].End += at - testkit.Epoch
		}
		return testkit.Write(t, v.Engine)
	}
	testkit.RequireSame(t, alone, derive(t, recorded, profiled(step.Start)))
	assert.Len(t, derive(t, recorded, profiled(step.Start+3600e9)).Requests("profiled"), 1, "pids recur")
}
