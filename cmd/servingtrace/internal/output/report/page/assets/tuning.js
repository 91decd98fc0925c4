const curveColours = [muted, colours.prefill];

function pointLines(name, point) {
  return [
    name,
    `${short(point.load)} × the recorded load: ${short(100 * point.met)}% meet the SLO`,
    `${short(point.output_tokens_per_second)} output tokens a second`,
    `p90: ${duration(1000 * point.ttft.p90)} to the first token, ${duration(1000 * point.tpot.p90)} for each`,
  ];
}

// An axis has a name, a function that gives a point's value and, for y, perhaps a limit and further options.
function drawCurves(row, title, note, x, y) {
  const limit = { silent: true, symbol: "none", label: { show: false }, lineStyle: { color: colours.slow_steps } };
  draw(panel(document.getElementById(row), title, note).container, 320, {
    grid: { left: 60, right: 20, top: 56, bottom: 44 },
    legend: { top: 0, left: 0, orient: "vertical", itemGap: 4 },
    xAxis: { name: x.name, nameLocation: "middle", nameGap: 28, splitLine: gridLine },
    yAxis: { name: y.name, nameLocation: "middle", nameGap: 46, splitLine: gridLine, ...y.options },
    tooltip: tooltip((item) => pointLines(item.seriesName, data.curves[item.seriesIndex].points[item.dataIndex])),
    series: data.curves.map((curve, i) => ({
      type: "line",
      name: curve.name,
      color: curveColours[i],
      data: curve.points.map((point) => [x.of(point), y.of(point)]),
      markLine: { ...limit, data: y.limit ? [{ yAxis: y.limit }] : [] },
    })),
  });
}

const load = { name: "× the recorded load", of: (point) => point.load };
const throughput = { name: "output tokens a second", of: (point) => point.output_tokens_per_second };

function latency(figure, options) {
  return { name: "ms", of: (point) => point[figure].p90 && 1000 * point[figure].p90, limit: data.slo[figure], options };
}

const met = { name: "%", of: (point) => 100 * point.met, limit: 100 * data.share, options: { max: 100 } };
drawCurves("capacity", "Requests that meet the SLO", "The red line is the goal.", load, met);
drawCurves("capacity", "Throughput", "Where it flattens, the server is saturated.", load, throughput);
const limitNote = "90th percentile. A red line is the SLO's limit.";
drawCurves("trade-off", "Time to first token", limitNote, throughput, latency("ttft", { type: "log" }));
drawCurves("trade-off", "Time per output token", limitNote, throughput, latency("tpot"));
