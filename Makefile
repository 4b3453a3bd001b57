# Needs Python 3.11 or later and make. Each target installs what it needs into a virtual environment here.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
OLDEST = .venv-oldest
PIP = -m pip install --quiet --disable-pip-version-check $(PIP_OPTIONS)
# One release, so that pip can take a CPU build of it where it has one: the default build is several gigabytes.
TORCH ?= torch==2.13.0
# Tests run side by side, so each gets one thread.
PYTEST = OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(1)/bin/python -m pytest --quiet --numprocesses auto --dist loadfile \
	--no-loadscope-reorder

.PHONY: help demo install test test-quick test-oldest lint format clean

help:
	@echo "make demo         watch real flights, with a planted fault"
	@echo "make test         run every test (TESTS=tests/store runs some)"
	@echo "make test-quick   run the tests that are not slow and need no other system"
	@echo "make test-oldest  run the core tests on the lowest declared version of each library"
	@echo "make lint         check style, types and layers"
	@echo "make format       format the code"
	@echo "make install      only set up $(VENV), with every extra"
	@echo "make clean        remove the environments, caches and demo files"

demo: $(VENV)/.demo
	$(BIN)/kmedrift demo

install: $(VENV)/.all

test: install
	$(call PYTEST,$(VENV)) $(TESTS)

test-quick: install
	$(call PYTEST,$(VENV)) -m "not slow and not integration" $(WITHOUT_SYSTEMS) $(TESTS)

test-oldest: $(OLDEST)/.core
	$(call PYTEST,$(OLDEST)) -m "not slow" $(WITHOUT_SYSTEMS) $(CORE_TESTS)

# Merely collecting these would import their systems.
WITHOUT_SYSTEMS = --ignore tests/airflow --ignore tests/gx --ignore tests/sources/test_spark.py
CORE_TESTS = tests/alerts tests/api/test_inputs.py tests/checks/mmd tests/cli tests/reference \
	tests/report/test_pages.py tests/sources tests/store tests/tables tests/test_periods.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

clean:
	rm -rf $(VENV) $(OLDEST) dist kmedrift-demo .*_cache .hypothesis

%/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $*

$(VENV)/.demo: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python $(PIP) --editable '.[demo]'
	@touch $@

$(VENV)/.all: pyproject.toml $(VENV)/pyvenv.cfg
	@echo "Installing kmedrift with Airflow and Great Expectations. The first time takes a few minutes."
	$(BIN)/python $(PIP) --editable '.[airflow,gx,classifier,deep,delta,demo,excel,postgres,spark,dev]' $(TORCH)
	@touch $@ $(VENV)/.demo

# A later pyparsing warns about the oldest Matplotlib, and some tests allow no warning.
$(OLDEST)/.core: pyproject.toml .ci/lower_bounds.py $(OLDEST)/pyvenv.cfg
	$(OLDEST)/bin/python .ci/lower_bounds.py > $(OLDEST)/constraints.txt
	$(OLDEST)/bin/python $(PIP) --constraint $(OLDEST)/constraints.txt --editable '.[classifier,delta,demo,excel,postgres]' \
		aiosmtpd duckdb-engine fsspec hypothesis openpyxl polars psutil pymysql 'pyparsing<3.3' pytest pytest-timeout \
		pytest-xdist trustme
	@touch $@
