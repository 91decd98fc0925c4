package event

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func sampleBatch() Batch {
	engine, worker := &Process{Host: "pod", PID: 2, Parent: 1}, &Process{Host: "pod", PID: 3, Parent: 2, Rank: "0"}
	batch := Batch{
		Header:   Header{Instance: "i", Sender: "s", Shared: true, Sequence: 7, Watermark: 99, Shift: -5},
		Resource: pcommon.NewMap(),
		Events: []Event{
			{Kind: Queued, Start: 1, End: 1, Process: engine, Name: "0_a", Details: &Details{Origins: []string{"a"}, Family: "a", Served: true}},
			{Kind: Executed, End: 9, Process: engine, Members: Members{}.Append(Member{[]byte("a"), Chunk, 0, 8, 8, 0}).Append(Bare([]byte("é")))},
			{Kind: Delivered, End: 9, Process: engine, Members: Members{}.Append(Member{[]byte("a"), Chunk, 0, 8, 8, 0}).Append(Bare([]byte("é")))},
			{Kind: Load, Start: 9, End: 9, Process: engine, Figures: Figures{{Waiting, 0}, {CacheUsage, 0.5}}},
			{Kind: Stage, Role: Forward, Start: 2, End: 8, Process: worker, Thread: 3, Name: "forward", Details: &Details{Attributes: []Attribute{{"k", "v"}, {"n", int64(3)}}}},
		},
	}
	batch.Resource.PutStr("service.name", "vllm")
	return batch
}

func TestABatchSurvivesOTLP(t *testing.T) {
	batch := sampleBatch()
	for _, codec := range []struct {
		ptrace.Marshaler
		ptrace.Unmarshaler
	}{{&ptrace.ProtoMarshaler{}, &ptrace.ProtoUnmarshaler{}}, {&ptrace.JSONMarshaler{}, &ptrace.JSONUnmarshaler{}}} {
		data, err := codec.MarshalTraces(batch.Encode())
		require.NoError(t, err)
		traces, err := codec.UnmarshalTraces(data)
		require.NoError(t, err)
		require.True(t, IsBatch(traces.ResourceSpans().At(0)))
		got, err := Decode(traces.ResourceSpans().At(0), nil)
		require.NoError(t, err)
		assert.Equal(t, batch.Header, got.Header)
		assert.Equal(t, batch.Events, got.Events)
		assert.Equal(t, batch.Resource.AsRaw(), got.Resource.AsRaw())
	}
}

func TestAChangedBatchIsRefused(t *testing.T) {
	for want, change := range map[string]func(ptrace.ScopeSpansSlice){
		"split or filtered": func(s ptrace.ScopeSpansSlice) {
			s.At(0).Spans().RemoveIf(func(span ptrace.Span) bool { return span.SpanID()[7] == 3 })
		},
		"run one version": func(s ptrace.ScopeSpansSlice) { s.At(0).Scope().SetVersion("99") },
		"damaged": func(s ptrace.ScopeSpansSlice) {
			s.At(0).Spans().At(1).Attributes().PutEmptyBytes(keyPacked).FromRaw([]byte{200})
		},
	} {
		batch := sampleBatch()
		rs := batch.Encode().ResourceSpans().At(0)
		change(rs.ScopeSpans())
		_, err := Decode(rs, nil)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzMembers(f *testing.F) {
	f.Add([]byte(sampleBatch().Events[1].Members))
	f.Fuzz(func(t *testing.T, data []byte) {
		var again Members
		for m := range Members(data).All() {
			again = again.Append(m)
		}
		assert.True(t, again.Valid())
		assert.Equal(t, slices.Collect(Members(data).All()), slices.Collect(again.All()))
	})
}

func FuzzUnpack(f *testing.F) {
	for _, e := range sampleBatch().Events {
		f.Add(e.pack(nil, nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, _, err := newUnpacker(data).next()
		if err != nil {
			return
		}
		again, _, err := newUnpacker(e.pack(nil, nil)).next()
		require.NoError(t, err)
		assert.Equal(t, e.pack(nil, nil), again.pack(nil, nil))
		assert.True(t, 0 <= e.Start && e.Start <= e.End)
	})
}
