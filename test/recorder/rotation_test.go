//go:build e2e

package recorder

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/test/internal/rig"
)

func TestALiveReaderMissesNothingWhileOldFilesAreDeleted(t *testing.T) {
	const count, tokens = 3000, 32
	prof := t.TempDir()
	spans := follow(t, prof, func() {
		environment := []string{"PYTHONPATH=" + rig.InCheckout(t, "recorder"), "SERVINGTRACE_RECORD_DIR=" + prof, "SERVINGTRACE_RECORD_MAX_MIB=1"}
		command(t, environment, "python3", "-B", "-m", "tests.steady", strconv.Itoa(count))
	})

	first, err := filepath.Glob(filepath.Join(prof, "*-000001.jsonl"))
	require.NoError(t, err)
	assert.Empty(t, first, "the budget was never reached")
	assert.Len(t, spans.Named("execute_model").Names(), count+tokens-1)
	require.Len(t, spans.Named("request").Names(), count)
	for _, request := range spans.Named("request") {
		require.Nil(t, request.Attrs["serving.request.partial"], request)
		require.EqualValues(t, tokens, request.Attrs["serving.request.steps"], request)
	}
}
