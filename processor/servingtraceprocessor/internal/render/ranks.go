package render

import (
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ranks"
)

// RankSpan says whose a span of one rank is, and what it is called.
type RankSpan struct {
	Ref ids.Ref
	// Step is the step that the span lies under, or zero.
	Step  ids.Ref
	Rank  *ranks.Rank
	Group string
}

func (o *Output) addRankSpan(of RankSpan, name string, start, end int64) ptrace.Span {
	span := o.newTree(of.Rank.Process.Host, of.Ref).addRoot(name, start, end, 12)
	span.SetParentSpanID(of.Step.SpanID())
	attrs := span.Attributes()
	// There are as many as steps, so they are sent only where all steps are.
	attrs.PutBool(semconv.StepNotable, false)
	attrs.PutInt(semconv.ProcessID, of.Rank.Process.PID)
	putText(attrs, semconv.RankGroup, of.Group)
	if of.Rank.Number != event.Unknown {
		attrs.PutInt(semconv.Rank, of.Rank.Number)
	}
	if of.Rank.Device != event.Unknown {
		attrs.PutInt(semconv.RankDevice, of.Rank.Device)
	}
	return span
}

// ExpertLoad adds the span of the tokens that a rank's slots got.
func (o *Output) ExpertLoad(of RankSpan, load ranks.Load) {
	attrs := o.addRankSpan(of, semconv.ExpertLoad, load.Start, load.End).Attributes()
	var tokens int64
	for _, count := range load.Tokens {
		tokens += count
	}
	attrs.PutInt(semconv.ExpertTokens, tokens)
	attrs.PutInt(semconv.ExpertCounter, int64(load.Counter))
	putText(attrs, semconv.ExpertPhase, load.Phase)
	putFlag(attrs, semconv.ExpertOpening, load.Opening)
	putLayers(attrs, load.Layers, load.Tokens)
}

// ExpertPlacement adds the span of the slots to which a rank sends each expert's tokens from now on.
func (o *Output) ExpertPlacement(of RankSpan, at int64, layers int, slots []int64) {
	putLayers(o.addRankSpan(of, semconv.ExpertPlacement, at, at).Attributes(), layers, slots)
}

// putLayers gives each layer an attribute, since back ends limit the size of one.
func putLayers(attrs pcommon.Map, layers int, numbers []int64) {
	attrs.EnsureCapacity(attrs.Len() + layers)
	for layer, cells := range slices.Collect(slices.Chunk(numbers, len(numbers)/layers)) {
		list := attrs.PutEmptySlice(semconv.ExpertLayerPrefix + strconv.Itoa(layer))
		list.EnsureCapacity(len(cells))
		for _, number := range cells {
			list.AppendEmpty().SetInt(number)
		}
	}
}

// RankWork adds the span of what a rank's device did in one step.
func (o *Output) RankWork(of RankSpan, work *ranks.Work, further []event.Attribute) {
	attrs := o.addRankSpan(of, semconv.RankWork, work.Start, work.End).Attributes()
	values := o.emptyValues()
	setTraced(values, work.Values)
	values.Put(attrs)
	event.PutAttributes(attrs, further)
	if len(work.LayerTimes) > 0 {
		list := attrs.PutEmptySlice(semconv.ExpertLayerTimes)
		for _, time := range work.LayerTimes {
			list.AppendEmpty().SetDouble(float64(time) / 1e9)
		}
	}
	if len(work.Exchanges) == 0 {
		return
	}
	var sum int64
	var squares float64
	for _, time := range work.Exchanges {
		seconds := float64(time) / 1e9
		sum, squares = sum+time, squares+seconds*seconds
	}
	attrs.PutInt(semconv.ExchangeCalls, int64(len(work.Exchanges)))
	putSeconds(attrs, semconv.ExchangeTime, sum)
	attrs.PutDouble(semconv.ExchangeSquares, squares)
}
