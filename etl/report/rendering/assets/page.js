"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
// From the Okabe-Ito palette, which stays distinct under colour blindness.
const COLOURS = new Map(Object.entries({
  finished: "#009e73", running: "#56b4e9", evicted: "#e69f00", failed: "#d55e00", removed: "#cc79a7",
  claimed: "#7fb2d9", other: "#b4bec8", offered: "#1c2733", used: "#5b2a86",
}));
const SPARE_COLOURS = ["#0072b2", "#8c6d31", "#9c9ede", "#637939", "#ad494a"];
const HEAT_SCALE = [[0, "#fffbd6"], [0.3, "#c7e9b4"], [0.55, "#5fc3bf"], [0.8, "#2282b9"], [1, "#16307a"]];
const CONFIG = { responsive: true, displayModeBar: false, showTips: false };
const PRINTED_WIDTH = 900;
const LETTERS_ACROSS_PAPER = 105;

// Plotly reads a subset of HTML in every label.
const plain = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const number = (value) =>
  value.toLocaleString("en-US", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const percent = (share) => `${Math.round(100 * share)}%`;
const wallTime = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 23);
const wholeRange = (axis) => [axis.edges[0], axis.edges.at(-1)];
const colour = (name, position) => COLOURS.get(name) ?? SPARE_COLOURS[position % SPARE_COLOURS.length];

function layout(axis, width, rest) {
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5a6875" },
    hoverlabel: { bgcolor: "#fff", bordercolor: "#aab4be", font: { color: "#1c2733" }, align: "left" },
    showlegend: false,
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    margin: { l: 8, r: 8, t: 10, b: 8 },
    xaxis: {
      type: "date", range: wholeRange(axis).map(wallTime),
      showgrid: false, ticks: "outside", tickangle: 0, automargin: true,
      // Labels at the very ends need margins that a phone cannot spare.
      ticklabeloverflow: width < 420 ? "hide past div" : "allow",
    },
    ...rest,
  };
}

function addLegendEntry(legend, { name, paint, kind }) {
  const entry = legend.appendChild(document.createElement("span"));
  const swatch = entry.appendChild(document.createElement("i"));
  swatch.className = kind;
  swatch.style.background = paint;
  entry.append(name);
}

const levelAt = (chart, value, step) => (chart.isMean ? value && value / data.timeline.hours[step] : value);

function timelineHover(chart, areas, step) {
  const axis = data.timeline;
  const heading = `<b>${axis.labels[step]}</b>`;
  const claimed = chart.claimed && chart.areas.length ? [["claimed", chart.claimed]] : [];
  const series = [...chart.lines, ...claimed, ...areas];
  if (series[0][1][step] === null) return `${heading}<br>nothing recorded`;
  const unit = plain(chart.unit);
  const lines = series.map(([name, hours]) => `${plain(name)}: ${number(levelAt(chart, hours[step], step))} ${unit}`);
  const offered = chart.lines.find(([name]) => name === "offered")?.[1][step];
  if (offered && chart.claimed) lines.push(`utilisation: ${percent(chart.claimed[step] / offered)}`);
  return [heading, ...lines].join("<br>");
}

function timeline(chart, width) {
  const axis = data.timeline;
  const legend = [];
  // Both ends of each step, so that a hole has upright sides.
  const x = axis.hours.flatMap((_, step) => [axis.edges[step], axis.edges[step + 1]].map(wallTime));
  const levels = (hours) => hours.flatMap((value, step) => Array(2).fill(levelAt(chart, value, step)));
  const areas = [...chart.areas];
  if (chart.hasRest) {
    const rest = chart.claimed.map((all, step) => all && Math.max(0, areas.reduce((left, area) => left - area[1][step], all)));
    areas.push([areas.length ? "other" : "claimed", rest]);
  }
  const shared = { type: "scatter", mode: "lines", hoverinfo: "skip", x };
  const traces = [];
  let stacked = axis.hours.map(() => 0);
  areas.forEach(([name, hours], position) => {
    const fillcolor = colour(name, position);
    stacked = stacked.map((below, step) => below + (hours[step] ?? 0));
    traces.push({ ...shared, name: plain(name), y: levels(stacked), fill: "tonexty", fillcolor, line: { width: 0 } });
    legend.push({ name, paint: fillcolor, kind: "area" });
  });
  chart.lines.forEach(([name, hours], position) => {
    const color = colour(name, position);
    traces.push({ ...shared, name: plain(name), y: levels(hours), line: { color, width: 1.4 } });
    legend.push({ name, paint: color, kind: "line" });
  });
  const hovering = {
    type: "scatter", mode: "lines", line: { width: 0 }, hovertemplate: "%{text}<extra></extra>",
    x: axis.hours.map((_, step) => wallTime((axis.edges[step] + axis.edges[step + 1]) / 2)),
    y: stacked.map((top, step) => top / axis.hours[step]),
    text: axis.hours.map((_, step) => timelineHover(chart, areas, step)),
  };
  const view = layout(axis, width, {
    hovermode: "x", hoverdistance: -1,
    yaxis: {
      rangemode: "tozero", fixedrange: true, automargin: true, gridcolor: "#e8ecf0", zeroline: false,
      ticklabelstandoff: 4, separatethousands: true,
    },
  });
  // The step's own label says more than the instant that Plotly would show on the axis.
  Object.assign(view.xaxis, { hoverformat: " ", showspikes: true, spikemode: "across", spikethickness: 1, spikecolor: "#5a6875" });
  return { data: [...traces, hovering], layout: view, height: 220, legend };
}

const colourBar = (tickformat) => ({
  orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", ypad: 10, thickness: 8, outlinewidth: 0,
  lenmode: "pixels", len: 200, nticks: 4, tickangle: 0, tickformat,
});

function heatMap(chart, width) {
  const axis = data.heat;
  const cells = (read) => chart.load.map((row, group) => row.map((load, step) => read(load, chart.offered?.[group][step], step, group)));
  const level = (hours, step) => `${number(hours / axis.hours[step])} ${plain(chart.unit)}`;
  const text = cells((load, offered, step, group) => {
    const lines = [`<b>${plain(chart.names[group])}</b>`, axis.labels[step]];
    if (load === null) return [...lines, "nothing recorded"].join("<br>");
    if (chart.isShare) lines.push(`offered: ${level(offered, step)}`);
    lines.push(`${plain(chart.label)}: ${level(load, step)}${offered ? ` (${percent(load / offered)})` : ""}`);
    return lines.join("<br>");
  });
  const share = (load, offered) => (offered ? load / offered : null);
  const rows = chart.names.map((_, row) => row);
  // Names tend to differ at either end.
  const kept = width < 600 ? 6 : 16;
  const labels = chart.names.map((name) => plain(name.length > 2 * kept + 1 ? `${name.slice(0, kept)}…${name.slice(-kept)}` : name));
  const z = cells(chart.isShare ? share : (load, _, step) => load && load / axis.hours[step]);
  const height = Math.max(180, 110 + rows.length * (rows.length > 20 ? 17 : 24));
  const trace = {
    type: "heatmap", x: axis.edges.map(wallTime), y: rows, z, text, ygap: 1,
    zmin: 0, zmax: chart.isShare ? 1 : Math.max(...z.map((row) => Math.max(...row))) || 1,
    colorscale: HEAT_SCALE, hovertemplate: "%{text}<extra></extra>",
    colorbar: colourBar(chart.isShare ? ".0%" : "~s"),
  };
  const yaxis = {
    tickvals: rows, ticktext: labels, range: [rows.length - 0.5, -0.5], ticks: "", ticklabelstandoff: 6,
    fixedrange: true, automargin: true, showgrid: false, zeroline: false,
  };
  return { data: [trace], layout: layout(axis, width, { yaxis, plot_bgcolor: "#d3d8de" }), height };
}

function week(chart, width) {
  const text = chart.levels.map((day, weekday) => day.map((level, hour) =>
    `<b>${chart.days[weekday]} ${String(hour).padStart(2, "0")}:00</b><br>` +
    (level === null ? "not in the range" : `${number(level)} ${plain(chart.unit)}`)));
  const trace = {
    type: "heatmap", y: chart.days, z: chart.levels, text, xgap: 1, ygap: 1, zmin: 0, zmax: Math.max(...chart.levels.flat()) || 1,
    colorscale: HEAT_SCALE, hovertemplate: "%{text}<extra></extra>", colorbar: colourBar("~s"),
  };
  const fixed = { fixedrange: true, automargin: true, showgrid: false, zeroline: false, ticks: "" };
  const axes = { xaxis: { ...fixed, dtick: width < 600 ? 3 : 1 }, yaxis: { ...fixed, autorange: "reversed", ticklabelstandoff: 6 } };
  return { data: [trace], layout: layout(data.heat, width, { ...axes, plot_bgcolor: "#d3d8de" }), height: 250 };
}

// The stretch of time that all of a section's charts show.
class Zoom {
  constructor(section) {
    this.whole = this.range = wholeRange(data.timeline);
    this.shortest = Math.min(this.whole[1] - this.whole[0], 3 * 3600 * Math.max(...data.timeline.hours));
    this.charts = new Set();
    this.buttons = [...section.querySelectorAll(".zoom button")];
    this.buttons.forEach((button) => button.addEventListener("click", () => this.show(this.after(button))));
    section.querySelectorAll(".zoom").forEach((controls) => { controls.hidden = false; });
    this.show(this.whole);
  }

  after({ dataset: { scale = 1, shift = 0 } }) {
    const [[first, last], [start, end]] = [this.whole, this.range];
    const length = Math.min(Math.max((end - start) * scale, this.shortest), last - first);
    const wanted = (start + end - length) / 2 + shift * length;
    const begin = Math.min(Math.max(wanted, first), last - length);
    return [begin, begin + length];
  }

  show(range) {
    this.range = range;
    for (const button of this.buttons) {
      // Not `disabled`, which would take the keyboard's focus away.
      button.setAttribute("aria-disabled", this.after(button).every((edge, side) => Math.abs(edge - range[side]) < 1));
    }
    this.charts.forEach((element) => Plotly.relayout(element, { "xaxis.range": range.map(wallTime) }));
  }

  follow(element) {
    this.charts.add(element);
    element.on("plotly_relayout", (change) => {
      // Only a drag names the ends one by one.
      if ("xaxis.range[0]" in change) this.show(element.layout.xaxis.range.map((edge) => element._fullLayout.xaxis.r2l(edge) / 1000));
    });
    element.on("plotly_doubleclick", () => this.show(this.whole));
  }
}

async function draw(element, make, chart, zoom) {
  const figure = make(chart, element.clientWidth);
  element.style.height = `${figure.height}px`;
  figure.legend?.forEach((entry) => addLegendEntry(element.parentElement.querySelector(".legend"), entry));
  if (zoom) figure.layout.xaxis.range = zoom.range.map(wallTime);
  await Plotly.newPlot(element, figure.data, figure.layout, { ...CONFIG, doubleClick: false });
  zoom?.follow(element);
}

// Plotly draws for one width, and cannot draw again in time for the printer. A picture scales to any paper.
async function addPrintedCopy(element, make, chart) {
  const figure = make(chart, PRINTED_WIDTH);
  const picture = Object.assign(new Image(), { className: "printed", alt: "" });
  picture.src = await Plotly.toImage(figure, { format: "svg", width: PRINTED_WIDTH, height: figure.height });
  element.after(picture);
}

function sortTable(table, column, isAscending) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const sign = isAscending ? 1 : -1;
  table.closest(".card").querySelectorAll("[aria-sort]").forEach((other) => other.removeAttribute("aria-sort"));
  headings[column].setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  body.append(...[...body.rows].sort((one, other) => {
    const [a, b] = [one.cells[column], other.cells[column]];
    if (column === 0) return sign * byName(a.textContent, b.textContent);
    // Blanks go last in both directions.
    if (!a.dataset.value || !b.dataset.value) return !a.dataset.value - !b.dataset.value;
    return sign * (a.dataset.value - b.dataset.value);
  }));
  // The other parts of a wide table keep in step.
  for (const part of table.closest(".card").querySelectorAll("tbody")) {
    const rows = new Map([...part.rows].map((row) => [row.dataset.group, row]));
    part.append(...[...body.rows].map((row) => rows.get(row.dataset.group)));
  }
}

// A click sorts every resource's table that has that column, so the order outlasts a change of resource.
function setUpTable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const fellows = table.closest(".panel") ? table.closest(".source").querySelectorAll(".panel table") : [table];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const current = heading.getAttribute("aria-sort");
    // The clicked table comes last, so that it is the one to show the arrow.
    for (const fellow of [...fellows, table]) {
      const own = [...fellow.tHead.rows[0].cells].findIndex((cell) => cell.dataset.figure === heading.dataset.figure);
      if (own >= 0) sortTable(fellow, own, current ? current === "descending" : column === 0);
    }
  }));
  table.querySelectorAll("td").forEach((cell) => { cell.dataset.label = headings[cell.cellIndex].textContent; });
}

function fitTables() {
  for (const table of document.querySelectorAll("table")) {
    const overflows = () => table.parentElement.scrollWidth > table.parentElement.clientWidth;
    table.className = "";
    if (overflows()) table.classList.add("tight");
    if (overflows()) table.classList.add("stacked");
  }
}

function fitTablesToPaper() {
  for (const table of document.querySelectorAll("table")) {
    const rows = [...table.rows];
    const widths = [...rows[0].cells].slice(1).map(({ cellIndex }) => Math.max(...rows.slice(1).map((row) => row.cells[cellIndex].textContent.length)));
    const letters = widths.reduce((sum, width) => sum + Math.max(width, 7) + 2, 0);
    table.className = letters > LETTERS_ACROSS_PAPER ? "tight stacked" : "tight";
  }
}

function setUpSection(section, charts) {
  const zoom = new Zoom(section);
  const tabs = [...section.querySelectorAll(".tabs button")];
  const panels = [...section.querySelectorAll(".panel")];
  const drawn = new Set();
  const choose = async (chosen) => {
    tabs.forEach((tab, position) => tab.setAttribute("aria-pressed", position === chosen));
    panels.forEach((panel, position) => { panel.hidden = position !== chosen; });
    fitTables();
    // Drawn only now, since a hidden element has no width.
    const panel = panels[chosen];
    if (drawn.has(panel)) return panel.querySelectorAll(".chart").forEach((element) => Plotly.Plots.resize(element));
    drawn.add(panel);
    await draw(panel.querySelector(".heat"), heatMap, charts.heatMaps[chosen], zoom);
    if (charts.weeks.length) await draw(panel.querySelector(".week"), week, charts.weeks[chosen]);
  };
  tabs.forEach((tab, position) => tab.addEventListener("click", () => choose(position)));
  if (tabs.length > 1) section.querySelector(".tabs").hidden = false;
  const timelines = [...section.querySelectorAll(".timeline")];
  return Promise.all([
    panels.length && choose(0),
    ...timelines.map((element, position) => draw(element, timeline, charts.timelines[position], zoom)),
  ]);
}

async function addPrintedCopies(section, charts) {
  for (const [selector, make, list] of [[".timeline", timeline, charts.timelines], [".heat", heatMap, charts.heatMaps], [".week", week, charts.weeks]]) {
    for (const [position, element] of section.querySelectorAll(selector).entries()) await addPrintedCopy(element, make, list[position]);
  }
}

async function loadLibrary() {
  const packed = Uint8Array.from(atob(document.getElementById("library").textContent), (letter) => letter.charCodeAt(0));
  const script = document.createElement("script");
  script.textContent = await new Response(new Response(packed).body.pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(script);
}

async function main() {
  document.querySelectorAll("table").forEach(setUpTable);
  fitTables();
  addEventListener("resize", () => matchMedia("print").matches || fitTables());
  addEventListener("beforeprint", fitTablesToPaper);
  addEventListener("afterprint", fitTables);
  if (!window.DecompressionStream) return;
  document.body.classList.add("has-scripts");
  await loadLibrary();
  const sections = [...document.querySelectorAll(".source")];
  await Promise.all(sections.map((section, position) => setUpSection(section, data.sections[position])));
  document.body.classList.add("is-drawn");
  for (const [position, section] of sections.entries()) await addPrintedCopies(section, data.sections[position]);
  document.body.classList.add("is-printable");
}

main();
