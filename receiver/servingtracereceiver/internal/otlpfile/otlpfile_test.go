package otlpfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

const (
	resource = `"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"chat"}}]}`
	hexIDs   = `"traceId":"000102030405060708090a0b0c0d0e0f","spanId":"0001020304050607"`
	metrics  = `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"llm_request"}]}]}]}` + "\n"
	download = `{"data":[{"spans":[{"traceID":"102030405060708090a0b0c0d0e0f","spanID":"1020304050607",
		"operationName":"llm_request","startTime":1,"duration":2.0,"processID":"p1",
		"tags":[{"key":"n","type":"int64","value":7}]}],"processes":{"p1":{"serviceName":"chat"}}}]}`
)

func span(name string) string {
	return fmt.Sprintf(`{%s,"name":%q,"startTimeUnixNano":"1000","endTimeUnixNano":"3000",`+
		`"attributes":[{"key":"n","value":{"intValue":"7"}}]}`, hexIDs, name)
}

func line(scope, spans string) string {
	return fmt.Sprintf(`{"resourceSpans":[{%s,"scopeSpans":[{"scope":{"name":%q},"spans":[%s]}]}]}`+"\n", resource, scope, spans)
}

var (
	request = line("", span("llm_request"))
	other   = line("http", span("GET"))
	own     = line(semconv.Scope, span("request"))
)

type result struct {
	batches []ptrace.Traces
	spans   int
	skipped map[int64]error
	err     error
}

func read(content io.Reader) (r result) {
	r.skipped = map[int64]error{}
	r.err = Read(content, Sink{
		Take: func(batch ptrace.Traces) error {
			r.batches, r.spans = append(r.batches, batch), r.spans+batch.SpanCount()
			return nil
		},
		Skip: func(position int64, err error) { r.skipped[position] = err },
	})
	return r
}

func readText(text string) result { return read(strings.NewReader(text)) }

func framed(record []byte) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(record)))) + string(record)
}

// forms returns the one span of request in every form.
func forms(t testing.TB) map[string]string {
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(request))
	require.NoError(t, err)
	message, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(request)
	require.NoError(t, err)
	compressor, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	base64 := strings.Replace(request, hexIDs, `"traceId":"AAECAwQFBgcICQoLDA0ODw==","spanId":"AAECAwQFBgc="`, 1)
	tempo := strings.NewReplacer("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans")
	return map[string]string{
		"a line":                   request,
		"no final newline":         strings.TrimSpace(request),
		"byte order mark":          other + textfile.ByteOrderMark + request,
		"UTF-16":                   utf16,
		"after metrics":            metrics + request,
		"between zeros":            strings.Repeat("\x00", 1e5) + request + strings.Repeat("\x00", 1e5),
		"array":                    "[\n" + other + ",\n" + request + "]",
		"base64 ids":               base64,
		"snake case":               strings.NewReplacer("eSpans", "e_spans", "traceId", "trace_id").Replace(base64),
		"resource last":            `{"resourceSpans":[{"scopeSpans":[{"spans":[` + span("llm_request") + `]}],` + resource + `}]}`,
		"Tempo":                    tempo.Replace(base64),
		"Tempo's second API":       `{"trace":` + base64 + `}`,
		"Jaeger":                   download,
		"Jaeger's third API":       `{"result":` + request + `}`,
		"protobuf":                 string(message),
		"framed protobuf":          framed(message),
		"framed protobuf and zstd": framed(compressor.EncodeAll(message, nil)),
		"framed JSON and zstd":     framed(compressor.EncodeAll([]byte(metrics), nil)) + framed(compressor.EncodeAll([]byte(request), nil)),
	}
}

func TestEveryFormGivesTheSameSpan(t *testing.T) {
	for name, text := range forms(t) {
		got := readText(text)
		require.NoError(t, got.err, name)
		assert.Empty(t, got.skipped, name)
		require.Len(t, got.batches, 1, name)
		written, err := new(ptrace.JSONMarshaler).MarshalTraces(got.batches[0])
		require.NoError(t, err)
		assert.JSONEq(t, request, strings.NewReplacer(`,"status":{}`, "", `"scope":{}`, `"scope":{"name":""}`).Replace(string(written)), name)
	}
}

func TestALineCutAnywhereCostsNoOther(t *testing.T) {
	for _, broken := range []string{other, metrics} {
		for length := 1; length < len(broken)-1; length++ {
			got := readText(request + broken[:length] + "\n" + request)
			require.NoError(t, got.err)
			require.Equal(t, 2, got.spans, broken[:length])
			require.Len(t, got.skipped, 1)
			require.ErrorIs(t, got.skipped[2], source.ErrMalformed)
		}
	}
}

func TestABadSpanCostsOnlyItself(t *testing.T) {
	got := readText(request + strings.Replace(request, "0f", "zz", 1) + request)
	assert.Equal(t, 2, got.spans)
	assert.ErrorIs(t, got.skipped[2], source.ErrMalformed)

	got = readText(strings.Replace(request, "3000", "5", 1))
	assert.ErrorIs(t, got.skipped[1], errNoTimes)
	assert.NotErrorIs(t, got.err, source.ErrForeign, "its spans are lost")
}

func TestAnOversizeValueIsSkippedAndALongLineIsNot(t *testing.T) {
	got := readText(`{"resourceSpans":"` + strings.Repeat("x", source.MaxRecordSize+1e6) + "\"}\n" + request)
	assert.Equal(t, 1, got.spans)
	assert.Equal(t, map[int64]error{1: source.ErrOversize}, got.skipped)

	padded := span(strings.Repeat("x", 1<<20)) + ","
	got = readText(line("", strings.Repeat(padded, 17)+span("llm_request")))
	assert.Equal(t, 1, got.spans)
	assert.Empty(t, got.skipped)
}

func TestSpansGoOutInBatchesUntilOneIsRefused(t *testing.T) {
	text := strings.Repeat(request, 20*batchSpans)
	assert.Len(t, readText(text).batches, 20)

	content, refusal := strings.NewReader(text), errors.New("refused")
	require.ErrorIs(t, Read(content, Sink{Take: func(ptrace.Traces) error { return refusal }}), refusal)
	assert.Greater(t, content.Len(), len(text)/2)
}

func TestOtherFilesAreNotTakenForRequestSpans(t *testing.T) {
	assert.False(t, IsText([]byte(`{"traceEvents":[]}`)))
	assert.False(t, IsBinary([]byte("\n\n"+request)))
	require.ErrorIs(t, readText(other+metrics).err, errNoNative)
	assert.Zero(t, readText(own+request).spans)
	require.ErrorIs(t, readText(request+own).err, errDerived)
}

func TestOwnOutputIsToldByItsFirstLineOrByEveryLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spans.json")
	for text, want := range map[string][2]bool{
		own + own:     {true, true},
		own + request: {true, false},
		request + own: {false, false},
		"notes":       {false, false},
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		for i, everyLine := range []bool{false, true} {
			isOwn, err := IsOwnOutput(path, everyLine)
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

func TestASpoolReleasesEachBatchOnceAtItsTime(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	spool := Spool{Scratch: new(unpack.Scratch)}
	defer spool.Close()
	for _, start := range []pcommon.Timestamp{300, 100, 200} {
		traces := ptrace.NewTraces()
		span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetName(strings.Repeat("x", spoolMemory/2))
		span.SetStartTimestamp(start)
		span.SetEndTimestamp(start + 50)
		require.NoError(t, spool.Add(traces))
	}
	assert.Greater(t, spool.fileSize, int64(spoolMemory), "two of them are on disk")
	release := func(from, to int64) (starts []int) {
		require.NoError(t, spool.Release(from, to, func(traces ptrace.Traces) error {
			for span := range spansOf(traces) {
				starts = append(starts, int(span.StartTimestamp()))
			}
			return nil
		}))
		return starts
	}
	assert.Equal(t, []int{200}, release(240, 260))
	assert.Equal(t, []int{300, 100}, release(0, math.MaxInt64))
	assert.True(t, spool.IsEmpty())
}

func FuzzRead(f *testing.F) {
	for _, text := range forms(f) {
		if len(text) < 4<<10 {
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := read(bytes.NewReader(data))
		require.True(t, got.spans > 0 || got.err != nil, "a file without spans is never passed over in silence")
		for _, batch := range got.batches {
			for span := range spansOf(batch) {
				require.LessOrEqual(t, span.StartTimestamp(), span.EndTimestamp())
			}
		}
	})
}
