# Each target makes the virtual environment and installs what it needs, once.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet
STUDIES = alpha defaults depth generative literature out_of_core samples thesis

.PHONY: search test test-extras lint speed gpu parallel $(STUDIES)

search: $(VENV)/has-fast
	$(BIN)/python -m benchmarks.search_alpha $(ARGS)

test: $(VENV)/has-test $(VENV)/has-fast
	$(BIN)/python -m pytest -n 2 $(ARGS)

# scikit-learn's Array API dispatch needs SciPy's, which is chosen at import.
test-extras: $(VENV)/has-test $(VENV)/has-test-extras $(VENV)/has-fast
	SCIPY_ARRAY_API=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 tests/extras $(ARGS)

lint: $(VENV)/has-lint $(VENV)/has-fast
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

speed: $(VENV)/has-rivals $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.speed $(ARGS)

gpu parallel: $(VENV)/has-test-extras $(VENV)/has-benchmark $(VENV)/has-fast
	SCIPY_ARRAY_API=1 $(BIN)/python -m benchmarks.$@ $(ARGS)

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
