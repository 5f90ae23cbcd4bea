// Starts the page. A large batch's compact rows are compressed, and join the table once they are unpacked.

for (const block of findAll("dd pre")) block.replaceChildren(...inOwnDirections(block.textContent, LINE_LABEL));
for (const code of findAll(".command code")) code.replaceChildren(...withWordsIsolated(code.textContent));
showRows(fullRows);
drawTimeline();
if (find("script.compact")) unpackCompactRows().then(showRows);
