package instance_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

func TestAWorkersStageFindsItsScheduler(t *testing.T) {
	ranked := process(9, 0)
	ranked.Rank = "1"
	for name, c := range map[string]struct {
		worker *event.Process
		lists  string
		// want is the scheduler's pid, or nil.
		want any
	}{
		"in its own process":         {worker: process(1, 0), want: int64(1)},
		"as its parent":              {worker: process(9, 2), want: int64(2)},
		"by a request that it lists": {worker: process(9, 1), lists: "b", want: int64(2)},
		"by its rank":                {worker: ranked, want: int64(2)},
		"not by a guess":             {worker: process(9, 0)},
		"not in the front end":       {worker: process(5, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := process(1, 5), process(2, 5)
			second.Rank = "1"
			stage := about(event.Stage, c.worker, "forward", 15)
			stage.Role = event.Forward
			if c.lists != "" {
				stage.Members = new(event.ListBuilder).List(event.Bare([]byte(c.lists)))
			}
			r := newRig(t)
			r.send("s", 5, slices.Concat(prefillStep(first, "a", 10), prefillStep(second, "b", 10))...)
			r.send("s", event.EndOfTime, stage)

			var got any
			for _, step := range r.spans().Named("step") {
				if len(step.Descendants().Named("forward")) > 0 {
					got = int64(step.Number(semconv.ProcessID))
				}
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.want == nil, r.tally.Unmatched == 1)
		})
	}
}

func TestASchedulerIsForgottenWhenAnotherAppearsMuchLater(t *testing.T) {
	for minutes, wantKept := range map[int64]bool{9: true, 11: false} {
		r, replaced := newRig(t), process(1, 0)
		replaced.Host = "old"
		r.send("s", 100, life(replaced, "a", 10)...)
		r.save()
		r.send("s", minutes*60_000+100, life(process(2, 0), "b", minutes*60_000)...)
		r.save()

		var saved stored.Instance
		require.NoError(t, r.record[stored.InstancePart].Decode(&saved))
		assert.Equal(t, wantKept, r.record["scheduler/0"] != nil)
		assert.Equal(t, wantKept, saved.Resources["old"] != nil)
		assert.Contains(t, r.record, "scheduler/1")
	}
}
