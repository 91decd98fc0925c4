package torch

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const decodeMarker = "execute_context_0(0)_generation_4(4)"

func decoding(steps int) *kineto.Trace {
	tr := kineto.New()
	for i := range steps {
		start := float64(1000 + 12_000*i)
		tr.Step(decodeMarker, start)
		tr.Launch(start+600, "flash_fwd_kernel", start+10_000, 500)
	}
	return tr
}

func mustRead(t testing.TB, data []byte) *trace {
	t.Helper()
	found, err := read(t.Context(), bytes.NewReader(data), unlimited)
	require.NoError(t, err)
	return found
}

func (t *trace) events() (events []event.Event) {
	for i := range t.steps {
		events = append(events, t.event(i))
	}
	return events
}

func TestMarkers(t *testing.T) {
	const unknown = event.Unknown
	type batch struct {
		phase                                    string
		inferred                                 bool
		requests, tokens, prefillTokens, context int64
	}
	for name, want := range map[string]batch{
		"execute_new_2_cached_0":                        {"prefill", false, 2, unknown, unknown, unknown},
		"execute_new_1_cached_3":                        {"mixed", true, 4, unknown, unknown, unknown},
		"execute_context_2(100)_generation_3(3)":        {"mixed", false, 5, 103, 100, unknown},
		"execute_context_0(0)_generation_3(9)":          {"decode", true, 3, 9, 0, unknown},
		"execute_context_1(888_788544)_generation_0(0)": {"prefill", false, 1, 888, 888, unknown},

		"execute_12_context_1(sq10sk30sqsq100sqsk300)_generation_2(sq2sk50sqsq2sqsk50)": {"mixed", false, 3, 12, 10, 80},

		"step[DECODE bs=32]":           {"decode", false, 32, 32, 0, unknown},
		"step[decode bs=32 g_sk=90]":   {"decode", false, 32, 32, 0, unknown},
		"step[EXTEND bs=15 toks=1536]": {"prefill", false, 15, 1536, 1536, unknown},
		"step[prefill bs=2 toks=9]":    {"prefill", false, 2, 9, 9, unknown},
		"step[SPLIT_PREFILL bs=2]":     {"prefill", false, 2, unknown, unknown, unknown},
		"step[DLLM_EXTEND bs=2]":       {"decode", true, 2, unknown, unknown, unknown},
		"step[TARGET_VERIFY bs=3]":     {"decode", false, 3, unknown, 0, unknown},
		"step[VERIFY bs=3]":            {"decode", false, 3, unknown, 0, unknown},
		"step[idle]":                   {"", false, 0, unknown, unknown, unknown},
	} {
		s := parseMarker(name)
		assert.Equal(t, want, batch{s.phase, s.inferred, s.requests, s.tokens, s.prefillTokens, s.context}, name)
	}
	for _, name := range []string{"step[DRAFT bs=3]", "step[DRAFT_EXTEND_V2 bs=3]", "draft step[DECODE bs=3]"} {
		assert.True(t, parseMarker(name).isDraft(), name)
	}
	for _, name := range []string{"step[PONDER bs=3]", "step[DECODE]", "execute_batch_3"} {
		assert.Equal(t, unknownPass, parseMarker(name).pass, name)
	}
}

func TestEveryWayOfSavingGivesTheSameSteps(t *testing.T) {
	plain := string(decoding(3).JSON())
	want := mustRead(t, []byte(plain)).events()
	require.Len(t, want, 3)
	base := fmt.Sprintf(`"baseTimeNanoseconds": %d`, int64(kineto.Base))
	for name, text := range map[string]string{
		"gzipped":         string(kineto.Gzip(t, []byte(plain))),
		"byte order mark": "\uFEFF" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"one line":        strings.ReplaceAll(plain, "\n", ""),
		"base last":       strings.Replace(strings.Replace(plain, base+",", "", 1), `"traceName"`, base+`, "traceName"`, 1),
		"Windows path":    strings.Replace(plain, "trace.json", `C:\Users\trace.json`, 1),
	} {
		assert.Equal(t, want, mustRead(t, []byte(text)).events(), name)
	}
	_, err := read(t.Context(), strings.NewReader(strings.Replace(plain, base+",", "", 1)), unlimited)
	assert.ErrorContains(t, err, "baseTimeNanoseconds")
}

func TestABrokenEventCostsOnlyItself(t *testing.T) {
	want := mustRead(t, decoding(40).JSON()).events()
	for _, name := range []string{
		`say "hi"`, `one " quote`, "bad \xff byte", "control \x01", `C:\Users`,
		`[{"a": 1}, {"name": "w", "dim": 2}](7): make`, `{"k": [{"a": "b"}]}`,
	} {
		broken := decoding(0)
		broken.Add("python_function", name, 5, 5)
		tr := decoding(40)
		tr.Host = append(append(broken.Host[:1:1], tr.Host...), broken.Host[0], broken.Host[0])
		tr.Device = append(tr.Device, broken.Host[0])
		for _, data := range [][]byte{tr.JSON(), bytes.ReplaceAll(tr.JSON(), []byte("\n"), nil)} {
			got := mustRead(t, data)
			assert.Equal(t, want, got.events(), name)
			assert.Equal(t, int64(4), got.skipped, name)
			assert.True(t, got.whole, name)
		}
	}
}

func TestABrokenHeaderValueCostsOnlyItself(t *testing.T) {
	plain := string(decoding(3).JSON())
	for _, key := range []string{`"deviceProperties"`, `"baseTimeNanoseconds"`, `"traceEvents"`} {
		for _, value := range []string{`["saw "id": 64"]`, `"C:\Users"`, `"a"} b"`} {
			got := mustRead(t, []byte(strings.Replace(plain, key, `"INFO": `+value+", "+key, 1)))
			assert.Equal(t, mustRead(t, []byte(plain)).events(), got.events(), value)
		}
	}
}

func TestAStringThatSeemsToEndTheEventsCostsOnlyItself(t *testing.T) {
	tr := decoding(2)
	tr.Add("python_function", `x"}]`, 5, 5)
	assert.Equal(t, mustRead(t, decoding(2).JSON()).events(), mustRead(t, tr.JSON()).events())
}

func TestATraceWhoseStepsAreAllMalformedSaysSo(t *testing.T) {
	tr := kineto.New()
	tr.Add("python_function", `vllm\worker\model_runner.py(1): execute_model`, 5, 5)
	_, err := read(t.Context(), bytes.NewReader(tr.JSON()), unlimited)
	assert.ErrorIs(t, err, source.ErrMalformed)
}

func TestACutTraceGivesOnlyWholeSteps(t *testing.T) {
	plain := decoding(5).JSON()
	want := mustRead(t, plain).events()
	for _, data := range [][]byte{plain, kineto.Gzip(t, plain)} {
		counts := map[int]bool{}
		for length := range data {
			got, err := read(t.Context(), bytes.NewReader(data[:length]), unlimited)
			if err != nil {
				require.ErrorIs(t, err, errCut, length)
				continue
			}
			require.Equal(t, want[:len(got.steps)], got.events(), length)
			require.Equal(t, len(got.steps) == len(want), got.whole, length)
			counts[len(got.steps)] = true
		}
		assert.Len(t, counts, len(want))
	}
}

func TestRefusals(t *testing.T) {
	const opening = `{"traceEvents":[`
	member := kineto.Gzip(t, []byte(strings.Repeat(`{"ph":"M","name":"`+strings.Repeat("x", 1000)+`"},`, 4000)))
	damaged := kineto.Gzip(t, decoding(2).JSON())
	damaged[len(damaged)-6]++
	for want, data := range map[string][]byte{
		errBomb.Error():           append(kineto.Gzip(t, []byte(opening)), bytes.Repeat(member, 1000)...),
		errLong.Error():           kineto.Gzip(t, []byte(opening+strings.Repeat(" ", 17<<20))),
		errDeep.Error():           []byte(opening + strings.Repeat("[", 20_000)),
		errNoTrace.Error():        []byte(`{"model": "llama"}`),
		source.ErrNoSteps.Error(): decoding(0).JSON(),
		"no JSON trace":           []byte("<html>"),
		"checksum":                damaged,
	} {
		_, err := read(t.Context(), bytes.NewReader(data), unlimited)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzMarker(f *testing.F) {
	for _, name := range []string{decodeMarker, "execute_new_1_cached_3", "step[EXTEND bs=1 toks=9]", "execute_3_context_1(sq1sk3sqsq1sqsk3)_generation_2(2_7)"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if s := parseMarker(name); s.pass != unknownPass && !s.isDraft() {
			require.GreaterOrEqual(t, s.requests, int64(0))
			require.True(t, s.requests == 0 || s.phase != "")
			require.True(t, s.tokens == event.Unknown || s.tokens >= s.prefillTokens)
		}
	})
}

func FuzzTrace(f *testing.F) {
	scopes := kineto.New()
	for i, name := range []string{"Preprocess", "Forward", "Sample"} {
		scopes.Add("user_annotation", name, float64(10*i), 9)
	}
	f.Add(scopes.JSON())
	f.Add(decoding(2).JSON())
	f.Add(ascendSteps(&kineto.Ascend{}, 2))
	f.Add(passes(" DRAFT bs=2", " VERIFY bs=2", " DECODE bs=1").JSON())
	f.Add([]byte(`[{"ph":"X","cat":"cpu_op","name":"step[DECODE bs=1]","ts":"1767189312000000.5","dur":4},{"ph":"s","name":"torch_to_npu","id":1,"ts":"1767189312000001"}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := read(t.Context(), bytes.NewReader(data), unlimited)
		if err != nil {
			return
		}
		for i, e := range found.events() {
			s := found.steps[i]
			begun, done := e.Details.Profile.ExecuteStart, e.Details.Profile.ExecuteEnd
			require.True(t, e.End > 0 && e.End <= event.LatestTime && begun >= 0 && begun <= done)
			require.LessOrEqual(t, s.device.busy, s.device.span.length())
		}
	})
}
