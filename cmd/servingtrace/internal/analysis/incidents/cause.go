package incidents

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// The values of Incident.Cause, besides those of serving.queue.cause and the parts of the time budget.
const (
	frontEnd      = "front_end"
	largerBatches = "larger_batches"
)

const (
	// leastSlowness is how many times as long as like steps a stretch's steps take if the engine itself slowed.
	leastSlowness = 1.35
	// leadingShare of a stretch's time, lost in its steps, makes them the cause of any queue that formed meanwhile.
	leadingShare = 0.25
)

// shape is equal for steps that should take about equally long.
type shape struct {
	scheduler                 records.SchedulerID
	requests, tokens, context int
}

func shapeOf(s *records.Step) shape {
	class := func(size value) int { return int(math.Round(4 * math.Log2(1+float64(size.Or(0))))) }
	return shape{s.Scheduler, class(s.BatchSize()), class(s.Tokens()), class(s.ContextTokens())}
}

// usualSteps returns the median time of each shape, outside the samples that are out of range.
func usualSteps(schedulers []*records.Scheduler, unusual []sample) map[shape]value {
	skipped := map[*records.Step]bool{}
	for _, step := range stepsOf(unusual) {
		skipped[step] = true
	}
	times := map[shape]records.Sample{}
	for _, scheduler := range schedulers {
		for _, step := range scheduler.Steps {
			if !skipped[step] && step.Duration().Known() {
				times[shapeOf(step)] = append(times[shapeOf(step)], step.Duration())
			}
		}
	}
	medians := map[shape]value{}
	for key, sample := range times {
		medians[key] = sample.Median()
	}
	return medians
}

func stepsOf(samples []sample) (steps []*records.Step) {
	for _, s := range samples {
		steps = append(steps, s.steps...)
	}
	return steps
}

// diagnose sets the cause: what most of the delay is put down to, unless the steps led to that.
func (s *stretch) diagnose(usual map[shape]value) {
	paces := s.of(pacing)
	ofSteps := s.causeInSteps(stepsOf(paces), usual)
	lost := tally{}
	var engineTimeLost value
	for _, one := range s.samples {
		if one.steps == nil {
			lost[one.cause()] += one.lost()
		} else {
			lost[ofSteps] += one.lost()
			engineTimeLost += one.Duration() * (1 - one.usual/one.ms)
		}
	}
	s.cause, _ = lost.largest()
	full := s.cause == semconv.BatchLimit || s.cause == semconv.KVCache
	stepsLed := ofSteps == semconv.SlowSteps || ofSteps == semconv.Interference && !full
	if stepsLed && engineTimeLost >= leadingShare*s.Duration() {
		s.cause = ofSteps
	}
}

// causeInSteps says why steps took longer than the usual ones.
func (s *stretch) causeInSteps(steps []*records.Step, usual map[shape]value) string {
	var took, expected, all, prefilling value
	for _, step := range steps {
		ms := step.Duration().Or(0)
		like, known := usual[shapeOf(step)]
		if !known && step.Slow {
			like = step.Expected()
		}
		if like > 0 {
			took, expected = took+ms, expected+like
		}
		all += ms
		if step.Phase != semconv.Decode {
			prefilling += ms
		}
	}
	s.slowness = (took / expected).Or(0)
	switch {
	// A few slow steps among long ones of a new shape explain little, unless the rest only decode.
	case s.slowness >= leastSlowness && (took > all/4 || prefilling < all/2):
		return semconv.SlowSteps
	case prefilling > all/3:
		return semconv.Interference
	}
	return largerBatches
}

// cause is for a sample of a request.
func (s sample) cause() string {
	r := s.request
	switch {
	case s.kind == pacing:
		return semconv.Decode
	case s.kind == pausing && s.Name == semconv.Preempted:
		return semconv.KVCache
	case s.kind == pausing:
		return s.Name
	}
	in := func(part string) value { return r.TimeIn(part).Or(0) }
	parts := tally{
		frontEnd:           in(semconv.Ingress) + r.Get(measure.FirstTokenDelay).Or(0),
		semconv.KVTransfer: in(semconv.KVTransfer),
	}
	parts[cmp.Or(r.Queue.Cause, semconv.Queue)] += in(semconv.Queue)
	// The rest was lost during its prefill.
	inPrefill, _ := tally{
		semconv.Interference: in(semconv.Interference) + 1,
		semconv.SlowSteps:    in(semconv.SlowSteps),
		semconv.KVCache:      in(semconv.Preempted),
	}.largest()
	parts[inPrefill] += s.ms - parts.sum()
	cause, _ := parts.largest()
	return cause
}

// tally adds up amounts by name.
type tally map[string]value

// largest returns the name with the largest amount, and its share. The empty name is never chosen.
func (t tally) largest() (name string, share value) {
	var most value
	for _, key := range slices.Sorted(maps.Keys(t)) {
		if key != "" && t[key] > most {
			name, most = key, t[key]
		}
	}
	return name, most / t.sum()
}

func (t tally) sum() (sum value) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		sum += t[key]
	}
	return sum
}
