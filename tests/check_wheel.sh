#!/usr/bin/env bash
# Installs the wheel in a new environment, and runs an example there with no compiler on the path.
# Arguments: the Python, the environment's folder, and further requirements. `python` must have pip.
set -euo pipefail
cd "$(dirname "$0")/.."
wheel=$(echo dist/ketjit-*-py3-none-*.whl)
[[ $(wc -c < "$wheel") -lt 10000000 ]] || { echo "$wheel is over 10 MB." >&2 && exit 1; }

"$1" -m venv --clear --without-pip "$2"
installer=$(command -v python)
PATH=$2/bin "$installer" -m pip --python "$2" install --quiet "$wheel" "${@:3}"
PATH=$2/bin "$2/bin/python" -I examples/h2.py
PATH=$2/bin "$2/bin/ketjit-opt" tests/mlir/saved/version1.mlir > /dev/null
"$2/bin/python" -I -c 'import ketjit, ketjit_runtime, pathlib
assert (pathlib.Path(ketjit.__file__).parent / "py.typed").exists()
assert (ketjit_runtime.include_folder() / "ketjit_device.h").exists()'
