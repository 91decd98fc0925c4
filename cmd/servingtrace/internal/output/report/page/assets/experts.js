function expertCells(map) {
  return map.tokens.flatMap((tokens, layer) => {
    const known = tokens.filter((count) => count >= 0);
    const mean = known.reduce((sum, count) => sum + count, 0) / known.length;
    const cells = tokens.map((count, column) => [column, layer, count, mean ? count / mean : 0]);
    return cells.filter((cell) => cell[2] >= 0);
  });
}

function drawExpertMap(map, container) {
  const cells = expertCells(map);
  const names = map.columns.map((number) => (number < 0 ? "unknown" : `${number}`));
  const layers = map.tokens.map((_, layer) => `${layer}`);
  const axis = (labels, name) => ({ ...categories(labels, { interval: "auto" }), name, nameGap: 28, nameLocation: "middle" });
  // At least twice the mean, so that an even load looks even.
  const max = cells.reduce((most, cell) => Math.max(most, cell[3]), 2);
  draw(container, Math.min(24 * layers.length, 460) + 60, {
    grid: { left: 50, right: 64, top: 6, bottom: 46 },
    xAxis: { ...axis(names, map.axis), inverse: false },
    yAxis: axis(layers, "layer"),
    visualMap: {
      min: 0,
      max,
      dimension: 3,
      right: 0,
      top: 0,
      itemHeight: 80,
      text: [`${short(max)}×`, "0"],
      inRange: { color: heatScale },
    },
    tooltip: tooltip(({ data: [column, layer, count, ratio] }) => [
      `layer ${layer}, ${map.axis} ${names[column]}`,
      `${count} tokens, ${short(ratio)} times the layer's mean`,
    ]),
    series: { type: "heatmap", progressive: 0, data: cells },
  });
}

function drawImbalance(model, container) {
  const line = (name, index, color) => ({ type: "line", name, color, data: model.imbalance.map((point) => [point[0], point[index]]) });
  const moves = (model.moves ?? []).map((xAxis) => ({ xAxis }));
  const label = { show: moves.length < 6, formatter: "new placement" };
  const markLine = { silent: true, symbol: "none", label, lineStyle: { color: muted }, data: moves };
  draw(container, 240, {
    grid: { left: 50, right: 20, top: 48, bottom: 46 },
    legend: { top: 0 },
    xAxis: { min: 0, max: Math.ceil(model.seconds), name: "seconds", nameGap: 28, nameLocation: "middle", splitLine: gridLine },
    yAxis: { min: 1, splitLine: gridLine },
    tooltip: tooltip((item) => [`${item.seriesName}: ${short(item.data[1])} times the mean`]),
    series: [line("worst layer", 2, colours.interference), { ...line("mean of the layers", 1, colours.decode), markLine }],
  });
}

function drawExperts(section) {
  for (const model of data.experts) {
    const row = section.appendChild(element("div", "columns"));
    const note = data.experts.length > 1 ? model.name : "";
    const maps = model.maps ?? [];
    const panels = maps.map((map) => panel(row, `${map.phase}, by ${map.axis}`, note));
    maps.forEach((map, i) => {
      drawExpertMap(map, panels[i].container);
    });
    if (model.imbalance) {
      const { container } = panel(section, "Imbalance over time", "The busiest rank's tokens, as a multiple of the ranks' mean.");
      drawImbalance(model, container);
    }
    if (model.estimated) {
      const text = `${model.estimated} tokens went to slots whose expert changed between two rows. Their split is estimated.`;
      section.append(element("p", "note", text));
    }
  }
}
