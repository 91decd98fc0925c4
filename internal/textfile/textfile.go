// Package textfile reads text as editors and shells save it.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ByteOrderMark can also stand inside a file that was joined from several.
const ByteOrderMark = "\uFEFF"

// NewReader drops a leading byte order mark, and decodes UTF-16 if the mark says so.
func NewReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}
