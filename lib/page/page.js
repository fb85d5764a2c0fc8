// The data: a row is [text, place, number], where a place stands for a source line and 0 for none.
// `files` and `stages` are lists of {name, rows}; `ptx` and `sass` are rows, both numbered by PTX
// line. The user's text is shown only through textContent.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const TEXT = 0, PLACE = 1, NUMBER = 2;
const ROW_HEIGHT = 18, ROWS_ABOVE = 3, SCREENFUL = 16;

// `ptxLine` is set by a pick in PTX or SASS, which are tied more closely than by their source line.
let picked = { place: 0, ptxLine: 0, row: null };

function element(tag, className, text = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text;
  return made;
}

function countBy(rows) {
  const counts = new Map();
  for (const row of rows) counts.set(row[PLACE], (counts.get(row[PLACE]) ?? 0) + 1);
  counts.delete(0);
  return counts;
}

const instructionCounts = countBy(data.sass);
const faults = new Map();
for (const { name, place, cost, ideal } of data.faults)
  faults.set(place, [...(faults.get(place) ?? []), `${name} ${+(cost / ideal).toFixed(2)}x`]);

const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const sourceLines = new Map();
for (const [view, file] of data.files.entries()) {
  file.rows.sort((a, b) => a[NUMBER] - b[NUMBER]);
  for (const row of file.rows)
    if (row[PLACE])
      sourceLines.set(row[PLACE], { view, label: `${baseName(file.name)}:${row[NUMBER]}` });
}

// The panes are narrow.
for (const { rows } of data.stages)
  for (const row of rows) row[TEXT] = row[TEXT].replace(/^( *)\1/, "$1");
for (const row of data.sass) row[TEXT] = row[TEXT].replace(/^\s*\/\*(\w+)\*\/\s*/, "$1  ");
for (const row of data.ptx) row[TEXT] = row[TEXT].replace(/ ?\t/g, (tab, at) => (at ? " " : "  "));

// Of ascending row numbers, the first of the screenful that holds the most.
function densest(indices) {
  let best = 0, most = 0;
  for (let first = 0, end = 0; first < indices.length; ++first) {
    while (indices[end] < indices[first] + SCREENFUL) ++end;
    if (end - first > most) [best, most] = [first, end - first];
  }
  return indices[best];
}

// One column. Only the rows in sight are in the document, so that its length costs nothing.
class Pane {
  constructor(id, title, views, view = 0) {
    const root = document.getElementById("pane").content.firstElementChild.cloneNode(true);
    root.id = id;
    for (const name of ["title", "count", "scroller", "sheet", "previous", "next"])
      this[name] = root.querySelector(`.${name}`);
    this.shown = root.querySelector(".rows");
    this.strip = root.querySelector("canvas");
    this.menu = root.querySelector("select");
    this.views = views.length ? views : [{ name: "", rows: [] }];
    this.isSource = id === "source";
    this.isCode = id === "ptx" || id === "sass";
    this.title.textContent = title;
    this.title.title = "Click to widen or narrow";
    this.title.onclick = () => root.classList.toggle("wide");
    this.menu.hidden = this.isCode;
    this.menu.ariaLabel = title;
    for (const { name } of this.views)
      this.menu.append(Object.assign(new Option(baseName(name)), { title: name }));
    this.menu.onchange = () => {
      this.show(this.menu.selectedIndex);
      this.light(true);
    };
    this.previous.onclick = () => this.step(-1);
    this.next.onclick = () => this.step(1);
    this.scroller.onscroll = () => this.draw();
    this.scroller.onfocus = () => (Pane.searched = this);
    this.scroller.onkeydown = (event) => this.press(event);
    this.shown.onclick = (event) => {
      const index = [...this.shown.children].indexOf(event.target.closest(".row"));
      if (index >= 0 && getSelection().isCollapsed) this.pick(this.first + index);
    };
    document.querySelector("main").append(root);
    this.show(view);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  show(view) {
    this.menu.selectedIndex = view;
    this.rows = this.views[view].rows;
    const longest = (measure) => this.rows.reduce((most, row) => Math.max(most, measure(row)), 0);
    this.digits = String(longest((row) => row[NUMBER])).length + 2;
    this.sheet.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.sheet.style.width = `${this.digits + longest((row) => row[TEXT].length) + 2}ch`;
    this.cursor = -1;
  }

  isLit(row) {
    return picked.place !== 0 && row[PLACE] === picked.place;
  }

  isPicked(row) {
    if (this.isCode && picked.ptxLine) return row[NUMBER] === picked.ptxLine;
    return row === picked.row || (this.isSource && this.isLit(row));
  }

  draw() {
    this.first = Math.floor(this.scroller.scrollTop / ROW_HEIGHT);
    const count = Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + 1;
    this.shown.style.transform = `translateY(${this.first * ROW_HEIGHT}px)`;
    const rows = this.rows.slice(this.first, this.first + count);
    this.shown.replaceChildren(...rows.map((row) => this.drawRow(row)));
  }

  drawRow(row) {
    const drawn = element("div", "row");
    const number = element("span", "number", row[NUMBER] || "");
    number.style.width = `${this.digits}ch`;
    drawn.append(number, element("span", "text", row[TEXT]));
    drawn.classList.toggle("placed", row[PLACE] !== 0);
    drawn.classList.toggle("lit", this.isLit(row));
    drawn.classList.toggle("picked", this.isPicked(row));
    if (this.isSource && row[PLACE] && faults.has(row[PLACE])) {
      drawn.classList.add("faulty");
      drawn.append(element("span", "note", faults.get(row[PLACE]).join(", ")));
    }
    return drawn;
  }

  // Leaves `margin` rows in sight from this one down.
  reveal(index, margin = 1) {
    this.cursor = index;
    const above = index * ROW_HEIGHT - this.scroller.scrollTop;
    if (above < 0 || above > this.scroller.clientHeight - margin * ROW_HEIGHT)
      this.scroller.scrollTop = (index - ROWS_ABOVE) * ROW_HEIGHT;
    this.draw();
  }

  // Follows a new pick.
  light(scrolls) {
    const lit = [...this.rows.keys()].filter((index) => this.isLit(this.rows[index]));
    this.runs = lit.filter((index, i) => lit[i - 1] !== index - 1);
    this.count.textContent = picked.place ? `${lit.length} lit` : "";
    this.previous.disabled = this.next.disabled = !lit.length;
    const pen = this.strip.getContext("2d");
    pen.clearRect(0, 0, 1, this.strip.height);
    pen.fillStyle = getComputedStyle(this.strip).getPropertyValue("--mark");
    for (const y of new Set(lit.map((i) => Math.floor((i / this.rows.length) * this.strip.height))))
      pen.fillRect(0, y, 1, Math.max(2, this.strip.height / this.rows.length));
    const exact = this.rows.findLastIndex((row) => this.isPicked(row));
    if (scrolls && exact >= 0) this.reveal(exact);
    else if (scrolls && lit.length) this.reveal(densest(lit), Math.min(lit.length, SCREENFUL));
    else this.draw();
  }

  // Scrolls to the next run of lit rows, or the one before.
  step(direction) {
    const runs = direction > 0 ? this.runs : this.runs.toReversed();
    this.cursor = runs.find((index) => (index - this.cursor) * direction > 0) ?? runs[0];
    this.scroller.scrollTop = (this.cursor - ROWS_ABOVE) * ROW_HEIGHT;
  }

  pick(index) {
    const row = this.rows[index];
    pick({ place: row[PLACE], ptxLine: this.isCode ? row[NUMBER] : 0, row }, this);
    this.reveal(index);
  }

  press(event) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    if (this.rows[this.cursor + direction]) this.pick(this.cursor + direction);
  }

  find(text) {
    const has = (row) => row[TEXT].toLowerCase().includes(text.toLowerCase());
    const later = this.rows.findIndex((row, index) => index > this.cursor && has(row));
    const index = later >= 0 ? later : this.rows.findIndex(has);
    if (index >= 0) this.pick(index);
    return index >= 0;
  }
}

function busiestFile() {
  const weigh = (sum, row) => sum + (instructionCounts.get(row[PLACE]) ?? 0);
  const weights = data.files.map((file) => file.rows.reduce(weigh, 0));
  return weights.reduce((best, weight, index) => (weight > weights[best] ? index : best), 0);
}

function stageNamed(name) {
  return data.stages.findIndex((stage) => stage.name === name);
}

const source = new Pane("source", "Source", data.files, busiestFile());
const stage = new Pane("stage", "Stage", data.stages, Math.max(0, stageNamed("explicit")));
const panes = [
  source,
  stage,
  new Pane("ptx", "PTX", [{ name: "PTX", rows: data.ptx }]),
  new Pane("sass", "SASS", [{ name: "SASS", rows: data.sass }]),
];
Pane.searched = source;

// The report quotes a source line as "name:line", after two spaces, and may have ' for ".
const plain = (label) => label.trim().replaceAll('"', "'");
const placesByLabel = new Map([...sourceLines].map(([place, { label }]) => [plain(label), place]));
const reportRows = data.report.split("\n").map((text) => {
  const place = text.split("  ").map((part) => placesByLabel.get(plain(part))).find(Boolean) ?? 0;
  const drawn = element("div", place ? "row placed" : "row", text);
  drawn.classList.toggle("faulty", /BANK CONFLICTS|UNCOALESCED|SPILLS/.test(text));
  if (place) drawn.onclick = () => pick({ place, ptxLine: 0, row: null }, "report");
  document.querySelector("#report .scroller").append(drawn);
  return { place, drawn };
});

// A picture holds only numbers and words of tirx's own.
const figures = data.layouts.map(({ name, type, svg, places }) => {
  const drawn = element("figure", "");
  const caption = element("figcaption", "", type);
  caption.prepend(element("b", "", name));
  const picture = svg && new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  drawn.append(caption, picture || "The page has too many pictures; tirx-layout draws this one.");
  document.querySelector("#layouts .scroller").append(drawn);
  return { places, drawn };
});

function showLayouts() {
  const used = figures.filter(({ places }) => picked.place && places.includes(picked.place));
  for (const figure of figures) figure.drawn.hidden = used.length > 0 && !used.includes(figure);
  document.querySelector("#layouts h2").textContent = used.length
    ? `Layouts of this line (${used.length} of ${figures.length})`
    : `Layouts (${figures.length})`;
}

function showReport(scrolls) {
  for (const { place, drawn } of reportRows)
    drawn.classList.toggle("lit", place !== 0 && place === picked.place);
  const scroller = document.querySelector("#report .scroller");
  const first = scroller.querySelector(".lit.faulty") ?? scroller.querySelector(".lit");
  if (scrolls && first)
    scroller.scrollTop = first.offsetTop - scroller.offsetTop - scroller.clientHeight / 2;
}

function say(text) {
  document.getElementById("status").textContent = text;
}

// `origin` is where the reader picked, which keeps its scroll position.
function pick(choice, origin) {
  picked = choice;
  const line = sourceLines.get(picked.place);
  if (line && line.view !== source.menu.selectedIndex) source.show(line.view);
  for (const pane of panes) pane.light(pane !== origin);
  showReport(origin !== "report");
  showLayouts();
  if (!line) return say("No code is tied to this line.");
  const count = instructionCounts.get(picked.place) ?? 0;
  const size = `${line.label} became ${count} SASS instruction${count === 1 ? "" : "s"}`;
  say([size, ...(faults.get(picked.place) ?? [])].join("; "));
}

// An address may end in #line=12&stage=placed.
function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  if (stageNamed(asked.get("stage")) >= 0) stage.show(stageNamed(asked.get("stage")));
  const index = source.rows.findIndex((row) => String(row[NUMBER]) === asked.get("line"));
  if (index >= 0) source.pick(index);
  else for (const pane of panes) pane.light(true);
}

// The search starts in the pane that was used last, and goes on to the others.
document.getElementById("find").onkeydown = ({ key, target }) => {
  if (key !== "Enter" || !target.value) return;
  const found = [Pane.searched, ...panes].find((pane) => pane.find(target.value));
  if (!found) say(`No pane has "${target.value}".`);
};

document.title = document.querySelector("h1").textContent = `${data.name} for ${data.arch}`;
showLayouts();
followAddress();
addEventListener("hashchange", followAddress);
