//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// inIncident is how many steps lie before a moment at which the batch is full, and four requests queue.
const inIncident = int(323 * time.Second / incidentStep)

func TestTopWithoutATerminalPrintsASnapshot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := writeRun(t, dir, incidentStart, incident(incidentStart)[:inIncident])
	// A time of change in the future counts as now, however long the test takes to start.
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
	got := servingtrace(t, "top", dir).requireSuccess(t)
	assert.Empty(t, got.stderr)
	assert.Contains(t, got.stdout, "2 running (2 of globex), 4 queued")
	assert.Regexp(t, `\nlongest queue +4 `, got.stdout)
	assert.Regexp(t, `\n +1\d\d s  decode +globex +10 +\d+  chatcmpl-order-200\n`, got.stdout)
	assert.NotContains(t, got.stdout, "\x1b")

	servingtrace(t, "top", t.TempDir()).requireFailure(t, "found no recording")
}

func TestTopDoesNotListARequestThatWasJustAnswered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(testkit.Prof(t, "format2-disaggregated"))))
	for _, name := range namesIn(t, dir) {
		require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(time.Hour)))
	}
	got := servingtrace(t, "top", dir).requireSuccess(t)
	assert.Contains(t, got.stdout, " decode ")
	assert.NotContains(t, got.stdout, " egress")
}

// terminal is a tmux server of the test's own, with one pane.
type terminal struct {
	t      *testing.T
	socket string
}

func (term terminal) tmux(args ...string) string {
	output, _ := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...).CombinedOutput()
	return string(output)
}

func (term terminal) await(text string) (screen string) {
	term.t.Helper()
	require.EventuallyWithT(term.t, func(t *assert.CollectT) {
		screen = term.tmux("capture-pane", "-p")
		assert.Contains(t, screen, text)
	}, time.Minute, 200*time.Millisecond)
	return screen
}

func TestTopInATerminal(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("tmux")
	testkit.Need(t, err == nil, "tmux")
	dir := t.TempDir()
	term := terminal{t: t, socket: filepath.Join(t.TempDir(), "tmux")}
	t.Cleanup(func() { term.tmux("kill-server") })
	require.Empty(t, term.tmux("new-session", "-d", "-x", "100", "-y", "30",
		"env", argumentsVariable+"=top\n"+dir, "sh", "-c", `echo before; "$0"; echo "status $?"; read _`, os.Args[0]))
	term.await("waiting for a recording")

	// Rows that are old when their file appears would pass for a copy that is still being made.
	start := time.Now().Add(30*time.Second - time.Duration(inIncident)*incidentStep)
	steps := incident(start)
	path := writeRun(t, dir, start, steps[:inIncident])
	assert.Regexp(t, `queue +acme +10 +0  chatcmpl-order-305`, term.await("2 running (2 of globex), 4 queued"))
	term.tmux("send-keys", "Down", "Down", "Enter")
	assert.Contains(t, term.await("its phase is queue"), "request chatcmpl-order-305")

	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString(strings.Join(steps[inIncident:int(370*time.Second/incidentStep)], ""))
	require.NoError(t, err)
	require.NoError(t, file.Close())
	term.await("and completed after 46")

	term.tmux("send-keys", "Escape")
	term.await("Enter explain")
	term.tmux("send-keys", "Tab")
	term.await("finished lately")
	term.tmux("resize-window", "-x", "30", "-y", "5")
	term.await("↑↓ choose")
	term.tmux("resize-window", "-x", "100", "-y", "30")
	term.tmux("send-keys", "q")
	assert.Equal(t, "before\nstatus 0", strings.TrimSpace(term.await("status")))
}
