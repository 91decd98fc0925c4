package event

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func sampleBatch() Batch {
	traits := Traits{EndsOnWorkers, OutputLengths, time.Second, true, 127, true, true, true, true}
	scheduler := &Process{Host: "pod", PID: 2, Parent: 1, Side: "decode", Traits: traits}
	worker := &Process{Host: "pod", PID: 3, Parent: 2, Rank: "0"}
	var builder ListBuilder
	members := []Member{{[]byte("a"), Chunk, 0, 1, 8, 9, 300}, Bare([]byte("é"))}
	var details Details
	testkit.FillEveryField(&details)
	batch := Batch{
		Header:   Header{Instance: "i", Sender: "s", Shared: true, Sequence: 7, Watermark: 99, Shift: -5},
		Origin:   Origin{"r", "again"},
		Resource: pcommon.NewMap(),
		Events: []Event{
			{Kind: Queued, Start: 1, End: 1, Process: scheduler, Name: "0_a", Details: &details},
			{Kind: Executed, End: 9, Process: scheduler, Members: builder.List(members...)},
			{Kind: Delivered, End: 9, Process: scheduler, Members: builder.List(members...)},
			{Kind: Load, Start: 9, End: 9, Process: scheduler, Values: measure.Values{{ID: measure.Waiting}, {ID: measure.CacheUsage, Number: 0.5}}},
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
		assert.Equal(t, batch.Origin, got.Origin)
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
		"upgrade it": func(s ptrace.ScopeSpansSlice) {
			s.At(0).Spans().At(1).Attributes().PutInt(keyStepEnd, int64(stepEndCount))
		},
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

// churn returns the lists of a batch in which one request leaves and one joins at each step.
func churn(size, steps int) (lists [][]Member) {
	random := rand.New(rand.NewPCG(1, 2))
	var running []Member
	for serial := 0; len(lists) < 2*steps; serial++ {
		running = append(slices.Clone(running), Member{fmt.Appendf(nil, "request-%032d", serial), Unnamed, int64(serial), Unknown, 1, 300, 400})
		if len(running) > size {
			gone := random.IntN(size)
			running = slices.Delete(running, gone, gone+1)
			lists = append(lists, running, []Member{Bare(running[gone].ID), Bare([]byte{})})
		}
	}
	return lists
}

func TestIDsAreSentAboutOnceAndForgotten(t *testing.T) {
	const size, steps, idSize = 100, 1000, 40
	lists := churn(size, steps)
	var builder ListBuilder
	batch := Batch{Resource: pcommon.NewMap()}
	process, stated := &Process{}, 0
	var last *Members
	for _, list := range lists {
		members := builder.List(list...)
		require.Less(t, len(members.IDs), 4*size*idSize)
		stated, last = stated+members.SizeAfter(last), members
		batch.Events = append(batch.Events, Event{Kind: Scheduled, Process: process, Members: members})
	}
	traces := batch.Encode()
	sent := new(ptrace.ProtoMarshaler).TracesSize(traces)
	assert.Less(t, sent, steps*size*idSize/3)
	assert.InDelta(t, stated, sent, float64(20*len(lists)))

	got, err := Decode(traces.ResourceSpans().At(0), nil)
	require.NoError(t, err)
	for i, list := range lists {
		require.Equal(t, list, slices.Collect(got.Events[i].Members.All()))
	}
}

func FuzzMembers(f *testing.F) {
	seed := sampleBatch().Events[1].Members
	f.Add(seed.IDs, seed.Entries)
	f.Fuzz(func(t *testing.T, ids, entries []byte) {
		members := slices.Collect((&Members{IDs: ids, Entries: entries}).All())
		again := new(ListBuilder).List(members...)
		assert.True(t, again.Valid())
		assert.Equal(t, members, slices.Collect(again.All()))
	})
}

func FuzzUnpack(f *testing.F) {
	packAll := func(events []Event) (data []byte) {
		var last *Members
		for _, e := range events {
			data, last = e.pack(data, last), cmp.Or(e.Members, last)
		}
		return data
	}
	unpackAll := func(data []byte) (events []Event, err error) {
		for u := newUnpacker(data); len(u.rest) > 0; {
			e, _, err := u.next()
			if err != nil {
				return nil, err
			}
			events = append(events, e)
		}
		return events, nil
	}
	f.Add(packAll(sampleBatch().Events))
	f.Fuzz(func(t *testing.T, data []byte) {
		events, err := unpackAll(data)
		if err != nil {
			return
		}
		again, err := unpackAll(packAll(events))
		require.NoError(t, err)
		assert.Equal(t, packAll(events), packAll(again))
		for _, e := range events {
			assert.True(t, 0 <= e.Start && e.Start <= e.End && e.Members.Valid())
		}
	})
}

func TestEventsOfALaterVersionAreSkippedAndCounted(t *testing.T) {
	batch := sampleBatch()
	known := slices.Clone(batch.Events)
	// The skipped events have details and lists on which the next ones build.
	later := known[1]
	later.Kind, later.Details = kindCount, &Details{Rank: "9"}
	laterStage := known[4]
	laterStage.Role = roleCount
	batch.Events = slices.Concat([]Event{later}, known, []Event{laterStage})

	got, err := Decode(batch.Encode().ResourceSpans().At(0), nil)
	require.NoError(t, err)
	assert.Equal(t, known, got.Events)
	assert.EqualValues(t, 2, got.UnknownEvents)
}

func TestAMembersCountOfALaterVersionIsSkipped(t *testing.T) {
	const laterCount = 1 << 9
	entries := binary.AppendUvarint([]byte{0}, hasPrompt|laterCount)
	entries = append(entries, 7, 99, 0, 0)
	want := Bare([]byte("a"))
	want.Prompt = 7
	list := &Members{IDs: []byte("\x01a"), Entries: entries}
	assert.Equal(t, []Member{want, Bare([]byte("a"))}, slices.Collect(list.All()))
}

func TestASumWithAnUnknownCountIsUnknown(t *testing.T) {
	assert.EqualValues(t, 5, AddCounts(2, 3))
	assert.EqualValues(t, Unknown, AddCounts(Unknown, 3))
	assert.EqualValues(t, Unknown, AddCounts(Unknown, Unknown))
}
