function drawRequests(container, owners) {
  const count = owners.reduce((sum, { points }) => sum + points.length, 0);
  const series = owners.map(({ name, colour, points }) => ({
    type: "scatter",
    name,
    color: palette[colour],
    symbolSize: count > 1000 ? 3.5 : 6,
    progressive: 0,
    data: points.map(({ at, ms, id, link }) => ({ value: [moment(at), ms], request: { id }, link })),
  }));
  const lengths = owners.flatMap(({ points }) => points.map((point) => point.ms));
  drawDots(container, 190, series, lengths, ({ seriesName, data: { request, value } }) => [
    request.id,
    owners.length > 1 && seriesName,
    `arrived at ${clock(value[0], 3)}: ${duration(value[1])}`,
  ]);
}

function drawHosts(container) {
  const rowHeight = data.hosts.length > 16 ? 11 : 18;
  const cells = data.hosts.flatMap(({ peaks }, row) => {
    const edge = (column) => moment((column * data.seconds) / peaks.length);
    return peaks.flatMap((ms, column) => (ms > 0 ? [[edge(column), edge(column + 1), row, Math.log(ms), ms]] : []));
  });
  // From the median up, and at least a factor of ten, so that a calm fleet stays pale.
  const logs = cells.map((cell) => cell[3]).sort((a, b) => a - b);
  const min = logs[logs.length >> 1];
  const max = Math.max(logs.at(-1), min + Math.LN10);
  const renderItem = (_, api) => {
    const [x, middle] = api.coord([api.value(0), api.value(2)]);
    const width = api.coord([api.value(1), 0])[0] - x;
    const shape = { x, y: middle - rowHeight / 2, width, height: rowHeight - 1 };
    return { type: "rect", shape, style: { fill: api.visual("color") } };
  };
  const text = [max, min].map((log) => duration(Number(Math.exp(log).toPrecision(2))));
  const scale = { orient: "horizontal", top: 0, left: "center", itemWidth: 10, hoverLink: false };
  const option = {
    grid: [{ top: 38, bottom: 26 }],
    yAxis: categories(
      data.hosts.map(({ name }) => shorten(name, 12)),
      { fontSize: 10 },
    ),
    visualMap: { ...scale, seriesIndex: 0, dimension: 3, min, max, text, inRange: { color: ["#dbe6f3", ...heatScale.slice(1)] } },
    tooltip: tooltip(({ value }) => [data.hosts[value[2]].name, `at ${clock(value[0])}: ${duration(value[4])}`]),
    series: [{ type: "custom", clip: true, progressive: 0, encode: { x: [0, 1], y: 2 }, renderItem, data: cells }],
  };
  drawOverTime(container, rowHeight * data.hosts.length + 64, option, false);
}
