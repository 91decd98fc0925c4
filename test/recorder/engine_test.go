//go:build e2e

// Package recorder tests the Python recorder live through the built collector.
package recorder

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

var keep = flag.String("keep", "", "a folder in which to keep each scenario's files")

func command(t *testing.T, environment []string, words ...string) {
	t.Helper()
	c := exec.CommandContext(t.Context(), words[0], words[1:]...)
	c.Env = append(os.Environ(), environment...)
	output, err := c.CombinedOutput()
	require.NoError(t, err, string(output))
	require.NotContains(t, string(output), "the engine goes on without")
	require.NotContains(t, string(output), "does not understand")
}

// follow returns what the collector sent of a folder while write was filling it.
func follow(t *testing.T, prof string, write func()) testkit.Spans {
	t.Helper()
	var sink testkit.Sink
	address := testkit.FreeAddress(t)
	testkit.StartOTLP(t, "grpc", map[string]any{"endpoint": address}, &sink)
	collector := rig.NewCollector(t, prof, address, "sidecar.yaml").Start(t)
	collector.AwaitStatus(t, rig.OK)
	write()
	require.Eventually(t, func() bool { return sink.Count() > 0 }, rig.Patience, rig.Tick)
	collector.Terminate(t)
	spans := sink.Spans()
	require.Len(t, spans.Names(), sink.Count(), "spans were sent twice")
	return spans
}

// engine says how to test a real one.
type engine struct {
	// run is the prefix that runs a command where it is installed, and truth the command that turns
	// the log in $TRUTH_DIR into truth.jsonl and steps.jsonl. Both can be empty.
	run, truth string
	// model is a small model's folder, and load the Python module that runs a scenario on it.
	model, load string
	// shows has, for a scenario, what one of its spans must show.
	shows map[string]func(*testkit.Span) bool
}

func (e engine) inside(words ...string) []string { return append(strings.Fields(e.run), words...) }

func (e engine) test(t *testing.T, scenarios []string) {
	require.NotEmpty(t, e.model, "name a model: see docs/recorder.md")
	// pip builds in the source folder, so it gets a copy.
	source, site := t.TempDir(), t.TempDir()
	require.NoError(t, os.CopyFS(source, os.DirFS(rig.InCheckout(t, "recorder"))))
	command(t, nil, e.inside("python3", "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", site, source)...)

	for _, scenario := range scenarios {
		t.Run(scenario, func(t *testing.T) {
			dir := t.TempDir()
			if *keep != "" {
				dir = filepath.Join(*keep, scenario)
				require.NoError(t, os.Mkdir(dir, 0o755))
			}
			prof, raw, answers := filepath.Join(dir, "prof"), filepath.Join(dir, "raw"), filepath.Join(dir, "answers.json")
			require.NoError(t, os.Mkdir(prof, 0o755))
			// The smallest budget, so that the files rotate.
			environment := []string{
				"PYTHONPATH=" + site + string(os.PathListSeparator) + source, "TRUTH_DIR=" + raw,
				"SERVINGTRACE_RECORD_DIR=" + prof, "SERVINGTRACE_RECORD_MAX_MIB=1", "SERVINGTRACE_RECORD_TENANT_HEADER=X-Tenant",
			}
			spans := follow(t, prof, func() {
				command(t, environment, e.inside("python3", "-m", e.load, scenario, e.model, answers)...)
			})

			testkit.CheckStructure(t, spans)
			checkAnswers(t, scenario, answers, spans)
			checkNoCredential(t, prof)
			checkScenario(t, scenario, e.shows[scenario], spans)
			testkit.RequireSame(t, rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), prof), spans)
			if e.truth != "" {
				command(t, nil, append(strings.Fields(e.truth), raw, dir)...)
				command(t, nil, "python3", filepath.Join(source, "tests/real/expect.py"), scenario, dir)
				testkit.CheckExpected(t, filepath.Join(dir, "expected.json"), spans)
			}
		})
	}
}
