// The map of the areas, if the report was given their boundaries.

const SHADES = ["#e3eef9", "#b3cfec", "#7fa9d8", "#447fc0", "#1a4c86"];

function measures() {
  const share = (key) => (area) => (area.links ? area[key] / area.links : null);
  const parameter = (level) => (area) => (area.own < 0 ? null : estimate(area, 0, level).p);
  return [
    ["Share linked", (area) => area.link_rate, percent],
    ["False links, estimated, for each link", share("false_links"), (value) => brief(value)],
    ["Missed links, estimated, for each link", share("missed_links"), (value) => brief(value)],
    ["Pairs to review, for each link", share("review"), (value) => brief(value)],
    ...data.levels.flatMap(({ field, level, varies }, k) =>
      varies ? [[`Among matches, ${field}: ${level}`, parameter(k), probability]] : [],
    ),
  ];
}

function drawMap({ size, shapes }) {
  const choices = measures();
  const paths = shapes.map(([d, row]) => Object.assign(shape("path", { d }, shape("title", {})), { area: areas[row] }));
  byId("shade").append(...choices.map(([name], k) => new Option(name, k)));
  byId("outlines").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  byId("outlines").append(...paths);
  byId("outlines").onclick = ({ target }) => target.area && reveal(target.area);
  byId("shade").onchange = () => {
    const [, measure, write] = choices[byId("shade").value];
    const values = paths.map(({ area }) => (area ? measure(area) : null));
    const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
    const starts = [...new Set(sorted.length ? SHADES.map((_, k) => sorted[Math.floor((k * sorted.length) / 5)]) : [])];
    paths.forEach((path, k) => {
      const missing = values[k] === null;
      path.setAttribute("fill", missing ? "#d8d8d8" : SHADES[starts.findLastIndex((start) => start <= values[k])]);
      const figure = missing ? path.area?.flags || "no figure" : write(values[k]);
      path.firstChild.textContent = path.area ? `${path.area.area}: ${figure}` : "Not an area of this run";
    });
    const key = (fill, text) =>
      element("span", {}, shape("svg", { width: 14, height: 12 }, shape("rect", { width: 12, height: 12, fill })), ` ${text}`);
    const keys = starts.map((start, k) => key(SHADES[k], `from ${write(start)}`));
    byId("legend").replaceChildren(...keys, key("#d8d8d8", "withheld, or no figure"));
  };
  byId("shade").onchange();
}

if (data.map) drawMap(data.map);
