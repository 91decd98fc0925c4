package incidents

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// signal is a kind of latency that a client feels.
type signal int

const (
	// waiting is the time to first token, less the request's own prefill: a long prompt is no incident to itself.
	waiting signal = iota
	// pausing is a stall or a preemption.
	pausing
	// pacing is the time for each output token.
	pacing
)

const (
	// A signal's usual range ends at the peak of an ordinary block of time.
	wantedBlocks    = 24
	leastBlocks     = 3
	samplesInABlock = 8
	longestBlock    = int64(time.Minute)

	// A wait or a pause is out of range at delayFactor times that peak, and leastDelayMs above it.
	delayFactor  = 3
	leastDelayMs = 250
	paceFactor   = 1.5

	// leastPacedTokens is how many tokens a request needs for its pace to mean something.
	leastPacedTokens = 8
	// longestSilence is how long an incident is taken to go on while there is no sample.
	longestSilence = int64(30 * time.Second)
)

// limit returns the level beyond which the signal is out of a range that ends at peak.
func (s signal) limit(peak value) value {
	if s == pacing {
		return paceFactor * peak
	}
	return max(delayFactor*peak, peak+leastDelayMs)
}

// sample is one reading of a signal.
type sample struct {
	records.Interval
	kind signal
	ms   value
	// times is how often it was felt: once, or for a pace once for each token.
	times value
	// A sample is of a request, or of a second's steps.
	request *records.Request
	steps   []*records.Step

	// usual and host are set on those that are out of range.
	usual value
	host  *host
}

func (s sample) lost() value { return (s.ms - s.usual) * s.times }

func waits(requests []*records.Request) iter.Seq[sample] {
	return func(yield func(sample) bool) {
		for _, r := range requests {
			// One that gave up in the queue has no first token.
			until := r.FirstToken().Or(r.TimeIn(semconv.Ingress).Or(0) + r.TimeIn(semconv.Queue))
			if !until.Known() || r.Hang != nil {
				continue
			}
			own := r.TimeIn(semconv.Prefill).Or(r.Get(measure.TimeInPrefill)).Or(0)
			during := records.Interval{Start: r.Start, End: r.Start + int64(1e6*until)}
			if !yield(sample{Interval: during, kind: waiting, ms: max(until-own, 0), times: 1, request: r}) {
				return
			}
		}
	}
}

func pauses(requests []*records.Request) iter.Seq[sample] {
	return func(yield func(sample) bool) {
		for _, r := range requests {
			// Most requests have no pause, and the usual range must know that.
			more := yield(sample{Interval: records.Interval{Start: r.Start, End: r.Start}, kind: pausing})
			for _, delay := range r.Delays {
				// A stall's steps would have taken some of its time anyway.
				if ms := min(delay.Duration(), r.TimeIn(delay.Name).Or(0)); delay.End > r.FirstTokenAt() {
					more = more && yield(sample{Interval: delay, kind: pausing, ms: ms, times: 1, request: r})
				}
			}
			if !more {
				return
			}
		}
	}
}

// stepPaces has a sample for each second. Requests' own figures would smear an incident over their whole lives.
func stepPaces(steps []*records.Step) (samples []sample) {
	for len(steps) > 0 {
		from := steps[0].Execute.Start
		s := sample{kind: pacing, steps: records.StepsBetween(steps, from, from+int64(time.Second))}
		steps = steps[max(len(s.steps), 1):]
		for _, step := range records.Certain(s.steps) {
			if decoding := step.BatchSize() - step.PrefillRequests(); decoding > 0 && step.Duration().Known() {
				s.Extend(step.Execute.Start, step.Execute.End)
				s.ms += decoding * step.Duration()
				s.times += decoding
			}
		}
		if s.times > 0 {
			s.ms /= s.times
			samples = append(samples, s)
		}
	}
	return samples
}

// requestPaces is for files that have no steps.
func requestPaces(requests []*records.Request) (samples []sample) {
	for _, r := range requests {
		if ms := r.Get(measure.TimePerOutputToken); ms.Known() && r.OutputTokens() >= leastPacedTokens {
			during := records.Interval{Start: r.FirstTokenAt(), End: r.End}
			samples = append(samples, sample{Interval: during, kind: pacing, ms: ms, times: r.OutputTokens() - 1, request: r})
		}
	}
	return samples
}

// level is what it takes to judge a sample. An hour has so many that only those out of range are kept whole.
type level struct {
	start int64
	ms    value
	// index is the sample's place in its sequence.
	index int
}

func levelsOf(samples iter.Seq[sample]) []level {
	count := 0
	for range samples {
		count++
	}
	levels := make([]level, 0, count)
	for s := range samples {
		levels = append(levels, level{s.Start, s.ms, len(levels)})
	}
	slices.SortFunc(levels, func(a, b level) int { return cmp.Or(cmp.Compare(a.start, b.start), a.index-b.index) })
	return levels
}

// outOfRange returns the samples that are beyond the signal's limit. With them come their
// neighbours that are halfway there, so that a level close to the limit does not fall into pieces.
func (s signal) outOfRange(samples iter.Seq[sample]) (found []sample) {
	levels := levelsOf(samples)
	peak := s.usualPeak(levels)
	if !peak.Known() {
		return nil
	}
	limit := s.limit(peak)
	ordinary := func(l level) bool { return l.ms <= (peak+limit)/2 }
	usual := make(records.Sample, 0, len(levels))
	var runs [][]sample
	wanted := map[int]*sample{}
	for from, to := 0, 0; from < len(levels); from = to + 1 {
		for to = from; to < len(levels) && !ordinary(levels[to]); {
			to++
		}
		if run := levels[from:to]; slices.ContainsFunc(run, func(l level) bool { return l.ms > limit }) {
			runs = append(runs, make([]sample, len(run)))
			for i, l := range run {
				wanted[l.index] = &runs[len(runs)-1][i]
			}
		}
		if to < len(levels) {
			usual.Add(levels[to].ms)
		}
	}
	if runs == nil {
		return nil
	}
	median, index := usual.Median(), 0
	for one := range samples {
		if into := wanted[index]; into != nil {
			*into = one
			into.usual = median
		}
		index++
	}
	for _, run := range runs {
		found = append(found, bridged(run)...)
	}
	return found
}

// bridged extends each pace to the next, so that an idle moment does not end a slowdown.
func bridged(run []sample) []sample {
	for i := range len(run) - 1 {
		if next := run[i+1].Start; run[i].kind == pacing && next-run[i].End < longestSilence {
			run[i].End = max(run[i].End, next)
		}
	}
	return run
}

// usualPeak is where the usual range ends, and unknown for too few samples. It starts from the calmest third of
// the blocks, and rises while further ones are within its limit: so it takes in a long tail, and stops at a gap.
func (s signal) usualPeak(levels []level) value {
	peaks := blockPeaks(levels)
	if len(peaks) < leastBlocks {
		return records.Unknown
	}
	peak := peaks.Percentile(34)
	for before := value(-1); peak > before; {
		limit := s.limit(peak)
		within := slices.DeleteFunc(slices.Clone(peaks), func(v value) bool { return v > limit })
		before, peak = peak, max(peak, within.Percentile(75))
	}
	// A change can last for most of a recording, so its beginning has the last word.
	return min(peak, peaks[:max(len(peaks)/6, leastBlocks)].Max())
}

// blockPeaks returns the peak of each block of time that has a sample, in order.
func blockPeaks(levels []level) records.Sample {
	if len(levels) < leastBlocks*samplesInABlock {
		return nil
	}
	start := levels[0].start
	length := levels[len(levels)-1].start - start
	block := max(min(length/wantedBlocks, longestBlock), length/int64(len(levels))*samplesInABlock, 1)
	byBlock := map[int64]value{}
	for _, l := range levels {
		index := (l.start - start) / block
		byBlock[index] = max(byBlock[index], l.ms)
	}
	return records.Gather(slices.Sorted(maps.Keys(byBlock)), func(index int64) value { return byBlock[index] })
}
