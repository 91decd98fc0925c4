const budgetMeanings = {
  ingress: "From arrival to the scheduler's queue",
  queue: "Waiting to be scheduled",
  kv_transfer: "Waiting for the KV cache from the prefill instance",
  prefill: "Its own prompt",
  decode: "Its own decode steps",
  interference: "What others' prefill added",
  slow_steps: "By how much slow steps overran",
  preempted: "Put back in the queue",
  recompute: "Computing again what a preemption threw away",
  between_steps: "Scheduling, handling output, and steps that it sat out",
  egress: "From the last step to the response",
  unrecorded: "In a hole of the recording",
};

function drawBudget(container) {
  const total = data.budget.reduce((sum, part) => sum + part.ms, 0);
  const bars = data.budget
    .toSorted((a, b) => b.ms - a.ms)
    .map((part) => ({
      name: words(part.name),
      value: part.ms,
      colour: colours[part.name],
      label: `${((100 * part.ms) / total).toFixed(1)}% · ${duration(part.ms)}`,
      lines: [budgetMeanings[part.name]],
    }));
  drawBars(container, bars, 96);
}

function segmentShape(api, narrow) {
  const [x, middle] = api.coord([api.value(0), api.value(2)]);
  const width = Math.max(api.coord([api.value(1), 0])[0] - x, 0.5);
  const height = narrow ? 8 : 16;
  return { type: "rect", shape: { x, y: middle - height / 2, width, height }, style: { fill: api.visual("color") } };
}

function drawWaterfall(container) {
  const segments = data.waterfall.flatMap((request, row) =>
    request.segments.map((segment) => ({ segment, request, link: request.link, value: [segment.from, segment.to, row] })),
  );
  const series = Object.entries(Object.groupBy(segments, (item) => item.segment.name)).map(([name, items]) => ({
    type: "custom",
    name: words(name),
    color: colours[name],
    z: items[0].segment.delay ? 3 : 2,
    encode: { x: [0, 1], y: 2 },
    renderItem: (_, api) => segmentShape(api, items[0].segment.delay),
    data: items,
  }));
  const label = ({ id, at }) => `${shorten(id, container.clientWidth < 600 ? 10 : 28)}  ${clock(moment(at))}`;
  draw(container, 22 * data.waterfall.length + 66, {
    grid: { left: 8, right: 24, top: 34, bottom: 8 },
    legend: { type: "scroll", top: 0, itemWidth: 14, itemHeight: 10 },
    xAxis: { splitLine: gridLine, axisLabel: { formatter: duration, hideOverlap: true } },
    yAxis: categories(data.waterfall.map(label)),
    tooltip: tooltip(({ data: { request, segment } }) => [
      request.id,
      `arrived at ${clock(moment(request.at), 3)}${request.owner && `, for ${request.owner}`}`,
      `${segment.delay && segment.name !== "preempted" ? "stalled by " : ""}${words(segment.name)}: ${duration(segment.to - segment.from)}`,
    ]),
    series,
  });
}
