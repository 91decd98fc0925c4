const data = JSON.parse(document.getElementById("data").textContent);

const ink = "#1c2430";
const muted = "#5b6675";
const gridLine = { lineStyle: { color: "#eceff3" } };
const colours = {
  ingress: "#9aa7b8",
  queue: "#e9b949",
  kv_transfer: "#8d6cc4",
  prefill: "#2a9d8f",
  mixed: "#8d6cc4",
  decode: "#5b93d8",
  interference: "#e8772e",
  shared_steps: "#c9a27a",
  slow_steps: "#cf2e3c",
  preempted: "#7a2048",
  recompute: "#c76b98",
  between_steps: "#7d8a5c",
  egress: "#66748a",
  unrecorded: "#d3d8df",
  unknown: "#9aa7b8",
};

const palette = ["#3b74bd", "#e8772e", "#2a9d8f", "#8d6cc4", "#c76b98", "#7d8a5c", "#66748a"];

// Ids and host names often differ only at their ends.
function shorten(name, most) {
  const kept = name.length > most ? `${name.slice(0, most / 2 - 1)}…${name.slice(-most / 2)}` : name;
  return kept.replace(/\s/g, " ");
}

function words(name) {
  return name.replaceAll("_", " ");
}

// As Value.Short in Go, so that charts and tables read alike.
function short(value) {
  if (value === null) return "–";
  if (value >= 100 || Number.isInteger(value)) return value.toFixed(0);
  if (value >= 10) return value.toFixed(1);
  return value.toFixed(value >= 1 ? 2 : 3);
}

function duration(ms) {
  if (ms === null) return "not recorded";
  return ms >= 1000 ? `${short(ms / 1000)} s` : `${short(ms)} ms`;
}

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// ECharts takes a tooltip's string for HTML, and ids are a client's text. So every tooltip is an element.
function tooltip(linesOf, options = {}) {
  const formatter = (item) => element("div", "tip", linesOf(item).filter(Boolean).join("\n"));
  return { confine: true, formatter, ...options };
}

function draw(container, height, option) {
  container.classList.add("chart");
  container.style.height = `${height}px`;
  const chart = echarts.init(container);
  chart.setOption({ animation: false, textStyle: { fontFamily: "system-ui, sans-serif" }, ...option });
  new ResizeObserver(() => chart.resize()).observe(container);
  chart.on("click", (item) => {
    if (item.data?.link) window.open(item.data.link, "_blank", "noopener");
  });
  return chart;
}

function categories(names, labelOptions = {}) {
  return {
    type: "category",
    data: names,
    inverse: true,
    axisLine: { show: false },
    axisTick: { show: false },
    axisLabel: { color: ink, interval: 0, ...labelOptions },
  };
}

// Each bar has a name, a value, a colour, a label and the lines of its tooltip.
function drawBars(container, bars, labelWidth) {
  const room = 12 + 7 * Math.max(...bars.map((bar) => bar.label.length));
  draw(container, 27 * bars.length + 8, {
    grid: { left: labelWidth + 8, right: room, top: 4, bottom: 4, outerBoundsMode: "none" },
    xAxis: { show: false, max: "dataMax" },
    yAxis: categories(
      bars.map((bar) => bar.name),
      { width: labelWidth, overflow: "truncate" },
    ),
    tooltip: tooltip((item) => bars[item.dataIndex].lines),
    series: {
      type: "bar",
      barWidth: 16,
      label: { show: true, position: "right", color: muted, formatter: (item) => bars[item.dataIndex].label },
      data: bars.map((bar) => ({ value: bar.value, itemStyle: { color: bar.colour, borderRadius: 2 } })),
    },
  });
}

// Adds a titled cell to a row of charts.
function panel(row, title, note) {
  const parts = { heading: element("h3", "", title), container: element("div") };
  row.appendChild(element("div")).append(parts.heading, element("p", "note", note), parts.container);
  return parts;
}
