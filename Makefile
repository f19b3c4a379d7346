PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# torch's idle threads would otherwise spin, and take the other process's core.
export OMP_WAIT_POLICY := passive
PYTEST := pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-all test-lowest lint

demo: $(VENV)/.installed
	$(BIN)/tfscan scan examples/hg19_chr21_excerpt.fa.gz --tf CTCF --out tfscan-out/demo --force
	$(BIN)/tfscan scan examples/hg19_chr21_excerpt.fa.gz --tf CTCF --out tfscan-out/demo/GM12878 --force \
		--open-chromatin examples/GM12878_DNase.narrowPeak

test: $(VENV)/.dev-installed
	$(BIN)/$(PYTEST) -m "not slow"

test-all: $(VENV)/.dev-installed
	$(BIN)/$(PYTEST)

# With the oldest release of each dependency that pyproject.toml allows.
test-lowest: $(VENV)/.dev-installed
	$(PYTHON) -m venv --clear $(VENV)/lowest
	$(BIN)/python -c "from importlib.metadata import requires; \
		print(*(each.split(';')[0].replace('>=', '==').replace('[distributed]', '') \
		for each in requires('tfscan') if '>=' in each), sep='\n')" > $(VENV)/lowest/constraints.txt
	$(VENV)/lowest/bin/pip install --quiet --constraint $(VENV)/lowest/constraints.txt --editable '.[dev]'
	$(VENV)/lowest/bin/$(PYTEST)

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.dev-installed: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
