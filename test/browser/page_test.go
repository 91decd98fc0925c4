//go:build e2e

// Package browser opens report.html in headless Chromium.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

// colouredPixels counts, for each chart, the pixels that are not grey: axes and text alone have none.
const colouredPixels = `[...document.querySelectorAll(".chart")].map((chart) => {
	let count = 0;
	for (const canvas of chart.querySelectorAll("canvas")) {
		const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
		copy.drawImage(canvas, 0, 0);
		const rgba = copy.getImageData(0, 0, canvas.width, canvas.height).data;
		for (let i = 0; i < rgba.length; i += 4) {
			if (rgba[i + 3] > 100 && Math.abs(rgba[i] - rgba[i + 2]) + Math.abs(rgba[i] - rgba[i + 1]) > 42) count++;
		}
	}
	return count;
})`

// tab is an open report, with all that it should not have done.
type tab struct {
	ctx      context.Context
	mutex    sync.Mutex
	requests []string
	console  []string
}

func open(t *testing.T, input string) *tab {
	t.Helper()
	out := t.TempDir()
	output, err := exec.Command(rig.InCheckout(t, "bin/servingtrace"), "report", input, "--out", out, "--jaeger", "http://jaeger.invalid").CombinedOutput()
	require.NoError(t, err, "%s", output)
	address := (&url.URL{Scheme: "file", Path: filepath.Join(out, "report.html")}).String()

	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	// chromedp turns the sandbox off for root alone.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.WindowSize(1280, 900), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	page := &tab{ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, page.note))
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(address)))
	t.Cleanup(func() {
		page.mutex.Lock()
		defer page.mutex.Unlock()
		assert.Equal(t, []string{address}, page.requests)
		assert.Empty(t, page.console)
	})
	return page
}

func (p *tab) note(event any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(event.Request.URL, "data:") {
			p.requests = append(p.requests, event.Request.URL)
		}
	case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown, *log.EventEntryAdded:
		text, _ := json.Marshal(event)
		p.console = append(p.console, fmt.Sprintf("%T %s", event, text))
	}
}

func evaluate[T any](t *testing.T, page *tab, script string) T {
	t.Helper()
	result, err := chromedp.Run(page.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(t, err)
	return result
}

func TestEveryChartIsDrawn(t *testing.T) {
	for name, c := range map[string]struct {
		input  string
		charts int
	}{
		// Four charts over time, budget and waterfall, then stages and a heat map for each phase.
		// An offline run has no time to first token.
		"three phases":  {testkit.Prof(t, "serve-stall"), 6 + 3 + 3},
		"a sweep":       {testkit.Prof(t, "offline-sweep"), 5 + 2 + 2},
		"two instances": {testkit.Prof(t, "mindie-pd"), 6 + 2 + 2},
		"with holes":    {testkit.Prof(t, "serve-late"), 6 + 2 + 2},
		// Two heat maps and the imbalance.
		"experts":   {testkit.Prof(t, "mindie-experts-dynamic"), 2 + 1},
		"layerwise": {rig.InCheckout(t, "testdata/layerwise"), 2},
	} {
		t.Run(name, func(t *testing.T) {
			page := open(t, c.input)
			counts := evaluate[[]int](t, page, colouredPixels)
			ids := evaluate[[]string](t, page, `[...document.querySelectorAll(".chart")].map((chart) => chart.id)`)
			require.Len(t, counts, c.charts)
			for i, count := range counts {
				// A legend alone has under 900.
				least := 900
				if strings.HasSuffix(ids[i], "token-chart") {
					least = 40 // It has no legend here, and a dot for each of a few requests.
				}
				assert.Greater(t, count, least, "chart %d", i)
			}
		})
	}
}

func TestAHeatMapSwitchesToAKindOfOperator(t *testing.T) {
	shown := evaluate[float64](t, open(t, rig.InCheckout(t, "testdata/layerwise")), `{
		const select = document.querySelector("#heatmaps select");
		select.value = "matmul operators";
		select.dispatchEvent(new Event("change"));
		echarts.getInstanceByDom(document.querySelector("#heatmaps .chart")).getOption().series[0].data[0].ms;
	}`)
	assert.Equal(t, 6.0, shown)
}

func TestIdsStayTextInThePageAndItsTooltips(t *testing.T) {
	const markup = "</script><!--<img src=x onerror=alert(1)>"
	page := open(t, testkit.Write(t, testkit.RenameRequest(testkit.Load(t, "serve-logprobs"), "big-logprobs", markup)...))
	assert.Contains(t, evaluate[string](t, page, `document.querySelector("#findings").textContent`), markup)
	assert.Contains(t, evaluate[string](t, page, `document.querySelector("#slowest table").textContent`), markup)

	for _, id := range []string{"waterfall-chart", "timeline-chart", "first-token-chart"} {
		tip := evaluate[string](t, page, fmt.Sprintf(`(async () => {
			const container = document.getElementById(%q);
			const chart = echarts.getInstanceByDom(container);
			const hostile = (item) => (item.request?.id ?? item.suspect ?? "").includes("<img");
			const series = chart.getOption().series;
			const seriesIndex = series.findIndex(({ data }) => data.some(hostile));
			chart.dispatchAction({ type: "showTip", seriesIndex, dataIndex: series[seriesIndex].data.findIndex(hostile) });
			await new Promise((resolve) => setTimeout(resolve, 200));
			return container.textContent;
		})()`, id))
		assert.Contains(t, tip, markup, id)
	}
	assert.Zero(t, evaluate[int](t, page, `document.querySelectorAll("img").length`))
}

// shownTimes gives the distinct ranges of all time axes, in milliseconds.
const shownTimes = `[...new Set([...document.querySelectorAll("#time .chart")].flatMap((chart) =>
	echarts.getInstanceByDom(chart).getOption().xAxis.map(({ min, max }) => Math.round(max - min))))]`

func TestOneZoomMovesEveryChart(t *testing.T) {
	page := open(t, testkit.Prof(t, "mindie-preempt"))
	shown := func() int {
		ranges := evaluate[[]int](t, page, shownTimes)
		require.Len(t, ranges, 1)
		return ranges[0]
	}
	whole := shown()
	middle := evaluate[[2]float64](t, page, `{
		const chart = document.querySelector("#per-token-chart");
		chart.scrollIntoView({ block: "center" });
		const { x, y, width, height } = chart.getBoundingClientRect();
		[x + width / 2, y + height / 2];
	}`)
	drag := func() {
		for i, kind := range []input.DispatchMouseEventType{
			input.DispatchMouseEventTypeMousePressed, input.DispatchMouseEventTypeMouseMoved,
			input.DispatchMouseEventTypeMouseMoved, input.DispatchMouseEventTypeMouseReleased,
		} {
			require.NoError(t, chromedp.Do(page.ctx, chromedp.MouseEvent(kind, middle[0]+float64(50*i), middle[1], chromedp.ButtonLeft)))
		}
		assert.Less(t, shown(), whole/4)
	}
	drag()

	evaluate[bool](t, page, `document.querySelector("#zoom-out").click(), true`)
	assert.InDelta(t, whole, shown(), 1)

	drag()
	evaluate[bool](t, page, `document.querySelector("[data-incident]").click(), true`)
	incident := evaluate[float64](t, page, `1000 * (data.incidents[0].to - data.incidents[0].from)`)
	assert.Greater(t, float64(shown()), incident)
}
