PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test test-browser test-schedulers lint bench

demo: $(READY)
	$(BIN)/occupancy demo $(ARGS)

test: $(READY)
	$(BIN)/pytest $(ARGS)

# These two install Debian packages, so they need root.
test-browser: $(READY)
	command -v chromedriver >/dev/null || \
		{ apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium chromium-driver; }
	$(BIN)/pytest -m browser $(ARGS)

test-schedulers: $(READY)
	for script in tests/schedulers/install-*.sh; do bash $$script || exit; done
	$(BIN)/pytest -m scheduler $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks.rollup $(ARGS)

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable .
	$(BIN)/python -m compileall -q etl
	touch $@
