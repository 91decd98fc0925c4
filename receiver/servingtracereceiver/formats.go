package servingtracereceiver

import (
	"path/filepath"
	"strings"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/follow"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/recorder"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/torch"
)

func (c *Config) followSettings(traces *torch.Reader) follow.Settings {
	open := func(path string, named bool) source.File { return c.open(traces, path, named) }
	return follow.Settings{
		Paths: c.Paths, Open: open, StartAtEnd: c.StartAt == startAtEnd,
		Instance: c.Instance, ServiceName: c.ServiceName, ClockOffsets: c.ClockOffsets, Roles: c.Roles,
		PollInterval: c.PollInterval, Lateness: c.Lateness, BatchRows: c.BatchRows,
	}
}

// open chooses the reader for a file. The name only picks the format: which
// layout and engine a file holds is told from its content.
func (c *Config) open(traces *torch.Reader, path string, named bool) source.File {
	name := filepath.Base(path)
	switch {
	case strings.HasSuffix(name, ".db-wal"), strings.HasSuffix(name, ".db-shm"), strings.HasSuffix(name, ".db-journal"):
		return nil // Read with their database, also when a shell pattern names them.
	case torch.IsTraceName(name), named && strings.EqualFold(filepath.Ext(name), ".json"):
		return traces.Open(path)
	case recorder.IsNamedAsRecording(name):
		return recorder.Open(path)
	case named, strings.HasSuffix(name, ".db"):
		return msprof.Open(path, vocabulary.Options{SpanAttributes: c.SpanAttributes, SpansHosts: c.Instance != ""})
	}
	return nil
}
