"""Builds and runs the engine's C++ tests, which compare it with a naive simulator."""

import fcntl
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "runtime/src"
ENGINE = SOURCE / "simulators/dense/engine"
TESTS = ROOT / "runtime/tests/engine"
BUILD = ROOT / "build/engine"
LACKS_INSTRUCTION_SET = 77  # An exit status of engine_test.


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def is_newer(product, sources):
    return product.exists() and all(s.stat().st_mtime <= product.stat().st_mtime for s in sources)


def engine_library():
    """The library that `make` has built, if it is up to date, and otherwise a new one."""
    installed = ROOT / "build/editable/libketjit_engine.a"
    if is_newer(installed, [*SOURCE.rglob("*.*"), ROOT / "mlir/ketjit_mlir/gates.py"]):
        return installed
    run("cmake", "-S", TESTS, "-B", BUILD, f"-DPython_EXECUTABLE={sys.executable}")
    run("cmake", "--build", BUILD, "--parallel", 2, "--target", "ketjit_engine")
    return BUILD / "libketjit_engine.a"


def engine_test(library):
    program = BUILD / "engine_test_for_pytest"
    if not is_newer(program, [library, *TESTS.iterdir()]):
        flags = "-std=c++20 -O1 -fno-strict-aliasing -Wno-psabi -pthread".split()
        wide = ["-DKETJIT_VECTOR_BYTES=64", "-DKETJIT_SYMBOL=kWide", '-DKETJIT_NAME="wide"']
        sources = [TESTS / "engine_test.cpp", ENGINE / "simd/instruction_set.cpp", library]
        run(
            os.environ.get("CXX", "c++"),
            *flags,
            *wide,
            "-I",
            SOURCE,
            *sources,
            "-o",
            program,
        )
    return program


def shared_kernel_functions(library):
    """Weak functions in the kernels' objects, of which the linker would keep any one copy."""
    members = run("nm", "--demangle", library).split("\n\n")
    kernels = [text for text in members if "instruction_set" in text.strip().partition("\n")[0]]
    assert kernels
    return [name for text in kernels for name in re.findall(r" W (.*)", text)]


@pytest.fixture(scope="module")
def built():
    """The library and the program. Parallel workers take turns, since they share the folder."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        library = engine_library()
        return library, engine_test(library)


@pytest.mark.parametrize("name", ["baseline", "avx2", "avx512", "wide"])
def test_an_instruction_set_agrees_with_the_reference(built, name):
    command = [built[1], "96", "0", name]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == LACKS_INSTRUCTION_SET:
        pytest.skip(f"This machine lacks {name}.")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^0 of [1-9]\d* checks failed", done.stdout, re.M)


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the output of GNU nm.")
def test_each_instruction_set_keeps_its_code_apart(built):
    assert shared_kernel_functions(built[0]) == []


BAD_SETTINGS = """
import os, ketjit, ketjit_runtime, pennylane as qml

@ketjit.qjit
@qml.qnode(qml.device("default.qubit", wires=1))
def circuit(x):
    qml.RX(x, 0)
    return qml.expval(qml.Z(0))

for name, value in {"KETJIT_ISA": "sse9", "KETJIT_THREADS": "many", "KETJIT_FUSION": "2"}.items():
    os.environ[name] = value
    print(ketjit_runtime.instruction_set(), ketjit_runtime.thread_count())
    try:
        circuit(0.0).block_until_ready()
    except Exception as error:
        print(error)
    del os.environ[name]
print(circuit(0.0))
"""


def test_a_bad_setting_is_named_and_the_process_survives():
    output = run(sys.executable, "-c", BAD_SETTINGS)
    for text in ("KETJIT_ISA is 'sse9'", "KETJIT_THREADS is 'many'", "KETJIT_FUSION is '2'"):
        assert text in output
    assert output.count("none 1") == 3
    assert output.split()[-1] == "1.0"
