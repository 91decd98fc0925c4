package format

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachFileHasItsFormat(t *testing.T) {
	var none *Format
	otlp, trace, lines, database := All[0], All[1], All[2], All[3]
	const spans = `{"resourceSpans":[]}`
	dir := t.TempDir()
	for _, test := range []struct {
		name, content       string
		inFolder, whenNamed *Format
		reserved            bool
	}{
		{"ms_service_pod-1.db", "", database, database, true},
		{"ms_service_pod-1.db-wal", "", none, none, true},
		{"renamed", "", none, database, false},
		{"pod_1.2.pt.trace.json.gz", "", trace, trace, true},
		{"trace_view.json", "", trace, trace, true},
		{"trace.json", "", trace, trace, false},
		{"result.JSON", "", none, trace, false},
		{"servingtrace-20260101T000000Z_a-1-1-000001.jsonl", "", lines, lines, true},
		{"servingtrace-spans.jsonl", spans, otlp, otlp, false},
		{"spans.txt", spans, none, otlp, false},
	} {
		path := filepath.Join(dir, test.name)
		require.NoError(t, os.WriteFile(path, []byte(test.content), 0o600))
		assert.Same(t, test.inFolder, Of(All, path, false), test.name)
		assert.Same(t, test.whenNamed, Of(All, path, true), test.name)
		assert.Equal(t, test.reserved, slices.ContainsFunc(All, func(f *Format) bool { return f.Reserves(path) }), test.name)
		assert.NotSame(t, otlp, Of(Followed(), path, true), test.name)
		if test.inFolder != nil {
			assert.True(t, test.inFolder.MayHold(path), "%s is read, so it must be kept from being overwritten", test.name)
		}
	}
}
