package event_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
)

func TestLongTextIsCutAndStaysDistinct(t *testing.T) {
	longest := strings.Repeat("x", event.MaxTextSize)
	assert.Equal(t, longest, event.ShortText(longest))
	for _, unit := range []string{"x", "語", "-1", "1_"} {
		half := strings.Repeat(unit, 1<<18)
		a, b := event.ShortText(half+"a"+half), event.ShortText(half+"b"+half)
		assert.NotEqual(t, a, b)
		assert.Less(t, len(a), 400)
		assert.True(t, utf8.ValidString(a))
		assert.Equal(t, a, event.ShortText(a))
	}
}

func TestWhatAnEngineAddsToAnIDSurvivesTheCut(t *testing.T) {
	for _, size := range []int{230, 245, 250, 251, 252, 260, 1 << 20} {
		for _, end := range []string{"", "-0", "-deadbeef-12"} {
			id := "cmpl-" + strings.Repeat("a", size) + end
			assert.Equal(t, "3_"+event.ShortText(id)+"-0123abcd", event.ShortText("3_"+id+"-0123abcd"))
		}
	}
}
