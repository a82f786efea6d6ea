"""The memory and the cores that control groups leave, read from copies of the system's files."""

import math
import os
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "runtime/src"
GIB = 2**30
MAIN = """
#include <cstdio>
#include "support/memory.cpp"
int main(int, char** args) {
  std::printf("%.0f %.0f", ketjit::runtime::available_bytes(args[1]),
              ketjit::control_groups::cores(args[1]));
}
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

# The same for cores.
QUOTAS = {
    "no quota": ("0::/job", {"job/cpu.max": "max 100000"}, math.inf),
    "a nested group": ("0::/job/step", {"job/step/cpu.max": "150000 100000"}, 2),
    "an ancestor": ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
    "version 1, mounted under two names": (
        "6:cpuset:/other\n5:cpu,cpuacct:/job",
        {"cpu,cpuacct/job/cpu.cfs_quota_us": 50000, "cpu,cpuacct/job/cpu.cfs_period_us": 100000},
        1,
    ),
    "version 1, in a container": (
        "5:cpuacct,cpu:/docker/a",
        {"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000},
        4,
    ),
    "version 1 without a quota": (
        "5:cpu:/",
        {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000},
        math.inf,
    ),
}


# One test, so that the program is built once.
def test_the_tightest_group_decides(tmp_path):
    program = tmp_path / "available"
    build = [os.environ.get("CXX", "c++"), "-std=c++20", "-I", SOURCE, "-I", tmp_path, "-xc++", "-"]
    subprocess.run([sys.executable, SOURCE.parent / "generate.py", tmp_path], check=True)
    subprocess.run([*build, "-o", program], input=MAIN, text=True, check=True)

    def limits(name, groups, files):
        system = {"proc/meminfo": f"MemAvailable: {16 * 2**20} kB", "proc/self/cgroup": groups}
        system |= {f"sys/fs/cgroup/{path}": text for path, text in files.items()}
        for path, text in system.items():
            file = tmp_path / name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n")
        return list(map(float, subprocess.check_output([program, tmp_path / name]).split()))

    for name, (groups, files, left) in SYSTEMS.items():
        assert limits(name, groups, files)[0] == left * GIB, name
    for name, (groups, files, cores) in QUOTAS.items():
        assert limits(name, groups, files)[1] == cores, name
