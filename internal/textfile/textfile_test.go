package textfile_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/textfile"
)

func TestTextIsReadAsUTF8WithoutItsLeadingMark(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"empty":                  {"", ""},
		"UTF-8":                  {"é\r\n", "é\r\n"},
		"UTF-8 with a mark":      {"\xef\xbb\xbfé", "é"},
		"UTF-16, little-endian":  {"\xff\xfea\x00\xe9\x00", "aé"},
		"UTF-16, big-endian":     {"\xfe\xff\x00a\x00\xe9", "aé"},
		"a mark inside":          {"a\xef\xbb\xbfb", "a" + textfile.ByteOrderMark + "b"},
		"bytes that are no text": {"\x1f\x8b\xff", "\x1f\x8b\xff"},
	} {
		text, err := io.ReadAll(textfile.NewReader(strings.NewReader(c.file)))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, string(text), name)
	}
}
