const onClock = ([seconds, ...rest]) => [moment(seconds), ...rest];

function stepLines(item) {
  const [at, ms, requests, tokens] = item.value;
  const { expected, stage, suspect } = item.data;
  return [
    `${item.seriesName} step at ${clock(at, 3)}: ${duration(ms)}`,
    `requests ${short(requests)}, tokens ${short(tokens)}`,
    expected && `like steps take ${duration(expected)}`,
    stage && `grew most: ${stage}`,
    suspect && `suspect: ${suspect}`,
  ];
}

function drawTimeline(container) {
  const series = data.timeline.phases.map(({ phase, points }) => ({
    type: "scatter",
    name: phase,
    color: colours[phase],
    symbolSize: points.length > 500 ? 3.5 : 6,
    progressive: 0,
    data: points.map(onClock),
  }));
  if (data.timeline.slow) {
    const itemStyle = { color: "transparent", borderColor: colours.slow_steps, borderWidth: 1, opacity: 1 };
    const symbolSize = data.timeline.slow.length > 100 ? 5 : 11;
    const slow = data.timeline.slow.map((step) => ({ ...step, value: onClock(step.value) }));
    series.push({ type: "scatter", name: "slow", symbolSize, itemStyle, data: slow });
  }
  const lengths = data.timeline.phases.flatMap(({ points }) => points.map((point) => point[1]));
  drawDots(container, 260, series, lengths, stepLines);
}

function drawLoad(container) {
  const plots = ["waiting requests", "batch size", "KV cache use, %", "busy, % of the time"]
    .map((name, figure) => ({ name, figure }))
    .filter(({ figure }) => data.load.some(({ readings }) => readings.some((reading) => reading[figure] !== null)));
  const several = data.load.length > 1;
  const top = several ? 50 : 26;
  const pitch = 92;
  const series = plots.flatMap(({ name, figure }, i) =>
    data.load.map((load, line) => ({
      type: "line",
      name: load.name,
      xAxisIndex: i,
      yAxisIndex: i,
      step: "end",
      showSymbol: false,
      color: palette[line],
      lineStyle: { width: 1.25 },
      areaStyle: several ? undefined : { opacity: 0.12 },
      data: data.edges.map((edge, bin) => [moment(edge), (load.readings[bin] ?? load.readings.at(-1))[figure], name]),
    })),
  );
  const line = (item) => `${item.value[2]}: ${short(item.value[1] ?? null)}${several ? ` (${item.seriesName})` : ""}`;
  drawOverTime(container, top + pitch * plots.length - 6, {
    legend: { show: several, top: 0, type: "scroll" },
    grid: plots.map((_, i) => ({ top: top + pitch * i, height: pitch - 34 })),
    yAxis: plots.map(({ name }, i) => ({
      gridIndex: i,
      name,
      nameGap: 8,
      nameTextStyle: { align: "left", color: ink },
      minInterval: name.includes("%") ? 0 : 1,
      splitNumber: 2,
      splitLine: gridLine,
      axisLabel: { hideOverlap: true },
    })),
    axisPointer: { link: [{ xAxisIndex: "all" }] },
    tooltip: tooltip((items) => [clock(items[0].value[0], 1), ...items.map(line)], { trigger: "axis" }),
    series,
  });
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
