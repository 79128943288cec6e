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
const table = { key: "area", descending: false, start: 0, size: PAGE, chosen: null, note: null };
const alphabet = new Intl.Collator("en", { numeric: true });

// The areas' names are in plain letters, so what is typed loses its accents too.
const LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i" };
const plain = (text) => text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "").replace(/./gu, (c) => LETTERS[c] ?? c);

function matching() {
  const wanted = plain(byId("search").value.trim());
  const noted = table.note === null ? null : new Set(data.notes[table.note][1]);
  const { key, descending } = table;
  const order = (a, b) => (typeof a === "string" ? alphabet.compare(a, b) : a - b) * (descending ? -1 : 1);
  const blank = (area) => area[key] === null || area[key] === "";
  return areas
    .filter((area) => plain(`${area.area}\n${area.flags}`).includes(wanted) && (noted?.has(area.area) ?? true))
    .sort((a, b) => blank(a) - blank(b) || (blank(a) ? 0 : order(a[key], b[key])));
}

// The last row may have no records, and only the pairs that cross areas. Their links count in their records' areas.
const onlyPairs = (area) => area.row === data.noArea && data.sides.every((side) => area[`records_${side}`] === 0);

function drawTable() {
  const found = matching();
  const shown = found.slice(table.start, table.start + table.size);
  const cell = (area, [key, , write]) =>
    write
      ? element("td", {}, write(onlyPairs(area) && key !== "pairs" ? null : area[key]))
      : element("td", { className: "text" }, key === "area" ? element("button", {}, area.area) : area[key]);
  const row = (area) => element("tr", { area, onclick: () => openArea(area, "nearest") }, ...columns.map((c) => cell(area, c)));
  const { tHead, tBodies } = byId("area-table");
  tBodies[0].replaceChildren(...shown.map(row));
  columns.forEach(([key], k) => {
    tHead.rows[0].cells[k].ariaSort = key !== table.key ? null : table.descending ? "descending" : "ascending";
  });
  const end = table.start + shown.length;
  const typed = byId("search").value.trim();
  const filters = [
    ...(typed ? [` Only the areas that match “${typed}”, of ${count(areas.length)}.`] : []),
    ...(table.note === null ? [] : [` Only the ${data.notes[table.note][0]}.`]),
  ];
  byId("shown").textContent = found.length
    ? `Rows ${count(table.start + 1)} to ${count(end)} of ${count(found.length)}.${filters.join("")}`
    : "No area has that name or flag.";
  byId("unfilter").hidden = !filters.length;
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
  const crossing = area.row === data.noArea && areas.length > 1;
  const elsewhere = ["Links across areas", "count in the area of their first record, and not here"];
  if (onlyPairs(area)) return [["Pairs compared", count(area.pairs)], elsewhere];
  const upTo = (high, write) => (high === null ? "or more" : `to ${write(high)}`);
  const range = (key, write) => `${write(area[key])} (${write(area[`${key}_low`])} ${upTo(area[`${key}_high`], write)})`;
  const errors = (kind) =>
    range(`${kind}_links`, tenths) + (`true_${kind}` in area ? `; truth ${count(area[`true_${kind}`])}` : "");
  const cutoff = (name) => `weight ${tenths(area[`${name}_weight`])}, probability ${area[`${name}_probability`]}`;
  const linked = (side, records = area[`records_${side}`]) =>
    count(records) + (records ? `, ${percent(area[`linked_${side}`] / records)} linked` : "");
  const housemates = area.share_household ? `, ${brief(100 * area.share_household)}% housemates` : "";
  const steps = `${count(area.iterations)} iteration${area.iterations === 1 ? "" : "s"}`;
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
    ...(crossing ? [elsewhere] : []),
    ["EM", !area.iterations ? "not fitted here" : `${area.converged ? "converged" : "not converged"} after ${steps}`],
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

function drawWeights(area) {
  const counts = data.weights?.areas[area.row];
  const most = counts ? Math.max(...counts.flat()) : 0;
  byId("detail-weights").hidden = !most;
  const marks = (most ? data.weights.from : []).flatMap((from, k) => [
    ...["for", "against"].map((kind, side) => {
      const height = 108 * Math.sqrt(counts[side][k] / most);
      const title = shape("title", {}, count(counts[side][k]));
      return shape("rect", { class: kind, x: 60 * k + 4 + 26 * side, y: 110 - height, width: 26, height }, title);
    }),
    shape("text", { x: 60 * k, y: 126 }, k ? count(from) : ""),
  ]);
  byId("detail-weights").firstChild.replaceChildren(...marks);
}

function drawDetail() {
  const area = table.chosen;
  const klass = Number(byId("detail-class").value);
  const outside = areas.length === 1 ? "All the records" : "Records with no area, and pairs not within one area";
  byId("detail-name").textContent = area.row === data.noArea ? outside : `Area ${area.area}`;
  byId("facts").replaceChildren(
    ...facts(area).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
  );
  drawWeights(area);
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

// The address holds the search, the sort and the chosen area, so that a reload, a shared link and Back all work.
function remember(how) {
  const { key, descending, note, chosen } = table;
  const state = { area: chosen.area, find: byId("search").value, sort: (descending ? "-" : "") + key, note: note ?? "" };
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value !== ""));
  if (location.protocol !== "about:") history[how](null, "", `?${query}`); // a notebook's frame has no address
}

function recall() {
  const query = new URLSearchParams(location.search);
  const sort = query.get("sort") ?? "area";
  const key = columns.find(([key]) => key === sort.replace(/^-/, ""))?.[0] ?? "area";
  byId("search").value = query.get("find") ?? "";
  const note = /^\d+$/.test(query.get("note")) && data.notes[query.get("note")] ? Number(query.get("note")) : null;
  Object.assign(table, { key, descending: sort.startsWith("-"), note });
  const named = areas.find((area) => area.area === query.get("area"));
  const area = named ?? matching().find((each) => each.own >= 0) ?? areas[0];
  turnTo(area);
  choose(area);
  return named;
}

function turnTo(area) {
  table.start = table.size === PAGE ? PAGE * Math.floor(Math.max(matching().indexOf(area), 0) / PAGE) : 0;
  drawTable();
}

function openArea(area, block) {
  choose(area);
  remember("pushState");
  byId(block === "nearest" ? "facts" : "detail").scrollIntoView({ block });
}

// Choose an area from elsewhere on the page, and bring it into view.
function reveal(area) {
  [byId("search").value, table.note] = ["", null];
  turnTo(area);
  openArea(area, "start");
}

function classOptions() {
  const names = new Map([["match", "matches"], ["household", "housemates"]]);
  return data.classes.map(({ name, pass }, k) => new Option(names.get(name) ?? `other pairs: ${pass}`, k));
}

function update(change, how = "replaceState") {
  Object.assign(table, change);
  drawTable();
  remember(how);
}

byId("area-table").tHead.rows[0].append(
  ...columns.map(([key, title, write]) => {
    const onclick = () => update({ key, descending: table.key === key ? !table.descending : !!write, start: 0 }, "pushState");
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
function filterBy(note) {
  byId("search").value = "";
  update({ note, start: 0 }, "pushState");
  byId("search").scrollIntoView();
}
for (const link of document.querySelectorAll("[data-note]")) {
  link.onclick = (event) => {
    event.preventDefault();
    filterBy(Number(link.dataset.note));
  };
}
byId("unfilter").onclick = () => filterBy(null);
addEventListener("popstate", recall);
const openedAt = recall();
