"""A seeded device's sequence of calls has a number, which holds only in its own process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from jaxlib.mlir import ir

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import to_attribute

_SETTINGS = "mhlo.backend_config"
_FROM_A_SEQUENCE = 2


def draws(module: ir.Module) -> Iterator[ir.Operation]:
    for op in circuits.nested(module.operation):
        is_call = op.name == "stablehlo.custom_call"
        if is_call and op.attributes["call_target_name"].value == "ketjit_draw":
            yield op


def _sequenced(module: ir.Module) -> Iterator[tuple[ir.Operation, int]]:
    for op in draws(module):
        settings = op.attributes[_SETTINGS]
        if settings["seeded"].value == _FROM_A_SEQUENCE:
            yield op, settings["seed"].value


def numbers(module: ir.Module) -> list[int]:
    return sorted({number for _, number in _sequenced(module)})


def renumber(module: ir.Module, new: Mapping[int, int]) -> None:
    for op, number in _sequenced(module):
        settings = {named.name: named.attr for named in op.attributes[_SETTINGS]}
        op.attributes[_SETTINGS] = ir.DictAttr.get(settings | {"seed": to_attribute(new[number])})
