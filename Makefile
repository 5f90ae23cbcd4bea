BIN := .venv/bin

.PHONY: demo test lint soak bench bench-against clients

demo: .venv/.runtime
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 4 --dist worksteal $(PYTEST_FLAGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/.dev .venv/.sdks
	$(BIN)/pytest -m soak --timeout 7200 -s $(PYTEST_FLAGS)

# The real agent clients, against the mock API, in a network namespace that has nothing but loopback.
# Codex will not set up its sandbox under /tmp, so the tests' folders go elsewhere.
CLIENTS_FOLDER ?= /var/tmp/fourstate-clients
clients: .venv/.dev
	$(BIN)/python tests/support/agents/real_clients.py $(CLIENTS_FOLDER)
	unshare --map-root-user --net sh -c 'ip link set lo up && exec env -i PATH=$(CLIENTS_FOLDER)/bin \
		REAL_CLIENTS=$(CLIENTS_FOLDER) $(BIN)/pytest tests/executors/agent --timeout 1800 \
		--basetemp $(CLIENTS_FOLDER)/runs "$$@"' sh $(PYTEST_FLAGS)

bench: .venv/.bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ROWS)

bench-against: .venv/.bench
	$(BIN)/python -m benchmarks.against $(COMMIT) $(ROWS)

# A .venv whose Python is too old, or gone, is made anew, before make looks at what is in it.
SUITABLE := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
$(shell [ ! -f .venv/pyvenv.cfg ] || $(BIN)/python $(SUITABLE) 2>/dev/null || rm -rf .venv)

$(BIN)/python:
	@for python in $(or $(PYTHON),python3 python3.14 python3.13 python3.12 python3.11); do \
	  if "$$python" $(SUITABLE) 2>/dev/null; then "$$python" -m venv .venv; exit; fi; \
	done; \
	echo "fourstate needs Python 3.11 or later$(if $(PYTHON), and $(PYTHON) is not that)." \
	  "Install one (on macOS: brew install python), or name it: make PYTHON=/path/to/python3.12" >&2; \
	exit 1

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[$*]'
	touch $@
