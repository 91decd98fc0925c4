package servingtracereceiver

import (
	"fmt"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/format"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

// opener is follow.Settings.Open, with what the readers need.
type opener func(path string, named bool, options format.Options) (file source.File, isInput bool)

var errPacked = fmt.Errorf("%w while following files, when only torch traces in gzip are unpacked; "+
	"unpack it, or give it to servingtrace export", source.ErrUnsupported)

// openLive opens a collector's files. It leaves packed ones alone: they would take disk space
// without bound, or as much memory as their header asks for.
func openLive(path string, named bool, options format.Options) (source.File, bool) {
	found := format.Of(path, named)
	switch {
	case found != format.Trace && format.IsPackedName(path):
		return refusedFile{err: errPacked}, true
	case found == nil:
		return nil, false
	}
	return found.Open(path, options), true
}

// refusedFile is never read. The follower reports its error once.
type refusedFile struct {
	source.File
	err error
}

func (refusedFile) Declare() source.Declaration             { return source.Declaration{} }
func (f refusedFile) Describe() (source.Description, error) { return source.Description{}, f.err }

func (c *Config) followSettings(policy follow.Policy, traces *torch.Reader, openFile opener) follow.Settings {
	options := format.Options{
		Vocabulary: vocabulary.Options{SpanAttributes: c.SpanAttributes, SpansHosts: c.Instance != ""},
		Traces:     traces,
	}
	open := func(path string, named bool) (source.File, bool) { return openFile(path, named, options) }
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
