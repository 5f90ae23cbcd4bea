// The obvious way to classify a queue: parse every line of the log, and keep each id's last state.
const { readFileSync } = require("node:fs");
const [queuePath, logPath] = process.argv.slice(2);

const latest = {};
for (const text of readFileSync(logPath, "utf8").split("\n").filter(Boolean)) {
  const { id, state } = JSON.parse(text);
  latest[id] = state;
}
const counts = {};
for (const id of JSON.parse(readFileSync(queuePath, "utf8"))) {
  const state = latest[id] ?? "no trace";
  counts[state] = (counts[state] ?? 0) + 1;
}
console.log(JSON.stringify(counts));
