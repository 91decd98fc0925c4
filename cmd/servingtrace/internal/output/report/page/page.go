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

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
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
	Findings  []findings.Finding
	HeatMaps  []heatmap.Map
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

// Write writes the page.
func Write(out io.Writer, content Content) error {
	layout, err := template.New("page.html").Funcs(template.FuncMap{"words": words}).ParseFS(assets, "assets/page.html")
	if err != nil {
		return err
	}
	library := asset("echarts/echarts.min.js")
	// The files share one scope, in this order.
	script := asset("common.js", "requests.js", "steps.js", "heatmaps.js", "main.js")
	return layout.Execute(out, map[string]any{
		"View":     newView(content),
		"Charts":   newCharts(content),
		"Style":    template.CSS(asset("page.css")),
		"Library":  template.JS(library),
		"Script":   template.JS(script),
		"Licences": asset("echarts/NOTICE", "echarts/LICENSE", "echarts/LICENSE-d3"),
		// Should a client's text ever get through as markup, it can neither run nor call out.
		"Policy": fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; "+
			"img-src data:; style-src 'unsafe-inline'; script-src %s %s",
			digest(library), digest(script)),
	})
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
