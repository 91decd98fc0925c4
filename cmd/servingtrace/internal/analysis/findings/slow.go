package findings

import (
	"fmt"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	leastSlowSteps = 3
	leastSlowShare = 0.05
	// All of a suspect's slow steps count as sampling if that stage grew most in this share of them.
	leastSampledShare = 0.25
	// leastSamplingShare is of the median decode step.
	leastSamplingShare = 0.25
	// Torch traces are short.
	leastTracedSteps = 5
)

const samplingAdvice = "Look at the requests' sampling parameters: logprobs, penalties, top_k, top_p and structured output."

// splitSlow returns the slow steps that sampling explains, and the others. What a
// request's sampling parameters cost also falls outside the stage, in building the output.
func (a analysis) splitSlow() (sampling, others []*records.Step) {
	all, sampled := map[string]float64{}, map[string]float64{}
	for _, step := range a.Steps {
		if step.Slow && step.Suspect != "" {
			all[step.Suspect]++
			if step.SlowStage == semconv.Sample {
				sampled[step.Suspect]++
			}
		}
	}
	for _, step := range a.Steps {
		if !step.Slow {
			continue
		}
		samplingGrew := step.SlowStage == semconv.Sample && !step.Overlapped()
		suspectSamples := step.Suspect != "" && sampled[step.Suspect] >= leastSampledShare*all[step.Suspect]
		if samplingGrew || suspectSamples {
			sampling = append(sampling, step)
		} else {
			others = append(others, step)
		}
	}
	return sampling, others
}

// ofSlowSteps returns nil if the steps are too few or cost too little.
func (a analysis) ofSlowSteps(steps []*records.Step) *Finding {
	overrun := func(s *records.Step) value { return requestTime(s, max(s.Duration()-s.Expected(), 0)) }
	share := records.Sum(steps, overrun) / a.total
	if len(steps) < leastSlowSteps || share.Or(0) < leastSlowShare {
		return nil
	}
	example, _ := worst(steps, overrun)
	f := &Finding{Share: share, Example: example.Trace}
	expected := records.Gather(steps, (*records.Step).Expected).Median()
	f.note("%d steps took a median of %s, where like steps take %s.",
		len(steps), medianDuration(steps).Duration(), expected.Duration())
	stages, suspects := map[string]int{}, map[string]int{}
	for _, step := range steps {
		stages[step.SlowStage]++
		suspects[step.Suspect]++
	}
	delete(stages, "")
	delete(suspects, "")
	if stage, count := mostCommon(stages); count > 0 {
		f.note("In %d of them, the stage that grew most was %s.", count, stage)
	}
	const shownSuspects = 3
	for range min(len(suspects), shownSuspects) {
		suspect, count := mostCommon(suspects)
		delete(suspects, suspect)
		f.note("%d began when %q joined the batch.", count, suspect)
	}
	return f
}

func (a analysis) slowSteps() *Finding {
	_, steps := a.splitSlow()
	f := a.ofSlowSteps(steps)
	if f != nil {
		f.Kind, f.Title = "slow_steps", "Some steps take much longer than like ones"
		f.Try = "Look at the parameters of any request named here. " +
			"Otherwise look for what else runs on the host, and for compilation or garbage collection."
	}
	return f
}

func (a analysis) slowSampling() *Finding {
	steps, _ := a.splitSlow()
	f := a.ofSlowSteps(steps)
	for _, always := range []*Finding{a.slowSamplingStage(), a.slowSamplingKernels()} {
		if always != nil && (f == nil || always.Share > f.Share) {
			f = always
		}
	}
	if f != nil {
		f.Kind, f.Title = "slow_sampling", "Sampling slows the steps"
		f.Try = sentences(samplingAdvice, a.advice(engine.CheaperSampling))
	}
	return f
}

// slowSamplingStage needs the stage to be long and also to grow with the batch. On an accelerator the
// host waits for the forward pass in this stage, which makes it long, but that wait grows little.
func (a analysis) slowSamplingStage() *Finding {
	sampling := (*records.Step).Sampling
	steps := slices.DeleteFunc(records.StepsIn(a.Steps, semconv.Decode), func(s *records.Step) bool {
		return !s.Sampling().Known() || !s.BatchSize().Known()
	})
	usual := records.Gather(steps, sampling).Median()
	execution := medianDuration(steps)
	if len(steps) < leastSteps || usual < leastSamplingShare*execution {
		return nil
	}
	sizes := records.Gather(steps, (*records.Step).BatchSize)
	small, large := sizes.Percentile(10), sizes.Percentile(90)
	at := func(batch value) value {
		ofSize := slices.DeleteFunc(slices.Clone(steps), func(s *records.Step) bool { return s.BatchSize() != batch })
		return records.Gather(ofSize, sampling).Median()
	}
	// Per request, the larger batch must cost at least half as much.
	if large < 3*small || at(large)/large < at(small)/small/2 {
		return nil
	}
	return &Finding{
		Share: records.Sum(steps, func(s *records.Step) value { return requestTime(s, s.Sampling()) }) / a.total,
		Evidence: []string{
			fmt.Sprintf("Sampling takes %s of the median decode step's %s.", usual.Duration(), execution.Duration()),
			fmt.Sprintf("It grows with the batch: from %s at size %s to %s at size %s.",
				at(small).Duration(), small.Short(), at(large).Duration(), large.Short()),
		},
	}
}

// slowSamplingKernels uses a torch trace, whose device times include no waiting.
func (a analysis) slowSamplingKernels() *Finding {
	sampling := records.MetricOf[*records.Step](measure.OperatorTime["sampling"]).Of
	steps := slices.DeleteFunc(records.StepsIn(a.Steps, semconv.Decode), func(s *records.Step) bool {
		return !sampling(s).Known()
	})
	usual := records.Gather(steps, sampling).Median()
	execution := medianDuration(steps)
	if len(steps) < leastTracedSteps || usual < leastSamplingShare*execution {
		return nil
	}
	return &Finding{
		Share: records.Sum(steps, func(s *records.Step) value { return requestTime(s, sampling(s)) }) / a.total,
		Evidence: []string{
			fmt.Sprintf("Sampling kernels take %s of the median decode step's %s.", usual.Duration(), execution.Duration()),
		},
	}
}
