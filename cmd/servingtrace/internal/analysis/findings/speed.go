package findings

import (
	"math"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

const (
	// Steps are held against the model in blocks, of which half must be of a shape that it knows.
	blockSteps = 32
	// The model knows a shape if its standard error is under this share.
	maxModelError = 0.05
	// leastSpeedFactor is by how much the steps must have become slower or faster.
	leastSpeedFactor = 1.3
	// A change needs so many blocks on either side, and must hold for lastingTime,
	// or for lastingTimeAtEnd and to the end of the recording.
	leastBlocks      = 4
	lastingTime      = int64(30 * time.Second)
	lastingTimeAtEnd = int64(5 * time.Second)
)

// speedChanges finds lasting changes of speed in a recording that may come in parts. The zero value is ready for use.
type speedChanges struct {
	watches []*speedWatch
	byID    map[records.SchedulerID]*speedWatch
	total   value
}

func (c *speedChanges) add(rec *records.Recording) {
	if c.byID == nil {
		c.byID = map[records.SchedulerID]*speedWatch{}
	}
	c.total += totalTime(rec)
	for _, s := range rec.Schedulers {
		if c.byID[s.SchedulerID] == nil {
			c.byID[s.SchedulerID] = &speedWatch{scheduler: s.String()}
			c.watches = append(c.watches, c.byID[s.SchedulerID])
		}
		c.byID[s.SchedulerID].add(s.Steps)
	}
}

func (c *speedChanges) finish() (found []Finding) {
	for _, w := range c.watches {
		if f := w.finish(c.total); f != nil {
			f.about(w.scheduler, len(c.watches))
			found = append(found, *f)
		}
	}
	return ranked(found)
}

// speedChange is a run of steps that took a factor as long as like ones did before it.
type speedChange struct {
	first  *records.Step
	steps  int
	end    int64
	factor value
	// requestTime is what its steps took of their members.
	requestTime value
}

// lost returns the request time that it cost. That is negative if the steps became faster.
func (c speedChange) lost() value { return c.requestTime * (1 - 1/c.factor) }

func (c *speedChange) count(steps []*records.Step) {
	c.steps += len(steps)
	c.requestTime += records.Sum(steps, func(s *records.Step) value { return requestTime(s, s.Duration()) })
}

// speedWatch learns one scheduler's step time as the steps come, and keeps few of them.
// It stops learning while they differ from what it has learned.
type speedWatch struct {
	scheduler        string
	model            steptime.Model
	learned          int
	lastBlock, block []*records.Step
	deviation        *deviation
	changes          []speedChange
}

// deviation is a run of blocks that are all slower, or all faster, than the model.
type deviation struct {
	// later counts the blocks after the first.
	later     speedChange
	direction float64
	ratios    records.Series
	// before is the last block before it.
	before, firstBlock []*records.Step
}

func (w *speedWatch) add(steps []*records.Step) {
	for _, s := range steps {
		if s.Uncertain || s.Suspect != "" || !s.Tokens().Known() || !s.PrefillTokens().Known() {
			continue
		}
		if w.block = append(w.block, s); len(w.block) == blockSteps {
			w.takeBlock()
		}
	}
}

func (w *speedWatch) takeBlock() {
	if w.learned < leastBlocks*blockSteps || w.model.Curve() == nil || !w.deviates() {
		for _, step := range w.block {
			w.model.Learn(shapeOf(step), float64(step.Duration()))
		}
		w.learned += len(w.block)
	}
	w.lastBlock, w.block = w.block, make([]*records.Step, 0, blockSteps)
}

// deviates reports whether the block continues a deviation or begins one.
func (w *speedWatch) deviates() bool {
	ratios := ratiosTo(w.model.Curve(), w.block)
	known, size, least := len(ratios) >= blockSteps/2, math.Log(float64(ratios.Median())), math.Log(leastSpeedFactor)
	// A deviation that has begun is held to half the factor, so that noise does not cut it in two.
	if w.deviation != nil && known && w.deviation.direction*size < least/2 {
		w.endDeviation(lastingTime)
	}
	switch {
	case w.deviation != nil:
		w.deviation.later.count(w.block)
	case known && math.Abs(size) >= least:
		w.deviation = &deviation{direction: math.Copysign(1, size), before: w.lastBlock, firstBlock: w.block}
	default:
		return false
	}
	w.deviation.later.end = w.block[len(w.block)-1].Execute.End
	for _, ratio := range ratios {
		w.deviation.ratios.Add(ratio)
	}
	return true
}

// endDeviation keeps the deviation as a change if it has lasted.
func (w *speedWatch) endDeviation(leastTime int64) {
	d := w.deviation
	w.deviation = nil
	change := d.later
	change.factor = d.ratios.Percentiles().P50
	longEnough := change.end-d.firstBlock[0].Execute.Start >= leastTime && len(d.ratios) >= leastBlocks*blockSteps
	if longEnough && max(change.factor, 1/change.factor) >= leastSpeedFactor {
		opening := d.opening(w.model.Curve(), change.factor)
		change.first = opening[0]
		change.count(opening)
		w.changes = append(w.changes, change)
	}
}

// opening returns the steps from that with which the deviation began to the end of its first block.
func (d *deviation) opening(curve *steptime.Curve, factor value) []*records.Step {
	steps, opening := slices.Concat(d.before, d.firstBlock), d.firstBlock
	// Going back in time, the sum rises while the steps are nearer to the new speed than to the old.
	var sum, highest float64
	for i, step := range slices.Backward(steps) {
		sum += math.Log(float64(step.Duration())/curve.Time(shapeOf(step)))/math.Log(float64(factor)) - 0.5
		if sum > highest {
			highest, opening = sum, steps[i:]
		}
	}
	return opening
}

// finish takes the request time of the whole recording.
func (w *speedWatch) finish(total value) *Finding {
	if len(w.block) > 0 {
		w.takeBlock()
	}
	if w.deviation != nil {
		w.endDeviation(lastingTimeAtEnd)
	}
	if len(w.changes) == 0 {
		return nil
	}
	f := &Finding{
		Kind: "speed_change", Title: "The engine became faster, and stayed so", Share: records.Unknown,
		Try: "Look at what changed on the host at that time: other load on its cores or device, " +
			"clocks that dropped for heat or power, or a profiler that was switched on or off.",
	}
	change := w.changes[0]
	if costliest, lost := worst(w.changes, speedChange.lost); lost > 0 {
		change, f.Title, f.Share = costliest, "The engine became slower, and stayed so", lost/total
	}
	began := change.first.Execute.Start
	f.Example = change.first.Trace
	f.note("From %s, steps took %s times as long as like ones before.", time.Unix(0, began).Format(time.RFC3339), change.factor.Short())
	f.note("That held for %s and %d steps.", records.Milliseconds(change.end-began).Duration(), change.steps)
	return f
}

// ratiosTo returns the steps' times over the curve's, for the shapes that it knows.
func ratiosTo(curve *steptime.Curve, steps []*records.Step) records.Sample {
	return records.Gather(steps, func(s *records.Step) value {
		usual := curve.Estimate(shapeOf(s))
		if usual.Extrapolated || usual.Error > maxModelError*usual.Value {
			return records.Unknown
		}
		return s.Duration() / value(usual.Value)
	})
}

func shapeOf(s *records.Step) steptime.Shape {
	prefillContext := s.Get(measure.BatchPrefillContext).Or(0)
	return steptime.Shape{
		DecodeTokens:    int64(s.Tokens() - s.PrefillTokens()),
		PrefillTokens:   int64(s.PrefillTokens()),
		PrefillRequests: int64(s.PrefillRequests().Or(0)),
		DecodeContext:   int64((s.ContextTokens() - prefillContext).Or(0)),
		PrefillContext:  int64(prefillContext),
		PrefillPairs:    int64(s.Get(measure.BatchPrefillPairs).Or(0)),
	}
}
