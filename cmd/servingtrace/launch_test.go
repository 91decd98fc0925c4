//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/openai/openaitest"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// serveArgument makes the test binary a server. After it come an address, a folder, and flags.
const serveArgument = "serve-for-tune"

// serveForTune notes its flags in the folder's file "starts". It does not start with --broken. At its
// first start with --interrupt, it sends SIGINT to the command that launched it.
func serveForTune(address, folder string, flags []string) error {
	starts, _ := os.ReadFile(filepath.Join(folder, "starts")) // There is none at first.
	if err := os.WriteFile(filepath.Join(folder, "starts"), fmt.Appendln(starts, flags), 0o600); err != nil {
		return err
	}
	if slices.Contains(flags, "--broken") {
		return fmt.Errorf("no such option in %v", flags)
	}
	server := &openaitest.Server{}
	if slices.Contains(flags, "--interrupt") && !strings.Contains(string(starts), "--interrupt") {
		server.Before = func(*openaitest.Call) {
			_ = syscall.Kill(os.Getppid(), syscall.SIGINT)
			select {}
		}
	}
	return http.ListenAndServe(address, server)
}

// launchFixture has the arguments of a tune that launches serveForTune.
type launchFixture struct {
	address, folder string
	args            []string
}

func newLaunchFixture(t *testing.T, args ...string) launchFixture {
	t.Helper()
	f := launchFixture{address: testkit.FreeAddress(t), folder: t.TempDir()}
	f.args = append([]string{
		"tune", testkit.Prof(t, "mindie-basic"), "--slo", "ttft=1s,tpot=60ms", "--candidates", "1",
		"--launch", fmt.Sprintf("'%s' %s %s '%s' {flags}", os.Args[0], serveArgument, f.address, f.folder),
		"--url", "http://" + f.address, "--trials", filepath.Join(f.folder, "trials"),
	}, args...)
	return f
}

func (f launchFixture) starts(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(f.folder, "starts"))
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func (f launchFixture) requireNoServer(t *testing.T) {
	t.Helper()
	_, err := net.Dial("tcp", f.address)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestTuneMeasuresItsCandidatesAndSurvivesOneThatDoesNotStart(t *testing.T) {
	t.Parallel()
	f := newLaunchFixture(t, "--try", "--broken", "--try", "--name 'a b'", "--json")
	got := servingtrace(t, f.args...).requireFailure(t, "1 of 4 trials failed")
	f.requireNoServer(t)
	var shown struct{ Trials []trial }
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &shown))
	require.Len(t, shown.Trials, 4)
	recorded, best, broken, further := shown.Trials[0], shown.Trials[1], shown.Trials[2], shown.Trials[3]

	assert.Empty(t, recorded.Flags)
	assert.Regexp(t, `^--max\w+=\d+$`, best.Flags[0])
	assert.Equal(t, slices.Concat(best.Flags, []string{"--name", "a b"}), further.Flags)
	for i, start := range f.starts(t) {
		assert.Equal(t, fmt.Sprint(shown.Trials[i].Flags), start)
	}
	assert.Positive(t, float64(best.Predicted.TTFT.Mean))
	assert.Nil(t, further.Predicted)
	assert.Equal(t, 30, further.Measured.Requests.Sent)
	assert.Positive(t, float64(further.Measured.Met))
	assert.False(t, further.Measured.Preemptions.Known())

	assert.Equal(t, "the server did not start: the command ended (exit status 2)", broken.Error)
	log, err := os.ReadFile(broken.Log)
	require.NoError(t, err)
	assert.Contains(t, string(log), "no such option")
}

func TestAnInterruptedTuneEndsItsServerAndResumes(t *testing.T) {
	t.Parallel()
	f := newLaunchFixture(t, "--try", "--interrupt")
	output, err := process(t, f.args...).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "the same command goes on with trial 3 of 3")
	f.requireNoServer(t)
	require.Len(t, f.starts(t), 3)

	got := servingtrace(t, f.args...).requireSuccess(t)
	assert.Len(t, f.starts(t), 4)
	assert.Regexp(t, `1/3 the recorded settings\n  predicted +\d+% .*\n  measured +\d+% `, got.stdout)
	assert.Equal(t, 2, strings.Count(got.stdout, "taken from an earlier run"))
	assert.Equal(t, []string{"results.json"}, slices.DeleteFunc(namesIn(t, filepath.Join(f.folder, "trials")),
		func(name string) bool { return filepath.Ext(name) == ".log" }))
}

func TestTuneLaunchesNothingThatItCouldNotMeasure(t *testing.T) {
	other := &openaitest.Server{}
	other.Start(t)
	for message, args := range map[string][]string{
		"something already answers":       {"--url", other.URL},
		"--launch needs --url":            {"--url", ""},
		"needs --launch":                  {"--launch", ""},
		"--launch: expected a program":    {"--launch", "env"},
		"--try: a quote is not closed":    {"--try", "'"},
		"--candidates must be at least 1": {"--candidates", "0"},
	} {
		f := newLaunchFixture(t, args...)
		servingtrace(t, f.args...).requireFailure(t, message)
		assert.Empty(t, namesIn(t, f.folder), message)
	}
	assert.Empty(t, other.Calls())
}
