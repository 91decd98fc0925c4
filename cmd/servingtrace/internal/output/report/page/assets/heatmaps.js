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
    const heat = ms > 0 ? (Math.log(ms) - least) / range : 0;
    const value = [indexIn(map.lengths, cell.length), indexIn(map.batches, cell.batch), heat];
    if (ms !== null) return { cell, ms, value, label: { color: heat > 0.6 ? "white" : ink } };
    const color = cell.gap?.status === "failed" ? colours.slow_steps : muted;
    return { cell, ms, value, label: { color }, itemStyle: { color: "#eceff3" }, visualMap: false };
  });
  return {
    type: "heatmap",
    itemStyle: { borderColor: "white", borderWidth: 2 },
    label: { show: true, formatter: ({ data: { cell, ms } }) => cell.gap?.status ?? short(ms) },
    data: cells,
  };
}

function heatAxis(bins, name, nameGap, rotate) {
  return { ...categories(bins.map(binLabel), { rotate }), inverse: false, name, nameGap, nameLocation: "middle" };
}

function drawHeatMap(map, { heading, container }) {
  const crowded = map.lengths.length > 6;
  const bottom = crowded ? 76 : 54;
  const chart = draw(container, 40 * map.batches.length + bottom + 12, {
    grid: { left: 70, right: 4, top: 6, bottom },
    xAxis: heatAxis(map.lengths, map.length_axis, bottom - 22, crowded ? 35 : 0),
    yAxis: heatAxis(map.batches, "batch size", 50, 0),
    visualMap: { show: false, min: 0, max: 1, inRange: { color: heatScale } },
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
