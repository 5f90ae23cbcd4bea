// The table: filtered, searched, and shown a page at a time.

const PAGE = 50;
const search = find("#search"), body = find("tbody");
let onlyState = "", matches = rows, first = 0, searchable;

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean), state = STATES.indexOf(onlyState);
  if (words.length) {
    searchable ??= rows.map((row) => [row[ID], ...row.slice(STANDING, WORD)].join("\n").toLowerCase());
  }
  matches = rows.filter(
    (row, at) => (state < 0 || row[STATE] === state) && words.every((word) => searchable[at].includes(word)),
  );
  for (const button of findAll(".filters button")) button.ariaPressed = button.dataset.filter === onlyState;
  turnTo(0);
}

function turnTo(place) {
  first = place;
  const shown = matches.slice(first, first + PAGE), number = (count) => count.toLocaleString("en");
  body.replaceChildren(...shown.map(line));
  find("#range").textContent = shown.length
    ? `${number(first + 1)}–${number(first + shown.length)} of ${number(matches.length)}`
    : "No task matches.";
  find("#previous").disabled = first === 0;
  find("#next").disabled = first + PAGE >= matches.length;
}

function line(row) {
  const last = row[BARS].at(-1), steps = row[BARS].filter((bar) => bar[ATTEMPT] === last[ATTEMPT]);
  const took = last && last[LENGTH] >= 0 ? duration(last[START] + last[LENGTH] - steps[0][START]) : "";
  const button = make("button", { type: "button", ariaExpanded: "false" }, row[ID]);
  const cells = [
    [button],
    [badge(STATES[row[STATE]])],
    [last ? clock(steps[0][START]).slice(5, 19) : ""],
    [took],
    [make("em", {}, row[STANDING]), (row[DETAIL] || row[OUTPUT]).slice(0, 200)],
  ];
  const element = make("tr", { className: "task" }, ...cells.map((cell) => make("td", {}, ...cell)));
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
    Id: row[ID].length > 24 && row[ID],
    Standing: row[STANDING],
    Input: row[INPUT],
    Attempts: row[BARS].map(describe).join("\n"),
    [find("#result").textContent]: row[OUTPUT],
    "Last line": row[DETAIL],
  };
  const list = Object.entries(parts)
    .filter(([, text]) => text)
    .flatMap(([title, text]) => [make("dt", {}, title), make("dd", {}, make("pre", {}, text))]);
  const [before, after] = facts.show[+row[ID].startsWith("-")];
  const copy = make("button", { type: "button" }, "Copy");
  copy.dataset.copy = "";
  const code = make("code", {}, before + (row[WORD] || row[ID]) + after);
  const command = make("div", { className: "command" }, make("span", {}, "To see all of it"), code, copy);
  return make("tr", { className: "opened" }, make("td", { colSpan: 5 }, make("dl", {}, ...list), command));
}

function reveal(index) {
  onlyState = search.value = "";
  filter();
  turnTo(index - (index % PAGE));
  const button = body.children[index % PAGE].querySelector("button");
  button.click();
  button.focus();
}

for (const control of findAll("[data-filter]")) {
  control.onclick = () => {
    onlyState = control.dataset.filter;
    if (control.href) search.value = control.dataset.search ?? "";
    filter();
  };
}
search.oninput = filter;
find("#previous").onclick = () => turnTo(first - PAGE);
find("#next").onclick = () => turnTo(first + PAGE);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
filter();
