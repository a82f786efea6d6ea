"""Frozen dataclasses as MLIR attributes.

jaxlib's MLIR cannot register a dialect, so our ops are unregistered, and the annotations of each
op's class say which attributes it takes.
"""

from __future__ import annotations

import dataclasses
import functools
import re
import types
import typing
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from jaxlib.mlir import ir

from ketjit_mlir.errors import IRError

T = TypeVar("T")


class Ref(NamedTuple):
    """A place in a bank of the latest `quantum.bind`, written `array<i64: bank, offset, stride>`.

    Bank 0 holds the constants. In a loop, the place moves on by `stride` with each iteration,
    and in a bank of integers starts again from the front.
    """

    bank: int
    offset: int = 0
    stride: int = 0


class Nested:
    """A dataclass that `substitute` looks into."""


class Symbol(str):
    """The name of a function."""


@dataclasses.dataclass(frozen=True)
class Value:
    """An integer that the circuit itself computes, such as a measured bit.

    In an op it is an SSA operand of the type `i64`, and `name` is that `ir.Value`. The attribute
    gives its position, as in `"%1"`. In a tree of `programs`, `name` is any label.
    """

    name: Hashable


Integer = int | Ref | Value
Place = Callable[[Value], int]  # Makes the value an operand, and gives its position.


def is_computed(integer: Integer) -> bool:
    return isinstance(integer, Ref | Value)


def to_attribute(value: object, place: Place | None = None) -> ir.Attribute:
    if isinstance(value, Ref):
        return ir.DenseI64ArrayAttr.get(list(value))
    if isinstance(value, tuple):
        return ir.ArrayAttr.get([to_attribute(item, place) for item in value])
    if isinstance(value, Value) and place:
        return ir.StringAttr.get(f"%{place(value)}")
    if isinstance(value, bool):
        return ir.BoolAttr.get(value)
    if isinstance(value, Symbol):
        return ir.FlatSymbolRefAttr.get(value)
    if isinstance(value, str):
        return ir.StringAttr.get(value)
    if isinstance(value, float):
        return ir.FloatAttr.get_f64(value)
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)


def _items(array: Any) -> list[Any]:
    # Iterating over an attribute ends in a C++ exception, which costs more than all its items.
    return [array[k] for k in range(len(array))]


def _operand(attribute: ir.StringAttr) -> Value:
    if not re.fullmatch(r"%[0-9]{1,9}", attribute.value):
        raise TypeError
    return Value(int(attribute.value[1:]))


_LEAVES: dict[Any, tuple[Any, Callable[[Any], Any]]] = {
    int: (ir.IntegerAttr, lambda a: int(a.value)),
    bool: (ir.BoolAttr, lambda a: a.value),
    float: (ir.FloatAttr, lambda a: a.value),
    str: (ir.StringAttr, lambda a: a.value),
    Symbol: (ir.FlatSymbolRefAttr, lambda a: Symbol(a.value)),
    Ref: (ir.DenseI64ArrayAttr, lambda a: Ref(*_items(a))),
    Value: (ir.StringAttr, _operand),
}


def _reader(annotation: Any) -> Callable[[Any], Any]:
    """A function from an attribute to a value of that type. It raises TypeError for any other."""
    if typing.get_origin(annotation) is tuple:
        item = _reader(typing.get_args(annotation)[0])
        readers = {ir.ArrayAttr: lambda a: tuple(map(item, _items(a)))}
    else:
        options = annotation.__args__ if isinstance(annotation, types.UnionType) else [annotation]
        readers = dict(_LEAVES[option] for option in options if option in _LEAVES)

    def read(attribute: Any) -> Any:
        if type(attribute) not in readers:
            raise TypeError
        return readers[type(attribute)](attribute)

    return read


@functools.cache
def _fields(cls: Any) -> dict[str, tuple[Callable[[Any], Any], Any]]:
    hints = typing.get_type_hints(cls)
    fields = [field for field in dataclasses.fields(cls) if field.name != "site"]
    return {field.name: (_reader(hints[field.name]), field.default) for field in fields}


def write_fields(record: Any, place: Place | None = None) -> dict[str, ir.Attribute]:
    """The attributes for the fields that differ from their defaults."""
    values = vars(record)
    return {
        name: to_attribute(values[name], place)
        for name, (_, default) in _fields(record.__class__).items()
        if values[name] != default
    }


def read_fields(cls: type[T], attributes: Iterable[tuple[str, Any]], **known: Any) -> T:
    fields = _fields(cls)  # type: ignore[arg-type]
    for name, attribute in attributes:
        if name not in fields:
            raise IRError(f"has no attribute '{name}'")
        try:
            known[name] = fields[name][0](attribute)
        except (TypeError, UnicodeDecodeError):
            raise IRError(f"cannot take {attribute} as its attribute '{name}'") from None
    try:
        return cls(**known)
    except TypeError:
        required = [name for name, field in fields.items() if field[1] is dataclasses.MISSING]
        missing = ", ".join(f"'{name}'" for name in required if name not in known)
        raise IRError(f"needs the attribute {missing}") from None


def substitute(record: T, change: Callable[[Any], Any], kind: type = Ref) -> T:
    """A copy of a dataclass, with `change` applied to each place or value in it, at any depth."""

    def changed(field: Any) -> Any:
        if isinstance(field, kind):
            return change(field)
        if type(field) is tuple:
            return tuple(map(changed, field)) if field else field
        if isinstance(field, Nested):
            return substitute(field, change, kind)
        return field

    return type(record)(**{name: changed(field) for name, field in vars(record).items()})
