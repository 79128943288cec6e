"use strict";
// The table of areas, and the chosen area. Users' text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PAGE = 15;

const areas = data.areas.area.map((_, row) => ({
  row,
  ...Object.fromEntries(Object.entries(data.areas).map(([name, column]) => [name, column[row]])),
}));
const packed = { estimates: atob(data.estimates), errors: atob(data.errors), outliers: atob(data.outliers) };

function unpack(bytes, at) {
  const code = bytes.charCodeAt(2 * at) + 256 * bytes.charCodeAt(2 * at + 1);
  return code && 1 / (1 + Math.exp((1 - (2 * code) / 0xffff) * data.logitReach));
}

function estimate(area, klass, level) {
  const at = (area.own * data.classes.length + klass) * data.levels.length + level;
  const p = unpack(packed.estimates, at);
  const reach = 1.96 * unpack(packed.errors, at);
  const outlier = Boolean((packed.outliers.charCodeAt(at >> 3) >> (at & 7)) & 1);
  return { p, low: Math.max(p - reach, 0), high: Math.min(p + reach, 1), outlier };
}

function weight(match, level) {
  const { chance, parent } = data.levels[level];
  return Math.log2(Math.max(match(level), 1e-9) / Math.max(chance, 1e-9)) + (parent < 0 ? 0 : weight(match, parent));
}

const format = (options) => {
  const formatter = new Intl.NumberFormat("en", options);
  return (value) => (value === null ? "–" : formatter.format(value).replace("-", "−"));
};
const decimals = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });
const count = format(decimals(0));
const tenths = format(decimals(1));
const signed = format({ ...decimals(1), signDisplay: "exceptZero" });
const percent = format({ ...decimals(1), style: "percent" });
const brief = format({ maximumSignificantDigits: 3 });
const probability = (p) => (p >= 0.001 || p === 0 ? p.toFixed(3) : p.toExponential(1));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const oneFile = data.sides.length === 1;
const recordsOf = (side) => (oneFile ? "Records" : `${side[0].toUpperCase()}${side.slice(1)} records`);
const columns = [
  ["area", "Area"],
  ...data.sides.map((side) => [`records_${side}`, recordsOf(side), count]),
  ["pairs", "Pairs", count],
  ["links", "Links", count],
  ["link_rate", oneFile ? "Linked" : `Linked, of ${data.rateSide}`, percent],
  ["review", "Review", count],
  ["false_links", "False, est.", tenths],
  ["true_false", "False, truth", count],
  ["missed_links", "Missed, est.", tenths],
  ["true_missed", "Missed, truth", count],
  ["link_weight", "Link cutoff", tenths],
  ["flags", "Flags"],
].filter(([key]) => key in data.areas);
const table = { key: "area", descending: false, start: 0, size: PAGE, chosen: null };
const alphabet = new Intl.Collator("en", { numeric: true });

function matching() {
  const wanted = byId("search").value.trim().toLowerCase();
  const { key, descending } = table;
  const order = (a, b) => (typeof a === "string" ? alphabet.compare(a, b) : a - b) * (descending ? -1 : 1);
  const blank = (area) => area[key] === null || area[key] === "";
  return areas
    .filter((area) => `${area.area}\n${area.flags}`.toLowerCase().includes(wanted))
    .sort((a, b) => blank(a) - blank(b) || (blank(a) ? 0 : order(a[key], b[key])));
}

function drawTable() {
  const found = matching();
  const shown = found.slice(table.start, table.start + table.size);
  const cell = (area, [key, , write]) =>
    write
      ? element("td", {}, write(area[key]))
      : element("td", { className: "text" }, key === "area" ? element("button", {}, area.area) : area[key]);
  const row = (area) => element("tr", { area, onclick: () => choose(area) }, ...columns.map((c) => cell(area, c)));
  const { tHead, tBodies } = byId("area-table");
  tBodies[0].replaceChildren(...shown.map(row));
  columns.forEach(([key], k) => {
    tHead.rows[0].cells[k].ariaSort = key !== table.key ? null : table.descending ? "descending" : "ascending";
  });
  const end = table.start + shown.length;
  byId("shown").textContent = found.length
    ? `Rows ${count(table.start + 1)} to ${count(end)} of ${count(found.length)}.`
    : "No area has that name or flag.";
  byId("previous").disabled = table.start === 0;
  byId("next").disabled = end === found.length;
  byId("all").textContent = table.size === PAGE ? "Show all" : "Show fewer";
  markChosen();
}

function markChosen() {
  for (const row of byId("area-table").tBodies[0].rows) row.classList.toggle("chosen", row.area === table.chosen);
}

function facts(area) {
  if (area.links === null) return [["Flags", area.flags]];
  const upTo = (high, write) => (high === null ? "or more" : `to ${write(high)}`);
  const range = (key, write) => `${write(area[key])} (${write(area[`${key}_low`])} ${upTo(area[`${key}_high`], write)})`;
  const errors = (kind) =>
    range(`${kind}_links`, tenths) + (`true_${kind}` in area ? `; truth ${count(area[`true_${kind}`])}` : "");
  const cutoff = (name) => `weight ${tenths(area[`${name}_weight`])}, probability ${area[`${name}_probability`]}`;
  const linked = (side, records = area[`records_${side}`]) =>
    count(records) + (records ? `, ${percent(area[`linked_${side}`] / records)} linked` : "");
  const housemates = area.share_household ? `, ${brief(100 * area.share_household)}% housemates` : "";
  return [
    ...data.sides.map((side) => [recordsOf(side), linked(side)]),
    ["Pairs compared", count(area.pairs)],
    ["Class shares", `${brief(100 * area.share_match)}% matches${housemates}`],
    ["Decisions", `${count(area.links)} links, ${count(area.review)} to review`],
    ["False links, estimated", errors("false")],
    ["Missed links, estimated", errors("missed")],
    ...("population" in area ? [["Population, estimated", range("population", count)]] : []),
    ["Link cutoff", cutoff("link")],
    ["Review cutoff", cutoff("review")],
    ["EM", `${area.converged ? "converged" : "not converged"} after ${count(area.iterations)} iterations`],
    ["Flags", area.flags || "none"],
  ];
}

function levelRow(area, klass, level) {
  const { p, low, high, outlier } = estimate(area, klass, level);
  const pooled = data.pooled[klass][level];
  const at = (value) => `${100 * value}%`;
  const plot = shape(
    "svg",
    { "aria-hidden": true },
    shape("line", { x1: at(pooled), x2: at(pooled), y1: 0, y2: 14 }),
    shape("line", { class: "own", x1: at(low), x2: at(high), y1: 7, y2: 7 }),
    shape("circle", { class: "own", cx: at(p), cy: 7, r: 2.5 }),
  );
  const cells = [
    ["text level", data.levels[level].level + (outlier ? " (outlier)" : "")],
    ["", probability(p)],
    ["", `${probability(low)} to ${probability(high)}`],
    ["", probability(pooled)],
    ["plot wide", plot],
    ["weight", signed(weight((k) => estimate(area, 0, k).p, level))],
    ["weight", signed(weight((k) => data.pooled[0][k], level))],
  ];
  const tds = cells.map(([className, content]) => element("td", { className }, content));
  const row = element("tr", { className: outlier ? "outlier" : "" }, ...tds);
  row.classList.toggle("different", data.levels[level].level === "different");
  return row;
}

function drawDetail() {
  const area = table.chosen;
  const klass = Number(byId("detail-class").value);
  const outside = areas.length === 1 ? "All the records" : "Records with no area, and pairs not within one area";
  byId("detail-name").textContent = area.row === data.noArea ? outside : `Area ${area.area}`;
  byId("facts").replaceChildren(
    ...facts(area).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
  );
  byId("detail-fit").hidden = area.own < 0;
  const bodies = new Map();
  data.levels.forEach(({ field, varies }, level) => {
    if (area.own < 0 || !varies) return;
    const row = levelRow(area, klass, level);
    if (!bodies.has(field)) {
      const { fields, overall, areas: shares } = data.missing;
      const f = fields.indexOf(field);
      const note = f < 0 ? "" : `missing in ${percent(shares[f][area.row])} here, ${percent(overall[f])} overall`;
      const heading = element("th", { className: "text", colSpan: 7 }, `${field} `, element("small", {}, note));
      bodies.set(field, element("tbody", {}, element("tr", {}, heading)));
    }
    const body = bodies.get(field);
    body.insertBefore(row, body.querySelector(".different"));
  });
  const detail = byId("detail-table");
  detail.classList.toggle("unweighted", klass > 0);
  detail.replaceChildren(detail.tHead, ...bodies.values());
}

function choose(area) {
  table.chosen = area;
  markChosen();
  drawDetail();
  document.dispatchEvent(new Event("chosen"));
}

// Choose an area from elsewhere on the page, and bring its row into view.
function reveal(area) {
  byId("search").value = "";
  table.start = table.size === PAGE ? PAGE * Math.floor(matching().indexOf(area) / PAGE) : 0;
  drawTable();
  choose(area);
  byId("detail").scrollIntoView();
}

function classOptions() {
  const names = new Map([["match", "matches"], ["household", "housemates"]]);
  return data.classes.map(({ name, pass }, k) => new Option(names.get(name) ?? `other pairs: ${pass}`, k));
}

function update(change) {
  Object.assign(table, change);
  drawTable();
}

byId("area-table").tHead.rows[0].append(
  ...columns.map(([key, title, write]) => {
    const onclick = () => update({ key, descending: table.key === key ? !table.descending : !!write, start: 0 });
    return element("th", { className: write ? "" : "text" }, element("button", { onclick }, title));
  }),
);
byId("search").oninput = () => update({ start: 0 });
byId("previous").onclick = () => update({ start: table.start - PAGE });
byId("next").onclick = () => update({ start: table.start + PAGE });
byId("all").onclick = () => update({ start: 0, size: table.size === PAGE ? Infinity : PAGE });
byId("detail-class").append(...classOptions());
byId("detail-class").onchange = drawDetail;
for (const link of document.querySelectorAll("[data-area]")) {
  const name = JSON.parse(link.dataset.area);
  const area = areas.find((each) => each.area === name);
  if (!area) link.replaceWith(name);
  link.onclick = (event) => {
    event.preventDefault();
    reveal(area);
  };
}
drawTable();
choose(matching().find((area) => area.own >= 0) ?? areas[0]);
