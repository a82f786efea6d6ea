"""Runs ketjit beside its peers, and renders doc/performance.md.

Names choose cases and contenders, and may hold wildcards. With none of a kind, all of them run:

    python benchmarks/run.py chain12 'cost-*' ketjit

New records replace their like in the results file, and the others stay.
"""

from __future__ import annotations

import argparse
import dataclasses
import fnmatch
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import launch
import report
from cases import CASES, CONTENDERS, RACES, REQUIREMENTS
from results import Results
from setups import Case, Setup

PACKAGES = {
    "ketjit": ("jax", "pennylane"),
    "lightning.qubit": ("pennylane-lightning",),
    **{peer: (re.split(r"[^\w-]", needs[0])[0],) for peer, needs in REQUIREMENTS.items()},
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"contenders: {' '.join(CONTENDERS)}\n\ncases:\n"
        + "\n".join(f"  {case.name:32}{case.title}" for case in CASES.values()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", help="cases and contenders")
    add("--small", action="store_true", help="check that everything runs, at tiny sizes")
    add("--thorough", action="store_true", help="also try the configurations known to be slower")
    add("--patience", type=float, default=1, help="multiplies the time limits and the repeats")
    add("--render", action="store_true", help="measure nothing, and render the results file")
    add("--output", type=Path, help="a folder for the results and the page, in place of the docs")
    for peer in REQUIREMENTS:
        add(f"--{peer}-python", help=f"a Python with {peer}; by default one is made under build/")
    options = parser.parse_args()
    for name in options.names:
        if not fnmatch.filter([*CASES, *CONTENDERS], name):
            parser.error(f"{name} is neither a case nor a contender; --help lists them")
    return options


def chosen(known: Any, patterns: list[str]) -> list[str]:
    return [name for name in known if any(fnmatch.fnmatch(name, p) for p in patterns)] or [*known]


def ask(python: str, code: str) -> str:
    answer = subprocess.run([python, "-c", code], stdout=subprocess.PIPE, text=True, check=True)
    return answer.stdout.strip()


def describe_machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    instructions = "import ketjit_runtime; print(ketjit_runtime.instruction_set())"
    return {
        "processor": models[0] if models else platform.machine(),
        "cores": len(launch.available_cores()),
        "memory": f"{os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES') / 2**30:.0f} GiB",
        "instruction set": ask(sys.executable, instructions),
        "system": platform.system(),
    }


def setups_of(case: Case, thorough: bool, wider_than_avx2: bool) -> list[Setup]:
    setups = list(dict.fromkeys(case.setups + (case.slower if thorough else ())))
    if wider_than_avx2 and case in RACES:
        setups.append(dataclasses.replace(setups[0], contender="ketjit-avx2"))
    return setups


def run(options: argparse.Namespace, results: Results) -> bool:
    """Takes the chosen measurements, and tells whether ketjit finished all of its own."""
    results.move_to(describe_machine())
    wide = results.machine["instruction set"] == "avx512"
    contenders = chosen(CONTENDERS, options.names)
    pythons: dict[str, str] = {}
    runs: list[launch.Run] = []
    for case in (CASES[name] for name in chosen(CASES, options.names)):
        for setup in setups_of(case, options.thorough, wide):
            who = setup.contender
            if who not in contenders:
                continue
            if who not in pythons:
                pythons[who] = sys.executable
                if who in REQUIREMENTS:
                    given = getattr(options, f"{who}_python".replace("-", "_"))
                    pythons[who] = os.path.abspath(given) if given else launch.own_environment(who)
                for package in PACKAGES.get(who, ()):
                    code = f"import importlib.metadata as m; print(m.version({package!r}))"
                    results.versions[package] = ask(pythons[who], code)
            runs.append((pythons[who], case, setup))
    finished, start, width = True, time.monotonic(), min(results.machine["cores"], 4)
    for first in range(0, len(runs), width):
        group = runs[first : first + width]
        records = launch.measure(group, options.small, options.patience)
        for (_, case, setup), record in zip(group, records, strict=True):
            who = setup.contender
            results.add(case, setup, record)
            finished &= not who.startswith("ketjit") or "answer" in record or "skipped" in record
            run_time, compile_time, memory = report.cells(record)
            print(
                f"[{time.monotonic() - start:4.0f} s] {case.name:20} {who:15} run {run_time:9} "
                f"compile {compile_time:8} memory {memory:9} {setup.label}",
                flush=True,
            )
    return finished


def main() -> int:
    options = parse()
    folder = options.output
    if options.small:
        # Tiny sizes must never mix with real ones.
        folder = (folder or launch.BUILD) / "small"
    results = Results((folder or launch.HERE) / "results.json")
    finished = options.render or run(options, results)
    if not results.cases:
        sys.exit(f"There are no measurements in {results.path}.")
    report.write_page(results, (folder or launch.HERE.parent / "doc") / "performance.md")
    print(f"\n{report.summary(results)}")
    return 0 if finished and not results.disagreements() else 1


if __name__ == "__main__":
    sys.exit(main())
