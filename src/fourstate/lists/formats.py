"""The names of the list formats, apart from their readers so that `--help` need not load those."""

FORMATS = ("lines", "csv", "tsv", "json", "jsonl", "xlsx")
EXTENSIONS = {
    ".txt": "lines",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
