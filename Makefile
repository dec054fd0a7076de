PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
NEWEST := .venv/newest
# More workers than cores, because many tests wait for a clock or a server.
WORKERS ?= 4
PARALLEL := --numprocesses $(WORKERS) --dist loadfile
QUICK := not own_engine and not scheduler and not browser

.PHONY: demo test test-own-engines test-compatibility test-newest-python test-browser test-schedulers soak lint bench

demo: $(READY)
	$(BIN)/occupancy demo $(ARGS)

test: $(READY)
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-own-engines: $(READY)
	$(BIN)/pytest $(PARALLEL) -m own_engine $(ARGS)

test-compatibility: $(READY)
	OCCUPANCY_TEST_OPENSEARCH=2.19 $(BIN)/pytest $(PARALLEL) -m 'compatibility and $(QUICK)' $(ARGS)

test-newest-python: $(NEWEST)/.ready
	$(NEWEST)/bin/python -m pytest $(PARALLEL) -m 'not engine and $(QUICK)' $(ARGS)

# These two install Debian packages, so they need root.
test-browser: $(READY)
	{ command -v chromedriver && command -v pdftotext; } >/dev/null || \
		{ apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium chromium-driver poppler-utils; }
	$(BIN)/pytest -m browser $(ARGS)

test-schedulers: $(READY)
	for script in tests/schedulers/install-*.sh; do bash $$script || exit; done
	$(BIN)/pytest -m scheduler $(ARGS)

soak: $(READY)
	$(BIN)/python -m tests.soak $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python -m benchmarks.rollup $(ARGS)

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable .
	$(BIN)/python -m compileall -q etl
	touch $@

# The newest Python for which orjson and the HTCondor bindings have wheels.
$(NEWEST)/.ready: $(READY)
	$(BIN)/python -m tests.support.conda $(NEWEST) 'python 3.14.* *_cp314' pip
	$(NEWEST)/bin/python -m pip install --quiet --root-user-action ignore \
		--requirement requirements-dev.txt --editable .
	touch $@
