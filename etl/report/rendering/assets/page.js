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
const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
// The lengths of time that the zoom buttons step through.
const LENGTHS = [15 * MINUTE, ...[1, 3, 6, 12].map((hours) => hours * HOUR), ...[1, 3, 7, 14, 28, 91, 182, 364, 728, 1820].map((days) => days * DAY)];
// Plotly would write 0.2 as 200m, and 1,500,000,000 as 1.5B.
const IN_FULL = { exponentformat: "none", separatethousands: true };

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
    hovermode: false,
    showlegend: false,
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

// A reading is what a tooltip says of the point at an instant, and at shares of the chart's width and height.
const stepAt = (axis, instant) => Math.max(0, axis.edges.slice(0, -1).findLastIndex((edge) => edge <= instant));
const partAt = (list, share) => Math.min(Math.floor(share * list.length), list.length - 1);

function timelineReading(chart, areas, { instant }) {
  const step = stepAt(data.timeline, instant);
  const heading = data.timeline.labels[step];
  const claimed = chart.claimed && chart.areas.length ? [["claimed", chart.claimed]] : [];
  const series = [...chart.lines, ...claimed, ...areas];
  if (series[0][1][step] === null) return [heading, "nothing recorded"];
  const lines = series.map(([name, hours]) => `${name}: ${number(levelAt(chart, hours[step], step))} ${chart.unit}`.trim());
  const offered = chart.lines.find(([name]) => name === "offered")?.[1][step];
  if (offered && chart.claimed) lines.push(`utilisation: ${percent(chart.claimed[step] / offered)}`);
  return [heading, ...lines, ...(chart.holders?.[step] ? [chart.holders[step]] : [])];
}

// A line alone stands on the axis. Else one busy step between two holes would be only a speck.
function filled(line) {
  const points = line.x.flatMap((x, at) => {
    if (line.y[at] !== null) return [[x, line.y[at]]];
    return at % 2 ? [[x, 0]] : [[x, 0], [x, null]];
  });
  const [x, y] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return { ...line, x, y, fill: "tozeroy", fillcolor: `${line.line.color}55`, line: { ...line.line, width: 1 } };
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
  const shared = { type: "scatter", mode: "lines", x };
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
    const line = { ...shared, name: plain(name), y: levels(hours), line: { color, width: 1.4 } };
    const isAlone = chart.lines.length + areas.length === 1;
    traces.push(isAlone ? filled(line) : line);
    if (!isAlone || (chart.isMean && name !== "mean")) legend.push({ name, paint: color, kind: "line" });
  });
  const isFewCounts = !chart.isMean && chart.lines[0][1].every((value) => value === null || (Number.isInteger(value) && value < 6));
  const yaxis = {
    rangemode: "tozero", fixedrange: true, automargin: true, gridcolor: "#e8ecf0", zeroline: false,
    ticklabelstandoff: 4, ...IN_FULL, ...(isFewCounts ? { dtick: 1 } : {}),
  };
  const read = (point) => timelineReading(chart, areas, point);
  return { data: traces, layout: layout(axis, width, { yaxis }), height: 220, legend, read };
}

function shades(levels, isShare) {
  const zmax = isShare ? 1 : Math.max(...levels.map((row) => Math.max(...row))) || 1;
  const colorbar = {
    orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", ypad: 10, xpad: 24, thickness: 8, outlinewidth: 0,
    lenmode: "pixels", len: 240, nticks: zmax < 1e6 ? 4 : 2, tickangle: 0, ...(isShare ? { tickformat: ".0%" } : IN_FULL),
  };
  return { type: "heatmap", z: levels, zmin: 0, zmax, colorscale: HEAT_SCALE, colorbar, ygap: 1 };
}

function heatMap(chart, width) {
  const axis = data.heat;
  const cells = (value) => chart.load.map((row, group) => row.map((load, step) => value(load, chart.offered?.[group][step], step)));
  const read = ({ instant, down }) => {
    const [group, step] = [partAt(chart.names, down), stepAt(axis, instant)];
    const [load, offered] = [chart.load[group][step], chart.offered?.[group][step]];
    const level = (hours) => `${number(hours / axis.hours[step])} ${chart.unit}`.trim();
    const lines = [chart.names[group], axis.labels[step]];
    if (load === null) return [...lines, "nothing recorded"];
    if (chart.isShare) lines.push(`offered: ${level(offered)}`);
    return [...lines, `${chart.label}: ${level(load)}${offered ? ` (${percent(load / offered)})` : ""}`];
  };
  const share = (load, offered) => (offered ? load / offered : null);
  const rows = chart.names.map((_, row) => row);
  // Names tend to differ at either end.
  const kept = width < 600 ? 6 : 16;
  const labels = chart.names.map((name) => plain(name.length > 2 * kept + 1 ? `${name.slice(0, kept)}…${name.slice(-kept)}` : name));
  const z = cells(chart.isShare ? share : (load, _, step) => load && load / axis.hours[step]);
  const height = Math.max(180, 110 + rows.length * (rows.length > 20 ? 17 : 24));
  const trace = { ...shades(z, chart.isShare), x: axis.edges.map(wallTime), y: rows };
  const yaxis = {
    tickvals: rows, ticktext: labels, range: [rows.length - 0.5, -0.5], ticks: "", ticklabelstandoff: 6,
    fixedrange: true, automargin: true, showgrid: false, zeroline: false,
  };
  return { data: [trace], layout: layout(axis, width, { yaxis, plot_bgcolor: "#d3d8de" }), height, read };
}

function week(chart, width) {
  const read = ({ across, down }) => {
    const weekday = partAt(chart.days, down);
    const hour = partAt(chart.levels[weekday], across);
    const level = chart.levels[weekday][hour];
    return [`${chart.days[weekday]} ${String(hour).padStart(2, "0")}:00`, level === null ? "not in the range" : `${number(level)} ${chart.unit}`];
  };
  const trace = { ...shades(chart.levels, false), y: chart.days, xgap: 1 };
  const fixed = { fixedrange: true, automargin: true, showgrid: false, zeroline: false, ticks: "" };
  const axes = { xaxis: { ...fixed, dtick: width < 600 ? 3 : 1 }, yaxis: { ...fixed, autorange: "reversed", ticklabelstandoff: 6 } };
  return { data: [trace], layout: layout(data.heat, width, { ...axes, plot_bgcolor: "#d3d8de" }), height: 250, read };
}

function describeRange([start, end]) {
  const day = (instant) => `${new Date(instant * 1000).toLocaleDateString("en-US", { weekday: "short", timeZone: "UTC" })} ${wallTime(instant).slice(0, 10)}`;
  const clock = (instant) => wallTime(instant).slice(11, 16);
  const isOneDay = day(start) === day(end - 1);
  if (start % DAY === 0 && end % DAY === 0) return isOneDay ? day(start) : `${day(start)} through ${day(end - 1)}`;
  return `${day(start)} ${clock(start)} to ${isOneDay ? clock(end).replace("00:00", "24:00") : `${day(end)} ${clock(end)}`}`;
}

// The stretch of time that all of a section's charts show. The buttons move a frame that keeps to whole days
// or hours, and so may reach past the report's range. The charts show the part of it that lies inside.
class Zoom {
  constructor(section) {
    this.whole = wholeRange(data.timeline);
    const step = HOUR * data.timeline.hours.slice().sort((a, b) => a - b)[data.timeline.hours.length >> 1];
    const shortest = step <= DAY ? Math.min(3 * step, DAY) : 3 * step;
    this.lengths = LENGTHS.filter((length) => length >= shortest && length < this.whole[1] - this.whole[0]);
    this.charts = new Set();
    this.buttons = [...section.querySelectorAll(".zoom button")];
    this.captions = [...section.querySelectorAll(".zoom output")];
    this.buttons.forEach((button) => button.addEventListener("click", () => this.show(this.after(button))));
    section.querySelectorAll(".zoom").forEach((controls) => { controls.hidden = false; });
    this.show(this.whole);
  }

  inside(frame) {
    return [Math.max(frame[0], this.whole[0]), Math.min(frame[1], this.whole[1])];
  }

  after({ dataset: { move } }) {
    const [start, end] = this.frame;
    const shown = end - start;
    const middle = (start + end) / 2;
    if (move === "in") {
      // A step that is hardly one is passed over, unless it is the whole day.
      const length = this.lengths.findLast((own) => own < (own === DAY ? shown : 0.75 * shown));
      return length ? this.framed(middle - length / 2, length) : this.frame;
    }
    if (move === "out") {
      const length = this.lengths.find((own) => own > shown);
      return length ? this.framed(middle - length / 2, length) : this.whole;
    }
    if (move === "all" || shown >= this.whole[1] - this.whole[0]) return this.whole;
    const grain = this.grain(shown);
    return this.framed(start + (move === "later" ? 1 : -1) * grain * Math.max(1, Math.floor(shown / 2 / grain)), shown);
  }

  grain(length) {
    return [DAY, HOUR, 5 * MINUTE].find((own) => own <= length) ?? MINUTE;
  }

  framed(wanted, length) {
    const grain = this.grain(length);
    const [first, last] = [Math.floor(this.whole[0] / grain) * grain, Math.ceil(this.whole[1] / grain) * grain];
    const start = Math.min(Math.max(Math.round(wanted / grain) * grain, first), last - length);
    return [start, start + length];
  }

  show(frame) {
    this.frame = frame;
    this.range = this.inside(frame);
    for (const button of this.buttons) {
      // Not `disabled`, which would take the keyboard's focus away.
      button.setAttribute("aria-disabled", this.after(button).every((edge, side) => edge === frame[side]));
    }
    this.captions.forEach((caption) => { caption.textContent = `Showing ${describeRange(this.range)}`; });
    hideTooltips();
    this.charts.forEach((element) => Plotly.relayout(element, { "xaxis.range": this.range.map(wallTime) }));
  }

  follow(element) {
    this.charts.add(element);
    element.on("plotly_relayout", (change) => {
      // Only a drag names the ends one by one.
      if (!("xaxis.range[0]" in change)) return;
      const [start, end] = element.layout.xaxis.range.map((edge) => element._fullLayout.xaxis.r2l(edge) / 1000 / MINUTE);
      this.show([Math.floor(start) * MINUTE, Math.ceil(end) * MINUTE]);
    });
    element.on("plotly_doubleclick", () => this.show(this.whole));
  }
}

function hideTooltips() {
  document.querySelectorAll(".tooltip, .cursor").forEach((element) => element.remove());
}

// Plotly's own tooltip neither wraps nor keeps to the screen.
function showTooltip(element, read, zoom, { clientX, clientY }) {
  hideTooltips();
  const [area, card] = [element.querySelector(".nsewdrag"), element.parentElement].map((own) => own.getBoundingClientRect());
  const [across, down] = [(clientX - area.left) / area.width, (clientY - area.top) / area.height];
  if (Math.min(across, down) < 0 || Math.max(across, down) > 1) return;
  const add = (className) => element.parentElement.appendChild(Object.assign(document.createElement("div"), { className }));
  const [cursor, tooltip] = [add("cursor"), add("tooltip")];
  for (const line of read({ across, down, instant: zoom && zoom.range[0] + across * (zoom.range[1] - zoom.range[0]) })) {
    tooltip.appendChild(document.createElement("div")).textContent = line;
  }
  const [x, y, width, height] = [clientX - card.left, clientY - card.top, tooltip.offsetWidth, tooltip.offsetHeight];
  const left = Math.max(0, Math.min(x - width / 2, card.width - width));
  // Above the point, where no finger covers it.
  const top = clientY > height + 16 ? y - height - 16 : y + 24;
  Object.assign(tooltip.style, { left: `${left}px`, top: `${top}px` });
  Object.assign(cursor.style, { left: `${x}px`, top: `${area.top - card.top}px`, height: `${area.height}px` });
}

function followPointer(element, read, zoom) {
  const show = (event) => showTooltip(element, read, zoom, event);
  element.addEventListener("pointermove", (event) => event.pointerType === "touch" || show(event));
  element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTooltips());
  // Plotly would take a touch and the mouse events that follow it for a double click, so it gets neither.
  let isTouched = false;
  element.addEventListener("pointerdown", (event) => { isTouched = event.pointerType === "touch"; }, true);
  for (const type of ["touchstart", "mousedown"]) {
    element.addEventListener(type, (event) => isTouched && event.stopPropagation(), { capture: true, passive: true });
  }
  // A drag that scrolls the page ends in no `pointerup`.
  element.addEventListener("pointerup", (event) => isTouched && show(event));
}

async function draw(element, make, chart, zoom) {
  const figure = make(chart, element.clientWidth);
  element.style.height = `${figure.height}px`;
  figure.legend?.forEach((entry) => addLegendEntry(element.parentElement.querySelector(".legend"), entry));
  if (zoom) figure.layout.xaxis.range = zoom.range.map(wallTime);
  await Plotly.newPlot(element, figure.data, figure.layout, { ...CONFIG, doubleClick: false });
  followPointer(element, figure.read, zoom);
  zoom?.follow(element);
}

// Plotly draws for one width, and cannot draw again in time for the printer. A picture scales to any paper.
async function addPrintedCopy(element, make, chart) {
  const figure = make(chart, PRINTED_WIDTH);
  const picture = Object.assign(new Image(), { className: "printed", alt: "" });
  picture.src = await Plotly.toImage({ data: figure.data, layout: figure.layout }, { format: "svg", width: PRINTED_WIDTH, height: figure.height });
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
  addEventListener("pointerdown", hideTooltips);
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
