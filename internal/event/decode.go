package event

import (
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

var errSplit = errors.New("the event batch was split or filtered on its way; put no batching or sampling between the serving_trace receiver and processor")

// Decode reads a batch for which IsBatch holds. Only its Resource shares memory with rs.
func Decode(rs ptrace.ResourceSpans) (Batch, error) {
	first := rs.ScopeSpans().At(0)
	if version := first.Scope().Version(); version != scopeVersion {
		return Batch{}, fmt.Errorf("the events have format %q and this processor reads %q; run one version on both sides", version, scopeVersion)
	}
	if first.Spans().Len() != 1 || first.Spans().At(0).Name() != headerName {
		return Batch{}, errSplit
	}
	attrs := first.Spans().At(0).Attributes()
	count := 0
	for _, scope := range rs.ScopeSpans().All() {
		count += scope.Spans().Len()
	}
	if int64(count-1) != integer(attrs, keyEvents) {
		return Batch{}, errSplit
	}
	batch := Batch{
		Header: Header{
			Instance: text(attrs, keyInstance), Sender: text(attrs, keySender), Shared: flag(attrs, keyShared),
			Sequence: integer(attrs, keySequence), Watermark: integer(attrs, keyWatermark), Shift: integer(attrs, keyShift),
		},
		Resource: rs.Resource().Attributes(),
		Events:   make([]Event, 0, count-1),
	}
	for i := 1; i < rs.ScopeSpans().Len(); i++ {
		scope := rs.ScopeSpans().At(i)
		process := decodeProcess(scope.Scope().Attributes())
		for _, span := range scope.Spans().All() {
			batch.Events = append(batch.Events, Event{Process: process})
			if err := batch.Events[len(batch.Events)-1].decode(span); err != nil {
				return Batch{}, err
			}
		}
	}
	return batch, nil
}

func decodeProcess(attrs pcommon.Map) *Process {
	return &Process{
		Host: text(attrs, keyHost), PID: integer(attrs, keyPID), Parent: integer(attrs, keyParent),
		Rank: text(attrs, keyRank), Side: text(attrs, keySide),
	}
}

func (e *Event) decode(span ptrace.Span) error {
	kind := slices.Index(kindNames, span.Name())
	if kind < 1 {
		return fmt.Errorf("unknown event %q", span.Name())
	}
	e.Kind, e.Start, e.End = Kind(kind), int64(span.StartTimestamp()), int64(span.EndTimestamp())
	if e.Start < 0 || e.End < e.Start || e.End > LatestTime {
		return fmt.Errorf("event %q has impossible times", span.Name())
	}
	for key, value := range span.Attributes().All() {
		switch key {
		case keyName:
			e.Name = value.Str()
		case keyRole:
			e.Role = Role(value.Int())
		case keyThread:
			e.Thread = value.Int()
		case keyMembers:
			if value.Type() == pcommon.ValueTypeBytes {
				e.Members = value.Bytes().AsRaw()
			}
		case keyDetails:
			if value.Type() == pcommon.ValueTypeMap {
				e.Details = decodeDetails(value.Map())
			}
		default:
			if figure := slices.Index(figureNames, key); figure >= 0 {
				e.Figures.Set(Figure(figure), value.Double())
			}
		}
	}
	if !e.Members.Valid() {
		return fmt.Errorf("event %q has a damaged member list", span.Name())
	}
	return nil
}

func text(attrs pcommon.Map, key string) string {
	if value, ok := attrs.Get(key); ok {
		return value.Str()
	}
	return ""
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
