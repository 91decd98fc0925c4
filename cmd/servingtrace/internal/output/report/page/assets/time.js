// The charts over time share their margins, their clock and one zoom.
const timeMargins = { left: 76, right: 28, outerBoundsMode: "none" };
const timeCharts = [];

// A moment is in milliseconds, on a clock that reads the report's time zone as UTC. So every reader sees the same times.
function moment(seconds) {
  return data.origin + 1000 * seconds;
}

const wholeRun = [moment(0), moment(data.seconds)];

function clock(at, decimals = 0) {
  return new Date(at).toISOString().slice(11, decimals ? 20 + decimals : 19);
}

function timeAxis(gridIndex, show, width) {
  // Always with seconds, or 04:21 could be read as minutes and seconds.
  const [date, time] = ["{yyyy}-{MM}-{dd}", "{HH}:{mm}:{ss}"];
  const formatter = { year: date, month: date, day: date, hour: time, minute: time, second: time };
  return {
    type: "time",
    gridIndex,
    show,
    min: wholeRun[0],
    max: wholeRun[1],
    splitNumber: Math.max(Math.floor(width / 140), 2),
    axisLabel: { hideOverlap: true, formatter: { ...formatter, millisecond: `${time}.{SSS}` } },
  };
}

// An empty series that carries the bands and lines of one plot.
function marks(plot, bands) {
  const band = (from, to, style) => [{ xAxis: moment(from), ...style }, { xAxis: moment(to) }];
  const idle = (data.idle ?? []).map(([from, to]) => band(from, to, { itemStyle: { color: "#eceff3" } }));
  const incidents = (data.incidents ?? []).map(({ from, to }, i) =>
    band(from, to, {
      itemStyle: { color: "#cf2e3c1c", borderColor: "#cf2e3c55", borderWidth: 1 },
      label: { show: plot === 0, position: "top", distance: 1, color: colours.slow_steps, formatter: `${i + 1}` },
    }),
  );
  const restarts = (data.restarts ?? []).map(({ to }) => ({ xAxis: moment(to) }));
  return {
    type: "line",
    xAxisIndex: plot,
    yAxisIndex: plot,
    data: [],
    markArea: { silent: true, z: 0, data: bands ? [...idle, ...incidents] : [] },
    markLine: {
      silent: true,
      symbol: "none",
      lineStyle: { color: ink },
      label: { show: plot === 0, distance: 1, formatter: "restart" },
      data: restarts,
    },
  };
}

// option has a grid and a y axis for each plot. Only the last plot shows the clock.
function drawOverTime(container, height, option, bands = true) {
  const plots = option.grid.length;
  const chart = draw(container, height, {
    ...option,
    useUTC: true,
    grid: option.grid.map((grid) => ({ ...timeMargins, ...grid })),
    xAxis: option.grid.map((_, i) => timeAxis(i, i === plots - 1, container.clientWidth)),
    series: [...option.series, ...option.grid.map((_, i) => marks(i, bands))],
    toolbox: { show: false },
    brush: { xAxisIndex: "all", seriesIndex: [], brushStyle: { color: "#3b74bd22", borderWidth: 0 } },
  });
  // On a touch screen a drag must scroll the page.
  if (!matchMedia("(pointer: coarse)").matches) {
    chart.dispatchAction({ type: "takeGlobalCursor", key: "brush", brushOption: { brushType: "lineX" } });
  }
  chart.on("brushEnd", ({ areas }) => {
    chart.dispatchAction({ type: "brush", areas: [] });
    if (areas[0]?.coordRange) zoomTo(...areas[0].coordRange);
  });
  timeCharts.push({ chart, plots });
}

// A logarithmic axis with ticks at 1, 2 and 5, where ECharts has only powers of ten.
function durationAxis(lengths) {
  const round = [-3, -2, -1, 0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`)));
  const [least, most] = [Math.min(...lengths), Math.max(...lengths)];
  const min = round.findLast((tick) => tick < least) ?? round[0];
  const max = round.find((tick) => tick > most) ?? most;
  const inRange = round.filter((tick) => tick >= min && tick <= max);
  const customValues = inRange.length > 8 ? inRange.filter((tick) => tick.toExponential().startsWith("1")) : inRange;
  const axisLabel = { customValues, formatter: duration, hideOverlap: true };
  return { type: "log", min, max, splitLine: gridLine, axisTick: { customValues }, axisLabel };
}

function drawDots(container, height, series, lengths, linesOf) {
  const several = series.length > 1;
  drawOverTime(container, height + (several ? 22 : 0), {
    grid: [{ top: several ? 40 : 18, bottom: 26 }],
    legend: { show: several, type: "scroll", top: 0, itemHeight: 10, formatter: (name) => shorten(name, 28) },
    yAxis: durationAxis(lengths),
    tooltip: tooltip(linesOf),
    series,
  });
}

let slider;

function zoomTo(startValue, endValue) {
  slider.dispatchAction({ type: "dataZoom", startValue, endValue });
}

function followSlider() {
  const { startValue: min, endValue: max } = slider.getOption().dataZoom[0];
  for (const { chart, plots } of timeCharts) {
    chart.setOption({ xAxis: Array.from({ length: plots }, () => ({ min, max })) });
  }
  document.getElementById("zoom-range").textContent = `${clock(min)} to ${clock(max)}`;
}

function drawZoom(container) {
  slider = echarts.init(container);
  const { left, right } = timeMargins;
  const look = { top: 6, height: 16, showDataShadow: false, showDetail: false, brushSelect: false };
  slider.setOption({
    animation: false,
    useUTC: true,
    xAxis: timeAxis(0, false, 0),
    yAxis: { show: false },
    dataZoom: { type: "slider", left, right, minValueSpan: 10, ...look },
    series: { type: "line", data: [] },
  });
  new ResizeObserver(() => slider.resize()).observe(container);
  slider.on("datazoom", followSlider);
  followSlider();
  document.getElementById("zoom-out").addEventListener("click", () => zoomTo(...wholeRun));
  for (const link of document.querySelectorAll("[data-incident]")) {
    const { from, to } = data.incidents[link.dataset.incident];
    const margin = Math.max((to - from) / 2, 2);
    link.addEventListener("click", () => zoomTo(moment(Math.max(from - margin, 0)), moment(Math.min(to + margin, data.seconds))));
  }
}
