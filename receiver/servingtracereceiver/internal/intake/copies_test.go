package intake

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJoinedAndEditedLinesAreCutAtEachHeader(t *testing.T) {
	const header = `{"format":"servingtrace-recorder"}` + "\n"
	parts := &recorderParts{text: bufio.NewReader(strings.NewReader("\n" + header + "{}\n\uFEFF" + header + "{}"))}
	var got []string
	for parts.err == nil {
		parts.begun = false
		text, err := io.ReadAll(parts)
		require.NoError(t, err)
		got = append(got, string(text))
	}
	assert.Equal(t, []string{header + "{}\n", header + "{}\n"}, got)
}
