package row

import (
	"fmt"
	"regexp"
	"strings"
)

// An id ends at the quote before the next key or the row's end. Python's rows
// have a space after the colon, and so never match.
const idPattern = `(?s)("rid":")(.*?)("(?:,"[A-Za-z_#]+=?":|\}$))`

var idPatterns = map[byte]*regexp.Regexp{
	'"': regexp.MustCompile(idPattern),
	'^': regexp.MustCompile(strings.ReplaceAll(idPattern, `"`, `\^`)),
}

// escapeIDs mends a C++ row that a client's id broke: the profiler does not
// escape strings. Otherwise one id would cost every step that lists it.
func escapeIDs(text []byte, quote byte) []byte {
	var mended []byte
	from := 0
	for _, match := range idPatterns[quote].FindAllSubmatchIndex(text, -1) {
		mended = append(mended, text[from:match[4]]...)
		for _, c := range text[match[4]:match[5]] {
			if c < ' ' || c == '"' || c == '\\' || c == '^' {
				mended = fmt.Appendf(mended, `\u%04x`, c)
			} else {
				mended = append(mended, c)
			}
		}
		from = match[5]
	}
	return append(mended, text[from:]...)
}
