# Each target makes the virtual environment and installs what it needs, once.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet
OLDEST = joblib==1.2.0 matplotlib==3.6.0 narwhals==2.0.1 numpy==1.24.1 \
	pyarrow==15.0.2 python-dateutil==2.8.2 scikit-learn==1.6.0 scipy==1.11.1 threadpoolctl==3.5.0
EXTRAS = tests/extras tests/kernels/test_selection.py docs/guide/production.rst
NO_EXTRAS = $(addprefix --ignore ,$(EXTRAS))
WORKERS = -n 2 --dist worksteal
STUDIES = alpha defaults depth generative literature mechanisms out_of_core samples thesis

.PHONY: search test test-extras test-bounds test-oldest test-wheel docs lint speed tables large production gpu parallel $(STUDIES)

search: $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.search_alpha $(ARGS)

test: $(VENV)/has-test $(VENV)/has-fast
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest $(WORKERS) $(NO_EXTRAS) $(ARGS)

# scikit-learn's Array API dispatch needs SciPy's, which is chosen at import.
test-extras: $(VENV)/has-test $(VENV)/has-test-extras $(VENV)/has-fast
	SCIPY_ARRAY_API=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest $(WORKERS) $(EXTRAS) $(ARGS)

# Numba reads past the end of an array in silence, unless it is told to check.
test-bounds: $(VENV)/has-test $(VENV)/has-fast
	NUMBA_BOUNDSCHECK=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest $(WORKERS) \
		-W error::pytest.PytestUnraisableExceptionWarning \
		tests/kernels/test_kernels.py tests/kernels/test_trainer.py $(ARGS)

# Accuracy and mathematics do not depend on versions, and are slow without Numba. The laws
# all run, since this is what a plain install gets.
ACCURACY = tests/models tests/training tests/test_architecture.py \
	tests/data/test_hard_data.py tests/data/test_out_of_core.py tests/data/test_uneven_weights.py \
	tests/estimators/test_regression.py tests/estimators/test_synthesis.py
test-oldest: .venv-oldest/ready
	SKCRBM_EXAMPLES=5 OMP_NUM_THREADS=1 .venv-oldest/bin/python -m pytest $(WORKERS) \
		tests README.rst $(NO_EXTRAS) $(addprefix --ignore ,$(ACCURACY)) $(ARGS)

# The build works on a copy, since setuptools would reuse stale files of an earlier one.
test-wheel:
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	mkdir "$$folder/source"; cp -r skcrbm pyproject.toml README.rst "$$folder/source"; \
	cp tests/installed.py "$$folder"; cd "$$folder"; $(PYTHON) -m venv venv; \
	venv/bin/python -m pip wheel --quiet --no-deps --wheel-dir wheels ./source; \
	rm -r source; venv/bin/python -m pip install --quiet wheels/*.whl; \
	venv/bin/python installed.py

docs: $(VENV)/has-docs $(VENV)/has-fast
	$(BIN)/python -m sphinx --fail-on-warning --quiet docs docs/_build

lint: $(VENV)/has-lint $(VENV)/has-fast
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

speed: $(VENV)/has-rivals $(VENV)/has-boosting $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.speed $(ARGS)

tables: $(VENV)/has-boosting $(VENV)/has-realmlp $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.tables $(ARGS)

large: $(VENV)/has-boosting $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.tables --only large $(ARGS)

production: $(VENV)/has-test-extras $(VENV)/has-boosting $(VENV)/has-benchmark $(VENV)/has-fast
	$(BIN)/python -m benchmarks.production $(ARGS)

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

# The lower bounds of pyproject.toml, without Numba. Their wheels end at Python 3.11.
.venv-oldest/ready: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --editable ".[test]" $(OLDEST)
	touch $@
