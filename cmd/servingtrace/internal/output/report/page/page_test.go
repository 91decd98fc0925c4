package page

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/incidents"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

func pageOf(t *testing.T, content Content) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, Write(&out, content))
	return out.String()
}

func TestAClientsTextStaysText(t *testing.T) {
	const markup = "</script><img src=x>"
	rec := recordstest.New().Request(markup, 0, 10, nil).Step(0, 10, nil).Stage(markup, 12, 1, 2).Recording()
	got := pageOf(t, Content{Title: markup, Warnings: []string{markup}, Recording: rec, Incidents: slices.Repeat(
		[]incidents.Incident{{Hosts: []string{markup}, Behind: markup, Evidence: []string{markup}}}, shownIncidents+1)})
	assert.NotContains(t, got, "<img src=x>")
	assert.Contains(t, got, "&lt;/script&gt;&lt;img src=x&gt;")
}

func TestThePolicyAllowsExactlyThePagesScripts(t *testing.T) {
	got := pageOf(t, Content{Recording: &records.Recording{}})
	scripts := regexp.MustCompile(`(?s)<script>(.*?)</script>`).FindAllStringSubmatch(got, -1)
	require.Len(t, scripts, 2)
	policy := html.UnescapeString(regexp.MustCompile(`Policy" content="(.*?)"`).FindStringSubmatch(got)[1])
	assert.True(t, strings.HasPrefix(policy, "default-src 'none';"))
	assert.True(t, strings.HasSuffix(policy, "script-src "+digest(scripts[0][1])+" "+digest(scripts[1][1])))
}

func TestALongTimelineIsDownsampledAndKeepsItsPeak(t *testing.T) {
	spans := recordstest.New()
	for i := range 2 * maxPoints {
		start, length := float64(100*i), 10.0
		if i == 1234 {
			length = 90
		}
		spans.Step(start, start+length, nil)
	}
	drawn := newCharts(Content{Recording: spans.Recording()}).Timeline.Phases[0].Points
	assert.LessOrEqual(t, len(drawn), maxPoints)
	assert.Equal(t, value(90), records.Gather(drawn, func(p point) value { return p[1] }).Max())
}

func TestAnIncidentKeepsItsDetailInALongRun(t *testing.T) {
	spans := recordstest.New()
	for i := range 4 * maxPoints {
		spans.Step(float64(100*i), float64(100*i+10), nil)
	}
	incident := incidents.Incident{Start: time.Unix(0, testkit.At(600_000)), End: time.Unix(0, testkit.At(610_000))}
	drawn := newCharts(Content{Recording: spans.Recording(), Incidents: []incidents.Incident{incident}}).Timeline.Phases[0].Points
	assert.Len(t, slices.DeleteFunc(drawn, func(p point) bool { return p[0] < 600 || p[0] >= 610 }), 100)
}

func TestAnIdleEngineIsDrawnAsIdleAndAHoleIsNot(t *testing.T) {
	batch := recordstest.Attrs{semconv.StepRequests: 4}
	spans := recordstest.New().Step(0, 500, batch).Step(500, 1000, batch).Step(5000, 6000, batch)
	got := newCharts(Content{Recording: spans.Recording()})
	assert.Equal(t, [][2]value{{1, 5}}, got.Idle)
	// A reading has the queue, the batch, KV use and the busy share. Only the batch was recorded.
	assert.Equal(t, "[ 4  100]", fmt.Sprint(got.Load[0].Readings[0]))
	assert.Equal(t, "[ 0  0]", fmt.Sprint(got.Load[0].Readings[runBins/2]))

	got = newCharts(Content{Recording: spans.Request("a", 0, 6000, recordstest.Attrs{semconv.Partial: true}).Recording()})
	assert.Empty(t, got.Idle)
	assert.Equal(t, "[   ]", fmt.Sprint(got.Load[0].Readings[runBins/2]))
}

func TestASchedulerThatFollowsAnotherIsARestart(t *testing.T) {
	pid := func(pid int) recordstest.Attrs { return recordstest.Attrs{semconv.ProcessID: pid} }
	spans := recordstest.New().Step(0, 1000, pid(1)).Step(5000, 6000, pid(2))
	spans.On("two-servers", "vllm").Step(0, 6000, pid(1)).Step(10, 6000, pid(2))
	got := newCharts(Content{Recording: spans.Recording()})
	assert.Equal(t, []mark{{1, 5, []string{"pod"}}}, got.Restarts)
	assert.Len(t, got.Load, 3)
}

func TestARunThatFollowsAnotherIsARestartDespiteItsPids(t *testing.T) {
	rec := recordstest.New().Request("a", 0, 1000, nil).Request("b", 5000, 6000, nil).Recording()
	run := func(host string, from, to float64) records.Run {
		return records.Run{Host: host, From: testkit.At(from), To: testkit.At(to)}
	}
	rec.Window.Runs = []records.Run{run("pod", 0, 1000), run("other", 2000, 3000), run("pod", 5000, 6000)}
	assert.Equal(t, []mark{{1, 5, []string{"pod"}}}, newCharts(Content{Recording: rec}).Restarts)
}

func TestSeveralTenantsGetATableAndStayText(t *testing.T) {
	spans := recordstest.New().Request("a", 0, 10, recordstest.Attrs{semconv.Tenant: "<b>acme"})
	assert.NotContains(t, pageOf(t, Content{Recording: spans.Recording()}), `id="groups"`)
	spans.Request("b", 0, 10, recordstest.Attrs{semconv.Tenant: "globex"})
	assert.Contains(t, pageOf(t, Content{Recording: spans.Recording()}), `<td class="id">&lt;b&gt;acme</td>`)
}
