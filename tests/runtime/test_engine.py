"""Builds and runs the engine's C++ tests, which compare it with a naive simulator."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENGINE = ROOT / "runtime/src/engine"
TESTS = ROOT / "runtime/tests/engine"
BUILD = ROOT / "build/engine"


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def is_newer(product, sources):
    return product.exists() and all(s.stat().st_mtime <= product.stat().st_mtime for s in sources)


def engine_library():
    """The library that `make` has built, if it is up to date, and otherwise a new one."""
    installed = ROOT / "build/editable/libketjit_engine.a"
    if is_newer(installed, [*ENGINE.rglob("*.*"), ROOT / "mlir/ketjit_mlir/gates.py"]):
        return installed
    run("cmake", "-S", TESTS, "-B", BUILD, f"-DPython_EXECUTABLE={sys.executable}")
    run("cmake", "--build", BUILD, "--parallel", 2, "--target", "ketjit_engine")
    return BUILD / "libketjit_engine.a"


def engine_test(library):
    program = BUILD / "engine_test_for_pytest"
    if not is_newer(program, [library, *TESTS.iterdir()]):
        BUILD.mkdir(parents=True, exist_ok=True)
        flags = "-std=c++20 -O1 -fno-strict-aliasing -Wno-psabi -pthread".split()
        wide = ["-DKETJIT_VECTOR_BYTES=64", "-DKETJIT_SYMBOL=kWide", '-DKETJIT_NAME="wide"']
        sources = [TESTS / "engine_test.cpp", ENGINE / "simd/instruction_set.cpp", library]
        run(
            os.environ.get("CXX", "c++"),
            *flags,
            *wide,
            "-I",
            ENGINE.parent,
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


# One test, so that parallel workers never build into the same folder.
def test_every_instruction_set_agrees_with_the_reference_and_keeps_its_code_apart():
    library = engine_library()
    summary = re.search(r"(\d+) of (\d+) checks failed", run(engine_test(library), 96))
    assert int(summary[1]) == 0 < int(summary[2])
    if sys.platform == "linux":
        assert shared_kernel_functions(library) == []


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
