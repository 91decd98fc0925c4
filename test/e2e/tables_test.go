//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestTheDocsLoadTheTablesWithoutLosingDigits(t *testing.T) {
	ids := []string{"007", "12345678901234567890123", "1e5"}
	v := testkit.NewVLLM()
	for i, id := range ids {
		v.Serve(float64(100*i), id, id, 3)
	}
	dir := t.TempDir()
	run := func(t *testing.T, program string, args ...string) string {
		t.Helper()
		command := exec.Command(program, args...)
		command.Dir, command.Stderr = dir, os.Stderr
		output, err := command.Output()
		require.NoError(t, err)
		return strings.TrimSpace(string(output))
	}
	run(t, rig.InCheckout(t, "bin/servingtrace"), "report", testkit.Write(t, v.Processes()...), "--out", "report")
	docs, err := os.ReadFile(rig.InCheckout(t, "docs/reports.md"))
	require.NoError(t, err)

	for language, c := range map[string]struct {
		tool, flags []string
		// query prints the ids, and then the first start as a Unix time.
		query string
	}{
		"python": {
			[]string{"python=3", "pandas"},
			[]string{"-c"},
			`print(*requests.http_rid, requests.start_iso.min().timestamp())`,
		},
		"sql": {
			[]string{"duckdb", "duckdb-cli"},
			[]string{"-list", "-noheader", "-separator", " ", "-c"},
			`SELECT string_agg(http_rid, ' ' ORDER BY start_iso), epoch(min(start_iso)) FROM requests`,
		},
	} {
		t.Run(language, func(t *testing.T) {
			example := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(docs)
			require.NotNil(t, example)
			program := run(t, rig.InCheckout(t, "scripts/tool"), c.tool...)
			got := strings.Fields(run(t, program, append(c.flags, string(example[1])+c.query)...))
			require.Len(t, got, len(ids)+1)
			assert.Equal(t, ids, got[:len(ids)])
			start, err := time.ParseDuration(got[len(ids)] + "s")
			require.NoError(t, err)
			assert.InDelta(t, testkit.At(0), int64(start), float64(time.Millisecond))
		})
	}
}
