"""The runtime's kernels, for a shard on a CPU. A segment is one call, in place on XLA's buffer."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import ArrayLike

from ketjit._arrays.kernels import LocalReadout, Sweep
from ketjit._arrays.shards import Shards
from ketjit._arrays.streams import Stream
from ketjit._arrays.values import Addresses, Array, Values, address, all_hold, row_of, take
from ketjit._primitives import guards
from ketjit_mlir.arrays.cutting import Step, Steps
from ketjit_mlir.arrays.moves import Condition, Exchange, Loop, Move, Place
from ketjit_mlir.contract import ShardTask
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.attributes import Ref
from ketjit_mlir.dialects.quantum import Gate
from ketjit_mlir.gates import PAULI_LETTERS
from ketjit_mlir.programs.encoding import Encoding
from ketjit_mlir.programs.tree import Block, If, Item

_FIRST_FLAG = 2  # The integers before it are the table's length, and whether the state is fresh.
_OTHER_LANES = (
    "shard_state needs the same instruction set in every process. Set KETJIT_ISA to one that all "
    "the machines have."
)


class _Inputs(NamedTuple):
    """The operands that have no derivative. `given` are cotangents, or points to locate."""

    table: Array = np.zeros(0, np.int32)
    integers: Array = np.zeros(_FIRST_FLAG, np.int64)
    wanted: Array = np.zeros(0, np.int32)
    given: Array = np.zeros(0)


class _Outputs(NamedTuple):
    integers: jax.Array
    results: jax.Array
    states: list[jax.Array]  # The state, and for a pull the costate and the numbers' gradient.


def _call(
    task: ShardTask,
    state: jax.ShapeDtypeStruct,
    inputs: _Inputs,
    moving: Sequence[Array],
    integers: int = 0,
    results: int = 0,
) -> _Outputs:
    """`moving` are the numbers, and any state and costate. The runtime carries their tangents."""
    pulls = len(moving) == 3
    shapes = [state, state, jax.ShapeDtypeStruct(moving[0].shape, float)] if pulls else [state]
    small = jax.ShapeDtypeStruct((integers,), np.int64), jax.ShapeDtypeStruct((results,), float)

    def with_order(order: int) -> jax.custom_jvp:
        count = 2**order

        @jax.custom_jvp
        def call(inputs: _Inputs, jets: list[list[Array]]) -> tuple:
            aliases = {len(inputs) + count + k: 2 + k for k in range(count * (len(jets) - 1))}
            outputs = [*small, *(shape for shape in shapes for _ in range(count))]
            found, sums, *rest = jax.ffi.ffi_call(
                "ketjit_shard", outputs, input_output_aliases=aliases
            )(
                *inputs,
                *itertools.chain(*jets),
                task=np.int64(task),
                order=np.int64(order),
                wires=np.int64(state.size.bit_length() - 2),
                single=np.int64(state.dtype == np.float32),
            )
            return found, sums, [rest[k : k + count] for k in range(0, len(rest), count)]

        @call.defjvp
        def jvp(primals: tuple, tangents: tuple) -> tuple:
            jets = [[*x, *dx] for x, dx in zip(primals[1], tangents[1])]
            found, sums, rest = with_order(order + 1)(primals[0], jets)
            # A call gives only the highest derivative of its results. XLA drops the lower ones.
            lower = found, call(*primals)[1] if results else sums, [jet[:count] for jet in rest]
            nothing = np.zeros(found.shape, jax.dtypes.float0)
            return lower, (nothing, sums, [jet[count:] for jet in rest])

        return call

    found, sums, jets = with_order(0)(inputs, [[x] for x in moving])
    return _Outputs(found, sums, [value for (value,) in jets])


class _Segment(NamedTuple):
    moves: tuple[Move, ...]
    exchanges: bool  # After the moves.


def _segments(items: Iterable[Step | Loop[Step]]) -> list[_Segment | Loop[_Segment]]:
    found: list[_Segment | Loop[_Segment]] = []
    moves: list[Move] = []
    for item in [*items, None]:
        if isinstance(item, Move):
            moves.append(item)
            continue
        if moves or isinstance(item, Exchange):
            found.append(_Segment(tuple(moves), isinstance(item, Exchange)))
        if isinstance(item, Loop):
            found.append(item.around(_segments(item.body)))
        moves = []
    return found


def _padded(rows: Sequence[Sequence[ArrayLike]], filler: ArrayLike) -> np.ndarray:
    size = max(map(len, rows))
    table = np.array([[*row, *[filler] * (size - len(row))] for row in rows], np.int64)
    return table.reshape(len(rows), size, *np.shape(filler))


class _Tables:
    """The runtime's table for each segment, and where its numbers and its flags come from."""

    def __init__(self, stream: Stream[_Segment], addresses: Addresses) -> None:
        depth, words, places, ends, wanted, tests = stream.depth, [], [], [], [], []
        most = max((len(m.conditions) for step in stream.steps for m in step.moves), default=0)
        for segment in stream.steps:
            flags: dict[tuple[Condition, ...], int] = {}
            items: list[Item] = []
            reads = [
                (Place(0, 0), 1)
            ]  # With its size. The first keeps the numbers from being none.
            end = 1
            for move in segment.moves:
                item: Item = _gate(move, end)
                if move.conditions:
                    flag = Ref(1, _FIRST_FLAG + flags.setdefault(move.conditions, len(flags)))
                    item = If(flag, Block((item,)))
                items.append(item)
                if move.place:
                    reads.append((move.place, move.reals))
                    end += move.reals
            words.append(Encoding(items).words)
            places.append([addresses.row(place, depth) for place, _ in reads])
            ends.append(list(itertools.accumulate(size for _, size in reads)))
            wanted.append([place.bank in addresses.active for place, _ in reads])
            tests.append([addresses.tests(conditions, most, depth) for conditions in flags])
        self._words, self._lengths = (
            _padded(words, 0).astype(np.int32),
            np.array(list(map(len, words))),
        )
        self._size = max(row[-1] for row in ends)
        self._places = _padded(places, addresses.row(Place(0, 0), depth))
        self._ends, self._wanted = _padded(ends, self._size), _padded(wanted, 0).astype(np.int32)
        self._tests = _padded(tests, addresses.tests((), most, depth))
        self.exchanges = np.array([segment.exchanges for segment in stream.steps])

    def inputs(
        self, number: jax.Array, counters: jax.Array, values: Values, fresh: jax.Array | bool
    ) -> tuple[_Inputs, jax.Array]:
        """They come with the addresses of the segment's numbers."""
        where, wanted = (
            address(row_of(self._places, number), counters),
            row_of(self._wanted, number),
        )
        if self._size > len(where):
            ends, slots = row_of(self._ends, number), jnp.arange(self._size)
            read = jnp.minimum(jnp.searchsorted(ends, slots, "right"), len(ends) - 1)
            used = slots < ends[read]
            where = jnp.where(used, where[read] + slots - jnp.append(0, ends)[read], 0)
            wanted = wanted[read] * used
        integers = jnp.array([row_of(self._lengths, number), fresh], np.int64)
        if self._tests.size:
            flags = all_hold(row_of(self._tests, number), values.whole, counters)
            integers = jnp.append(integers, flags)
        return _Inputs(row_of(self._words, number), integers, wanted), where


def _gate(move: Move, slot: int) -> Gate:
    return Gate(
        move.name,
        move.wires,
        params=(Ref(0, slot),) if move.place else (),
        digits=move.letters,
        inverted=move.inverted,
        controls=tuple(wire for wire, _ in move.controls),
        control_values=tuple(value for _, value in move.controls),
        scales=(float(move.scale),) if move.info.has_angle else (),
    )


def _readout(local: LocalReadout, wires: int) -> readouts.Readout:
    readout = local.readout
    if isinstance(readout, readouts.SparseExpectation):
        return type(readout)(local.wires, readout.rows, readout.columns, Ref(0, local.first))
    if not local.words:
        return type(readout)(local.wires)
    words = ("".join(PAULI_LETTERS[word.get(k, 0)] for k in range(wires)) for word in local.words)
    places = (Ref(0, local.first + k) for k in range(len(local.words)))
    return readouts.Expectation(tuple(range(wires)), tuple(words), tuple(places))


def _shape(wires: int, single: bool) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((2 << wires,), np.float32 if single else np.float64)


class TunedKernels:
    def __init__(self, wires: int, single: bool, addresses: Addresses, shards: Shards) -> None:
        flat = _shape(wires, single)
        # It always has the shape for an exchange, since XLA would copy it to give it another.
        self._wires, self._shape = wires, flat.update(shape=shards.in_chunks(flat))
        self._addresses, self._shards = addresses, shards
        self._tables: dict[int, tuple[Stream[_Segment], _Tables | None]] = {}
        # Every state starts from these, so none comes before the check, nor before `ketjit_try`.
        integers = jnp.full(_FIRST_FLAG, shards.rank)
        probe = _Inputs(integers=integers), [np.zeros(2)]
        (lanes,) = _call(ShardTask.START, _shape(4, single), *probe, integers=1).integers
        differs = (lanes > 0) & (lanes != lax.pmax(lanes, shards.axes))
        self._checked = _Inputs(integers=guards.refuse(integers, differs, _OTHER_LANES))

    def start(self, amplitudes: jax.Array) -> jax.Array:
        return _call(ShardTask.START, self._shape, self._checked, [amplitudes.ravel()]).states[0]

    def _prepared(self, steps: Steps) -> tuple[Stream[_Segment], _Tables | None]:
        if id(steps) not in self._tables:
            stream = Stream(_segments(steps), self._addresses)
            tables = _Tables(stream, self._addresses) if stream.steps else None
            self._tables[id(steps)] = stream, tables
        return self._tables[id(steps)]

    def _exchange(self, tables: _Tables, number: jax.Array, state: jax.Array) -> jax.Array:
        if not tables.exchanges.any():
            return state
        return self._shards.exchange(state, row_of(tables.exchanges, number))

    def apply(self, steps: Steps, state: jax.Array, values: Values, fresh: bool) -> jax.Array:
        stream, tables = self._prepared(steps)

        def one(
            time: jax.Array, number: jax.Array, counters: jax.Array, state: jax.Array
        ) -> jax.Array:
            assert tables
            inputs, where = tables.inputs(number, counters, values, fresh & (time == 0))
            moving = [take(values.whole, where), state]
            (state,) = _call(ShardTask.APPLY, self._shape, inputs, moving).states
            return self._exchange(tables, number, state)

        return stream.run(one, state, values)

    def rewind(self, steps: Steps, sweep: Sweep, values: Values, last: bool) -> Sweep:
        stream, tables = self._prepared(steps)

        def one(_: jax.Array, number: jax.Array, counters: jax.Array, sweep: Sweep) -> Sweep:
            assert tables
            inputs, where = tables.inputs(number, counters, values, False)
            both = [self._exchange(tables, number, x) for x in sweep[:2]]
            moving = [take(values.whole, where), *both]
            state, costate, part = _call(ShardTask.REWIND, self._shape, inputs, moving).states
            part = jnp.where(inputs.wanted, part, 0)
            return Sweep(state, costate, sweep.gradient.at[where].add(part))

        return stream.run(one, sweep, values, backwards=True)

    def _measure(
        self, task: ShardTask, local: Sequence[LocalReadout], inputs: _Inputs, moving: list[Array]
    ) -> tuple[list[jax.Array], list[jax.Array]]:
        words = np.array(Encoding(_readout(x, self._wires) for x in local).words, np.int32)
        inputs = inputs._replace(table=words, integers=np.array([len(words), 0]))
        *starts, size = itertools.accumulate(x.size for x in local)
        outputs = _call(task, self._shape, inputs, moving, results=size)
        return outputs.states, jnp.split(outputs.results, starts)

    def read(
        self, readouts: Sequence[LocalReadout], state: jax.Array, numbers: jax.Array
    ) -> tuple[jax.Array, list[jax.Array]]:
        (state,), results = self._measure(ShardTask.READ, readouts, _Inputs(), [numbers, state])
        return state, results

    def pull(
        self,
        readouts: Sequence[LocalReadout],
        sweep: Sweep,
        numbers: jax.Array,
        wanted: Sequence[bool],
        cotangents: Sequence[jax.Array],
    ) -> tuple[Sweep, list[jax.Array]]:
        inputs = _Inputs(wanted=np.array(wanted, np.int32), given=jnp.concatenate(cotangents))
        moving: list[Array] = [numbers, sweep.state, sweep.costate]
        (state, costate, part), results = self._measure(ShardTask.PULL, readouts, inputs, moving)
        return Sweep(state, costate, sweep.gradient + jnp.where(inputs.wanted, part, 0)), results

    def locate(self, state: jax.Array, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        moving: list[Array] = [np.zeros(0), state]
        inputs = _Inputs(given=points)
        outputs = _call(ShardTask.LOCATE, self._shape, inputs, moving, integers=len(points))
        return outputs.states[0], outputs.integers
