package event

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

var (
	errSplit = errors.New("the event batch was split or filtered on its way; " +
		"put no batching or sampling between the serving_trace receiver and processor")
	errNewerSource = errors.New("the events are from a kind of source that this processor does not know; upgrade it")
)

// Decode reads a batch for which IsBatch holds, with its events in buffer, which may be nil.
// Only its Resource shares memory with rs.
func Decode(rs ptrace.ResourceSpans, buffer []Event) (Batch, error) {
	scope := rs.ScopeSpans().At(0)
	if version := scope.Scope().Version(); version != scopeVersion {
		return Batch{}, fmt.Errorf("the events have format %q and this processor reads %q; run one version on both sides", version, scopeVersion)
	}
	spans := scope.Spans()
	if rs.ScopeSpans().Len() != 1 || spans.Len() == 0 || spans.At(0).Name() != headerName {
		return Batch{}, errSplit
	}
	header := spans.At(0).Attributes()
	batch := Batch{Header: decodeHeader(header), Resource: rs.Resource().Attributes(), Events: buffer[:0]}
	batch.Origin = Origin{Receiver: semconv.Text(header, keyReceiver), Rereading: semconv.Text(header, keyRereading)}
	for i := 1; i < spans.Len(); i++ {
		if err := batch.decodeEvents(spans.At(i).Attributes()); err != nil {
			return Batch{}, err
		}
	}
	if int64(len(batch.Events))+batch.UnknownEvents != integer(header, keyEvents) {
		return Batch{}, errSplit
	}
	return batch, nil
}

func decodeHeader(attrs pcommon.Map) Header {
	return Header{
		Instance:  semconv.Text(attrs, keyInstance),
		Sender:    semconv.Text(attrs, keySender),
		Shared:    semconv.Flag(attrs, keyShared),
		Sequence:  integer(attrs, keySequence),
		Watermark: integer(attrs, keyWatermark),
		Shift:     integer(attrs, keyShift),
	}
}

func decodeProcess(attrs pcommon.Map) *Process {
	return &Process{
		Host:   semconv.Text(attrs, keyHost),
		PID:    integer(attrs, keyPID),
		Parent: integer(attrs, keyParent),
		Rank:   semconv.Text(attrs, keyRank),
		Side:   semconv.Text(attrs, keySide),
		Traits: Traits{
			StepEnd:           StepEnd(integer(attrs, keyStepEnd)),
			MemberCounts:      MemberCounts(integer(attrs, keyMemberCounts)),
			ShortestPause:     time.Duration(integer(attrs, keyShortestPause)),
			RepeatsArrivals:   semconv.Flag(attrs, keyRepeatsArrivals),
			MaxListedIDLength: int(integer(attrs, keyMaxListedIDLength)),
			RecordsYields:     semconv.Flag(attrs, keyRecordsYields),
			UnmarkedEnds:      semconv.Flag(attrs, keyUnmarkedEnds),
			Requeues:          semconv.Flag(attrs, keyRequeues),
			RanksRepeat:       semconv.Flag(attrs, keyRanksRepeat),
		},
	}
}

func (b *Batch) decodeEvents(attrs pcommon.Map) error {
	process := decodeProcess(attrs)
	if !process.Traits.Known() {
		// Read by another source's rules, its events would give wrong figures.
		return errNewerSource
	}
	packed, hasPacked := attrs.Get(keyPacked)
	details, hasDetails := attrs.Get(keyDetails)
	if !hasPacked || !hasDetails || packed.Type() != pcommon.ValueTypeBytes || details.Type() != pcommon.ValueTypeSlice {
		return errSplit
	}
	nextDetails := 0
	for u := newUnpacker(packed.Bytes().AsRaw()); len(u.rest) > 0; {
		e, detailed, err := u.next()
		if err != nil {
			return err
		}
		e.Process = process
		if detailed {
			if nextDetails == details.Slice().Len() || details.Slice().At(nextDetails).Type() != pcommon.ValueTypeMap {
				return errSplit
			}
			e.Details = decodeDetails(details.Slice().At(nextDetails).Map())
			nextDetails++
		}
		if e.Kind >= kindCount || e.Role >= roleCount {
			b.UnknownEvents++
		} else {
			b.Events = append(b.Events, e)
		}
	}
	return nil
}

func integer(attrs pcommon.Map, key string) int64 {
	if value, ok := attrs.Get(key); ok {
		return value.Int()
	}
	return 0
}
