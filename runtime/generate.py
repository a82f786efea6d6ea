"""Writes as C++ what the compiler declares in Python. Usage: generate.py FOLDER."""

import enum
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "mlir"))

from ketjit_mlir import contract, gates, simulators
from ketjit_mlir.gates import GateInfo, Kind

NOTICE = "// Written by runtime/generate.py."


def braces(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def constant(name: str) -> str:
    return "k" + name.title().replace("_", "")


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
    fields = [f'"{gate.name}"', f"GateKind::{constant(gate.kind.name)}"]
    fields += [str(-1 if gate.wires is None else gate.wires), str(gate.has_digits).lower()]
    if gate.matrix is None:
        fields += ["{}", "{}"]
    else:
        spaces = eigenspaces(gate.matrix) if gate.kind is Kind.ROTATION else []
        fields += [entries(gate.matrix), braces(spaces)]
    for controlled in (False, True):
        fields.append(braces(map(braces, gate.shift_rule(controlled) if gate.has_angle else [])))
    forms = [] if gate.forms is None else [braces(form.ravel().tolist()) for form in gate.forms]
    return braces([*fields, len(gate.strengths), braces(forms), gate.polynomials])


def gate_table() -> str:
    rows = ",\n".join(map(row, gates.ALL_ROWS.values()))
    return f"""{NOTICE}
#include "program/gates.hpp"
namespace ketjit {{
std::span<const GateInfo> gate_table() {{
  // Never freed, since calls may outlive exit. The pointer stays, so that no sanitizer sees a leak.
  static const auto* const volatile owner = new std::vector<GateInfo>{{\n{rows}}};
  static const std::span<const GateInfo> rows = *owner;
  return rows;
}}
}}
"""


def enumeration(kind: type[enum.IntEnum] | type[enum.IntFlag]) -> str:
    members = braces(f"{constant(name)} = {int(one)}" for name, one in kind.__members__.items())
    return f"enum class {kind.__name__} : int32_t {members};"


def declaration(simulator: simulators.Simulator) -> str:
    texts = [f'"{simulator.name}"', f'"{simulator.noun}"']
    numbers = [int(simulator.features), simulator.bits_per_wire, braces(simulator.noise_floors)]
    return "Declaration" + braces([*texts, *numbers])


def contract_header() -> str:
    facts = vars(contract) | {
        name: getattr(gates, name) for name in ("MOST_CHANNEL_WIRES", "TABLE_STAMP")
    }
    lines = [
        f"inline constexpr int64_t {constant(name)} = {value};"
        for name, value in facts.items()
        if name.isupper() and isinstance(value, int)
    ]
    lines += [enumeration(kind) for kind in facts.values() if isinstance(kind, enum.EnumType)]
    lines.append(enumeration(simulators.Feature))
    arities = [contract.Arithmetic(number).arity for number in range(len(contract.Arithmetic))]
    declarations = braces(map(declaration, simulators.SIMULATORS.values()))
    body = "\n".join(lines)
    return f"""{NOTICE}
#pragma once
#include <array>
#include <cstdint>
#include <string_view>
namespace ketjit::runtime {{
{body}
inline constexpr double kNormTolerance = {gates.NORM_TOLERANCE};
inline constexpr std::array kArities = {braces(arities)};  // By Arithmetic.

// A row of simulators.py.
struct Declaration {{
  constexpr bool has(Feature feature) const {{ return features & static_cast<int32_t>(feature); }}

  std::string_view name, noun;
  int32_t features;
  int bits_per_wire;
  std::array<double, 2> noise_floors;
}};
inline constexpr std::array kDeclarations = {declarations};
}}
"""


Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
Path(sys.argv[1], "gate_table.cpp").write_text(gate_table())
Path(sys.argv[1], "contract.hpp").write_text(contract_header())
