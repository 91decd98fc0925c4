package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

func TestOnlyTheLastStepBeforeAnIdleSpellIsMarked(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "a", "a", 2)
	v.Serve(100, "b", "b", 2) // It follows too soon for the engine to count as idle.
	v.Serve(5000, "c", "c", 2)
	v.Arrive(9000, "cut")
	v.Queue(9001, "cut", 1)
	v.Admit(9002, 1, 0, "cut")
	v.Step(9002, 9010, testkit.Member{ID: "cut", Scheduled: 8, Prompt: 8})

	var sink testkit.Sink
	_, err := offline.NewJob(testkit.Write(t, v.Processes()...)).Run(t.Context(), sink.ConsumeTraces)
	require.NoError(t, err)
	var idle []bool
	for _, step := range sink.Spans().Named(semconv.Step) {
		idle = append(idle, step.Attrs[semconv.StepThenIdle] == true)
	}
	assert.Equal(t, []bool{false, false, false, true, false, true, false}, idle)
}
