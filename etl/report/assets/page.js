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

// Plotly reads a subset of HTML in every label.
const plain = (text) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const number = (value) =>
  value.toLocaleString("en-US", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const percent = (share) => `${Math.round(100 * share)}%`;
const wallTime = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 23);
const colour = (name, position) => COLOURS.get(name) ?? SPARE_COLOURS[position % SPARE_COLOURS.length];

function layout(axis, rest) {
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5a6875" },
    hoverlabel: { bgcolor: "#fff", bordercolor: "#aab4be", font: { color: "#1c2733" }, align: "left" },
    showlegend: false,
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    margin: { l: 8, r: 8, t: 10, b: 8 },
    xaxis: {
      type: "date", range: [axis.edges[0], axis.edges.at(-1)].map(wallTime),
      showgrid: false, ticks: "outside", tickangle: 0, automargin: true,
      // Labels at the very ends need margins that a phone cannot spare.
      ticklabeloverflow: innerWidth < 600 ? "hide past div" : "allow",
    },
    ...rest,
  };
}

function addLegendEntry(legend, name, paint, kind) {
  const entry = legend.appendChild(document.createElement("span"));
  const swatch = entry.appendChild(document.createElement("i"));
  swatch.className = kind;
  swatch.style.background = paint;
  entry.append(name);
}

function timelineHover(chart, areas, step) {
  const axis = data.timeline;
  const heading = `<b>${axis.labels[step]}</b>`;
  const claimed = chart.claimed && chart.areas.length ? [["claimed", chart.claimed]] : [];
  const series = [...chart.lines, ...claimed, ...areas];
  if (series[0][1][step] === null) return `${heading}<br>no rows`;
  const unit = plain(chart.unit);
  const lines = series.map(([name, hours]) => `${plain(name)}: ${number(hours[step] / axis.hours[step])} ${unit}`);
  const offered = chart.lines.find(([name]) => name === "offered")?.[1][step];
  if (offered && chart.claimed) lines.push(`utilisation: ${percent(chart.claimed[step] / offered)}`);
  return [heading, ...lines].join("<br>");
}

function drawTimeline(element, chart) {
  const axis = data.timeline;
  const legend = element.parentElement.querySelector(".legend");
  // Both ends of each step, so that a hole has upright sides.
  const x = axis.hours.flatMap((_, step) => [axis.edges[step], axis.edges[step + 1]].map(wallTime));
  const levels = (hours) => hours.flatMap((value, step) => Array(2).fill(value && value / axis.hours[step]));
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
    addLegendEntry(legend, name, fillcolor, "area");
  });
  chart.lines.forEach(([name, hours], position) => {
    const color = colour(name, position);
    traces.push({ ...shared, name: plain(name), y: levels(hours), line: { color, width: 1.4 } });
    addLegendEntry(legend, name, color, "line");
  });
  const hovering = {
    type: "scatter", mode: "lines", line: { width: 0 }, hovertemplate: "%{text}<extra></extra>",
    x: axis.hours.map((_, step) => wallTime((axis.edges[step] + axis.edges[step + 1]) / 2)),
    y: stacked.map((top, step) => top / axis.hours[step]),
    text: axis.hours.map((_, step) => timelineHover(chart, areas, step)),
  };
  const view = layout(axis, {
    hovermode: "x", hoverdistance: -1,
    yaxis: {
      rangemode: "tozero", fixedrange: true, automargin: true, gridcolor: "#e8ecf0", zeroline: false,
      ticklabelstandoff: 4, separatethousands: true,
    },
  });
  // The step's own label says more than the instant that Plotly would show on the axis.
  Object.assign(view.xaxis, { hoverformat: " ", showspikes: true, spikemode: "across", spikethickness: 1, spikecolor: "#5a6875" });
  return Plotly.newPlot(element, [...traces, hovering], view, CONFIG);
}

function drawHeatMap(element, chart) {
  const axis = data.heat;
  const cells = (read) => chart.load.map((row, group) => row.map((load, step) => read(load, chart.offered?.[group][step], step, group)));
  const level = (hours, step) => `${number(hours / axis.hours[step])} ${plain(chart.unit)}`;
  const text = cells((load, offered, step, group) => {
    const lines = [`<b>${plain(chart.names[group])}</b>`, axis.labels[step]];
    if (load === null) return [...lines, "no rows"].join("<br>");
    if (chart.isShare) lines.push(`offered: ${level(offered, step)}`);
    lines.push(`${plain(chart.label)}: ${level(load, step)}${offered ? ` (${percent(load / offered)})` : ""}`);
    return lines.join("<br>");
  });
  const share = (load, offered) => (offered ? load / offered : null);
  const rows = chart.names.map((_, row) => row);
  // Names tend to differ at either end.
  const kept = element.clientWidth < 600 ? 6 : 16;
  const labels = chart.names.map((name) => plain(name.length > 2 * kept + 1 ? `${name.slice(0, kept)}…${name.slice(-kept)}` : name));
  const z = cells(chart.isShare ? share : (load, _, step) => load && load / axis.hours[step]);
  const height = Math.max(180, 110 + rows.length * (rows.length > 20 ? 17 : 24));
  element.style.height = `${height}px`;
  const trace = {
    type: "heatmap", x: axis.edges.map(wallTime), y: rows, z, text, ygap: 1,
    zmin: 0, zmax: chart.isShare ? 1 : Math.max(...z.map((row) => Math.max(...row))) || 1,
    colorscale: HEAT_SCALE, hovertemplate: "%{text}<extra></extra>",
    colorbar: {
      orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", ypad: 10, thickness: 8, outlinewidth: 0,
      lenmode: "pixels", len: 200, nticks: 4, tickangle: 0, tickformat: chart.isShare ? ".0%" : "~s",
    },
  };
  const yaxis = {
    tickvals: rows, ticktext: labels, range: [rows.length - 0.5, -0.5], ticks: "", ticklabelstandoff: 6,
    fixedrange: true, automargin: true, showgrid: false, zeroline: false,
  };
  return Plotly.newPlot(element, [trace], layout(axis, { yaxis, plot_bgcolor: "#d3d8de" }), CONFIG);
}

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const current = heading.getAttribute("aria-sort");
    const isAscending = current ? current === "descending" : column === 0;
    const sign = isAscending ? 1 : -1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    body.append(...[...body.rows].sort((one, other) => {
      const [a, b] = [one.cells[column], other.cells[column]];
      if (column === 0) return sign * byName(a.textContent, b.textContent);
      // Blanks go last in both directions.
      if (!a.dataset.value || !b.dataset.value) return !a.dataset.value - !b.dataset.value;
      return sign * (a.dataset.value - b.dataset.value);
    }));
  }));
}

function setUpSection(section, charts) {
  const tabs = [...section.querySelectorAll(".tabs button")];
  const panels = [...section.querySelectorAll(".panel")];
  const choose = (chosen) => {
    tabs.forEach((tab, position) => tab.setAttribute("aria-pressed", position === chosen));
    panels.forEach((panel, position) => { panel.hidden = position !== chosen; });
    // Drawn only now, since a hidden element has no width.
    return drawHeatMap(panels[chosen].querySelector(".heat"), charts.heatMaps[chosen]);
  };
  tabs.forEach((tab, position) => tab.addEventListener("click", () => choose(position)));
  section.querySelector(".tabs").hidden = tabs.length < 2;
  const timelines = [...section.querySelectorAll(".timeline")];
  return Promise.all([choose(0), ...timelines.map((element, position) => drawTimeline(element, charts.timelines[position]))]);
}

async function loadLibrary() {
  const packed = Uint8Array.from(atob(document.getElementById("library").textContent), (letter) => letter.charCodeAt(0));
  const script = document.createElement("script");
  script.textContent = await new Response(new Response(packed).body.pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(script);
}

async function main() {
  document.querySelectorAll("table").forEach(makeSortable);
  if (!window.DecompressionStream) return;
  document.body.classList.add("has-scripts");
  await loadLibrary();
  const sections = [...document.querySelectorAll(".source")];
  await Promise.all(sections.map((section, position) => setUpSection(section, data.sections[position])));
  document.body.classList.add("is-drawn");
}

main();
