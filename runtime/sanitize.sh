#!/usr/bin/env bash
# Runs the runtime's tests and the random programs under the sanitizers. Usage: sanitize.sh [short]
#
# The short form has fewer tests, no thread sanitizer, and kernels that are not instrumented.
set -euo pipefail
cd "$(dirname "$0")/.."
form=${1:-full}
compiler=${CXX:-c++}
jobs=$(getconf _NPROCESSORS_ONLN)
export PYTHONPATH=$PWD/frontend:$PWD/mlir:$PWD/runtime

# An installed ketjit need not have left a CMake behind.
command -v cmake > /dev/null || python -m pip install --quiet cmake

# Builds into build/NAME. Arguments: the name, the sanitizers, and the targets.
build() {
  local flags="-g1 -fsanitize=$2 -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
  cmake -S runtime -B "build/$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$flags" \
    -DPython_EXECUTABLE="$(command -v python)" -DKETJIT_ENGINE_TEST=ON -DKETJIT_QUICK_BUILD=ON \
    -DKETJIT_PLAIN_KERNELS="$([[ $form == short ]] && echo ON || echo OFF)" \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$PWD/build/$1" > /dev/null
  cmake --build "build/$1" --parallel "$jobs" --target "${@:3}" > /dev/null
}

# Python is not instrumented, so the sanitizer has to be loaded first, with the C++ library whose
# exceptions it intercepts. Arguments: the build's name, the sanitizer's library, and pytest's.
in_python() {
  local quiet=ignore_noninstrumented_modules=1:report_signal_unsafe=0
  KETJIT_RUNTIME_LIBRARY=$PWD/build/$1/libketjit.so \
    LD_PRELOAD="$("$compiler" -print-file-name="$2") $("$compiler" -print-file-name=libstdc++.so)" \
    UBSAN_OPTIONS=print_stacktrace=1 \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
    TSAN_OPTIONS=$quiet:halt_on_error=1:allocator_may_return_null=1 \
    "$(python -c 'import sys; print(sys.executable)')" -m pytest -q -x --capture=sys \
    -n "$jobs" --dist worksteal "${@:3}"
}

tests=tests/runtime
if [[ $form == short ]]; then
  build short address,undefined ketjit
  KETJIT_TEST_SEEDS=0:3 in_python short libasan.so \
    $tests/test_{tables,branches,feedback,fuzz}.py \
    tests/programs/test_random_programs.py::test_results_equal_default_qubit
  exit
fi

# These limit the address space, measure memory, or start interpreters or compilers of their own.
unfit="not ulimit and not aer and not instruction_set"

build asan address,undefined ketjit engine_test
build/asan/engine_test 24
KETJIT_FUZZ_ROUNDS=${KETJIT_FUZZ_ROUNDS:-10} in_python asan libasan.so -k "$unfit" @tests/native.txt

build tsan thread ketjit engine_test
build/tsan/engine_test 8
KETJIT_TEST_SEEDS=0:3 in_python tsan libtsan.so -k "($unfit) and not limit" \
  $tests/test_{branches,feedback,endings}.py tests/programs/test_random_programs.py \
  tests/frontend/test_{light_cones,mps,stabilizer,subspace,trajectories}.py \
  tests/frontend/dynamics/test_evolutions.py
