// Records reach the page only as text nodes, so nothing in a name can become markup.
"use strict";

const KEYS = { s: "match", d: "nonmatch", u: "unsure", z: "undo" };
const WORDS = { match: "same", nonmatch: "different", unsure: "unsure" };
const byId = (id) => document.getElementById(id);
let busy = false;
let view = null;
let second = false;
// The rivals of the question, which keep their keys while the reviewer turns between them.
let rivals = [];
const tab = (sessionStorage.tab ??= String(Math.random()));
const placeOf = (pair) => rivals.findIndex((rival) => rival[0] === pair[0] && rival[1] === pair[1]);

function make(tag, attributes, ...children) {
  const element = Object.assign(document.createElement(tag), attributes);
  element.append(...children);
  return element;
}

// One request at a time: a key pressed early must not answer a pair that nobody has seen.
async function ask(action, body = {}, done = "") {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  let fault = "";
  try {
    const reply = await fetch(action, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...body, tab, second, seen: view?.seen }),
      referrerPolicy: "same-origin",
    });
    if (reply.ok) show(await reply.json(), action === "view" && "pair" in body);
    fault = reply.ok ? (view.notice ?? "") : `Not done: ${await reply.text()}.`;
  } catch {
    fault = "arealink does not reply, so this may not be saved. Every earlier answer is. Start it again to go on.";
  }
  byId("error").hidden = !fault;
  byId("error").textContent = fault;
  byId("saved").textContent = fault ? "" : done;
  document.body.ariaBusy = "false";
  busy = false;
}

function cell({ state, pieces }) {
  const parts = state === "missing" ? ["–"] : pieces.map((text, k) => (k % 2 && text ? make("mark", {}, text) : text));
  return make("td", { className: state + (pieces.join("").length <= 14 ? " short" : "") }, ...parts);
}

function row(record, aside = "", ...lead) {
  const name = make("th", { scope: "row" }, ...lead, record.id);
  return make("tr", {}, name, ...record.cells.map(cell), make("th", { className: "aside" }, aside));
}

function chance(probability) {
  return probability < 0.005 ? "under 1%" : probability >= 0.995 ? "over 99%" : `${Math.round(probability * 100)}%`;
}

function rivalRow(rival) {
  if (view.audit) return row(rival);
  const aside = rival.answer ? `answered ${WORDS[rival.answer]}` : chance(rival.probability);
  const place = placeOf(rival.pair);
  const key = place >= 0 && place < 9 ? [make("kbd", {}, String(place + 1))] : [];
  const onclick = () => getSelection().isCollapsed && ask("view", { pair: rival.pair });
  return Object.assign(row(rival, aside + (rival.together ? ", in its cluster" : ""), ...key), { className: "rival", onclick });
}

function group(title, rows, more) {
  const colSpan = view.case.fields.length + 2;
  const heading = make("tr", {}, make("th", { scope: "rowgroup", colSpan }, title));
  const rest = more ? [make("tr", {}, make("th", { colSpan }, `and ${more.toLocaleString()} more`))] : [];
  return rows.length ? [make("tbody", {}, heading, ...rows, ...rest)] : [];
}

function drawCase({ fields, sides }) {
  const heads = ["id", ...fields, ""].map((name) => make("th", { scope: "col" }, name.replaceAll("_", " ")));
  const files = sides.map((side) => (view.deduplication ? "" : side.source));
  const housemate = (mate) => row(mate, mate.linked ? `likely ${mate.linked}` : "");
  byId("case").append(
    make("thead", {}, make("tr", {}, ...heads)),
    make("tbody", { id: "pair" }, ...sides.map((side, k) => row(side.record, files[k]))),
    ...sides.flatMap((s) => group(`Other candidates for ${s.record.id}`, s.rivals.map(rivalRow), s.more_rivals)),
    ...sides.flatMap((s) => group(`Living with ${s.record.id}`, s.housemates.map(housemate), s.more_housemates)),
  );
}

function about(shown) {
  if (!shown && view.audit) return "Every pair of the sample is answered. Stop arealink with Ctrl-C to see the result.";
  if (!shown && view.remaining && !second) return "The open pairs are with other reviewers.";
  if (!shown && view.second) return `${view.second.toLocaleString()} unsure or disputed pairs are left for a second look.`;
  if (!shown && view.remaining) return "No unsure or disputed pair is left. The first queue still has some.";
  if (!shown) return "No doubtful pair is left. Run arealink link into the same folder to apply the answers.";
  if (view.audit) return "Judge from the records alone. What the linkage decided is hidden, so that it cannot sway you.";
  const said = view.said.map(([purpose, who, label]) => `${WORDS[label]} (${who || purpose})`);
  return [
    shown.probability === null ? "" : `The chance is ${chance(shown.probability)}.`,
    { true: "They are in one cluster: Different splits it.", false: "They are in two clusters: Same merges them." }[shown.together],
    view.gain === null ? "" : `An answer should mend ${view.gain.toFixed(2)} errors.`,
    said.length ? `Answered before: ${said.join(", ")}.` : "",
  ].join(" ");
}

function show(next, turned) {
  view = next;
  if (!turned) rivals = view.audit || !view.case ? [] : view.case.sides.flatMap((s) => s.rivals.map((r) => r.pair));
  byId("reviewer").textContent = view.reviewer;
  byId("second").hidden = !view.second && !second;
  byId("second").textContent = second ? "Back to the first queue" : `Second look: ${view.second.toLocaleString()}`;
  document.title = byId("title").textContent = view.audit ? "arealink audit" : "arealink review";
  byId("count").textContent = `${view.answered.toLocaleString()} answered, ${view.remaining.toLocaleString()} open`;
  Object.assign(byId("progress"), { max: view.answered + view.remaining || 1, value: view.answered });
  byId("question").textContent = view.case ? "Are these two the same person?" : view.remaining || view.second ? "Nothing in this queue" : "All done";
  byId("about").textContent = about(view.case);
  byId("case").replaceChildren();
  if (view.case) drawCase(view.case);
  for (const label in WORDS) byId(label).disabled = !view.case;
  byId("undo").disabled = !view.can_undo;
  byId("keys").hidden = view.audit || !view.case;
  document.querySelector("main").scrollTop = 0;
  document.querySelector("main").focus(); // so that arrows and space scroll, and press no button again
}

// The second click of a double click would answer the next pair, unseen.
function onSingleClick(id, act) {
  byId(id).onclick = (event) => event.detail > 1 || act();
}

for (const [label, word] of Object.entries(WORDS)) {
  onSingleClick(label, () => ask("answer", { pair: view.case.pair, label }, `Saved: ${view.case.pair.join(" and ")}, ${word}`));
}
onSingleClick("undo", () => ask("undo", {}, "Undone"));
onSingleClick("second", () => busy || ((second = !second), ask("view")));

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (Object.hasOwn(KEYS, key)) byId(KEYS[key]).click();
  else if (key === "escape") ask("view");
  else if (key === "n" && rivals.length) ask("view", { pair: rivals[(placeOf(view.case.pair) + 1) % rivals.length] });
  else if (/^[1-9]$/.test(key) && rivals[key - 1]) ask("view", { pair: rivals[key - 1] });
});
ask("view");
