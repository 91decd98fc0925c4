package findings

import (
	"fmt"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	leastSlowSteps = 3
	leastSlowShare = 0.05
	// A suspect's slow steps are put down to sampling if it grew most in this share of them.
	leastSampledShare = 0.25
	// leastSamplingShare is of the median decode step.
	leastSamplingShare = 0.25
	// Torch traces are short.
	leastTracedSteps = 5
)

const samplingAdvice = "Look at the requests' sampling parameters: logprobs, penalties, top_k, top_p and structured output. "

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
		switch {
		case !step.Slow:
		case step.SlowStage == semconv.Sample && !step.Overlapped, step.Suspect != "" && sampled[step.Suspect] >= leastSampledShare*all[step.Suspect]:
			sampling = append(sampling, step)
		default:
			others = append(others, step)
		}
	}
	return sampling, others
}

// ofSlowSteps returns nil if the steps are too few or cost too little.
func (a analysis) ofSlowSteps(steps []*records.Step) *Finding {
	overrun := func(s *records.Step) value { return felt(s, max(s.Duration()-s.Expected, 0)) }
	share := records.Gather(steps, overrun).Sum() / a.total
	if len(steps) < leastSlowSteps || share.Or(0) < leastSlowShare {
		return nil
	}
	example, _ := worst(steps, overrun)
	f := &Finding{Share: share, Example: example.Trace, Evidence: []string{fmt.Sprintf(
		"%d steps took a median of %s, where like steps take %s.", len(steps), records.Gather(steps, (*records.Step).Duration).Median().Duration(),
		records.Gather(steps, func(s *records.Step) value { return s.Expected }).Median().Duration(),
	)}}
	stages, suspects := map[string]int{}, map[string]int{}
	for _, step := range steps {
		stages[step.SlowStage]++
		suspects[step.Suspect]++
	}
	delete(stages, "")
	delete(suspects, "")
	if stage, count := mostCommon(stages); count > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("In %d of them, the stage that grew most was %s.", count, stage))
	}
	const shownSuspects = 3
	for range min(len(suspects), shownSuspects) {
		suspect, count := mostCommon(suspects)
		delete(suspects, suspect)
		f.Evidence = append(f.Evidence, fmt.Sprintf("%d began when %q joined the batch.", count, suspect))
	}
	return f
}

func (a analysis) slowSteps() *Finding {
	_, steps := a.splitSlow()
	f := a.ofSlowSteps(steps)
	if f != nil {
		f.Kind, f.Title = "slow_steps", "Some steps take much longer than like ones"
		f.Try = "Look at the parameters of any request named here. Otherwise look for what else runs on the host, and for compilation or garbage collection."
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
		f.Try = samplingAdvice + a.advice("--max-logprobs caps the first.", "One request's parameters slow its whole batch.")
	}
	return f
}

// slowSamplingStage wants more than a long stage, since on an accelerator that is
// where the host waits for the forward pass. Such a wait grows little with the batch.
func (a analysis) slowSamplingStage() *Finding {
	sampling := func(s *records.Step) value { return s.Sampling }
	size := func(s *records.Step) value { return s.Requests }
	steps := slices.DeleteFunc(records.StepsIn(a.Steps, semconv.Decode), func(s *records.Step) bool {
		return !s.Sampling.Known() || !s.Requests.Known()
	})
	usual, execution := records.Gather(steps, sampling).Median(), records.Gather(steps, (*records.Step).Duration).Median()
	if len(steps) < leastSteps || usual < leastSamplingShare*execution {
		return nil
	}
	sizes := records.Gather(steps, size)
	small, large := sizes.Percentile(10), sizes.Percentile(90)
	at := func(batch value) value {
		return records.Gather(slices.DeleteFunc(slices.Clone(steps), func(s *records.Step) bool { return s.Requests != batch }), sampling).Median()
	}
	// Per request, the larger batch must cost at least half as much.
	if large < 3*small || at(large)/large < at(small)/small/2 {
		return nil
	}
	return &Finding{
		Share: records.Gather(steps, func(s *records.Step) value { return felt(s, s.Sampling) }).Sum() / a.total,
		Evidence: []string{
			fmt.Sprintf("Sampling takes %s of the median decode step's %s.", usual.Duration(), execution.Duration()),
			fmt.Sprintf("It grows with the batch: from %s at size %s to %s at size %s.", at(small).Duration(), small.Short(), at(large).Duration(), large.Short()),
		},
	}
}

// slowSamplingKernels needs no such care: a torch trace has the device's own times.
func (a analysis) slowSamplingKernels() *Finding {
	kind := slices.Index(semconv.OperatorKinds, "sampling")
	sampling := func(s *records.Step) value { return s.Device.Operators[kind] }
	steps := slices.DeleteFunc(records.StepsIn(a.Steps, semconv.Decode), func(s *records.Step) bool { return s.Device == nil || !sampling(s).Known() })
	usual, execution := records.Gather(steps, sampling).Median(), records.Gather(steps, (*records.Step).Duration).Median()
	if len(steps) < leastTracedSteps || usual < leastSamplingShare*execution {
		return nil
	}
	return &Finding{
		Share:    records.Gather(steps, func(s *records.Step) value { return felt(s, sampling(s)) }).Sum() / a.total,
		Evidence: []string{fmt.Sprintf("Sampling kernels take %s of the median decode step's %s.", usual.Duration(), execution.Duration())},
	}
}
