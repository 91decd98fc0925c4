package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

func stepsUntil(since time.Duration) int { return int(since / incidentStep) }

// writeUntil writes the incident's first seconds. From silentFrom on, only the front end's arrivals are recorded.
func writeUntil(t *testing.T, silentFrom, end time.Duration) string {
	t.Helper()
	return filepath.Dir(writeRun(t, t.TempDir(), incidentStart, linesUntil(incidentStart, silentFrom, end)))
}

func linesUntil(start time.Time, silentFrom, end time.Duration) []string {
	steps := incident(start)[:stepsUntil(end)]
	for i := stepsUntil(silentFrom); i < len(steps); i++ {
		lines := slices.DeleteFunc(strings.SplitAfter(steps[i], "\n"), func(line string) bool { return !strings.Contains(line, `"arrived"`) })
		steps[i] = strings.Join(lines, "")
	}
	return steps
}

func TestRequestsThatAHungEngineLeftWaitingAreMisses(t *testing.T) {
	// It hangs with the long request of second 200 under way. Twelve more arrive, the last as the recording ends.
	hung := writeUntil(t, 222*time.Second, 282*time.Second)
	assert.Contains(t, servingtrace(t, "export", hung, "--slo", "ttft=2s").requireSuccess(t).stdout, "met by 44 of 55 requests")
	healthy := writeUntil(t, 282*time.Second, 282*time.Second)
	got := servingtrace(t, "compare", healthy, hung, "--fail-over", "10%")
	assert.NotZero(t, got.status)
	assert.Regexp(t, `answered, % +100 +77.2 `, got.stdout)
}

func TestAHangIsNamedAfterARestartAndInATimeWithinIt(t *testing.T) {
	dir := writeUntil(t, 222*time.Second, 402*time.Second)
	later := incidentStart.Add(time.Hour)
	writeRun(t, dir, later, linesUntil(later, 100*time.Second, 100*time.Second))
	got := servingtrace(t, "report", dir, "--out", t.TempDir(), "--slo", "ttft=2s").requireSuccess(t)
	assert.Contains(t, got.stdout, "35 missed ttft    engine_stopped")
	assert.Contains(t, got.stdout, "The engine hung or died")
	assert.Contains(t, got.stderr, "with 37 requests waiting", "the long request and 36 arrivals")

	got = servingtrace(t, "export", dir, "--slo", "ttft=2s", "--from", "14:05:00", "--to", "14:05:30").requireSuccess(t)
	assert.Contains(t, got.stdout, "6 missed ttft    engine_stopped")
	assert.Contains(t, got.stdout, "throughput  0 requests/s, 0 output tokens/s")
}

func TestARequestUnderWayWhenTheEngineHungWaitsToo(t *testing.T) {
	got := servingtrace(t, "export", writeUntil(t, 222*time.Second, 282*time.Second), "--slo", "e2e=70s").requireSuccess(t)
	assert.Contains(t, got.stdout, "1 missed e2e     engine_stopped", "it began at second 200")
}

func TestAHangIsFoundAfterTheRunningRequestsClientGaveUp(t *testing.T) {
	lines := linesUntil(incidentStart, 222*time.Second, 282*time.Second)
	gaveUp := incidentStart.Add(252 * time.Second).UnixNano()
	lines[stepsUntil(252*time.Second)] += fmt.Sprintf(`{"t":%d,"k":"responded","id":"chatcmpl-order-200","reason":"abort"}`+"\n", gaveUp)
	got := servingtrace(t, "export", filepath.Dir(writeRun(t, t.TempDir(), incidentStart, lines))).requireSuccess(t)
	assert.Contains(t, got.stdout, "1 aborted")
	assert.Contains(t, got.stderr, "hung or died")
}

func TestASchedulersFileThatWasCopiedSecondsEarlierIsNoHang(t *testing.T) {
	got := servingtrace(t, "export", writeUntil(t, 222*time.Second, 237*time.Second), "--slo", "ttft=2s").requireSuccess(t)
	assert.Contains(t, got.stdout, "(100.0%)")
	assert.NotContains(t, got.stderr, "hung")
}

func TestTopSaysThatTheEngineMayHaveHung(t *testing.T) {
	dir := t.TempDir()
	path := writeRun(t, dir, incidentStart, linesUntil(incidentStart, 222*time.Second, 342*time.Second))
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
	// 24 came, but a live view holds back the last seconds.
	assert.Regexp(t, `may have hung: 2[2-4] requests have come`, servingtrace(t, "top", dir).requireSuccess(t).stdout)
}

func TestWorkThatAnEarlierRunLeftIsNoSignOfAHang(t *testing.T) {
	dir := writeUntil(t, 222*time.Second, 222*time.Second)
	later := incidentStart.Add(time.Hour)
	writeRun(t, dir, later, linesUntil(later, 102*time.Second, 162*time.Second))
	got := servingtrace(t, "export", dir, "--slo", "ttft=2s").requireSuccess(t)
	assert.NotContains(t, got.stdout, "missed")
	assert.NotContains(t, got.stderr, "hung")
}

func TestGoodputInAChosenTimeIsAPartOfItsThroughput(t *testing.T) {
	// The requests that arrive in it meet this SLO, but are served after it.
	got := servingtrace(t, "export", writeIncident(t), "--slo", "ttft=1h", "--from", "14:05:10", "--to", "14:05:40").requireSuccess(t)
	assert.Regexp(t, `goodput: 0 requests/s, 8(\.0\d)? output tokens/s`, got.stdout)
}

func TestFilesWithoutRolesCountNoWaitForAKVCacheAsQueueing(t *testing.T) {
	got := servingtrace(t, "export", testkit.Prof(t, "v027-pd")).requireSuccess(t)
	assert.Regexp(t, `\nqueue +12 +0.08 +0.13 +0.48\n`, got.stdout)
}

func TestRequestsThatAnIdleEngineNeverTookMayHaveBeenRejected(t *testing.T) {
	got := servingtrace(t, "export", writeUntil(t, 102*time.Second, 162*time.Second), "--slo", "ttft=2s").requireSuccess(t)
	assert.Contains(t, got.stdout, "met by 21 of 21 requests")
}

func TestThroughputInAChosenTimeIsTheWorkDoneThen(t *testing.T) {
	// Two long requests that began earlier fill the batch, and all that arrive wait.
	got := servingtrace(t, "export", writeIncident(t), "--from", "14:05:10", "--to", "14:05:40").requireSuccess(t)
	assert.Regexp(t, `throughput +0 requests/s, 8(\.0\d)? output tokens/s`, got.stdout)
}

func TestRatesLeaveOutTheDowntimeOfARestart(t *testing.T) {
	dir := writeIncident(t)
	later := incidentStart.Add(time.Hour)
	writeRun(t, dir, later, incident(later))
	for _, flags := range [][]string{nil, {"--last", "30m"}, {"--to", "14:30"}, {"--shift-to-now"}} {
		got := servingtrace(t, append([]string{"export", dir}, flags...)...).requireSuccess(t)
		assert.Contains(t, got.stdout, "throughput  0.201 requests/s", flags)
	}
}

func TestADisaggregatedRequestCountsForItsPairOfHosts(t *testing.T) {
	got := servingtrace(t, "export", testkit.Prof(t, "mindie-pd"), "--by", "host").requireSuccess(t)
	assert.Contains(t, got.stdout, "\nmindie-p0 > mindie-d0 ")
}
