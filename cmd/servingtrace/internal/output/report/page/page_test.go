package page

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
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
	got := pageOf(t, Content{Title: markup, Warnings: []string{markup}, Recording: rec})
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
	got := newTimeline(Content{Recording: spans.Recording()})
	drawn := got.Phases[0].Points
	assert.True(t, got.Thinned)
	assert.LessOrEqual(t, len(drawn), maxPoints)
	assert.Equal(t, value(90), records.Gather(drawn, func(p point) value { return p[1] }).Max())
}

func TestTheLoadLineBreaksWhereTheEngineIsIdle(t *testing.T) {
	batch := recordstest.Attrs{semconv.StepRequests: 4}
	rec := recordstest.New().Step(0, 10, batch).Step(10, 20, batch).Step(5000, 5010, batch).Recording()
	var sizes []string
	for _, p := range newLoads(rec)[0].Points {
		sizes = append(sizes, p[2].String())
	}
	assert.Equal(t, []string{"4", "4", "4", "", "4", "4", ""}, sizes)
}
