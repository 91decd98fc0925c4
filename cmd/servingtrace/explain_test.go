package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

type explained struct {
	ID    string
	Trace string `json:"trace_id"`
}

func explainJSON(t *testing.T, args ...string) (e explained) {
	t.Helper()
	got := servingtrace(t, append([]string{"explain", "--json"}, args...)...).requireSuccess(t)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &e))
	return e
}

func TestExplainTellsOfAWaitInTheQueue(t *testing.T) {
	got := servingtrace(t, "explain", writeIncident(t), "order-310").requireSuccess(t)
	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, "model acme, 10 tokens in, 4 out, on pod")
	assert.Contains(t, got.stdout, "It queued 41.0 s: the batch was full (2 of 2), 99% held by globex.")
	assert.Regexp(t, `\nqueue +41.0 s  █{49}\n`, got.stdout)
	assert.Contains(t, got.stdout, "42.0 times as long as 23 like requests")
}

func TestExplainTakesAnyID(t *testing.T) {
	dir := writeIncident(t)
	for _, id := range []string{
		"chatcmpl-order-310", "order-310", incidentTrace, strings.ToUpper(incidentTrace[:7]),
		"00-" + incidentTrace + "-00f067aa0ba902b7-01",
	} {
		assert.Equal(t, "chatcmpl-order-310", explainJSON(t, dir, id).ID, id)
	}
	derived := explainJSON(t, dir, "order-555")
	assert.Equal(t, derived, explainJSON(t, dir, derived.Trace))
}

func TestExplainFindsTheIDsOfEveryKindOfFile(t *testing.T) {
	v := testkit.NewVLLM()
	v.Serve(0, "first", "first", 3)
	v.Serve(500_000, "cmpl-late-0", "cmpl-late-0", 3)
	dir := testkit.Write(t, v.Processes()...)
	late := explainJSON(t, dir, "late")
	assert.Equal(t, "cmpl-late-0", late.ID)
	assert.Equal(t, late, explainJSON(t, dir, late.Trace))

	spans := testkit.Path(t, "serve-basic", "native-otlp.jsonl")
	listed := servingtrace(t, "explain", spans, "c")
	listed.requireFailure(t, "ambiguous")
	id := strings.Split(strings.Split(listed.stderr, "\n")[1], `"`)[1]
	assert.Equal(t, id, explainJSON(t, spans, id).ID)
}

func TestExplainTakesTheIDOfEitherHalf(t *testing.T) {
	prof := testkit.Prof(t, "v027-pd")
	assert.Equal(t, explainJSON(t, prof, "slow-pull"), explainJSON(t, prof, "cmpl-slow-pull-0-83d23b12"))
}

func TestExplainRefusesUnknownAndAmbiguousIDs(t *testing.T) {
	dir := writeIncident(t)
	servingtrace(t, "explain", dir, "nothing").requireFailure(t, `no request in the recording has the id "nothing"`)
	servingtrace(t, "explain", dir, "").requireFailure(t, "empty")
	servingtrace(t, "explain", dir, "order-31").requireFailure(t, `14:05:15.000  "chatcmpl-order-315"`)
	servingtrace(t, "explain", dir, "order").requireFailure(t, "ambiguous")

	later := incidentStart.Add(time.Hour)
	writeRun(t, dir, later, incident(later)[:40])
	servingtrace(t, "explain", dir, "order-005").requireFailure(t, "ambiguous")
	assert.Contains(t, servingtrace(t, "explain", dir, "order-005", "--run", "latest").requireSuccess(t).stdout, "15:00:05")
}

func TestExplainEscapesWhatClientsChose(t *testing.T) {
	steps := incident(incidentStart)[:40]
	for i := range steps {
		steps[i] = strings.NewReplacer("order-005", `x\u001b[2J\u202e`, "acme", `\u0007`).Replace(steps[i])
	}
	got := servingtrace(t, "explain", filepath.Dir(writeRun(t, t.TempDir(), incidentStart, steps)), "x").requireSuccess(t)
	assert.Contains(t, got.stdout, `request chatcmpl-x\x1b[2J\u202e`)
	assert.False(t, strings.ContainsAny(got.stdout, "\x1b\a\u202e"))
}
