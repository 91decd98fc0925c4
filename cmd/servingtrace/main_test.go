//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// argumentsVariable makes the test binary run main, with a line for each argument.
const argumentsVariable = "SERVINGTRACE_TEST_ARGUMENTS"

func init() {
	if len(os.Args) >= 4 && os.Args[1] == serveArgument {
		_, _ = fmt.Fprintln(os.Stderr, serveForTune(os.Args[2], os.Args[3], os.Args[4:]))
		os.Exit(2)
	}
	if arguments := os.Getenv(argumentsVariable); arguments != "" {
		os.Args = append(os.Args[:1], strings.Split(arguments, "\n")...)
		main()
	}
}

func process(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(os.Environ(), argumentsVariable+"="+strings.Join(args, "\n"))
	return command
}

func TestAClosedPipeIsQuietAndLeavesOnlyTheOutputs(t *testing.T) {
	prof, out := testkit.Prof(t, "serve-ids"), t.TempDir()
	for _, args := range [][]string{
		{"export", prof, "-o", filepath.Join(out, "spans.jsonl")},
		{"export", prof, "-o", "-"},
		{"report", prof, "--out", out},
		{"compare", prof, prof},
		{"sweep", "--url", startFakeServer(t).URL, "--prompt", "8"},
	} {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		require.NoError(t, reader.Close())
		var stderr bytes.Buffer
		command := process(t, args...)
		command.Stdout, command.Stderr = writer, &stderr
		require.Error(t, command.Run(), args)
		require.NoError(t, writer.Close())
		assert.Equal(t, closedPipeStatus, command.ProcessState.ExitCode(), args)
		assert.NotContains(t, stderr.String(), "servingtrace:", args)
	}
	assert.Subset(t, namesIn(t, out), []string{"spans.jsonl", "report.html"})
	assert.NotContains(t, strings.Join(namesIn(t, out), " "), ".servingtrace")
}

func TestAHangUpLeavesNothing(t *testing.T) {
	reached := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		reached <- struct{}{}
		<-r.Context().Done()
	}))
	defer server.Close()
	prof, out := testkit.Prof(t, "serve-ids"), t.TempDir()
	for _, args := range [][]string{
		{"export", prof, "-o", filepath.Join(out, "spans.jsonl"), "--endpoint", server.URL + "/v1/traces"},
		{"sweep", "--url", server.URL, "--recording", prof, "--out", filepath.Join(out, "report")},
	} {
		command := process(t, args...)
		require.NoError(t, command.Start())
		<-reached
		require.NotEmpty(t, namesIn(t, out))
		require.NoError(t, command.Process.Signal(hangUp()))
		require.Error(t, command.Wait())
		assert.Empty(t, namesIn(t, out), args)
	}
}

// hangUp returns SIGHUP, unless the tests run under nohup, whose children go on ignoring it.
func hangUp() os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return syscall.SIGTERM
	}
	return syscall.SIGHUP
}

func TestWarningsAndErrorsAreShort(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, args := range [][]string{{"export", long}, {"export", "--" + long}} {
		got := servingtrace(t, args...)
		require.NotZero(t, got.status)
		assert.Less(t, len(got.stderr), 2000)
	}
}
