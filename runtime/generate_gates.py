"""Writes the gate table as C++. Usage: generate_gates.py OUTPUT."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "mlir"))

from ketjit_mlir.gates import ALL_ROWS, NORM_TOLERANCE, TABLE_STAMP, GateInfo, Kind


def braces(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def entries(matrix: np.ndarray) -> str:
    return braces(braces([float(z.real), float(z.imag)]) for z in matrix.ravel())


def eigenspaces(generator: np.ndarray) -> Iterable[str]:
    # Lagrange's formula keeps zeros exact, and the planner reads a gate's shape from its zeros.
    identity = np.eye(len(generator), dtype=complex)
    values = np.unique(np.round(np.linalg.eigvalsh(generator), 12))
    for value in values:
        projector = identity
        for other in values[values != value]:
            projector = projector @ (generator - other * identity) / (value - other)
        yield braces([float(value), entries(projector)])


def row(gate: GateInfo) -> str:
    fields = [f'"{gate.name}"', f"GateKind::k{gate.kind.name.title()}"]
    if gate.matrix is None:
        fields += ["-1", "{}", "{}"]
    else:
        spaces = eigenspaces(gate.matrix) if gate.kind is Kind.ROTATION else []
        fields += [str(gate.wires), entries(gate.matrix), braces(spaces)]
    for controlled in (False, True):
        fields.append(braces(map(braces, gate.shift_rule(controlled) if gate.has_angle else [])))
    return braces(fields)


ROWS = ",\n".join(map(row, ALL_ROWS.values()))
Path(sys.argv[1]).write_text(f"""#include "engine/gates.hpp"
namespace ketjit {{
std::span<const GateInfo> gate_table() {{
  // Never freed, since calls may outlive exit. The pointer stays, so that no sanitizer sees a leak.
  static const auto* const volatile owner = new std::vector<GateInfo>{{\n{ROWS}}};
  static const std::span<const GateInfo> rows = *owner;
  return rows;
}}
int32_t table_stamp() {{ return {TABLE_STAMP}; }}
double norm_tolerance() {{ return {NORM_TOLERANCE}; }}
}}
""")
