package recorder

import "github.com/servingtrace/servingtrace/internal/event"

// Traits implements source.File.
func (f *File) Traits(string) event.Traits {
	return event.Traits{StepEnd: event.EndsWithCall, MemberCounts: event.Positions, RecordsYields: f.header.Version >= 2}
}
