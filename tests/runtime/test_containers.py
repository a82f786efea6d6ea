"""The memory that control groups leave, read from copies of the system's files."""

import os
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "runtime/src"
GIB = 2**30
MAIN = """
#include <cstdio>
#include "support/memory.cpp"
int main(int, char** args) { std::printf("%.0f", ketjit::runtime::available_bytes(args[1])); }
"""

# The process's groups, the files under sys/fs/cgroup, and the GiB that they leave.
SYSTEMS = {
    "no limit": ("0::/job", {"job/memory.max": "max", "job/memory.current": GIB}, 16),
    "version 2, where cached files can be dropped": (
        "0::/",
        {"memory.max": 4 * GIB, "memory.current": 3 * GIB, "memory.stat": f"inactive_file {GIB}"},
        2,
    ),
    "a tighter ancestor": (
        "0::/job/step",
        {"job/memory.max": 4 * GIB, "job/memory.current": GIB, "job/step/memory.max": 8 * GIB},
        3,
    ),
    "version 1, in a container that sees only its own group": (
        "5:cpu:/docker/a\n4:memory:/docker/a\n0::/",
        {"memory/memory.limit_in_bytes": 6 * GIB, "memory/memory.usage_in_bytes": GIB},
        5,
    ),
    "version 1 without a limit": ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 16),
    "over the limit": ("0::/", {"memory.max": GIB, "memory.current": 2 * GIB}, 0),
}


# One test, so that the program is built once.
def test_the_tightest_group_decides(tmp_path):
    program = tmp_path / "available"
    build = [os.environ.get("CXX", "c++"), "-std=c++20", "-I", SOURCE, "-xc++", "-", "-o", program]
    subprocess.run(build, input=MAIN, text=True, check=True)
    found = {}
    for name, (groups, files, _) in SYSTEMS.items():
        system = {"proc/meminfo": f"MemAvailable: {16 * 2**20} kB", "proc/self/cgroup": groups}
        system |= {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
        for path, text in system.items():
            file = tmp_path / name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n")
        found[name] = int(subprocess.check_output([program, tmp_path / name])) / GIB
    assert found == {name: left for name, (_, _, left) in SYSTEMS.items()}
