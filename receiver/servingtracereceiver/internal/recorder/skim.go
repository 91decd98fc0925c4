package recorder

import (
	"bytes"
	"io"

	"github.com/servingtrace/servingtrace/internal/event"
)

// Skim implements source.Skimmer. It parses only the lines that hold the name of either kind.
func (f *File) Skim(_ string, visit func(*event.Event)) error {
	return f.with(func(file io.ReaderAt) error {
		lines := newTranslator(f.header)
		var at place
		return at.scan(file, func(text []byte) bool {
			if bytes.Contains(text, []byte("queued")) || bytes.Contains(text, []byte("arrived")) {
				events, _ := lines.translate(text) // Reading reports the bad lines.
				for i := range events {
					visit(&events[i])
				}
			}
			return true
		})
	})
}
