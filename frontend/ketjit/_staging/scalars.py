"""Translates JAX's code on small arrays of integers into `quantum.compute`, element by element.

An array here is a NumPy array of objects: Python's integers, places and values. A float is one of
these too, as long as it is known to be a whole number that a double holds exactly.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._base.jaxpr_tools import is_inexact
from ketjit._staging.folding import STRUCTURAL
from ketjit._staging.shapes import moved, only_moves
from ketjit_mlir.arithmetic import compute
from ketjit_mlir.dialects.attributes import Integer, Ref, Value
from ketjit_mlir.dialects.logic import Compute, Lookup
from ketjit_mlir.dialects.quantum import Measure
from ketjit_mlir.programs.tree import Assign

_EXACT_IN_A_DOUBLE = 2**53
_FUNCTIONS = {
    **{name: name for name in ("add", "and", "or", "xor", "min", "max", "shift_left")},
    "sub": "subtract",
    "mul": "multiply",
    "shift_right_arithmetic": "shift_right",
    "eq": "equal",
    "ne": "unequal",
    "lt": "less",
    "le": "at_most",
}
_MIRRORED = {"gt": "less", "ge": "at_most"}
_REDUCTIONS = {
    **{f"reduce_{name}": name for name in ("and", "or", "xor", "min", "max")},
    "reduce_sum": "add",
    "reduce_prod": "multiply",
}
_MAY_OVERFLOW = {"add", "sub", "mul", "neg", "abs", "not", "shift_left", "integer_pow"}
_MAY_OVERFLOW |= {"reduce_sum", "reduce_prod", "dot_general", "scatter-add"}
_NEUTRAL = {"add": 0, "or": 0, "xor": 0, "multiply": 1}
_COMPARISONS = {"equal", "unequal", "less", "at_most"}


class NeedsClassicalCode(Exception):
    """The runtime cannot compute this by itself."""


class Values:
    """The values of one circuit, with a bound on the size of each, where one is known."""

    def __init__(self, most_values: int, most_elements: int) -> None:
        self.most_elements = most_elements  # Of one array.
        self._most_values = most_values
        self._bounds: list[float] = []

    def new(self, bound: float = math.inf) -> Value:
        if len(self._bounds) >= self._most_values:
            raise NeedsClassicalCode
        self._bounds.append(bound)
        return Value(len(self._bounds) - 1)

    def bound(self, integer: Integer) -> float:
        if isinstance(integer, Value) and isinstance(integer.name, int):
            return self._bounds[integer.name]
        return abs(integer) if isinstance(integer, int) else math.inf

    def like(self, aval: Any) -> np.ndarray:
        bound = 1 if aval.dtype == bool else math.inf
        return as_objects([self.new(bound) for _ in range(aval.size)], aval.shape)

    def holds(self, aval: Any) -> bool:
        """Whether an array of this type can be carried through a loop or a branch."""
        is_integer = isinstance(aval.dtype, np.dtype) and aval.dtype.kind in "biu"
        return is_integer and aval.dtype != np.uint64 and aval.size <= self.most_elements


def as_objects(integers: Sequence[Integer], shape: Sequence[int]) -> np.ndarray:
    return np.fromiter(integers, object, len(integers)).reshape(shape)


def of_constant(value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not np.all((abs(array * 1.0) < 2**63) & (array % 1 == 0)):
        raise NeedsClassicalCode
    return as_objects(list(map(int, array.ravel())), array.shape)


class Scalars:
    """Appends the logic that it makes to the items of one block."""

    def __init__(self, values: Values, add: Callable[[Assign], None]) -> None:
        self._values, self._add = values, add
        self._known: dict[Compute | Lookup, Value] = {}

    def assign(self, op: Compute | Lookup | Measure, bound: float = math.inf) -> Value:
        if not isinstance(op, Measure) and op in self._known:
            return self._known[op]
        result = self._values.new(bound)
        self._add(Assign(result, op))
        if not isinstance(op, Measure):
            self._known[op] = result
        return result

    def as_value(self, integer: Integer) -> Value:
        if isinstance(integer, Value):
            return integer
        return self.assign(Compute("copy", (integer,)), self._values.bound(integer))

    def apply(self, function: str, *inputs: Integer) -> Integer:
        numbers = [x for x in inputs if isinstance(x, int)]
        if len(numbers) == len(inputs):
            return compute(function, *numbers)
        if function == "select" and (isinstance(inputs[0], int) or inputs[1] == inputs[2]):
            return inputs[2] if inputs[0] == 0 else inputs[1]
        if function in _NEUTRAL and _NEUTRAL[function] in numbers:
            return inputs[1] if inputs[0] == _NEUTRAL[function] else inputs[0]
        if function in ("and", "multiply") and 0 in numbers:
            return 0
        return self.assign(Compute(function, inputs), self._bound(function, inputs))

    def _bound(self, function: str, inputs: Sequence[Integer]) -> float:
        bounds = list(map(self._values.bound, inputs))
        if function in _COMPARISONS:
            return 1
        if function == "multiply":
            return math.prod(bounds)
        if function in ("add", "subtract", "and", "or", "xor"):
            return sum(bounds) + (function == "and")
        return max(bounds[-2:]) if function in ("select", "min", "max") else math.inf

    def each(self, function: str, *arrays: Any) -> np.ndarray:
        given = [x if isinstance(x, np.ndarray) else as_objects([x], ()) for x in arrays]
        wide = np.broadcast_arrays(*given)
        return as_objects(
            [self.apply(function, *x) for x in zip(*(a.flat for a in wide))], wide[0].shape
        )

    def call(self, jaxpr: core.Jaxpr, args: Sequence[np.ndarray]) -> list[np.ndarray]:
        arrays = dict(zip((*jaxpr.constvars, *jaxpr.invars), args))

        def read(atom: Any) -> np.ndarray:
            return of_constant(atom.val) if isinstance(atom, core.Literal) else arrays[atom]

        for eqn in jaxpr.eqns:
            arrays.update(zip(eqn.outvars, self.evaluate(eqn, list(map(read, eqn.invars)))))
        return list(map(read, jaxpr.outvars))

    def evaluate(self, eqn: core.JaxprEqn, args: list[np.ndarray]) -> Sequence[np.ndarray]:
        avals = [var.aval for var in eqn.outvars]
        fits = (self._values.holds(a) or self._is_small_float(a) for a in avals)
        if eqn.effects or not all(fits):
            raise NeedsClassicalCode
        name = eqn.primitive.name
        if name in ("jit", "cond"):
            return self._nested(eqn, args)
        if only_moves(eqn):
            indices = moved(eqn, np.arange(args[0].size).reshape(args[0].shape))
            return [as_objects(args[0].ravel()[np.ravel(k)], np.shape(k)) for k in indices]
        (aval,) = avals if len(avals) == 1 else _refuse()
        result = self._single(eqn, args)
        if name in STRUCTURAL:
            return [np.broadcast_to(result, aval.shape)]
        if is_inexact(aval):
            exact = (self._values.bound(x) < _EXACT_IN_A_DOUBLE for x in result.flat)
            if name in _MAY_OVERFLOW and not all(exact):
                raise NeedsClassicalCode
        elif name in _MAY_OVERFLOW or (name == "convert_element_type" and _narrows(eqn)):
            result = self._wrapped(result, aval.dtype)
        return [np.broadcast_to(result, aval.shape)]

    def _is_small_float(self, aval: Any) -> bool:
        return aval.dtype in (np.float32, np.float64) and aval.size <= self._values.most_elements

    def _wrapped(self, array: np.ndarray, dtype: np.dtype) -> np.ndarray:
        if dtype.kind == "b":
            return self.each("unequal", array, 0)
        bits = 8 * dtype.itemsize
        if dtype.kind == "u":
            return self.each("and", array, 2**bits - 1)
        if bits == 64 or all(self._values.bound(x) < 2 ** (bits - 1) for x in array.flat):
            return array
        return self.each("shift_right", self.each("shift_left", array, 64 - bits), 64 - bits)

    def _nested(self, eqn: core.JaxprEqn, args: list[np.ndarray]) -> Sequence[np.ndarray]:
        def call(closed: core.ClosedJaxpr, args: Sequence[np.ndarray]) -> list[np.ndarray]:
            return self.call(closed.jaxpr, [*map(of_constant, closed.consts), *args])

        if eqn.primitive.name == "cond":
            cases = [call(closed, args[1:]) for closed in eqn.params["branches"]]
            return [self._choose(args[0], results) for results in zip(*cases)]
        if _is_call_of(jnp.remainder, eqn):
            return [self.each("modulo", *args)]
        if _is_call_of(jnp.floor_divide, eqn) and all(x and type(x) is int for x in args[1].flat):
            return [self._wrapped(self.each("divide", *args), eqn.outvars[0].aval.dtype)]
        return call(eqn.params["jaxpr"], args)

    def _choose(self, which: Any, cases: Sequence[np.ndarray]) -> np.ndarray:
        """`which` is from 0 to the last case."""
        if len(cases) == 2:
            return self.each("select", which, cases[1], cases[0])
        result = cases[0]
        for number, case in enumerate(cases[1:], 1):
            result = self.each("select", self.each("equal", which, number), case, result)
        return result

    def _fold(self, function: str, array: np.ndarray, axes: Sequence[int]) -> np.ndarray:
        rows = np.moveaxis(array, axes, range(len(axes)))
        shape = rows.shape[len(axes) :]
        rows = rows.reshape(-1, *shape) if array.size else _refuse()
        parts = (rows[k, ...] for k in range(len(rows)))
        return functools.reduce(functools.partial(self.each, function), parts)

    def _single(self, eqn: core.JaxprEqn, args: list[np.ndarray]) -> np.ndarray:
        name, params = eqn.primitive.name, eqn.params
        if name in _FUNCTIONS:
            return self.each(_FUNCTIONS[name], *args)
        if name in _MIRRORED:
            return self.each(_MIRRORED[name], *args[::-1])
        if name in _REDUCTIONS:
            return self._fold(_REDUCTIONS[name], args[0], params["axes"])
        if name == "iota":
            return of_constant(STRUCTURAL[name](**params))
        if name in STRUCTURAL:
            return STRUCTURAL[name](*args, **params)
        if name in ("convert_element_type", "copy", "stage", "stop_gradient"):
            return args[0]
        if name == "not":
            return self.each("xor", args[0], 1 if eqn.outvars[0].aval.dtype == bool else -1)
        if name in ("neg", "abs"):
            negated = self.each("subtract", 0, args[0])
            return negated if name == "neg" else self.each("max", args[0], negated)
        if name == "integer_pow" and 0 < params["y"] <= 8:
            return functools.reduce(functools.partial(self.each, "multiply"), args * params["y"])
        if name == "select_n":
            return self._choose(args[0], args[1:])
        if name == "clamp":
            return self.each("min", self.each("max", args[1], args[0]), args[2])
        if name == "dot_general" and not params["dimension_numbers"][1][0]:
            return self._dot(args[0], args[1], params["dimension_numbers"][0])
        if name == "dynamic_slice":
            return self._window(args[0], [x.item() for x in args[1:]], params["slice_sizes"])
        if name == "dynamic_update_slice":
            starts = self._clamped([x.item() for x in args[2:]], args[0].shape, args[1].shape)
            return self._updated(args[0], args[1], starts, adds=False)
        if name in ("scatter", "scatter-add"):
            return self._scatter(eqn, *args)
        return self._gather(eqn, *args) if name == "gather" else _refuse()

    def _dot(self, left: np.ndarray, right: np.ndarray, axes: Any) -> np.ndarray:
        count = len(axes[0])
        left, right = (np.moveaxis(x, k, range(count)) for x, k in zip((left, right), axes))
        shape = *right.shape[:count], *[1] * (left.ndim - count), *right.shape[count:]
        left = left.reshape(left.shape + (1,) * (right.ndim - count))
        return self._fold("add", self.each("multiply", left, right.reshape(shape)), range(count))

    def _clamped(self, starts: Any, shape: Sequence[int], sizes: Sequence[int]) -> list[Integer]:
        return [
            self.apply("min", self.apply("max", start, 0), whole - size) if whole > size else 0
            for start, whole, size in zip(starts, shape, sizes)
        ]

    def _window(self, array: np.ndarray, starts: Sequence[Integer], sizes: Any) -> np.ndarray:
        for axis, (start, size) in enumerate(zip(self._clamped(starts, array.shape, sizes), sizes)):
            firsts = [start] if isinstance(start, int) else range(array.shape[axis] - size + 1)
            array = self._choose(start, [array.take(range(k, k + size), axis) for k in firsts])
        return array

    def look_up(self, eqn: core.JaxprEqn, bank: int, starts: Sequence[np.ndarray]) -> np.ndarray:
        """A `dynamic_slice` of an array that is a bank."""
        whole, sizes = eqn.invars[0].aval, eqn.params["slice_sizes"]
        first: Integer = 0
        for start, length in zip(
            self._clamped([x.item() for x in starts], whole.shape, sizes), whole.shape
        ):
            first = self.apply("add", self.apply("multiply", first, length), start)
        steps = (int(np.ravel_multi_index(index, whole.shape)) for index in np.ndindex(sizes))
        lookups = [Lookup(Ref(bank), whole.size, self.apply("add", first, k)) for k in steps]
        return as_objects(list(map(self.assign, lookups)), sizes)

    def _updated(
        self, array: np.ndarray, update: np.ndarray, starts: Sequence[Integer], adds: bool
    ) -> np.ndarray:
        """A window that does not fit is dropped."""
        choices = [
            [k for k in range(whole - size + 1) if not isinstance(start, int) or k == start]
            for start, whole, size in zip(starts, array.shape, update.shape)
        ]
        result = array.copy()
        for corner in itertools.product(*choices):
            hit: Integer = 1
            for start, k in zip(starts, corner):
                equal = self.apply("equal", start, k)
                hit = equal if hit == 1 else self.apply("and", hit, equal)
            window: Any = (*(slice(k, k + size) for k, size in zip(corner, update.shape)), ...)
            new = self.each("add", result[window], update) if adds else update
            result[window] = self.each("select", hit, new, result[window])
        return result

    def _scatter(
        self, eqn: core.JaxprEqn, array: np.ndarray, indices: np.ndarray, updates: np.ndarray
    ) -> np.ndarray:
        numbers = eqn.params["dimension_numbers"]
        if numbers.operand_batching_dims:
            raise NeedsClassicalCode
        windows = numbers.update_window_dims
        updates = np.moveaxis(updates, windows, range(updates.ndim - len(windows), updates.ndim))
        for place in np.ndindex(indices.shape[:-1]):
            given = dict(zip(numbers.scatter_dims_to_operand_dims, indices[place]))
            starts = [given.get(axis, 0) for axis in range(array.ndim)]
            update = np.expand_dims(updates[(*place, ...)], numbers.inserted_window_dims)
            if eqn.params["mode"] == jax.lax.GatherScatterMode.CLIP:
                starts = self._clamped(starts, array.shape, update.shape)
            array = self._updated(array, update, starts, eqn.primitive.name != "scatter")
        return array

    def _gather(self, eqn: core.JaxprEqn, array: np.ndarray, indices: np.ndarray) -> np.ndarray:
        numbers, sizes = eqn.params["dimension_numbers"], eqn.params["slice_sizes"]
        fills = eqn.params["mode"] == jax.lax.GatherScatterMode.FILL_OR_DROP
        if fills or numbers.operand_batching_dims or not indices.size:
            raise NeedsClassicalCode
        windows = []
        for place in np.ndindex(indices.shape[:-1]):
            given = dict(zip(numbers.start_index_map, indices[place]))
            starts = [given.get(axis, 0) for axis in range(array.ndim)]
            windows.append(self._window(array, starts, sizes).squeeze(numbers.collapsed_slice_dims))
        joined = np.stack(windows).reshape(indices.shape[:-1] + windows[0].shape)
        return np.moveaxis(joined, range(indices.ndim - 1, joined.ndim), numbers.offset_dims)


def _refuse() -> Any:
    raise NeedsClassicalCode


def _narrows(eqn: core.JaxprEqn) -> bool:
    return not np.can_cast(eqn.invars[0].aval.dtype, eqn.outvars[0].aval.dtype)


def _is_call_of(function: Any, eqn: core.JaxprEqn) -> bool:
    """Whether it is that function of integers, and not a user's of the same name."""
    avals = [atom.aval for atom in eqn.invars]
    if eqn.params["name"] != function.__name__ or len(avals) != 2 or any(map(is_inexact, avals)):
        return False
    inner = [e.params.get("jaxpr") for e in jax.make_jaxpr(function)(*avals).eqns]
    return list(map(str, inner)) == [str(eqn.params["jaxpr"])]
