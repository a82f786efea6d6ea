"""The file of measurements, which partial runs add to."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases import CASES, PEERS
from setups import Case, Setup

Record = dict[str, Any]


class Results:
    """Records by case, contender and configuration, all from one machine."""

    def __init__(self, path: Path) -> None:
        self.path = path
        stored = json.loads(path.read_text()) if path.exists() else {}
        self.machine: dict[str, Any] = stored.get("machine", {})
        self.versions: dict[str, str] = stored.get("versions", {})
        self.cases: dict[str, Any] = {
            name: entry
            for name, entry in stored.get("cases", {}).items()
            if name in CASES and entry["size"] == CASES[name].size
        }

    def move_to(self, machine: dict[str, Any]) -> None:
        """Forgets what another machine measured, since a ratio of the two would mean nothing."""
        if machine != self.machine:
            self.machine, self.versions, self.cases = machine, {}, {}

    def add(self, case: Case, setup: Setup, record: Record) -> None:
        entry = self.cases.setdefault(case.name, {"size": case.size, "records": {}})
        entry["records"].setdefault(setup.contender, {})[setup.label] = record
        stored = {"machine": self.machine, "versions": self.versions, "cases": self.cases}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")

    def records(self, case: str, *contenders: str) -> Iterator[tuple[str, str, Record]]:
        """The contender, configuration and record of each run, by default of everyone."""
        for contender, runs in self.cases.get(case, {}).get("records", {}).items():
            if not contenders or contender in contenders:
                for label, record in runs.items():
                    yield contender, label, record

    def least(self, case: str, key: str, *contenders: str, label: str | None = None) -> float:
        """The least value in any configuration, by default of ketjit. NaN if there is none."""
        runs = self.records(case, *(contenders or ["ketjit"]))
        values = (r[key] for _, own, r in runs if key in r and label in (None, own))
        return min(values, default=math.nan)

    def best_peer(self, case: str, key: str) -> float:
        return self.least(case, key, *PEERS)

    def disagreements(self) -> list[str]:
        """Each run whose answer is not that of the first run of the same computation."""
        problems = []
        references: dict[str, tuple[str, list[float]]] = {}
        for case in CASES.values():
            for contender, label, record in self.records(case.name):
                if "answer" not in record:
                    continue
                run, answer = f"{case.name}: {contender} ({label})", record["answer"]
                other, expected = references.setdefault(case.same_as or case.name, (run, answer))
                if len(answer) != len(expected) or not all(
                    math.isclose(a, b, rel_tol=case.tolerance, abs_tol=case.tolerance)
                    for a, b in zip(answer, expected)
                ):
                    problems.append(f"{run} gives {answer[:4]}, but {other} gives {expected[:4]}.")
        return problems
