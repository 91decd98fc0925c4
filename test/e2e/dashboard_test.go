//go:build e2e

package e2e

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []target
	}
}

type target struct {
	Expr, LegendFormat string
	Exemplar           bool
}

func TestEveryQueryOfTheDashboardGivesData(t *testing.T) {
	data, err := os.ReadFile(rig.InCheckout(t, "deploy/grafana/dashboard.json"))
	require.NoError(t, err)
	var board dashboard
	require.NoError(t, json.Unmarshal(data, &board))
	require.NotEmpty(t, board.Panels)

	dir := t.TempDir()
	collector, prometheus, sink := startWithMetrics(t, dir, "sidecar.yaml")
	collector.Start(t).AwaitStatus(t, rig.OK)
	// Rates need counters that Prometheus has seen rise, so the engine is live, and Prometheus up before it.
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, 2.0, prometheus.Sum(t, "up")) }, rig.Patience, rig.Tick)
	for _, recording := range []string{"serve-basic", "serve-preempt"} {
		require.NoError(t, testkit.Replay(dir+"/"+recording, testkit.Load(t, recording), rand.New(rand.NewPCG(1, 1)), 100*time.Millisecond))
	}
	prometheus.RequireTotals(t, rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), dir))

	variables := []string{"$__rate_interval", "5m"}
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			variables = append(variables, "$"+variable.Name, labelValue(t, prometheus, variable.Query))
		}
	}
	for _, panel := range board.Panels {
		t.Run(panel.Title, func(t *testing.T) {
			require.NotEmpty(t, panel.Targets)
			for _, target := range panel.Targets {
				target.Expr = strings.NewReplacer(variables...).Replace(target.Expr)
				checkTarget(t, prometheus, target)
				if target.Exemplar {
					checkExemplars(t, prometheus, target.Expr, sink.Spans())
				}
			}
		})
	}
}

// labelValue does what Grafana does for label_values(SERIES, LABEL), and returns the first.
func labelValue(t *testing.T, prometheus *rig.Prometheus, query string) string {
	t.Helper()
	parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(query)
	require.NotNil(t, parts, query)
	var values []string
	require.NoError(t, prometheus.Get("label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}}, &values))
	require.NotEmpty(t, values, query)
	return values[0]
}

func checkTarget(t *testing.T, prometheus *rig.Prometheus, target target) {
	t.Helper()
	// The gauges have fallen by now, so it asks for the greatest value of the run.
	samples, err := prometheus.Query("max_over_time((" + target.Expr + ")[1m:500ms])")
	require.NoError(t, err)
	at := slices.IndexFunc(samples, func(s rig.Sample) bool { return s.Value > 0 && !math.IsInf(s.Value, 0) })
	require.GreaterOrEqual(t, at, 0, "%s gives %v", target.Expr, samples)
	for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
		if label[1] == "serving_request_tenant" {
			continue // These recordings have no tenants. TestTenantsHaveSeriesUpToALimit checks the label.
		}
		// Not on every series: one of the recordings names no rank.
		labelled := slices.ContainsFunc(samples, func(s rig.Sample) bool { return s.Labels[label[1]] != "" })
		assert.True(t, labelled, "the legend names %s, which no series has", label[1])
	}
}

func checkExemplars(t *testing.T, prometheus *rig.Prometheus, query string, delivered testkit.Spans) {
	t.Helper()
	var found []struct {
		SeriesLabels map[string]string
		Exemplars    []struct {
			Labels map[string]string
			Value  json.Number
		}
	}
	require.NoError(t, prometheus.Get("query_exemplars", url.Values{"query": {query}}, &found))
	require.NotEmpty(t, found, query)
	for _, series := range found {
		for _, exemplar := range series.Exemplars {
			at := slices.IndexFunc(delivered, func(span *testkit.Span) bool {
				return span.Trace == exemplar.Labels["trace_id"] && span.ID == exemplar.Labels["span_id"]
			})
			require.GreaterOrEqual(t, at, 0, "an exemplar leads to no span")
			assert.Equal(t, series.SeriesLabels["span_name"], delivered[at].Name)
			seconds, err := exemplar.Value.Float64()
			require.NoError(t, err)
			assert.InDelta(t, delivered[at].Seconds(), seconds, 1e-9)
		}
	}
}
