// Package operators adds up what each rank's device did. Its memory does not grow with a recording's length.
package operators

import (
	"cmp"
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

const maxSamples = 1024

// Rank is one worker. Times are seconds.
type Rank struct {
	Host, Group string
	PID         int64
	// Number and Device are negative if they were not recorded.
	Number, Device int64
	Steps          int
	// Samples holds steps that are spread evenly over the recording: one of each stride.
	Samples []Step
	stride  int

	// layers holds the sums of steps by their number of layers. A step that was recorded in part has fewer.
	layers                       map[int]*layerSums
	calls, callTime, callSquares float64
}

// Step is one rank's times in one step.
type Step struct{ Communication, Busy float64 }

type layerSums struct {
	steps       int
	nanoseconds []int64
}

// Ranks is in order of group, host and pid. The zero value is ready for use.
type Ranks []*Rank

// Add takes a semconv.RankWork span of a host.
func (all *Ranks) Add(host string, span ptrace.Span) {
	attrs := span.Attributes()
	number := func(key string) float64 {
		value, _ := semconv.Number(attrs, key)
		return value
	}
	r := all.find(Rank{Host: host, Group: semconv.Text(attrs, semconv.RankGroup), PID: int64(number(semconv.ProcessID))}, attrs)
	r.addStep(Step{
		Communication: number(semconv.OperatorTimePrefix + semconv.CommunicationKind),
		Busy:          number(semconv.StepDeviceBusyTime),
	})
	r.calls += number(semconv.ExchangeCalls)
	r.callTime += number(semconv.ExchangeTime)
	r.callSquares += number(semconv.ExchangeSquares)
	if times, ok := attrs.Get(semconv.ExpertLayerTimes); ok && times.Type() == pcommon.ValueTypeSlice {
		r.addLayers(times.Slice())
	}
}

func (all *Ranks) find(wanted Rank, attrs pcommon.Map) *Rank {
	optional := func(key string) int64 {
		if value, ok := semconv.Number(attrs, key); ok {
			return int64(value)
		}
		return -1
	}
	wanted.Number, wanted.Device = optional(semconv.Rank), optional(semconv.RankDevice)
	at, found := slices.BinarySearchFunc(*all, &wanted, compare)
	if !found {
		wanted.stride, wanted.layers = 1, map[int]*layerSums{}
		*all = slices.Insert(*all, at, new(wanted))
	}
	r := (*all)[at]
	r.Number = max(r.Number, wanted.Number)
	return r
}

func compare(a, b *Rank) int {
	order := cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Host, b.Host), cmp.Compare(a.PID, b.PID))
	if order == 0 && a.Device < 0 {
		// Traces need not name their host, and containers repeat pids.
		return cmp.Compare(a.Number, b.Number)
	}
	return order
}

func (r *Rank) addStep(step Step) {
	if len(r.Samples) == maxSamples {
		for i := range maxSamples / 2 {
			r.Samples[i] = r.Samples[2*i]
		}
		r.Samples, r.stride = r.Samples[:maxSamples/2], 2*r.stride
	}
	if r.Steps%r.stride == 0 {
		r.Samples = append(r.Samples, step)
	}
	r.Steps++
}

func (r *Rank) addLayers(times pcommon.Slice) {
	sums := r.layers[times.Len()]
	if sums == nil {
		sums = &layerSums{nanoseconds: make([]int64, times.Len())}
		r.layers[times.Len()] = sums
	}
	sums.steps++
	for layer, time := range times.All() {
		sums.nanoseconds[layer] += int64(math.Round(time.Double() * 1e9))
	}
}

// LayerTimes returns the nanoseconds of the experts' products by layer, over the steps with the usual number of layers.
func (r *Rank) LayerTimes() []int64 {
	usual := &layerSums{}
	for layers, sums := range r.layers {
		if cmp.Or(sums.steps-usual.steps, layers-len(usual.nanoseconds)) > 0 {
			usual = sums
		}
	}
	return usual.nanoseconds
}

// Exchange returns the mean length of a call that dispatches or combines tokens, and half the width of its
// 95% confidence interval. Either is NaN if there are too few calls.
func (r *Rank) Exchange() (mean, margin float64) {
	const fewestCalls = 6
	mean = r.callTime / r.calls
	if r.calls < fewestCalls {
		return mean, math.NaN()
	}
	variance := max(r.callSquares-r.callTime*mean, 0) / r.calls // As in msServiceProfiler's table.
	return mean, studentT(r.calls-1) * math.Sqrt(variance/r.calls)
}

// studentT returns the two-sided 95% point, by its series in 1/degrees. From 5 degrees on it is within 0.02%.
func studentT(degrees float64) float64 {
	const normal, first, second, third, fourth = 1.959963984540, 2.372271230, 2.822498616, 2.555849680, 1.58953
	return normal + (first+(second+(third+fourth/degrees)/degrees)/degrees)/degrees
}
