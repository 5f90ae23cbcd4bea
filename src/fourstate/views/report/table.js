// The table: filtered, searched, and shown a page at a time.

const PAGE = 50;
const search = find("#search");
const body = find("tbody");
const cardTexts = new Map(findAll("details").map((card) => [card.dataset.id, card.querySelector("dl").textContent]));
let rows = [];
let matches = [];
let first = 0;
let onlyState = "";
let searchable; // each row's text in lower case, made at the first search

function showRows(all) {
  rows = all;
  searchable = undefined;
  filter();
}

const searchedWords = () => search.value.toLowerCase().split(/\s+/).filter(Boolean);

function textOf(row) {
  const texts = Object.values(row.texts ?? {});
  return [row.id, row.name, row.kind.standing, row.lastLine, ...texts, cardTexts.get(row.id)].join("\n").toLowerCase();
}

function filter() {
  const words = searchedWords();
  if (words.length) searchable ??= rows.map(textOf);
  matches = rows.filter(
    (row, at) => (!onlyState || row.kind.state === onlyState) && words.every((word) => searchable[at].includes(word)),
  );
  for (const button of findAll(".filters button")) button.ariaPressed = button.dataset.filter === onlyState;
  turnTo(0);
}

// What the page lacks, so that "no match" is not taken for more than it is.
function shortfall() {
  const gaps = [];
  const absent = facts.total - rows.length;
  if (searchedWords().length) {
    const cut = fullRows.filter((row) => row.isCut).length;
    const compact = rows.length - fullRows.length;
    if (cut) gaps.push(`the text of ${tasks(cut)} is cut short`);
    if (compact) gaps.push(`${tasks(compact)} have at most an id and a last line`);
  }
  if (absent) gaps.push(`${tasks(absent)} are left out`);
  return gaps.length ? ` In this page, ${gaps.join(", and ")}. For the rest: ${facts.export}` : "";
}

function turnTo(place) {
  first = place;
  const shown = matches.slice(first, first + PAGE);
  body.replaceChildren(...shown.map(line));
  const range = `${number(first + 1)}–${number(first + shown.length)} of ${number(matches.length)}`;
  find("#range").replaceChildren(shown.length ? range : "No task matches.", make("small", {}, shortfall()));
  // A button that is really disabled would lose the keyboard's focus.
  find("#previous").ariaDisabled = first === 0;
  find("#next").ariaDisabled = first + PAGE >= matches.length;
  find(".pager").classList.toggle("one-page", matches.length <= PAGE);
  find("table").classList.toggle("no-results", !shown.some((row) => row.kind.standing || summaryOf(row)));
  const longest = Math.max(0, ...shown.map((row) => (row.name || row.id).length));
  find("table").style.setProperty("--longest-name", `${Math.max(longest, 8) * 1.15 + 5}ch`);
}

function turnPage(button, pages) {
  if (button.ariaDisabled === "true") return;
  turnTo(first + pages * PAGE);
  find("#tasks").scrollIntoView();
  button.focus({ preventScroll: true });
}

const summaryOf = (row) => (row.lastLine || row.texts?.[facts.result] || "").slice(0, 200);

function line(row) {
  const last = row.bars.at(-1);
  const begun = row.bars.find((bar) => bar[ATTEMPT] === last[ATTEMPT]);
  const took = last && last[LENGTH] >= 0 ? duration(last[START] + last[LENGTH] - begun[START]) : "";
  const name = make("bdi", {}, (row.name || row.id).slice(0, 400));
  const button = make("button", { type: "button", ariaExpanded: "false" }, name);
  const summary = summaryOf(row);
  const standing = summary.startsWith(row.kind.standing) ? "" : row.kind.standing;
  const element = make(
    "tr",
    { className: "task" },
    make("td", {}, button),
    make("td", {}, badge(row.kind.state)),
    make("td", { className: "figure" }, last ? clock(begun[START]).slice(5, 19) : ""),
    make("td", { className: "figure" }, took),
    make("td", { className: "result" }, make("div", {}, make("em", {}, standing), make("span", { dir: "auto" }, summary))),
  );
  if (find("#cost")) element.lastChild.before(make("td", { className: "figure" }, row.cost));
  element.onclick = () => {
    const opening = button.ariaExpanded === "false";
    button.ariaExpanded = opening;
    if (opening) element.after(opened(row));
    else element.nextElementSibling.remove();
  };
  return element;
}

function opened(row) {
  const parts = {
    Id: (row.name || row.id.length > 24) && row.id,
    Standing: row.kind.standing,
    Reason: !row.texts?.Decisions?.endsWith(row.lastLine) && row.lastLine,
    ...row.texts,
    Attempts: row.bars.map(describe).join("\n"),
  };
  const list = make("dl");
  for (const [title, text] of Object.entries(parts)) {
    if (!text) continue;
    const label = title === "Input" ? LINE_LABEL : undefined;
    list.append(make("dt", {}, title), make("dd", {}, make("pre", { tabIndex: 0 }, ...inOwnDirections(text, label))));
  }
  const cell = make("td", { colSpan: findAll("th").filter((heading) => heading.offsetWidth).length || 1 }, list);
  if (row.isCut || !row.texts) cell.append(make("p", { className: "hint" }, "The page holds only part of this task's text."));
  for (const [label, pattern] of Object.entries(row.kind.commands)) {
    cell.append(command(label, pattern.split("\0").join(row.word || row.id)));
  }
  return make("tr", { className: "opened" }, cell);
}

function command(label, text) {
  const copy = make("button", { type: "button", ariaLabel: `Copy: ${label}` }, "Copy");
  copy.dataset.copy = "";
  const code = make("code", {}, ...withWordsIsolated(text));
  return make("div", { className: "command" }, make("span", {}, label), code, copy);
}

function reveal(row) {
  onlyState = "";
  search.value = "";
  filter();
  const index = rows.indexOf(row);
  turnTo(index - (index % PAGE));
  const button = body.children[index % PAGE].querySelector("button");
  button.click();
  button.focus({ preventScroll: true });
  button.scrollIntoView();
}

for (const control of findAll("[data-filter]")) {
  control.onclick = () => {
    onlyState = control.dataset.filter;
    if (control.href) search.value = control.dataset.search ?? "";
    filter();
  };
}
search.oninput = filter;
find("#previous").onclick = ({ target }) => turnPage(target, -1);
find("#next").onclick = ({ target }) => turnPage(target, 1);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
