package integration_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

const module = "github.com/servingtrace/servingtrace/"

// testHelper matches the folders of code that only tests may import: testkit, and those named like httptest.
var testHelper = regexp.MustCompile(`(/testkit|test)(/|$)`)

// forEachSourceFile visits the Go files under a top folder, without the tests and their helpers.
func forEachSourceFile(t *testing.T, folder string, visit func(name string, source []byte)) {
	t.Helper()
	checkout, visited := os.DirFS(testkit.Root(t)), 0
	require.NoError(t, fs.WalkDir(checkout, folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && testHelper.MatchString(name) {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(checkout, name)
		if err == nil {
			visited++
			visit(name, source)
		}
		return err
	}))
	require.NotZero(t, visited, folder)
}

func TestImportsRunDownwardsOnly(t *testing.T) {
	for folder, mayImport := range map[string][]string{
		"cmd":       {"cmd", "receiver", "processor", "exporter", "recorder", "internal"},
		"receiver":  {"receiver", "internal"},
		"processor": {"processor", "internal"},
		"exporter":  {"exporter", "internal"},
		"internal":  {"internal"},
	} {
		forEachSourceFile(t, folder, func(name string, source []byte) {
			file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
			require.NoError(t, err)
			for _, spec := range file.Imports {
				imported, err := strconv.Unquote(spec.Path.Value)
				require.NoError(t, err)
				if ours, ok := strings.CutPrefix(imported, module); ok {
					top, _, _ := strings.Cut(ours, "/")
					assert.Contains(t, mayImport, top, "%s imports %s", name, ours)
					assert.NotRegexp(t, testHelper, ours, "%s imports test code", name)
				}
			}
		})
	}
}
