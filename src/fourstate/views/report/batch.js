"use strict";
// The batch's data, and what the table and the timeline share. Users' text only ever becomes a text node.

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];

const facts = JSON.parse(find("#facts").textContent);
const rows = findAll("script.rows").flatMap((block) => JSON.parse(block.textContent));
const STATES = Object.keys(facts.signs);
const [ID, STATE, STANDING, INPUT, OUTPUT, DETAIL, WORD, BARS] = Array(8).keys();
const [RUNNER, SLOT, START, LENGTH, ENDING, ATTEMPT, STEP] = Array(7).keys();

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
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
  const seconds = Math.round(ms / 1000), minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  return hours ? `${hours}h ${minutes % 60}m` : `${minutes}m ${seconds % 60}s`;
}

function describe(bar) {
  const { name, where } = facts.runners[bar[RUNNER]], state = STATES[bar[ENDING]];
  const step = bar[STEP] > 1 ? `, step ${bar[STEP]}` : "";
  const took = bar[LENGTH] < 0 ? "at an unknown time" : `${state === "running" ? "for" : "after"} ${duration(bar[LENGTH])}`;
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
