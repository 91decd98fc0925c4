package steps_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// A decode step that should take 10 ms is handed over at 500, and the next step at 502.
func TestAStepThatOverrunsDuringALaunch(t *testing.T) {
	for name, c := range map[string]struct {
		end, nextPrefill, launch int64
		uncertain, slow          bool
	}{
		"of a prefill":                        {end: 550, nextPrefill: 800, launch: event.Unknown, uncertain: true},
		"of a decode step":                    {end: 550, launch: event.Unknown, slow: true},
		"by little":                           {end: 511, nextPrefill: 800, launch: event.Unknown},
		"that is known to have ended earlier": {end: 550, nextPrefill: 800, launch: 5, slow: true},
		"that is known to have lasted":        {end: 550, launch: 48, uncertain: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := warmRig()
			r.schedule(499, 500)
			next := r.schedule(501, 502)
			if c.nextPrefill > 0 {
				next.Shape = steps.Shape{Requests: 2, PrefillRequests: 1, Tokens: c.nextPrefill + 1, PrefillTokens: c.nextPrefill}
			}
			if c.launch != event.Unknown {
				next.Measured.SetNanoseconds(measure.LaunchTime, c.launch*ms)
			}
			r.Return(r.event(event.Executed, 500, c.end))
			r.Return(r.event(event.Executed, 502, 560))

			first, second := r.Settle(), r.Settle()
			assert.Equal(t, c.slow, first.Verdict.Slow)
			assert.Equal(t, c.uncertain, first.Overlap.Uncertain)
			assert.Equal(t, c.uncertain, second.Overlap.Uncertain)
			if c.uncertain {
				assert.Equal(t, 40*ms, second.Overlap.OwnLaunch)
			}
		})
	}
}
