SHELL := bash
.SHELLFLAGS := -o pipefail -c

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(shell find runtime -type f \( -name '*.[ch]pp' -o -name '*.h' -o -name '*.cmake' -o -name '*.txt' \)) \
	runtime/generate.py $(addprefix mlir/ketjit_mlir/,contract.py gates.py simulators.py)

PYTEST := python -m pytest -n auto --dist worksteal -q
# Without the flags of tests/conftest.py, XLA optimises as it does for users.
QUICK := XLA_FLAGS= $(PYTEST) @tests/quick.txt
JAX ?= 0.12
WITH_VENV := PATH="$(abspath $(BIN)):$$PATH"
OTHER := $(abspath .venv-jax$(JAX))

.PHONY: demo quick quick-on test lint format docs wheel portable bench sanitize reference clean

demo: $(VENV)/.ketjit
	@echo "Finding the ground state of H2."
	@$(BIN)/python examples/h2.py

quick: $(VENV)/.ketjit $(VENV)/.quick
	$(WITH_VENV) $(QUICK)

# The quick tests on another PYTHON and JAX, with the wheel.
quick-on: dist/.built
	$(WITH_VENV) tests/check_wheel.sh "$$(command -v $(PYTHON))" $(OTHER) --group quick 'jax==$(JAX).*'
	PATH="$(OTHER)/bin:$$PATH" $(QUICK)

test: quick $(VENV)/.test
	$(WITH_VENV) $(PYTEST) $(addprefix --ignore=,$(shell cat tests/quick.txt))

lint: $(VENV)/.ketjit $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=frontend:mlir:runtime $(BIN)/lint-imports --no-cache
	git ls-files '*.cpp' '*.hpp' '*.c' '*.h' | xargs $(BIN)/clang-format --dry-run --Werror

format: $(VENV)/.lint
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	git ls-files '*.cpp' '*.hpp' '*.c' '*.h' | xargs $(BIN)/clang-format -i

docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

wheel: dist/.built
	$(WITH_VENV) tests/check_wheel.sh python $(abspath build/wheel-test)

portable: $(VENV)/.ketjit $(VENV)/.test
	$(WITH_VENV) runtime/portable.sh

bench: $(VENV)/.ketjit $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

sanitize: $(VENV)/.ketjit $(VENV)/.test
	$(WITH_VENV) runtime/sanitize.sh $(ARGS)

reference: $(VENV)/.ketjit
	$(BIN)/python doc/reference.py

clean:
	rm -rf $(VENV) .venv-jax* build dist

$(BIN)/python:
	@echo "Making a Python environment in $(VENV)."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet 'pip>=25.1'

# An editable install: only a change to the runtime, or to what it generates C++ from, needs a new build.
$(VENV)/.ketjit: pyproject.toml $(NATIVE) | $(BIN)/python
	@echo "Downloading JAX and PennyLane, and compiling the C++ runtime. The first time takes a few minutes."
	@$(BIN)/python -m pip install --editable . --config-settings=build-dir=build/editable \
		| sed -n -e 's/^ *Building editable for ketjit.*started/  Compiling the runtime./p' \
		-e 's/^Installing collected packages.*/  Installing the packages./p'
	@touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	@echo "Installing the packages of the group '$*'."
	@$(BIN)/python -m pip install --quiet --group $*
	@touch $@

# The library uses no symbol of Python, so one wheel serves every version.
dist/.built: pyproject.toml $(NATIVE) $(shell find frontend mlir runtime -name '*.py') | $(VENV)/.wheel
	rm -rf dist build/wheel
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir build/wheel .
	$(WITH_VENV) auditwheel repair --wheel-dir dist build/wheel/*.whl
	touch $@
