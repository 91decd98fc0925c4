package predict

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
)

const (
	// usualHostTime and usualMemberTime for each member are assumed where nothing shows the host time,
	// but no more than mostHostShare of a short step.
	usualHostTime   = 0.002
	usualMemberTime = 30e-6
	mostHostShare   = 0.25
	// launchDoubt is the standard error of a launch time as the host time, as a share: the device begins during the launch.
	launchDoubt = 0.25
	// A recorded host time that is so many times the median is a stall.
	hostStall = 3
)

// hostTime is the part of a step that asynchronous scheduling hides, in seconds: the worker's preparation of it.
type hostTime struct {
	fixed, perMember float64
	// doubt is the standard error of fixed.
	doubt  float64
	source Source
}

// of returns it for a step of so many members.
func (h hostTime) of(members float64) float64 { return h.fixed + h.perMember*members }

// learnHostTime takes the surest source that there is. The steps of a synchronous scheduler do not show it by themselves.
func learnHostTime(all []*records.Step, steps []timedStep, given string, async bool) (hostTime, error) {
	if given != "" {
		duration, err := time.ParseDuration(given)
		if err != nil || duration < 0 {
			return hostTime{}, fmt.Errorf("--recorded: %s must be a duration, such as 2ms, not %q", hostTimeName, given)
		}
		return hostTime{fixed: duration.Seconds(), source: Given}, nil
	}
	if recorded := records.GatherMeasurement(all, measure.HostTime); 2*len(recorded) > len(all) {
		return recordedHostTime(all, measure.HostTime, recorded.Median()), nil
	}
	usualStep := records.Gather(steps, func(s timedStep) records.Value { return records.Value(s.Time) }).Median()
	// A launch that returns long before the result has not waited for the device, so it was the host's work.
	launches := records.GatherMeasurement(all, measure.LaunchTime)
	if launch := launches.Median(); 2*len(launches) > len(all) && launch > 0 && launch/1000 < usualStep/2 {
		h := recordedHostTime(all, measure.LaunchTime, launch)
		h.doubt = launchDoubt * float64(launch) / 1000
		return h, nil
	}
	members := records.Gather(steps, func(s timedStep) records.Value { return records.Value(membersOf(s.Shape)) }).Median()
	usual := usualHostTime + usualMemberTime*float64(members)
	scale := min(mostHostShare*float64(usualStep)/usual, 1)
	h := hostTime{fixed: scale * usualHostTime, perMember: scale * usualMemberTime, doubt: scale * usual / rangeSlowness, source: Assumed}
	if async {
		h.learnFromIdleStarts(steps)
	}
	return h, nil
}

func recordedHostTime(steps []*records.Step, id measure.ID, median records.Value) hostTime {
	var fit lineFit
	for _, s := range steps {
		if took := s.Get(id); took <= hostStall*median && s.BatchSize() > 0 {
			fit.add(float64(s.BatchSize()), float64(took)/1000)
		}
	}
	h := hostTime{source: Stated}
	h.fixed, h.perMember = fit.line()
	return h
}

// learnFromIdleStarts compares the steps that began on an idle device, and so hid nothing, with those that
// overlapped. It weighs the difference against what h holds, each by how sure it is.
func (h *hostTime) learnFromIdleStarts(steps []timedStep) {
	overlapped := slices.DeleteFunc(slices.Clone(steps), func(s timedStep) bool { return !s.overlapped })
	if len(overlapped) < leastSteps {
		return
	}
	curve := fitCurve(overlapped)
	var weights, excess, curveError float64
	for _, s := range steps {
		if s.overlapped {
			continue
		}
		usual := curve.Estimate(s.Shape)
		if s.Time > usual.Value*(1+stallShare) {
			continue
		}
		noise, beyond := curve.Noise()*usual.Value, s.Time-usual.Value-h.perMember*membersOf(s.Shape)
		weight := 1 / (noise*noise + usual.Error*usual.Error)
		weights, excess, curveError = weights+weight, excess+weight*beyond, curveError+weight*usual.Error
	}
	if weights == 0 {
		return
	}
	// The noise of the steps averages out, and the error of the curve does not.
	excess, curveError = excess/weights, curveError/weights
	variance := 1/weights + curveError*curveError
	trust := h.doubt * h.doubt / (h.doubt*h.doubt + variance)
	h.fixed, h.doubt = max(h.fixed+trust*(excess-h.fixed), 0), math.Sqrt(trust*variance)
	if trust > 0.5 {
		h.source = Inferred
	}
}

// takeOut leaves the steps of an asynchronous scheduler as they would be had all overlapped.
func (h hostTime) takeOut(steps []timedStep) {
	for i := range steps {
		if s := &steps[i]; !s.overlapped {
			s.Time = max(s.Time-h.of(membersOf(s.Shape)), s.Time/2)
		}
	}
}

// caveat returns "" where the host time is known.
func (h hostTime) caveat() string {
	if h.source == Given || h.source == Stated {
		return ""
	}
	how := "It is assumed to be"
	if h.source == Inferred {
		how = "The steps that began on an idle device show it to be"
	}
	return fmt.Sprintf("The worker's host time, which asynchronous scheduling hides, was not recorded. %s %s "+
		"(from %s to %s in the range), and %s for each request; --recorded %s=DURATION gives it.", how, duration(h.fixed),
		duration(max(h.fixed-rangeSlowness*h.doubt, 0)), duration(h.fixed+rangeSlowness*h.doubt), duration(h.perMember), hostTimeName)
}
