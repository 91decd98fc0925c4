// The template leaves out the container of a chart that has no data.
function fill(id, drawInto) {
  const container = document.getElementById(id);
  return container && drawInto(container);
}

fill("budget-chart", drawBudget);
fill("waterfall-chart", drawWaterfall);
fill("first-token-chart", (container) => drawRequests(container, data.firstToken));
fill("per-token-chart", (container) => drawRequests(container, data.perToken));
fill("hosts-chart", drawHosts);
fill("load-chart", drawLoad);
fill("timeline-chart", drawTimeline);
fill("zoom-slider", drawZoom);
fill("stage-charts", drawStages);
fill("heatmap-charts", drawHeatMaps);
fill("expert-charts", drawExperts);
