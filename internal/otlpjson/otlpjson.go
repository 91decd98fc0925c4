// Package otlpjson tells OTLP/JSON traces from other files. What the receiver
// reads and what an output must not replace have to agree.
package otlpjson

import "regexp"

// StartSize is how much of a file Begins needs.
const StartSize = 256

var opening = regexp.MustCompile(`^\x{FEFF}?\s*\{\s*"resource_?[Ss]pans"`)

// Begins reports whether the start of a file is that of OTLP/JSON traces.
func Begins(start []byte) bool { return opening.Match(start) }
