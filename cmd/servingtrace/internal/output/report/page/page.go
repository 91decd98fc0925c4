// Package page writes report.html: one file that needs no network. Text and
// tables come from the template, and the scripts in assets draw the charts.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/groups"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/incidents"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/load/sweep"
	"github.com/servingtrace/servingtrace/internal/account"
)

//go:embed assets/page.html assets/page.css assets/*.js assets/echarts/echarts.min.js assets/echarts/NOTICE assets/echarts/LICENSE*
var assets embed.FS

// Content is all that a report says.
type Content struct {
	// Title names the input.
	Title    string
	Warnings []string
	// Input says what was used, ignored and not understood.
	Input account.Statement
	// Recording is empty if the input has no spans.
	Recording *records.Recording
	Incidents []incidents.Incident
	Findings  []findings.Finding
	HeatMaps  []heatmap.Map
	// SLO and Groups are nil unless --slo and --by ask for them.
	SLO    *slo.Result
	Groups *groups.Table
	// IsSweep is whether Recording is a grid of batches. Sweep is what its client saw, if the sweep command ran it.
	IsSweep bool
	Sweep   []sweep.Result
	// TimelineNote says what the Perfetto file leaves out.
	TimelineNote string
	// Jaeger is the address of its UI, or nil.
	Jaeger *url.URL
}

// Link returns the address of a trace, or "".
func (c Content) Link(trace pcommon.TraceID) string {
	if c.Jaeger == nil || trace.IsEmpty() {
		return ""
	}
	return c.Jaeger.JoinPath("trace", trace.String()).String()
}

// ShownIncidents returns the costliest ones, which are described in full.
func (c Content) ShownIncidents() []incidents.Incident {
	count := min(len(c.Incidents), shownIncidents)
	// Beyond the second, one that cost under a tenth of the first would only distract from it.
	for count > 2 && c.Incidents[count-1].Lost < c.Incidents[0].Lost/10 {
		count--
	}
	return c.Incidents[:count]
}

// local keeps the time zone's offset at the run's start, so that text and axes agree across a change of the clocks.
func (c Content) local(at int64) time.Time {
	return time.Unix(0, at).In(time.FixedZone(time.Unix(0, c.Recording.Start).Zone()))
}

// Clock returns a moment's time of day, with its date if the run did not begin on that day.
func (c Content) Clock(at int64) string {
	if c.local(at).YearDay() != c.local(c.Recording.Start).YearDay() {
		return c.local(at).Format(time.DateTime)
	}
	return c.local(at).Format(time.TimeOnly)
}

var functions = template.FuncMap{
	"words": words, "fewOf": fewOf, "length": length, "met": slo.Percent,
	"limits":  func(o slo.Objectives) string { return o.String() },
	"ordinal": func(index int) int { return index + 1 },
}

// Write writes the page.
func Write(out io.Writer, content Content) error {
	layout, err := template.New("page.html").Funcs(functions).ParseFS(assets, "assets/page.html")
	if err != nil {
		return err
	}
	// The files share one scope, in this order.
	script := asset("common.js", "time.js", "latency.js", "requests.js", "steps.js", "heatmaps.js", "experts.js", "main.js")
	return layout.Execute(out, withFrame(newView(content), newCharts(content), script))
}

// withFrame returns what a page's template needs.
func withFrame(view, charts any, script string) map[string]any {
	library := asset("echarts/echarts.min.js")
	return map[string]any{
		"View":     view,
		"Charts":   charts,
		"Style":    template.CSS(asset("page.css")),
		"Library":  template.JS(library),
		"Script":   template.JS(script),
		"Licences": asset("echarts/NOTICE", "echarts/LICENSE", "echarts/LICENSE-d3"),
		// Should a client's text ever get through as markup, it can neither run nor call out.
		"Policy": fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; "+
			"img-src data:; style-src 'unsafe-inline'; script-src %s %s",
			digest(library), digest(script)),
	}
}

// asset joins embedded files. Line ends are those that a browser hashes, whatever the checkout's.
func asset(names ...string) string {
	var out strings.Builder
	for _, name := range names {
		data, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err)
		}
		out.Write(data)
	}
	return strings.ReplaceAll(out.String(), "\r\n", "\n")
}

func digest(script string) string {
	sum := sha256.Sum256([]byte(script))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// fewOf lists the first few names, and counts the rest.
func fewOf(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// length gives milliseconds as Value.Duration does, and a long time in minutes and hours.
func length(ms value) string {
	switch {
	case ms >= 2*3600e3:
		return (ms / 3600e3).Short() + " h"
	case ms >= 300e3:
		return (ms / 60e3).Short() + " min"
	}
	return ms.Duration()
}
