"""The custom calls that reach the runtime (doc/runtime.md)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ketjit_mlir.dialects.attributes import to_attribute
from ketjit_mlir.programs.encoding import Encoding

_TYPED_FFI = 4


def table_constant(table: Encoding) -> ir.Value:
    return stablehlo.constant(ir.DenseElementsAttr.get(np.array(table.words, np.int32)))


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
        return to_attribute(int(value) if isinstance(value, int) else value)

    call = stablehlo.CustomCallOp(
        results,
        operands,
        f"ketjit_{name}",
        has_side_effect=name not in ("execute", "metric"),
        backend_config=ir.DictAttr.get({key: convert(v) for key, v in attributes.items()}),
        api_version=ir.IntegerAttr.get(ir.IntegerType.get_signless(32), _TYPED_FFI),
        operand_layouts=layouts(value.type for value in operands),
        result_layouts=layouts(results),
    )
    return list(call.results)
