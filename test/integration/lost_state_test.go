package integration_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

// damageMidway kills a collector while requests are open, damages one component's state, and runs on to the end.
// It returns the spans, and a time of the recording beyond which nothing had been read at the kill.
func damageMidway(t *testing.T, processes []testkit.Process, instance, component string) (spans testkit.Spans, killedAt int64) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		c := newCollector(dir).withStorage()
		c.receiver.Instance, c.processor.SenderWait = instance, time.Second
		c.start(t)
		replayed := make(chan error)
		go func() { replayed <- testkit.Replay(dir, processes, seeded(component, 10), maxCommitDelay) }()
		for len(c.sink.Spans().Named("step")) < 3 {
			time.Sleep(50 * time.Millisecond)
		}
		c.kill()
		for _, span := range c.sink.Spans() {
			killedAt = max(killedAt, span.End+int64(time.Second))
		}
		c.host.Data[component+"/index"][1] ^= 1
		c.start(t)
		require.NoError(t, <-replayed)
		time.Sleep(pastTimeout)
		c.stop(t)
		spans = c.sink.Spans()
		assert.Equal(t, 1, countRecords(c.host, "Processor"), "the processor holds one instance")
	})
	return spans, killedAt
}

func countRecords(host *testkit.Host, component string) (count int) {
	for key := range host.Data {
		if strings.HasPrefix(key, component+"/instance/") {
			count++
		}
	}
	return count
}

func TestDamageToTheReceiversStateCostsOnlyIdenticalRepeats(t *testing.T) {
	for _, instance := range []string{"", "named"} {
		job := offline.NewJob(testkit.Prof(t, "mindie-swap"))
		job.Receiver.Instance = instance
		want := run(t, job)
		got, _ := damageMidway(t, testkit.Load(t, "mindie-swap"), instance, "Receiver")
		testkit.RequireSame(t, want, got)
		assert.Greater(t, len(got), len(want))
	}
}

// As in a gateway, where the receivers do not hear of it.
func TestDamageToOnlyTheProcessorsStateCostsTheOpenRequests(t *testing.T) {
	v := testkit.NewVLLM()
	for i := range 30 {
		v.Serve(float64(i)*300, fmt.Sprint(i), fmt.Sprint(i), 20)
	}
	want := deriveRows(t, v.Processes()...)
	got, killedAt := damageMidway(t, v.Processes(), "", "Processor")
	later := 0
	for _, request := range want.Named("request") {
		after := got.Requests(request.Attrs[semconv.RequestID].(string))
		if request.Start > killedAt {
			later++
			assert.NotContains(t, only(t, after).Attrs, semconv.Partial)
		}
		if len(after) > 0 && after[0].Attrs[semconv.Partial] == nil {
			assert.Equal(t, request.Attrs[semconv.EndToEnd], only(t, after).Attrs[semconv.EndToEnd])
		}
	}
	assert.Positive(t, later)
}
