package event

import (
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

var errSplit = errors.New("the event batch was split or filtered on its way; put no batching or sampling between the serving_trace receiver and processor")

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
	attrs := spans.At(0).Attributes()
	count := integer(attrs, keyEvents)
	batch := Batch{
		Header: Header{
			Instance: semconv.Text(attrs, keyInstance), Sender: semconv.Text(attrs, keySender), Shared: flag(attrs, keyShared),
			Sequence: integer(attrs, keySequence), Watermark: integer(attrs, keyWatermark), Shift: integer(attrs, keyShift),
		},
		Resource: rs.Resource().Attributes(),
		Events:   buffer[:0],
	}
	for i := 1; i < spans.Len(); i++ {
		if err := batch.decodeEvents(spans.At(i).Attributes()); err != nil {
			return Batch{}, err
		}
	}
	if int64(len(batch.Events)) != count {
		return Batch{}, errSplit
	}
	return batch, nil
}

func (b *Batch) decodeEvents(attrs pcommon.Map) error {
	process := &Process{
		Host: semconv.Text(attrs, keyHost), PID: integer(attrs, keyPID), Parent: integer(attrs, keyParent),
		Rank: semconv.Text(attrs, keyRank), Side: semconv.Text(attrs, keySide),
	}
	packed, hasPacked := attrs.Get(keyPacked)
	details, hasDetails := attrs.Get(keyDetails)
	if !hasPacked || !hasDetails || packed.Type() != pcommon.ValueTypeBytes || details.Type() != pcommon.ValueTypeSlice {
		return errSplit
	}
	used := 0
	for u := newUnpacker(packed.Bytes().AsRaw()); len(u.rest) > 0; {
		e, detailed, err := u.next()
		if err != nil {
			return err
		}
		e.Process = process
		if detailed {
			if used == details.Slice().Len() || details.Slice().At(used).Type() != pcommon.ValueTypeMap {
				return errSplit
			}
			e.Details = decodeDetails(details.Slice().At(used).Map())
			used++
		}
		b.Events = append(b.Events, e)
	}
	return nil
}

func integer(attrs pcommon.Map, key string) int64 {
	if value, ok := attrs.Get(key); ok {
		return value.Int()
	}
	return 0
}

func flag(attrs pcommon.Map, key string) bool {
	value, ok := attrs.Get(key)
	return ok && value.Bool()
}
