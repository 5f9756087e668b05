# Each target makes the virtual environment and installs what it needs, once.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet
STUDIES = alpha defaults depth generative literature samples thesis

.PHONY: search test lint speed $(STUDIES)

search: $(VENV)/has-fast
	$(BIN)/python -m benchmarks.search_alpha $(ARGS)

test: $(VENV)/has-test $(VENV)/has-fast
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: $(VENV)/has-lint $(VENV)/has-fast
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

speed: $(VENV)/has-rivals $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(STUDIES): $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.$@ $(ARGS)

# Numba lags behind new Pythons, and everything runs without it.
$(VENV)/has-fast: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable ".[fast]" || $(INSTALL) --editable .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable ".[$*]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=22"
