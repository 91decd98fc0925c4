// Package report writes a folder of tables and charts from derived spans.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/outfile"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/page"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/perfetto"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/report/tables"
)

// The files that callers name.
const (
	PageFile     = "report.html"
	timelineFile = "chrome_tracing.json"
)

// Writer writes one report, whole or not at all.
type Writer struct {
	// MaxTimelineBytes bounds the Perfetto file. Zero lifts the limit.
	MaxTimelineBytes int

	dir      string
	folder   *outfile.Folder
	timeline bool
	perfetto *perfetto.Writer // nil until the first spans
}

// NewWriter makes the folder. The caller must call Discard in the end.
func NewWriter(dir string, inputs []string, timeline bool) (*Writer, error) {
	folder, err := outfile.CreateFolder(dir, inputs)
	return &Writer{dir: dir, folder: folder, timeline: timeline}, err
}

// Add writes spans to the timeline, which is too large to keep until the end.
func (w *Writer) Add(traces ptrace.Traces) error {
	if !w.timeline || traces.SpanCount() == 0 {
		return nil
	}
	if w.perfetto == nil {
		file, err := w.folder.Create(timelineFile)
		if err != nil {
			return err
		}
		w.perfetto = perfetto.NewWriter(file, w.MaxTimelineBytes)
	}
	return writing(timelineFile, w.perfetto.Add(traces))
}

// TimelineNote says what the Perfetto file leaves out, or is empty.
func (w *Writer) TimelineNote() string {
	if w.perfetto == nil || w.perfetto.LeftOut() == "" {
		return ""
	}
	return timelineFile + " " + w.perfetto.LeftOut()
}

// Commit writes the other files. It returns the names of those that an earlier
// report left in the folder and this one does not replace.
func (w *Writer) Commit(content page.Content) (stale []string, err error) {
	rec := content.Recording
	content.TimelineNote = w.TimelineNote()
	if w.perfetto == nil {
		stale = w.appendIfPresent(stale, timelineFile)
	} else if err := w.perfetto.Close(); err != nil {
		return nil, writing(timelineFile, err)
	}
	for _, output := range []struct {
		name   string
		wanted bool
		write  func(io.Writer) error
	}{
		{"request.csv", !rec.Empty(), func(out io.Writer) error { return tables.Requests(out, rec) }},
		{"batch.csv", !rec.Empty(), func(out io.Writer) error { return tables.Batches(out, rec) }},
		{"forward.csv", !rec.Empty(), func(out io.Writer) error { return tables.Forwards(out, rec) }},
		{"experts.csv", len(rec.Experts) > 0, func(out io.Writer) error { return tables.Experts(out, rec) }},
		{"ep_balance.csv", tables.HasExpertOperators(rec), func(out io.Writer) error { return tables.ExpertBalance(out, rec) }},
		{"moe_analysis.csv", tables.HasExchanges(rec), func(out io.Writer) error { return tables.Exchanges(out, rec) }},
		{"summary.json", true, func(out io.Writer) error { return WriteJSON(out, summarize(content)) }},
		{PageFile, true, func(out io.Writer) error { return page.Write(out, content) }},
	} {
		if !output.wanted {
			stale = w.appendIfPresent(stale, output.name)
			continue
		}
		file, err := w.folder.Create(output.name)
		if err != nil {
			return nil, err
		}
		if err := output.write(file); err != nil {
			return nil, writing(output.name, err)
		}
	}
	return stale, writing(w.dir, w.folder.Commit())
}

// Discard removes what was written. After Commit it does nothing.
func (w *Writer) Discard() { w.folder.Discard() }

func (w *Writer) appendIfPresent(paths []string, name string) []string {
	path := filepath.Join(w.dir, name)
	if _, err := os.Lstat(path); err != nil {
		return paths
	}
	return append(paths, path)
}

// WriteJSON writes a value for people and programs alike.
func WriteJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func writing(name string, err error) error {
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}
