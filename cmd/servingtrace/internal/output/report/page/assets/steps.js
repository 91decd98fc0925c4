const timeMargins = { left: 64, right: 24, outerBoundsMode: "none" };
const schedulerColours = ["#3b74bd", "#e8772e", "#2a9d8f", "#8d6cc4", "#cf2e3c", "#7d8a5c", "#c76b98", "#66748a"];

function timeAxis(options = {}) {
  const axisLabel = { formatter: (seconds) => `${Number(seconds.toFixed(3))} s`, showMaxLabel: false, hideOverlap: true };
  return { min: 0, max: data.seconds, splitLine: { show: false }, axisLabel, ...options };
}

function stepLines(item) {
  const [at, ms, requests, tokens] = item.value;
  const { expected, stage, suspect } = item.data;
  return [
    `${item.seriesName} step at ${at.toFixed(3)} s: ${duration(ms)}`,
    `requests ${short(requests)}, tokens ${short(tokens)}`,
    expected && `like steps take ${duration(expected)}`,
    stage && `grew most: ${stage}`,
    suspect && `suspect: ${suspect}`,
  ];
}

// A logarithmic axis with ticks at 1, 2 and 5, where ECharts has only powers of ten.
function durationAxis(lengths) {
  const round = [-3, -2, -1, 0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`)));
  const [least, most] = [Math.min(...lengths), Math.max(...lengths)];
  const min = round.findLast((tick) => tick < least) ?? round[0];
  const max = round.find((tick) => tick > most) ?? most;
  const customValues = round.filter((tick) => tick >= min && tick <= max);
  const axisLabel = { customValues, formatter: duration, hideOverlap: true };
  return { type: "log", min, max, splitLine: gridLine, axisTick: { customValues }, axisLabel };
}

function drawTimeline(container) {
  const series = data.timeline.phases.map(({ phase, points }) => ({
    type: "scatter",
    name: phase,
    color: colours[phase],
    symbolSize: points.length > 500 ? 3.5 : 6,
    progressive: 0,
    data: points,
  }));
  if (data.timeline.slow) {
    const itemStyle = { color: "transparent", borderColor: colours.slow_steps, borderWidth: 1, opacity: 1 };
    const symbolSize = data.timeline.slow.length > 100 ? 5 : 11;
    series.push({ type: "scatter", name: "slow", symbolSize, itemStyle, data: data.timeline.slow });
  }
  const lengths = data.timeline.phases.flatMap(({ points }) => points.map((point) => point[1]));
  return draw(container, 360, {
    grid: { ...timeMargins, top: 34, bottom: 64 },
    legend: { top: 0 },
    xAxis: timeAxis(),
    yAxis: durationAxis(lengths),
    dataZoom: { type: "slider", height: 18, bottom: 12, showDataShadow: false, showDetail: false, brushSelect: false },
    tooltip: tooltip(stepLines),
    series,
  });
}

function drawLoad(container) {
  const plots = ["waiting requests", "batch size", "KV cache use, %"]
    .map((name, i) => ({ name, column: i + 1 }))
    .filter(({ column }) => data.load.some(({ points }) => points.some((point) => point[column] !== null)));
  if (plots.length === 0) {
    container.append(element("p", "note", "Not recorded."));
    return;
  }
  const several = data.load.length > 1;
  const top = several ? 54 : 28;
  const series = plots.flatMap(({ name, column }, i) =>
    data.load.map((load, line) => ({
      type: "line",
      name: load.name,
      xAxisIndex: i,
      yAxisIndex: i,
      step: "end",
      showSymbol: false,
      color: schedulerColours[line],
      lineStyle: { width: 1.25 },
      areaStyle: several ? undefined : { opacity: 0.12 },
      data: load.points.map((point) => [point[0], point[column], name]),
    })),
  );
  const line = (item) => `${item.value[2]}: ${short(item.value[1] ?? null)}${several ? ` (${item.seriesName})` : ""}`;
  return draw(container, top + 125 * plots.length - 14, {
    legend: { show: several, top: 0, type: "scroll" },
    grid: plots.map((_, i) => ({ ...timeMargins, top: top + 125 * i, height: 82 })),
    xAxis: plots.map((_, i) => timeAxis({ gridIndex: i, show: i === plots.length - 1 })),
    yAxis: plots.map(({ name, column }, i) => ({
      gridIndex: i,
      name,
      nameGap: 9,
      nameTextStyle: { align: "left", color: ink, fontWeight: "bold" },
      minInterval: column === 3 ? 0 : 1,
      splitNumber: 2,
      splitLine: gridLine,
    })),
    axisPointer: { link: [{ xAxisIndex: "all" }] },
    dataZoom: { type: "slider", show: false, filterMode: "none", xAxisIndex: plots.map((_, i) => i) },
    tooltip: tooltip((items) => [`at ${items[0].value[0].toFixed(3)} s`, ...items.map(line)], { trigger: "axis" }),
    series,
  });
}

function zoomTogether(leader, follower) {
  leader.on("datazoom", ({ start, end }) => follower?.dispatchAction({ type: "dataZoom", start, end }));
}

function drawStages(row) {
  // All cells must be in the row before a chart measures its own.
  const panels = data.stages.map(({ phase, steps, execute }) =>
    panel(row, phase, `execute_model takes ${duration(execute)}, over ${steps} ${steps === 1 ? "step" : "steps"}`),
  );
  data.stages.forEach(({ phase, steps, stages }, i) => {
    const bars = stages.map((stage) => ({
      name: stage.name,
      value: stage.mean,
      colour: stage.traced ? muted : colours[phase],
      label: duration(stage.mean) + (stage.count < 0.9 * steps ? `, in ${stage.count}` : ""),
      lines: [`${stage.name}, in ${stage.count} steps`, ...["p50", "p90", "p99"].map((key) => `${key} ${duration(stage[key])}`)],
    }));
    const traced = stages.some((stage) => stage.traced);
    drawBars(panels[i].container, bars, traced ? 165 : 145);
    if (traced) panels[i].container.after(element("p", "note", "Grey: the same steps in the torch trace."));
  });
}
