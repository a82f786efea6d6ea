"""Instruction tables, and the calls that take them to the runtime (doc/runtime.md)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import to_attribute
from ketjit_mlir.dialects.base import read, require
from ketjit_mlir.dialects.quantum import END_REPEAT, REPEAT, Instruction
from ketjit_mlir.gates import TABLE_STAMP

_TYPED_FFI = 4


class Table:
    """The instructions that follow one bind."""

    def __init__(self, ops: Iterable[ir.Operation]) -> None:
        self._words = [TABLE_STAMP]
        self._sites = {"": 0}
        self._add(ops)

    def _add(self, ops: Iterable[ir.Operation]) -> None:
        for op in ops:
            if op.name == "scf.for":
                self._words += (REPEAT, 0, circuits.trip_count(op))
                self._add(circuits.chain(circuits.body(op)))
                self._words += (END_REPEAT, 0)
            else:
                item = read(op)
                assert isinstance(item, Instruction)
                site = self._sites.setdefault(item.site.replace("\n", " "), len(self._sites))
                self._words += (item.opcode, site, *item.encode())

    @property
    def sites(self) -> str:
        return "\n".join(self._sites)

    def constant(self) -> ir.Value:
        require(max(self._words) < 2**31, "a circuit has a number that does not fit in 32 bits")
        return stablehlo.constant(ir.DenseElementsAttr.get(np.array(self._words, np.int32)))


def runtime_call(
    name: str, operands: Sequence[ir.Value], results: Sequence[ir.Type], **attributes: Any
) -> list[ir.Value]:
    """Calls `ketjit_<name>`. A call that touches a session must be neither merged nor dropped."""

    def layouts(types: Iterable[ir.Type]) -> ir.Attribute:
        orders = (np.arange(t.rank, dtype=np.int64)[::-1].copy() for t in types)
        return ir.ArrayAttr.get(
            [ir.DenseElementsAttr.get(o, type=ir.IndexType.get()) for o in orders]
        )

    def convert(value: Any) -> ir.Attribute:
        if isinstance(value, tuple):
            return ir.DenseI64ArrayAttr.get(list(value))
        return to_attribute(int(value) if isinstance(value, bool) else value)

    call = stablehlo.CustomCallOp(
        results,
        operands,
        f"ketjit_{name}",
        has_side_effect=name != "execute",
        backend_config=ir.DictAttr.get({key: convert(v) for key, v in attributes.items()}),
        api_version=ir.IntegerAttr.get(ir.IntegerType.get_signless(32), _TYPED_FFI),
        operand_layouts=layouts(value.type for value in operands),
        result_layouts=layouts(results),
    )
    return list(call.results)
