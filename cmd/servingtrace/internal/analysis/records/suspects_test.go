package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestARequestThatTookTheSlownessWithItIsTheSuspectOfItsSteps(t *testing.T) {
	spans := recordstest.New().Request("guilty", 15, 41, recordstest.Attrs{semconv.SlowedSteps: 2})
	for start := 0.0; start < 60; start += 10 {
		spans.Step(start, start+9, recordstest.Attrs{semconv.StepSlow: start < 40})
	}
	var suspects []string
	for _, step := range spans.Recording().Steps {
		suspects = append(suspects, step.Suspect)
	}
	assert.Equal(t, []string{"", "", "guilty", "guilty", "", ""}, suspects)
}
