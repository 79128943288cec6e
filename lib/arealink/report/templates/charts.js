// The charts. Vega interprets its expressions, since the page's policy forbids eval.

const CROWD = 900; // about a point for each pixel of a chart's width

function tooltip(_handler, event, _item, values) {
  const tip = byId("tip");
  tip.hidden = !values;
  if (!values) return;
  tip.textContent = Object.entries(values).map((entry) => entry.join(": ")).join("\n");
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

function parameterData() {
  const [klass, level] = ["class", "level"].map((id) => Number(byId(id).value));
  const rows = areas
    .filter((area) => area.own >= 0)
    .map((area) => {
      const own = estimate(area, klass, level);
      const kind = area === table.chosen ? "Chosen" : own.outlier ? "Outlier" : "Area";
      return { ...own, kind, area: area.area, row: area.row };
    })
    .sort((a, b) => a.p - b.p);
  rows.forEach((row, k) => (row.rank = k + 1));
  const step = Math.ceil(rows.length / CROWD);
  const drawn = rows.filter((row, k) => row.kind !== "Area" || k % step === 0 || k === rows.length - 1);
  drawn.sort((a, b) => (a.kind === "Chosen") - (b.kind === "Chosen")); // last, so on top
  byId("thinned").textContent = step > 1 ? `One area in ${step} is drawn, and every outlier.` : "";
  const p = data.pooled[klass][level];
  return { rows: drawn, pool: [{ p, label: `Pooled: ${probability(p)}` }] };
}

function rateData() {
  const rows = areas
    .filter((area) => area.link_rate !== null)
    .map((area) => ({ area: area.area, row: area.row, rate: area.link_rate, records: area[`records_${data.rateSide}`] }));
  const sum = (term) => rows.reduce((total, row) => total + term(row), 0);
  return { rows, pool: [{ rate: sum((row) => row.rate * row.records) / sum((row) => row.records) }] };
}

async function draw(name, datasets) {
  const renderer = name === "rates" && datasets.rows.length > CROWD ? "canvas" : "svg";
  const options = { ast: true, actions: false, defaultStyle: false, renderer, tooltip };
  const { view } = await vegaEmbed(byId(`chart-${name}`), { ...data.charts[name], datasets }, options);
  view.addEventListener("click", (_, item) => item?.datum?.row >= 0 && reveal(areas[item.datum.row]));
  return view;
}

async function drawVariation() {
  const groups = new Map();
  data.levels.forEach(({ field, level, varies }, k) => {
    if (!varies) return;
    if (!groups.has(field)) groups.set(field, element("optgroup", { label: field }));
    groups.get(field).append(new Option(`${field}: ${level}`, k));
  });
  byId("class").append(...classOptions());
  byId("level").append(...groups.values());
  const links = document.querySelectorAll("[data-level]");
  byId("level").value = links[0].dataset.level;
  const view = await draw("variation", parameterData());
  const redraw = () => {
    const { rows, pool } = parameterData();
    view.data("rows", rows).data("pool", pool).resize().runAsync();
  };
  byId("class").onchange = byId("level").onchange = redraw;
  document.addEventListener("chosen", redraw);
  for (const link of links) {
    link.onclick = (event) => {
      event.preventDefault();
      [byId("class").value, byId("level").value] = [0, link.dataset.level];
      redraw();
    };
  }
}

(async () => {
  for (const [name, spec] of Object.entries(data.charts)) {
    if (!spec) continue;
    await new Promise((resume) => setTimeout(resume)); // lets the page paint and answer between charts
    await (name === "variation" ? drawVariation() : draw(name, name === "rates" ? rateData() : {}));
  }
  if (openedAt && !location.hash) byId("detail").scrollIntoView(); // only now, since the charts above have pushed it down
  document.body.dataset.drawn = Math.round(performance.now());
})();
