#!/usr/bin/env bash
# Builds the runtime with Clang and for aarch64, with warnings as errors, and runs the engine's tests
# on both builds. On Debian it needs the packages clang-19, g++-aarch64-linux-gnu and qemu-user.
set -euo pipefail
cd "$(dirname "$0")/.."
clang=${CLANG:-$(command -v clang++-19 || echo clang++)}
cross=aarch64-linux-gnu

for tool in "$clang" $cross-g++ qemu-aarch64; do
  command -v "$tool" > /dev/null || { echo "$0 needs $tool." >&2 && exit 1; }
done

# Builds into build/NAME. Arguments: the name, the compiler, and further options for CMake.
build() {
  echo "Building with $2"
  cmake -S runtime -B "build/$1" -DCMAKE_CXX_COMPILER="$2" -DCMAKE_CXX_FLAGS=-Werror \
    -DPython_EXECUTABLE="$(command -v python)" -DKETJIT_ENGINE_TEST=ON \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$PWD/build/$1" "${@:3}" > /dev/null
  cmake --build "build/$1" --parallel "$(getconf _NPROCESSORS_ONLN)" > /dev/null
}

build clang "$clang"
build/clang/engine_test 24
KETJIT_RUNTIME_LIBRARY=$PWD/build/clang/libketjit.so python -m pytest -q -n auto @tests/native.txt

build aarch64 $cross-g++ -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
qemu-aarch64 -L /usr/$cross build/aarch64/engine_test 24
