"""Reading and writing items, and augmented assignment."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._autograph import session
from ketjit._autograph.running.guards import check_growth, operands
from ketjit._autograph.running.values import is_traced
from ketjit._base.errors import CompileError, located
from ketjit._capture.hashing import refuse_lookup

key = np.s_

_IN_PLACE = {
    "Add": operator.iadd,
    "BitAnd": operator.iand,
    "BitOr": operator.ior,
    "BitXor": operator.ixor,
    "Div": operator.itruediv,
    "FloorDiv": operator.ifloordiv,
    "LShift": operator.ilshift,
    "MatMult": operator.imatmul,
    "Mod": operator.imod,
    "Mult": operator.imul,
    "Pow": operator.ipow,
    "RShift": operator.irshift,
    "Sub": operator.isub,
}


@dataclass(frozen=True)
class _Attribute:
    name: str


class _Attributes:
    def __getattribute__(self, name: str) -> _Attribute:
        return _Attribute(name)


# `attribute.weights` is the step `.weights` of a path.
attribute = _Attributes()


def _holds_tracer(*values: Any) -> bool:
    return any(
        _holds_tracer(*value) if type(value) in (list, tuple) else is_traced(value)
        for value in values
    )


def _is_numpy(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def as_view(part: Any) -> Any:
    """Marks a traced part of a NumPy array, a write to which Python would pass on to the array."""
    if part.ndim and session.current.blocks:
        session.current.blocks[-1].views.append(part)
    return part


def get_item(container: Any, index: Any) -> Any:
    if _is_numpy(container) and _holds_tracer(index):
        # NumPy would raise for an index out of range. JAX's default is the nearest item, not NaN.
        return as_view(jnp.asarray(container).at[index].get(mode="fill"))
    if is_traced(index) and isinstance(container, list | tuple | range):
        session.prefer_python("A Python sequence is indexed by a traced value.")
        try:
            return jnp.asarray(container).at[index].get(mode="fill")
        except (TypeError, ValueError):
            message = "A traced index needs an array, or a list of numbers or arrays of one shape."
            raise CompileError(located(message)) from None
    if isinstance(container, Mapping) and _holds_tracer(index):
        refuse_lookup()
    return container[index]


def _writable(target: Any, *operands: Any) -> Any:
    """A NumPy array becomes a JAX one where it cannot be changed in place."""
    if any(target is view for block in session.current.blocks for view in block.views):
        raise CompileError(located("Write to the NumPy array itself, not to a traced row of it."))
    if not (_is_numpy(target) and session.active()):
        return target
    if session.can_unroll():
        raise session.Unsettled(located("The loop writes to a NumPy array."))
    return jnp.asarray(target) if session.current.blocks or _holds_tracer(*operands) else target


def update(target: Any, symbol: str, value: Any) -> Any:
    """`target += value` and its kin."""
    check_growth(target, symbol, value)
    target, value = operands(target, symbol, value)
    return _IN_PLACE[symbol](_writable(target, value), value)


def set_item(value: Any, root: Any, path: Sequence[Any], rebinds: bool) -> Any:
    return _checked(root, _write(root, path, value, None), rebinds)


def update_item(value: Any, root: Any, path: Sequence[Any], rebinds: bool, symbol: str) -> Any:
    return _checked(
        root, _write(root, path, value, lambda old: update(old, symbol, value)), rebinds
    )


def _checked(root: Any, written: Any, rebinds: bool) -> Any:
    if written is not root and not rebinds:
        raise CompileError(
            located(
                "Assigning to an item of a traced array makes a new array, which needs a variable "
                "of this function to hold it. Pass the array in and return it, or use nonlocal."
            )
        )
    return written


def _write(owner: Any, path: Sequence[Any], value: Any, change: Callable[[Any], Any] | None) -> Any:
    """Returns the owner, or a new array in its place."""
    step, *rest = path
    if isinstance(step, _Attribute):
        read, store, index = getattr, setattr, step.name
    else:
        read, store, index = operator.getitem, operator.setitem, step  # type: ignore[assignment]
        owner = _writable(owner, value, *path)
        if isinstance(owner, Mapping) and _holds_tracer(index):
            refuse_lookup()
    if rest:
        child = read(owner, index)
        value = _write(child, rest, value, change)
        if value is child:
            return owner
    elif change is not None:
        value = change(read(owner, index))
    if isinstance(owner, jax.Array) and not isinstance(step, _Attribute):
        # Lists are values and indices here, as they are in NumPy.
        index, value = (jnp.asarray(x) if isinstance(x, list) else x for x in (index, value))
        return owner.at[index].set(value)
    store(owner, index, value)
    return owner
