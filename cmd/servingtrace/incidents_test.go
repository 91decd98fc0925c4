package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestAReportOpensWithItsIncidentAndShowsTheSLOAndGroups(t *testing.T) {
	report := reportOf(t, testkit.Prof(t, "mindie-preempt"), "--slo", "ttft=500ms", "--by", "host")
	var summary struct{ Incidents []struct{ Cause string } }
	require.NoError(t, json.Unmarshal([]byte(report.text(t, "summary.json")), &summary))
	require.Len(t, summary.Incidents, 1)
	assert.Equal(t, semconv.KVCache, summary.Incidents[0].Cause)

	page := report.text(t, "report.html")
	_, sections, _ := strings.Cut(page, "<section")
	first, _, _ := strings.Cut(sections, "</section>")
	assert.Contains(t, first, "The KV cache ran short")
	assert.Contains(t, page, "SLO ttft=500ms")
	assert.Contains(t, page, "<th>host</th>")
}

func TestProfilingThatPausesIsNoRestart(t *testing.T) {
	assert.NotContains(t, reportOf(t, testkit.Prof(t, "serve-late")).text(t, "report.html"), " restarted: ")
}
