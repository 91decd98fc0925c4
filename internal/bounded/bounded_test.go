package bounded

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

var huge = "start " + strings.Repeat("界", 100_000) + " end"

func TestALongTextKeepsBothEnds(t *testing.T) {
	assert.Equal(t, "short", Text("short"))
	assert.Same(t, io.EOF, Error(io.EOF))
	for _, got := range []string{Text(huge), Error(errors.New(huge)).Error(), Lines("a\n" + huge)[1]} {
		assert.LessOrEqual(t, len(got), maxLine)
		assert.Regexp(t, `^start 界+ \[…\] 界+ end$`, got)
		assert.True(t, utf8.ValidString(got))
	}
}

func TestLinesAreLimitedInNumber(t *testing.T) {
	lines := Lines(strings.Repeat("a\n", 99) + "a")
	require.Len(t, lines, maxLines+1)
	assert.Equal(t, "and 60 more lines", lines[maxLines])
}

func TestEveryPartOfALogEntryIsShortened(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	logger := Logger(zap.New(core)).With(zap.String("path", huge))
	logger.Info("below the level")
	logger.Warn(huge, zap.Error(errors.New(huge)), zap.Strings("ids", strings.Split(huge, "")), zap.Int("rows", 3))

	require.Equal(t, 1, logs.Len())
	entry := logs.All()[0]
	assert.LessOrEqual(t, len(entry.Message), maxLine)
	require.Len(t, entry.ContextMap(), 4)
	for key, value := range entry.ContextMap() {
		assert.LessOrEqual(t, len(fmt.Sprint(value)), maxField, key)
	}
	assert.EqualValues(t, 3, entry.ContextMap()["rows"])
}
