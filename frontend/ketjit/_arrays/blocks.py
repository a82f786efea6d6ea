"""Fused blocks as StableHLO. A state is an array of pairs of reals.

Before a block, a gather brings its wires to the lowest bits, and they stay there. A block is then a
product with a real matrix, in which the two parts of an amplitude count as one more bit.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ketjit._arrays.kernels import Sweep
from ketjit._arrays.shards import Shards
from ketjit._arrays.streams import Stream
from ketjit._arrays.values import Addresses, Array, Values, address, all_hold, row_of, take
from ketjit_mlir.arrays.fusing import Fused, Pass
from ketjit_mlir.arrays.moves import Loop, Move, Place
from ketjit_mlir.gates import PAULI_MATRICES, Kind

T = TypeVar("T")

_I = np.array([[0.0, -1.0], [1.0, 0.0]])  # The imaginary unit, as it acts on a pair.
dot = functools.partial(jnp.matmul, precision=lax.Precision.HIGHEST)


def index_type(size: int) -> type[np.signedinteger]:
    return np.int32 if size < 2**31 else np.int64


def rearranged(state: jax.Array, old: Array, new: Array) -> jax.Array:
    """`old` and `new` give the wire at each bit of an index, lowest first."""
    count, dtype = len(new), index_type(state.size)
    strides = jnp.where(new[:, None] == old, 1 << np.arange(count, dtype=dtype), 0).sum(1, dtype)

    def offsets(strides: jax.Array) -> jax.Array:
        bits = lax.iota(dtype, 2 ** len(strides))[:, None] >> np.arange(len(strides), dtype=dtype)
        return ((bits & 1) * strides).sum(1, dtype)

    indices = offsets(strides[count // 2 :])[:, None] + offsets(strides[: count // 2])
    return take(state, indices).reshape(state.shape)


def plain_order(wires: int) -> np.ndarray:
    return np.arange(wires)[::-1]


def _as_real(real: jax.Array, imaginary: jax.Array) -> jax.Array:
    return jnp.kron(real, np.eye(2)) + jnp.kron(imaginary, _I)


class _Shape(NamedTuple):
    """A move within a block, whose wires are numbered from 0."""

    name: str
    wires: tuple[int, ...]
    letters: tuple[int, ...]
    controls: tuple[tuple[int, int], ...]
    inverted: bool
    width: int

    @classmethod
    def of(cls, move: Move, block: Fused) -> _Shape:
        at = block.wires.index
        controls = tuple((at(wire), value) for wire, value in move.controls)
        wires = tuple(map(at, move.wires))
        return cls(move.name, wires, move.letters, controls, move.inverted, len(block.wires))


@functools.lru_cache(maxsize=1024)
def _formula(shape: _Shape) -> tuple[np.ndarray, float]:
    """Real matrices and w, such that the gate is 1 + M0 + sin(w t) M1 + (1 - cos(w t)) M2.

    That holds since the eigenvalues of each generator are among -w, 0 and w.
    """
    info, index = Move(shape.name).info, np.arange(2**shape.width)
    small = info.matrix
    if small is None:
        small = -functools.reduce(np.kron, PAULI_MATRICES[list(shape.letters)]) / 2
    bits = [index >> (shape.width - 1 - wire) & 1 for wire in range(shape.width)]
    own = functools.reduce(lambda high, wire: 2 * high + bits[wire], shape.wires, 0 * index)
    rest = index - sum(bits[wire] << (shape.width - 1 - wire) for wire in shape.wires)
    acts = rest[:, None] == rest
    for wire, value in shape.controls:
        acts &= bits[wire] == value

    def embedded(matrix: np.ndarray) -> np.ndarray:
        whole = matrix[np.ix_(own, own)] * acts
        return np.kron(whole.real, np.eye(2)) + np.kron(whole.imag, _I)

    if not info.has_angle:
        change = embedded((small.conj().T if shape.inverted else small) - np.eye(len(small)))
        return np.array([change, 0 * change, 0 * change]), 0.0
    frequency = float(np.abs(np.linalg.eigvalsh(small)).max())
    turn = embedded(1j * small / frequency)
    assert np.allclose(turn @ turn @ turn, -turn)
    return np.array([0 * turn, turn, turn @ turn]), frequency


class _Family(NamedTuple):
    """Blocks that share their code. One without a kind has gates from `_formula`."""

    kind: Kind | None
    width: int
    per_row: bool

    @classmethod
    def of(cls, step: Pass) -> _Family | None:
        if not isinstance(step, Fused):
            return None
        kind = step.moves[0].info.kind if step.has_entries else None
        return cls(kind, len(step.wires), step.per_row)


class _Step(NamedTuple):
    """One pass, at run time. Its moves are the rows from `first` to before `end` of the tables."""

    first: jax.Array
    end: jax.Array
    mask: jax.Array
    value: jax.Array
    counters: jax.Array
    old_order: jax.Array
    order: jax.Array

    def arranged(self, state: jax.Array) -> jax.Array:
        return rearranged(state, self.old_order, self.order)


class Blocks:
    def __init__(
        self, passes: Sequence[Pass | Loop[Pass]], wires: int, addresses: Addresses, shards: Shards
    ) -> None:
        stream: Stream[Pass] = Stream(passes, addresses)
        self._stream = stream
        self._shards, self._plain = shards, plain_order(wires)
        self._families = list(dict.fromkeys(map(_Family.of, stream.steps)))
        self._shapes: dict[int, dict[_Shape, int]] = {}
        order, orders, headers, numbers, frequencies = list(self._plain), [], [], [], []
        moves: list[Move] = []
        for step in stream.steps:
            block = step if isinstance(step, Fused) else Fused(tuple(range(wires)), (), False)
            # The wires of the last blocks come next, so a gather reads long runs.
            lowest = [*reversed(block.wires), *(wire for wire, _ in block.controls)]
            order = [*lowest, *(wire for wire in order if wire not in lowest)]
            orders.append(order)
            value = sum(bit << k for k, (_, bit) in enumerate(block.controls))
            span = len(moves), len(moves) + len(block.moves)
            family = self._families.index(_Family.of(step))
            headers.append([family, *span, 2 ** len(block.controls) - 1, value])
            moves += block.moves
            for move in block.moves:
                if block.has_entries:
                    numbers.append(int(move.inverted))
                    frequencies.append(0.0)
                    continue
                shape, known = _Shape.of(move, block), self._shapes.setdefault(len(block.wires), {})
                numbers.append(known.setdefault(shape, len(known)))
                frequencies.append(move.scale * _formula(shape)[1])
        self._orders, self._headers = np.array(orders), np.array(headers)
        self._has_controls = any(header[3] for header in headers)
        # Of the move's shape. For one with entries, it tells whether it is inverted.
        self._numbers, self._frequencies = np.array(numbers), np.array(frequencies)
        self._places = np.array(
            [addresses.row(m.place or Place(0, 0), stream.depth) for m in moves]
        )
        self._moving = np.array([bool(move.place) for move in moves])
        most = max((len(move.conditions) for move in moves), default=0)
        self._tests = np.array([addresses.tests(m.conditions, most, stream.depth) for m in moves])

    def apply(self, state: jax.Array, values: Values) -> jax.Array:
        def forwards(family: _Family | None, step: _Step, state: jax.Array) -> jax.Array:
            if family is None:
                return self._shards.exchange(step.arranged(state))
            operator = self._operator(family, step, values)
            return self._product(family, step, operator, step.arranged(state))

        state, order = self._run(forwards, state, values, reverse=False)
        return rearranged(state, order, self._plain) if self._families else state

    def rewind(self, sweep: Sweep, values: Values) -> Sweep:
        def backwards(family: _Family | None, step: _Step, sweep: Sweep) -> Sweep:
            if family is None:
                return _each(sweep, step.arranged, self._shards.exchange)
            undo = self._undo_gates if family.kind is None else self._undo_entries
            return undo(family, step, sweep, values)

        sweep, order = self._run(backwards, sweep, values, reverse=True)
        return (
            _each(sweep, lambda x: rearranged(x, order, self._plain)) if self._families else sweep
        )

    def _run(
        self, fn: Callable[[_Family | None, _Step, T], T], start: T, values: Values, reverse: bool
    ) -> tuple[T, jax.Array]:
        """It also gives the order of the wires after the last step."""

        def one(_: jax.Array, number: jax.Array, counters: jax.Array, carry: tuple) -> tuple:
            (states, old), new = carry, row_of(self._orders, number)
            family, first, end, mask, value = row_of(self._headers, number)
            step = _Step(first, end, mask, value, counters, old, new)
            cases = [functools.partial(fn, x, step) for x in self._families]
            return lax.switch(family, cases, states), new

        return self._stream.run(one, (start, self._plain), values, reverse)

    def _holds(self, move: jax.Array, step: _Step, vector: jax.Array) -> jax.Array | bool:
        return (
            all_hold(row_of(self._tests, move), vector, step.counters) if self._tests.size else True
        )

    def _gate(
        self, family: _Family, move: jax.Array, step: _Step, values: Values
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Its matrix, that of its derivative at the angle 0, and the address of its angle."""
        vector = values.whole if family.per_row else values.shared
        formulas = np.array([_formula(shape)[0] for shape in self._shapes[family.width]])
        fixed, turn, square = row_of(formulas, row_of(self._numbers, move))
        where = address(row_of(self._places, move), step.counters)
        holds, frequency = self._holds(move, step, vector), row_of(self._frequencies, move)
        angle = jnp.where(holds & row_of(self._moving, move), frequency * row_of(vector, where), 0)
        change = holds * fixed + jnp.sin(angle) * turn + 2 * jnp.sin(angle / 2) ** 2 * square
        return np.eye(len(turn)) + change, holds * frequency * turn, where

    def _entries(self, family: _Family, step: _Step, values: Values) -> tuple[jax.Array, jax.Array]:
        """The reals that a move with entries reads, and their address."""
        where = address(row_of(self._places, step.first), step.counters)
        size = 2 * (4 if family.kind is Kind.MATRIX else 2) ** family.width
        return lax.dynamic_slice_in_dim(
            values.whole if family.per_row else values.shared, where, size
        ), where

    def _from_entries(
        self, family: _Family, step: _Step, values: Values, entries: jax.Array
    ) -> jax.Array:
        """A real matrix, or for a diagonal one of two rows for each entry."""
        real, imaginary = entries.reshape(-1, 2).T
        if family.kind is Kind.DIAGONAL:
            operator = real[:, None, None] * np.eye(2) + imaginary[:, None, None] * _I
        else:
            operator = _as_real(*(part.reshape(2**family.width, -1) for part in (real, imaginary)))
        operator = jnp.where(row_of(self._numbers, step.first), operator.mT, operator)
        holds = self._holds(step.first, step, values.whole if family.per_row else values.shared)
        return jnp.where(holds, operator, jnp.eye(operator.shape[-1]))

    def _operator(self, family: _Family, step: _Step, values: Values) -> jax.Array:
        if family.kind is not None:
            return self._from_entries(family, step, values, self._entries(family, step, values)[0])

        def multiply(move: jax.Array, product: jax.Array) -> jax.Array:
            return dot(self._gate(family, move, step, values)[0], product)

        return lax.fori_loop(step.first, step.end, multiply, np.eye(2 << family.width))

    def _where_controlled(self, step: _Step, rows: jax.Array, others: jax.Array | int) -> jax.Array:
        if not self._has_controls:
            return rows
        return jnp.where(
            (lax.iota(step.mask.dtype, len(rows)) & step.mask == step.value)[:, None], rows, others
        )

    def _product(
        self, family: _Family, step: _Step, operator: jax.Array, state: jax.Array
    ) -> jax.Array:
        rows, operator = state.reshape(-1, 2 << family.width), operator.astype(state.dtype)
        if family.kind is Kind.DIAGONAL:
            pairs = rows.reshape(len(rows), -1, 2)
            image = pairs[..., :1] * operator[..., 0] + pairs[..., 1:] * operator[..., 1]
        else:
            image = dot(rows, operator.T)
        return self._where_controlled(step, image.reshape(rows.shape), rows).reshape(state.shape)

    def _overlap(
        self, family: _Family, step: _Step, costate: jax.Array, state: jax.Array
    ) -> jax.Array:
        """The gradient by the operator, if it is what takes the state to where the costate is."""
        left, right = (x.reshape(-1, 2 << family.width) for x in (costate, state))
        left = self._where_controlled(step, left, 0)
        if family.kind is not Kind.DIAGONAL:
            return dot(left.T, right).astype(float)
        products = left.reshape(len(left), -1, 2, 1) * right.reshape(len(right), -1, 1, 2)
        return products.sum(0).astype(float)

    def _undo_gates(self, family: _Family, step: _Step, sweep: Sweep, values: Values) -> Sweep:
        inverse = self._operator(family, step, values).T
        state, costate, _ = _each(
            sweep, step.arranged, functools.partial(self._product, family, step, inverse)
        )
        overlap = self._overlap(family, step, costate, state)

        def add(move: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            (earlier, gradient), (gate, slope, where) = (
                carry,
                self._gate(family, move, step, values),
            )
            part = jnp.sum(overlap * dot(earlier.T, dot(slope, earlier)))
            return dot(gate, earlier), _added(gradient, where, part[None])

        start = np.eye(len(overlap)), sweep.gradient
        return Sweep(state, costate, lax.fori_loop(step.first, step.end, add, start)[1])

    def _undo_entries(self, family: _Family, step: _Step, sweep: Sweep, values: Values) -> Sweep:
        entries, where = self._entries(family, step, values)
        operator, pull = jax.vjp(
            functools.partial(self._from_entries, family, step, values), entries
        )
        # A step of Newton's method makes it the inverse also along a change that is not unitary.
        inverse = 2 * operator.mT - dot(operator.mT, dot(operator, operator.mT))
        state = self._product(family, step, inverse, step.arranged(sweep.state))
        costate = step.arranged(sweep.costate)
        (part,) = pull(self._overlap(family, step, costate, state))
        costate = self._product(family, step, operator.mT, costate)
        return Sweep(state, costate, _added(sweep.gradient, where, part))


def _each(
    sweep: Sweep,
    arrange: Callable[[jax.Array], jax.Array],
    change: Callable[[jax.Array], jax.Array] = lambda x: x,
) -> Sweep:
    """The costate waits for the state, so that one spare array serves both."""
    state = change(arrange(sweep.state))
    costate = jnp.where(state[0, 0] > np.inf, 0, arrange(sweep.costate))
    return Sweep(state, change(costate), sweep.gradient)


def _added(vector: jax.Array, start: jax.Array, part: jax.Array) -> jax.Array:
    old = lax.dynamic_slice_in_dim(vector, start, len(part))
    return lax.dynamic_update_slice_in_dim(vector, old + part, start, 0)
