package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

func stepsUntil(since time.Duration) int { return int(since / incidentStep) }

// writeUntil writes the incident's first seconds. From silentFrom on, only the front end's arrivals are recorded.
func writeUntil(t *testing.T, silentFrom, end time.Duration) string {
	t.Helper()
	steps := incident(incidentStart)[:stepsUntil(end)]
	for i := stepsUntil(silentFrom); i < len(steps); i++ {
		lines := slices.DeleteFunc(strings.SplitAfter(steps[i], "\n"), func(line string) bool { return !strings.Contains(line, `"arrived"`) })
		steps[i] = strings.Join(lines, "")
	}
	return filepath.Dir(writeRun(t, t.TempDir(), incidentStart, steps))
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
