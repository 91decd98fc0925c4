package otlpfile

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

func line(scope, span string) string {
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"scope":{"name":%q},"spans":[{"name":%q}]}]}]}`+"\n", scope, span)
}

var (
	request = line("vllm", "llm_request")
	other   = line("http", "GET")
	own     = line(semconv.Scope, "request")
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spans.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestRequestSpansAreReadAndABrokenLineCostsOnlyItself(t *testing.T) {
	text := request + other + request[:30] + "\n" + textfile.ByteOrderMark + request
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, textfile.ByteOrderMark + text, utf16} {
		path := write(t, saved)
		assert.True(t, Is(path))
		var skipped []int64
		batches, err := Read(path, func(line int64, err error) {
			require.ErrorIs(t, err, source.ErrMalformed)
			skipped = append(skipped, line)
		})
		require.NoError(t, err)
		assert.Len(t, batches, 2)
		assert.Equal(t, []int64{3}, skipped)
	}
}

func TestOtherFilesAreNotTakenForRequestSpans(t *testing.T) {
	assert.False(t, Is(write(t, `{"traceEvents":[]}`)))
	assert.False(t, Is(filepath.Join(t.TempDir(), "missing")))
	_, err := Read(write(t, other), nil)
	require.ErrorIs(t, err, errNoNative)
	_, err = Read(write(t, request+own), nil)
	require.ErrorIs(t, err, errDerived)
}

func TestOwnOutputIsToldByItsFirstLineOrByEveryLine(t *testing.T) {
	for text, want := range map[string][2]bool{
		own + own:     {true, true},
		own + request: {true, false},
		request + own: {false, false},
		"notes":       {false, false},
	} {
		for i, everyLine := range []bool{false, true} {
			isOwn, err := IsOwnOutput(write(t, text), everyLine)
			require.NoError(t, err)
			assert.Equal(t, want[i], isOwn, text)
		}
	}
}

func TestAMovedSpanLeavesItsTrace(t *testing.T) {
	span := ptrace.NewSpan()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetParentSpanID(pcommon.SpanID{2})
	span.SetEndTimestamp(5)
	Move(span, 0)
	assert.Equal(t, pcommon.TraceID{1}, span.TraceID())

	Move(span, time.Microsecond)
	assert.NotEqual(t, pcommon.TraceID{1}, span.TraceID())
	assert.True(t, span.ParentSpanID().IsEmpty())
	assert.EqualValues(t, 1000, span.StartTimestamp())
	assert.EqualValues(t, 1005, span.EndTimestamp())
}
