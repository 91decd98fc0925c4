package rig

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Prometheus is a real Prometheus that scrapes a collector's two endpoints.
type Prometheus struct{ address string }

// StartPrometheus starts one on loopback.
func StartPrometheus(t testing.TB, collector *Collector, interval time.Duration) *Prometheus {
	t.Helper()
	return StartPrometheusWith(t, fmt.Sprintf(
		"{global: {scrape_interval: %dms}, scrape_configs: [{job_name: servingtrace, static_configs: [{targets: [%q, %q]}]}]}",
		interval.Milliseconds(), collector.Metrics, collector.OwnMetrics))
}

// StartPrometheusWith starts one with the text of a config.
func StartPrometheusWith(t testing.TB, text string) *Prometheus {
	t.Helper()
	binary := Tool(t, "prometheus")
	dir, p := t.TempDir(), &Prometheus{address: FreeAddresses(t, Loopback(), 1)[0]}
	config := filepath.Join(dir, "prometheus.yaml")
	require.NoError(t, os.WriteFile(config, []byte(text), 0o600))
	Start(t, exec.Command(binary, "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"),
		"--web.listen-address", p.address, "--enable-feature", "exemplar-storage", "--log.level", "warn"))
	return p
}

// Sample is the present value of one series.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Get asks an endpoint of the API, and decodes the answer's data.
func (p *Prometheus) Get(endpoint string, parameters url.Values, data any) error {
	return getJSON("http://"+p.address+"/api/v1/"+endpoint+"?"+parameters.Encode(), &struct{ Data any }{data})
}

// Query evaluates an instant query.
func (p *Prometheus) Query(query string) (samples []Sample, err error) {
	var data struct {
		Result []struct {
			Metric map[string]string
			Value  [2]any
		}
	}
	if err := p.Get("query", url.Values{"query": {query}}, &data); err != nil {
		return nil, err
	}
	for _, series := range data.Result {
		value, err := strconv.ParseFloat(fmt.Sprint(series.Value[1]), 64)
		if err != nil {
			return nil, err
		}
		samples = append(samples, Sample{series.Metric, value})
	}
	return samples, nil
}

// Sum adds up the series of a query that must give some.
func (p *Prometheus) Sum(t require.TestingT, query string) float64 {
	samples, err := p.Query("sum(" + query + ")")
	require.NoError(t, err)
	require.Len(t, samples, 1, "no series for %s", query)
	return samples[0].Value
}
