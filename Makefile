PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(shell find runtime -type f \( -name '*.[ch]pp' -o -name '*.h' -o -name '*.cmake' -o -name '*.txt' \)) \
	runtime/generate.py $(addprefix mlir/ketjit_mlir/,contract.py gates.py simulators.py)

PYTEST := python -m pytest -n auto --dist worksteal -q
# Without the flags of tests/conftest.py, XLA optimises as it does for users.
QUICK := XLA_FLAGS= $(PYTEST) @tests/quick.txt
JAX ?= 0.12
OTHER := $(abspath .venv-jax$(JAX))

.PHONY: demo quick quick-on test lint format bench sanitize reference clean

demo: $(VENV)/.ketjit
	$(BIN)/python examples/h2.py

quick: $(VENV)/.ketjit $(VENV)/.quick
	PATH="$(abspath $(BIN)):$$PATH" $(QUICK)

# The quick tests on another PYTHON and JAX, with the runtime that is already built.
quick-on: $(VENV)/.ketjit
	$(PYTHON) -m venv --without-pip $(OTHER)
	$(BIN)/python -m pip --python $(OTHER) install --quiet --upgrade --group quick 'jax==$(JAX).*' \
		--editable . --config-settings=wheel.cmake=false
	KETJIT_RUNTIME_LIBRARY="$$($(BIN)/python -c 'import ketjit_runtime as r; print(r.package_file("libketjit.so"))')" \
		PATH="$(OTHER)/bin:$$PATH" $(QUICK)

test: quick $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" $(PYTEST) $(addprefix --ignore=,$(shell cat tests/quick.txt))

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

bench: $(VENV)/.ketjit $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

sanitize: $(VENV)/.ketjit $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" runtime/sanitize.sh $(ARGS)

reference: $(VENV)/.ketjit
	$(BIN)/python doc/reference.py

clean:
	rm -rf $(VENV) .venv-jax* build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'

# An editable install: only a change to the runtime, or to what it generates C++ from, needs a new build.
$(VENV)/.ketjit: pyproject.toml $(NATIVE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable . --config-settings=build-dir=build/editable
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
