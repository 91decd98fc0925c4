// The template leaves out the container of a chart that has no data.
function fill(id, drawInto) {
  const container = document.getElementById(id);
  return container && drawInto(container);
}

fill("budget-chart", drawBudget);
fill("waterfall-chart", drawWaterfall);
const timeline = fill("timeline-chart", drawTimeline);
if (timeline) zoomTogether(timeline, fill("load-chart", drawLoad));
fill("stage-charts", drawStages);
fill("heatmap-charts", drawHeatMaps);
