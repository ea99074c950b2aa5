# Every target sets up what it needs. Only Python 3 and make have to be there.

BIN := .venv/bin
INSTALLED := .venv/.installed
BENCH_VENV := .tools/bench
UV_ON_PATH := $(shell command -v uv)
UV := $(or $(UV_ON_PATH),.tools/bin/uv)

.PHONY: demo test quick bench bench-simulation bench-fuzz lint lock setup

demo: setup
	$(BIN)/hookline demo

# The tests start hundreds of processes. Compiled first, none of them has to do that, even if it may write no bytecode.
# They keep their order, so that one folder's servers have stopped before the next one's start.
test: lint
	$(BIN)/python -m compileall -q libs services cli scripts
	$(BIN)/pytest --numprocesses 3 --dist loadscope --no-loadscope-reorder

# Lint, and the tests that need no server.
quick: lint
	$(BIN)/pytest --numprocesses auto --dist worksteal tests/unit

# On the image's Python, for every contestant. With ARGS it runs only the comparison.
bench: $(BENCH_VENV)/.installed
	$(BENCH_VENV)/bin/python -m compileall -q libs services cli scripts
	PYTHONPATH=scripts $(BENCH_VENV)/bin/python bench/compare.py $(ARGS)
	$(if $(ARGS),,PYTHONPATH=scripts $(BENCH_VENV)/bin/python bench/import_rows.py)

# `make bench-simulation ARGS="--seeds 100000 --minutes 90"`
bench-simulation: setup
	$(BIN)/python -m tests.simulation $(ARGS)

EXAMPLES := 100
bench-fuzz: setup
	HOOKLINE_TEST_FUZZ_EXAMPLES=$(EXAMPLES) $(BIN)/pytest tests/integration/gateway/test_openapi.py -o faulthandler_timeout=0

# `make bench-chaos ARGS=--rolling` runs bench/chaos.py.
bench-%: setup
	PYTHONPATH=scripts $(BIN)/python bench/$*.py $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Keeps the pins that still fit pyproject.toml. `make lock LOCK_FLAGS=--upgrade` moves them all.
lock: | $(UV)
	$(UV) pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 --quiet \
		--custom-compile-command "make lock" --output-file requirements.lock $(LOCK_FLAGS)

setup: $(INSTALLED)

# Adds and replaces packages but removes none, so it is safe while the environment is in use.
$(INSTALLED): requirements.lock pyproject.toml | $(UV)
	test -x $(BIN)/python || $(UV) venv --quiet .venv
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --requirements requirements.lock --editable .
	touch $@

$(BENCH_VENV)/.installed: $(INSTALLED)
	test -x $(@D)/bin/python || $(UV) venv --quiet $(@D) --python \
		"$$(PYTHONPATH=scripts $(BIN)/python -c 'from local_cluster import programs; print(programs.image_python())')"
	$(UV) pip install --quiet --compile-bytecode --python $(@D)/bin/python --requirements requirements.lock --editable .
	touch $@

.tools/bin/uv:
	python3 -m venv .tools || { echo "Install uv, or Python's venv module (Debian, Ubuntu: python3-venv)" >&2; exit 1; }
	.tools/bin/pip install --quiet uv
