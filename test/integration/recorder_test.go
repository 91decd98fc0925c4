package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestTheRecorderGivesOptionsOutcomesAndTheCallersTrace(t *testing.T) {
	spans := derive(t, testkit.Prof(t, "recorder-preempt"))

	traced := only(t, spans.Requests("cmpl-traced-0"))
	assert.Equal(t, []string{"0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"}, []string{traced.Trace, traced.Parent})
	assert.Subset(t, traced.Attrs, map[string]any{
		semconv.ResponseID: "cmpl-traced", semconv.RequestModel: "test-model", semconv.FinishReason: "length",
		semconv.RequestMaxTokens: int64(60), semconv.RequestLogprobs: int64(2), semconv.RequestChoices: int64(1),
		"gen_ai.provider.name": "vllm", "gen_ai.operation.name": "text_completion",
		"gen_ai.response.finish_reasons": []any{"length"},
	})
	assert.NotContains(t, traced.Attrs, "gen_ai.request.choice.count")
	first, last := only(t, spans.Requests("0_cmpl-choices-0")), only(t, spans.Requests("2_cmpl-choices-0"))
	assert.Equal(t, first.Trace, last.Trace)
	assert.EqualValues(t, 3, last.Attrs[semconv.RequestChoices])
	assert.EqualValues(t, 3, last.Attrs["gen_ai.request.choice.count"])
	assert.NotContains(t, last.Attrs, semconv.RequestLogprobs)
	assert.Equal(t, semconv.Stopped, only(t, spans.Requests("cmpl-stop-string-0")).Attrs[semconv.Outcome])
	assert.Equal(t, semconv.Aborted, only(t, spans.Requests("cmpl-hang-up-0")).Attrs[semconv.Outcome])
}

// recorderFile starts a constructed file of the recorder. Times are milliseconds after testkit.Epoch.
func recorderFile(pid int64, part int, at float64, lost bool) *testkit.Process {
	p := &testkit.Process{LinesFile: fmt.Sprintf("servingtrace-run-%d-1-%06d.jsonl", pid, part)}
	addLine(p, at, "header", `"format":"servingtrace-recorder","version":1,"engine":"vllm","run":"run","host":"pod","pid":%d,"stream":1,"lost":%t`, pid, lost)
	return p
}

func addLine(p *testkit.Process, at float64, kind, format string, args ...any) {
	p.Add(kind, at, at, `{"t":%d,"k":%q,%s}`, testkit.At(at), kind, fmt.Sprintf(format, args...))
}

// oneStep has an engine run a one-token request from a time for 10 ms.
func oneStep(engine *testkit.Process, at float64, id string) {
	addLine(engine, at, "queued", `"id":%q,"prompt":5`, id)
	addLine(engine, at+2, "scheduled", `"start":%d,"names":[[1,%q,5,0]],"refs":[1],"computed":[0],"tokens":[5]`, testkit.At(at+1), id)
	addLine(engine, at+9, "executed", `"start":%d`, testkit.At(at+2))
	addLine(engine, at+10, "finished", `"id":%q,"reason":"length","output":1`, id)
}

func TestALateResponseIsAwaitedAndAMissingOneGivesNoEndToEndTime(t *testing.T) {
	front, engine := recorderFile(10, 1, 0, false), recorderFile(11, 1, 0, false)
	addLine(front, 1, "arrived", `"id":"late","start":%d`, testkit.At(0))
	addLine(front, 2, "arrived", `"id":"never","start":%d`, testkit.At(0))
	oneStep(engine, 10, "late")
	oneStep(engine, 30, "never")
	addLine(front, 5000, "responded", `"id":"late","reason":"length","output":1`)

	spans := deriveRows(t, *front, *engine)
	late, never := only(t, spans.Requests("late")), only(t, spans.Requests("never"))
	assert.Equal(t, 5.0, late.Attrs[semconv.EndToEnd])
	assert.NotContains(t, late.Attrs, semconv.Partial)
	assert.NotContains(t, never.Attrs, semconv.EndToEnd)
	assert.Equal(t, true, never.Attrs[semconv.Partial])
}

func TestTwoCallsWithOneIDKeepTheirOwnArrivals(t *testing.T) {
	front, engine := recorderFile(10, 1, 0, false), recorderFile(11, 1, 0, false)
	ids := []string{"cmpl-x-0-0000000a", "cmpl-x-0-0000000b"}
	for i, id := range ids {
		addLine(front, float64(i+2), "arrived", `"id":"cmpl-x-0","start":%d`, testkit.At(float64(i)))
		oneStep(engine, float64(10+20*i), id)
	}
	spans := deriveRows(t, *front, *engine)
	require.Len(t, spans.Named("request"), 2)
	for i, id := range ids {
		assert.Equal(t, testkit.At(float64(i)), only(t, spans.Requests(id)).Start)
	}
}

func TestLinesThatTheRecorderDroppedMakeARequestPartial(t *testing.T) {
	before, after := recorderFile(11, 1, 0, false), recorderFile(11, 2, 50, true)
	oneStep(before, 0, "a")
	before.Rows = before.Rows[:len(before.Rows)-1]
	addLine(after, 50, "finished", `"id":"a","reason":"length","output":2`)

	request := only(t, deriveRows(t, *before, *after).Named("request"))
	assert.Equal(t, true, request.Attrs[semconv.Partial])
	assert.NotContains(t, request.Attrs, semconv.Steps)
}

func forEachOfTheRecorders(t *testing.T, test func(t *testing.T, name string, c *damageCheck, files []testkit.Process)) {
	for _, name := range testkit.Recordings(t, "recorder-*") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, newDamageCheck(t, derive(t, testkit.Prof(t, name))), testkit.Load(t, name))
		})
	}
}

// checkLines checks the recorder's files, which are damaged from one time to another.
// It knows that a request is also "stopped" where the files do not show who ended it.
func (c *damageCheck) checkLines(damage string, files []testkit.Process, from, to int64) {
	c.t.Helper()
	damaged := deriveRows(c.t, files...)
	for _, request := range damaged.Requests("cmpl-hang-up-0") {
		told := slices.ContainsFunc(files, func(file testkit.Process) bool {
			return slices.ContainsFunc(file.Rows, func(r testkit.Row) bool {
				return strings.HasSuffix(r.Text, `"k":"responded","id":"cmpl-hang-up-0","reason":"abort"}`)
			})
		})
		if !told && request.Attrs[semconv.Outcome] == semconv.Stopped {
			delete(request.Attrs, semconv.Outcome)
		}
	}
	c.check(damage, damaged, survivors{whole: c.farFrom(from, to), present: c.namedIn(files, "finished")})
}

func TestABrokenLineFalsifiesNothing(t *testing.T) {
	forEachOfTheRecorders(t, func(_ *testing.T, name string, c *damageCheck, files []testkit.Process) {
		byKind := map[string][]*testkit.Row{}
		for _, file := range files {
			for i := range file.Rows {
				byKind[file.Rows[i].Name] = append(byKind[file.Rows[i].Name], &file.Rows[i])
			}
		}
		random := seeded(name, 7)
		for _, kind := range []string{"arrived", "queued", "preempted", "scheduled", "executed", "finished", "responded"} {
			rows := byKind[kind]
			for _, i := range random.Perm(len(rows))[:min(len(rows), damageTrials/2)] {
				sound := rows[i].Text
				rows[i].Text = sound[:random.IntN(len(sound)-1)+1]
				c.checkLines("broken: "+sound, files, rows[i].End, rows[i].End)
				rows[i].Text = sound
			}
		}
	})
}

func TestALostOrCutPartFalsifiesNothing(t *testing.T) {
	forEachOfTheRecorders(t, func(_ *testing.T, name string, c *damageCheck, files []testkit.Process) {
		random := seeded(name, 8)
		for i, file := range files {
			end := file.Rows[len(file.Rows)-1].End
			c.checkLines("without "+file.LinesFile, slices.Delete(slices.Clone(files), i, i+1), file.Rows[0].End, end)
			for range damageTrials / 2 {
				// As on a full disk: the part stops short, and the next one says so.
				cut := slices.Clone(files)
				cut[i].Rows = file.Rows[:1+random.IntN(len(file.Rows))]
				if i+1 < len(cut) && cut[i+1].PID == file.PID {
					next := slices.Clone(cut[i+1].Rows)
					next[0].Text = strings.TrimSuffix(next[0].Text, "}") + `,"lost":true}`
					cut[i+1].Rows = next
				}
				kept := len(cut[i].Rows)
				c.checkLines(fmt.Sprint(file.LinesFile, " cut to ", kept), cut, file.Rows[kept-1].End, end)
			}
		}
	})
}
