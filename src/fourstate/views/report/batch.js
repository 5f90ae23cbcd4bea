"use strict";
// The batch's data, and what the table and the timeline share. Users' text only ever becomes a text node.

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];

const facts = JSON.parse(find("#facts").textContent);
const STATES = Object.keys(facts.signs);
const [RUNNER, SLOT, START, LENGTH, ENDING, ATTEMPT, STEP] = Array(7).keys(); // the places in a bar

// The fields of rows.py's Row, in its order.
function asRow([id, kind, lastLine = "", word = "", texts = null, bars = [], name = "", isCut = false, cost = ""]) {
  return { id, kind: facts.kinds[kind], lastLine, word, texts, bars, name, isCut, cost };
}

const fullRows = findAll("script.rows").flatMap((block) => JSON.parse(block.textContent).map(asRow));

// All rows. They are in list order if every task has a compact row; otherwise those that have only a full one go last.
async function unpackCompactRows() {
  const unplaced = new Map(fullRows.map((row) => [row.id, row]));
  const all = [];
  for (const block of findAll("script.compact")) {
    const bytes = Uint8Array.from(atob(block.textContent), (character) => character.charCodeAt(0));
    const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    for (const fields of await new Response(inflated).json()) {
      all.push(unplaced.get(fields[0]) ?? asRow(fields));
      unplaced.delete(fields[0]);
    }
  }
  return all.concat([...unplaced.values()]);
}

const number = (count) => count.toLocaleString("en");
const tasks = (count) => (count === 1 ? "1 task" : `${number(count)} tasks`);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
const LINE_LABEL = /^(\s*│ |[^:]{1,40}: )?/; // what we put before a line of a user's text

// Each line runs in its own direction, whatever `label` we put before it.
function inOwnDirections(text, label = /^/) {
  if (!RIGHT_TO_LEFT.test(text)) return [text];
  const nodes = new DocumentFragment();
  for (const line of text.split(/(?<=\n)/)) {
    const [ours] = line.match(label);
    nodes.append(ours, ours ? make("bdi", {}, line.slice(ours.length)) : line);
  }
  return [nodes];
}

// A command reads from left to right, even with a quoted word in it that does not.
function withWordsIsolated(text) {
  return text.split(/('[^']*')/).map((part) => (RIGHT_TO_LEFT.test(part) ? make("bdi", {}, part) : part));
}

function badge(state) {
  const element = make("span", { className: "badge" }, make("i", { ariaHidden: "true" }, facts.signs[state]), state);
  element.dataset.state = state;
  return element;
}

const zoneAt = (at) => (facts.zones.findLast(([since]) => since <= at) ?? facts.zones[0])[1];

// "2027-01-31 07:00:00.000", on the clock of the host that made the report.
const clock = (at) => new Date(facts.origin + at + zoneAt(at)).toISOString().replace("T", " ").slice(0, 23);

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  return hours ? `${hours}h ${minutes % 60}m` : `${minutes}m ${seconds % 60}s`;
}

function describe(bar) {
  const { name, where } = facts.runners[bar[RUNNER]];
  const state = STATES[bar[ENDING]];
  const step = bar[STEP] > 1 ? `, step ${bar[STEP]}` : "";
  const preposition = state === "running" ? "for" : "after";
  const took = bar[LENGTH] < 0 ? "at an unknown time" : `${preposition} ${duration(bar[LENGTH])}`;
  const place = `${name}, slot ${bar[SLOT] + 1}${where && `, ${where}`}`;
  return `${clock(bar[START]).slice(0, 19)}  attempt ${bar[ATTEMPT]}${step}: ${state} ${took} (${place})`;
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // a page served over plain HTTP has no clipboard
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
