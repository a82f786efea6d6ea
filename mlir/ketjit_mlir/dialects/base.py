"""What all our ops share: a class that holds the attributes, and a verifier."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import ClassVar

from jaxlib.mlir import ir

from ketjit_mlir.dialects.attributes import Nested, Value, read_fields, substitute, write_fields
from ketjit_mlir.errors import IRError

# Saved IR carries this in the module's attribute `ketjit.version`.
FORMAT_VERSION = 2

_CLASSES: dict[str, type[Op]] = {}
_built: ContextVar[dict[ir.Operation, Op] | None] = ContextVar("built", default=None)


@dataclass(frozen=True)
class Op(Nested):
    """An op's attributes. `site` is its location, such as `train.py:31`."""

    op_name: ClassVar[str]
    site: str = field(default="", kw_only=True, compare=False)

    def __init_subclass__(cls) -> None:
        if "op_name" in vars(cls):
            _CLASSES[cls.op_name] = cls

    def build(
        self, operands: Sequence[ir.Value], results: Sequence[ir.Type], regions: int = 0
    ) -> ir.Operation:
        """Creates the op at the current insertion point. Its values follow these operands."""
        given = list(operands)

        def place(value: Value) -> int:
            given.append(value.name)
            return len(given) - 1

        attributes = write_fields(self, place)
        operation = ir.Operation.create(
            self.op_name, results, given, attributes, regions=regions, loc=location(self.site)
        )
        # A pass may replace an operand, so an op with values is read anew.
        if (built := _built.get()) is not None:
            if len(given) == len(operands):
                built[operation] = self
            else:
                built.pop(operation, None)
        return operation


@contextlib.contextmanager
def remembering_ops() -> Iterator[None]:
    """Lets `read` skip the attributes of what `build` makes meanwhile. Nothing may edit them."""
    token = _built.set({})
    try:
        yield
    finally:
        _built.reset(token)


def is_ours(name: str) -> bool:
    return name.startswith(("quantum.", "gradient."))


def read(operation: ir.Operation) -> Op:
    """The attributes of one of our ops."""
    if known := (_built.get() or {}).get(operation):
        return known
    name, site = operation.name, site_of(operation)
    if name not in _CLASSES:
        raise IRError(f"there is no op '{name}'", site)
    attributes = operation.attributes
    try:
        found = read_fields(_CLASSES[name], [(n, attributes[n]) for n in attributes], site=site)
        return substitute(found, functools.partial(_operand, operation), Value)
    except IRError as error:
        raise IRError(f"'{name}' {error}", site) from None


def _operand(operation: ir.Operation, position: Value) -> Value:
    operands = operation.operands
    assert isinstance(position.name, int)
    valid = position.name < len(operands) and operands[position.name].type == integer_type()
    require(valid, f"has no operand %{position.name} of the type i64")
    return Value(operands[position.name])


def require(condition: object, message: str) -> None:
    if not condition:
        raise IRError(message)


def location(site: str) -> ir.Location:
    file, _, line = site.rpartition(":")
    return ir.Location.file(file, int(line), 0) if file else ir.Location.unknown()


def site_of(operation: ir.Operation) -> str:
    where = operation.location
    return f"{where.filename}:{where.start_line}" if isinstance(where, ir.FileLineColLoc) else ""


def state_type() -> ir.Type:
    return ir.OpaqueType.get("quantum", "state")


def integer_type() -> ir.Type:
    """The type of a bit or an integer that stays inside the circuit."""
    return ir.IntegerType.get_signless(64)


def index_type() -> ir.Type:
    """The type of the runtime's handles and tickets, and of a bit that goes to classical code."""
    return ir.RankedTensorType.get([], ir.IntegerType.get_signless(64))


def is_bank(value_type: ir.Type) -> bool:
    return (
        isinstance(value_type, ir.RankedTensorType)
        and value_type.has_static_shape
        and value_type.rank == 2
        and str(value_type.element_type) in ("f64", "i64")
    )


def is_real(value_type: ir.Type) -> bool:
    return isinstance(value_type.element_type, ir.F64Type)
