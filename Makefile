PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(shell find runtime -type f \( -name '*.[ch]pp' -o -name '*.h' -o -name '*.cmake' -o -name '*.txt' \)) \
	runtime/generate.py $(addprefix mlir/ketjit_mlir/,contract.py gates.py simulators.py)

.PHONY: demo test lint format bench sanitize reference clean

demo: $(VENV)/.ketjit
	$(BIN)/python examples/h2.py

test: $(VENV)/.ketjit $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest -n auto --dist worksteal -q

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
	rm -rf $(VENV) build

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
