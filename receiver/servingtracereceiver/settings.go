package servingtracereceiver

import (
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/format"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// followSettings returns the follower's settings. Files of finished spans go to
// readSpans, and are not looked for if that is nil.
func (c *Config) followSettings(policy follow.Policy, traces *torch.Reader, readSpans func(path string)) follow.Settings {
	formats := format.All
	if readSpans == nil {
		formats = format.Followed()
	}
	options := format.Options{
		Vocabulary: vocabulary.Options{SpanAttributes: c.SpanAttributes, SpansHosts: c.Instance != ""},
		Traces:     traces,
	}
	open := func(path string, named bool) (source.File, bool) {
		found := format.Of(formats, path, named)
		switch {
		case found == nil:
			return nil, false
		case found.Open == nil:
			readSpans(path)
			return nil, true
		}
		return found.Open(path, options), true
	}
	return follow.Settings{
		Paths:        c.Paths,
		Open:         open,
		Policy:       policy,
		StartAtEnd:   c.StartAt == startAtEnd,
		Instance:     c.Instance,
		ServiceName:  c.ServiceName,
		PollInterval: c.PollInterval,
		Lateness:     c.Lateness,
		BatchRows:    c.BatchRows,
		ClockOffsets: c.ClockOffsets,
		Roles:        c.Roles,
	}
}
