const heatScale = ["#fff6dc", "#fdd489", "#f89a4b", "#dd4f2f", "#8f1526"];

function binLabel({ from, to }) {
  if (to === 0) return "not recorded";
  return from === to ? `${from}` : `${from}–${to}`;
}

function heatSeries(map, measure) {
  const indexIn = (bins, bin) => bins.findIndex((other) => other.from === bin.from);
  const logs = map.cells.filter((cell) => cell.ms?.[measure] > 0).map((cell) => Math.log(cell.ms[measure]));
  const least = Math.min(...logs);
  // At least a factor of two, so that like values get like colours.
  const range = Math.max(Math.max(...logs) - least, Math.LN2);
  const cells = map.cells.map((cell) => {
    const ms = cell.ms?.[measure] ?? null;
    const heat = ms === null ? -1 : Math.max((Math.log(ms) - least) / range, 0) || 0;
    let color = heat > 0.6 ? "white" : ink;
    if (cell.gap) color = cell.gap.status === "failed" ? colours.slow_steps : muted;
    return { cell, ms, label: { color }, value: [indexIn(map.lengths, cell.length), indexIn(map.batches, cell.batch), heat] };
  });
  return {
    type: "heatmap",
    itemStyle: { borderColor: "white", borderWidth: 2 },
    label: { show: true, formatter: ({ data: { cell, ms } }) => cell.gap?.status ?? short(ms) },
    data: cells,
  };
}

function heatAxis(bins, name, options) {
  return { ...categories(bins.map(binLabel)), inverse: false, name, nameLocation: "middle", ...options };
}

function drawHeatMap(map, { heading, container }) {
  const chart = draw(container, 40 * map.batches.length + 66, {
    grid: { left: 70, right: 4, top: 6, bottom: 54 },
    xAxis: heatAxis(map.lengths, map.length_axis, { nameGap: 32, axisLabel: { color: ink, fontSize: map.lengths.length > 6 ? 10 : 12 } }),
    yAxis: heatAxis(map.batches, "batch size", { nameGap: 50 }),
    visualMap: { show: false, min: -1, max: 1, range: [0, 1], inRange: { color: [...Array(4).fill(heatScale[0]), ...heatScale] }, outOfRange: { color: "#eceff3" } },
    tooltip: tooltip(({ data: { cell, ms } }) => [
      `batch size ${binLabel(cell.batch)}, ${map.length_axis} ${binLabel(cell.length)}`,
      cell.gap ? `${cell.gap.status}: ${cell.gap.reason}` : `${duration(ms)}, from ${cell.steps} ${cell.steps === 1 ? "step" : "steps"}`,
    ]),
    series: heatSeries(map, map.measures[0]),
  });
  if (map.measures.length > 1) {
    const select = heading.appendChild(element("select"));
    select.ariaLabel = "measure";
    select.append(...map.measures.map((measure) => new Option(measure)));
    select.addEventListener("change", () => chart.setOption({ series: heatSeries(map, select.value) }));
  }
}

function drawHeatMaps(row) {
  const panels = data.heatMaps.map((map) => panel(row, map.phase, map.note));
  data.heatMaps.forEach((map, i) => {
    drawHeatMap(map, panels[i]);
  });
}
