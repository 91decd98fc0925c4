package ids_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// A replay after an upgrade must give the same spans, so the hash may never change.
func TestIDsAreTheSameInEveryVersion(t *testing.T) {
	step := ids.Source{}.Step("host", 7, 10)
	assert.Equal(t, "bdfb8d320635e952557e5932c4e446f9", step.Trace.String())
	assert.Equal(t, "372320865d68c219", step.SpanID().String())
}

func TestEveryInputChangesTheID(t *testing.T) {
	source, moved := ids.Source{}, ids.Source{Shift: 1}
	traces := []pcommon.TraceID{
		source.GlobalTrace("a"), source.GlobalTrace("b"), moved.GlobalTrace("a"),
		source.LocalTrace("a", "bc", 1), source.LocalTrace("ab", "c", 1),
		source.LocalTrace("a", "c", 1), source.LocalTrace("a", "c", 2),
		source.Step("c", 1, 2).Trace, source.Step("c", 2, 2).Trace, source.Step("c", 1, 1).Trace,
		source.Step("d", 1, 2).Trace, moved.Step("c", 1, 2).Trace,
	}
	for i, trace := range traces {
		assert.NotContains(t, traces[:i], trace, "trace %d", i)
	}
}

func TestSpansThatAreAddedToATraceStayInIt(t *testing.T) {
	parent := ids.Ref{Trace: pcommon.TraceID{1}, Span: 100}
	assert.Equal(t, ids.Ref{Trace: parent.Trace, Span: 102}, parent.Child(2))
	refs := []ids.Ref{
		parent, parent.Under("request"), parent.Under("request_link"), parent.Child(1).Under("request"),
		ids.Source{}.Request(parent.Trace, "a", "host", 1), ids.Source{}.Request(parent.Trace, "b", "host", 1),
	}
	for i, ref := range refs {
		assert.Equal(t, parent.Trace, ref.Trace)
		assert.NotContains(t, refs[:i], ref)
	}
}

func TestOnlyALongRandomIDIsGlobal(t *testing.T) {
	for id, want := range map[string]bool{
		"cmpl-0123456789abcdef":                true,
		"6F9619FF-8B86-D011-B42D-00C04FC964FF": true,
		"cmpl-0123456789abcde":                 false,
		"17":                                   false,
	} {
		assert.Equal(t, want, ids.IsGlobal(id), id)
	}
}

func TestATraceParentNamesTheCallersSpan(t *testing.T) {
	ref, ok := ids.ParseTraceParent("00-01000000000000000000000000000000-0000000000000102-01")
	assert.True(t, ok)
	assert.Equal(t, ids.Ref{Trace: pcommon.TraceID{1}, Span: 258}, ref)
	for _, header := range []string{"", "00-01", "00-00000000000000000000000000000000-0000000000000102-01"} {
		_, ok := ids.ParseTraceParent(header)
		assert.False(t, ok, header)
	}
}

func TestARefIsStoredAsItsTraceAndThenItsSpan(t *testing.T) {
	ref := ids.Ref{Trace: pcommon.TraceID{0: 9, 15: 8}, Span: 258}
	data, err := ref.MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, []byte{0: 9, 15: 8, 22: 1, 23: 2}, data)
	var restored ids.Ref
	require.NoError(t, restored.UnmarshalBinary(data))
	assert.Equal(t, ref, restored)
	assert.Error(t, restored.UnmarshalBinary(data[1:]))
}

func TestACallerThatWasNotSampledIsNoParent(t *testing.T) {
	ref, ok := ids.ParseTraceParent("00-01000000000000000000000000000000-0000000000000102-00")
	assert.True(t, ok)
	assert.Equal(t, ids.Ref{Trace: pcommon.TraceID{1}}, ref)
}
