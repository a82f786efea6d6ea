"""One op that runs a circuit, as JAX code: its rows, its shards and its derivative."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import ShapedArray
from jaxlib.mlir import ir

from ketjit._arrays import checks, derivatives
from ketjit._arrays.exact import ExactRun, Results
from ketjit._arrays.kernels import Kernels
from ketjit._arrays.plain import PlainKernels
from ketjit._arrays.shards import Placement, Shards
from ketjit._arrays.shots import SampledRun
from ketjit._arrays.tuned import TunedKernels
from ketjit._arrays.values import Addresses, Array, Values
from ketjit._primitives.shared_faults import failing_together
from ketjit_mlir import circuits
from ketjit_mlir.arrays import shifting, stages
from ketjit_mlir.arrays.moves import RANK
from ketjit_mlir.arrays.resolving import resolve
from ketjit_mlir.dialects import calls
from ketjit_mlir.dialects.readouts import State
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.programs.reading import program_of
from ketjit_mlir.simulators import XLA

Banks = dict[int, jax.Array]

# A loop's body is unrolled to so many gates, since neither a block nor a segment outlasts it.
_BODY_FOR_BLOCKS, _BODY_FOR_SEGMENTS = 128, 2048
# So many amplitudes of a batch are simulated side by side.
_MOST_AT_ONCE_ON_CPU, _MOST_AT_ONCE = 1 << 18, 1 << 26


class _Row(NamedTuple):
    """The operands of one element of a batch, or of all of them."""

    keys: Banks  # The random key, and the number of the row.
    banks: Banks
    directions: list[Banks]
    cotangents: Results


class ArrayCall:
    def __init__(
        self,
        call: calls.Call,
        circuit: ir.Operation,
        device: Device,
        avals: tuple[Sequence[ShapedArray], Sequence[ShapedArray]],
        known: Mapping[int, np.ndarray],
        placement: Placement,
    ) -> None:
        """`avals` are those of the operands and the outputs. `known` has the constant banks."""
        self._call, self._device, self._placement = call, device, placement
        (bind, items), (inputs, self._outputs) = program_of(circuit), avals
        self._banks = range(1, len(bind.operands[2:]) // 2**call.order + 1)
        self._readouts = range(len(circuits.readouts_of(circuit)))
        self._rows = max(aval.shape[0] for aval in (*inputs, *self._outputs) if aval.shape)
        given = self._split(inputs)
        self._gradients = _present(self._banks, self._outputs[1 + len(self._readouts) :])
        self._results = _present(self._readouts, self._outputs[1:])
        active = {bank for slots in (*given.directions, self._gradients) for bank in slots}
        sizes = {bank: aval.shape[1] for bank, aval in zip(self._banks, inputs[2:])}

        shifts = isinstance(call, calls.ParameterShift | calls.FiniteDifference)
        body = math.inf if shifts else _BODY_FOR_SEGMENTS if device.shards else _BODY_FOR_BLOCKS
        self._circuit = resolve(items, device, circuits.constants_of(bind), known, body)
        self._shifting = None
        if shifts:
            self._shifting = shifting.separate(
                self._circuit, sizes, active, _usable_step(call, device)
            )
            sizes |= {bank: sizes[bank] + len(x) for bank, x in self._shifting.copies.items()}
        # Samples do not depend on which results are wanted.
        wanted = [
            k for k in self._readouts if device.shots or k in self._results | given.cotangents
        ]
        self.plan = stages.plan(self._circuit, device, wanted, call.site)
        self.counts = {"exchanges": self.plan.exchanges} if device.shards else {}  # In one run.
        sizes |= {0: len(self._circuit.constants), RANK: self.plan.globals}
        per_row = {k for k, aval in given.banks.items() if aval.shape[0] > 1 and not device.shards}
        self._addresses = Addresses(sizes, per_row, active)
        measurements = self._circuit.measurements
        self._pieces = {
            k for k in wanted if device.shards and type(measurements[k].readout) is State
        }

    @property
    def state_bytes(self) -> int:
        """What one device holds at least."""
        copies = 2 ** (self._call.order + self._call.pull) if not self._shifting else 1
        return (
            copies * (1 if self._is_tuned else 2) * (8 if self._device.single else 16)
            << self.plan.local
        )

    @property
    def _is_tuned(self) -> bool:
        return self._placement.on_cpu and self._device.simulator != XLA.name

    def _split(self, operands: Sequence[jax.Array]) -> _Row:
        count, order = len(self._banks), self._call.order
        key, _, *rest = operands
        banks, *directions = (
            _present(self._banks, rest[k * count : (k + 1) * count]) for k in range(1 + order)
        )
        return _Row({0: key}, banks, directions, _present(self._readouts, rest[count << order :]))

    def __call__(self, *operands: jax.Array) -> list[jax.Array]:
        given = self._split(operands)
        if self._device.shots and len(given.keys[0]) < self._rows:
            given.keys[1] = jnp.arange(self._rows)[:, None]
        run = self._on_shards if self._device.shards else self._on_one_device
        results, gradients = run(given)
        found = [*map(results.get, self._readouts), *map(gradients.get, self._banks)]
        outputs = [jnp.zeros((), np.int64)]
        for x, aval in zip(found, self._outputs[1:]):
            if x is None or not aval.size:
                outputs.append(jnp.zeros(aval.shape))
            else:
                outputs.append(x if len(x) == aval.shape[0] else x.sum(0, keepdims=True))
        return outputs

    def _checked_zero(self, given: _Row) -> jax.Array:
        banks = {0: np.array([self._circuit.constants]), **given.banks}
        faults = checks.faults(self._circuit.demands, banks, self._call.pull and not self._shifting)
        return sum((checks.zero_unless(*fault, self._placement) for fault in faults), jnp.zeros(()))

    def _on_one_device(self, given: _Row) -> tuple[Results, Banks]:
        on_cpu = self._placement.on_cpu
        most = (_MOST_AT_ONCE_ON_CPU if on_cpu else _MOST_AT_ONCE) >> self.plan.wires
        zero, shards = self._checked_zero(given), Shards(1, (), jnp.zeros((), int), on_cpu)
        return jax.tree.map(lambda x: x - zero, self._each_row(given, shards, most))

    def _on_shards(self, given: _Row) -> tuple[Results, Banks]:
        devices, count = self._placement.devices, self._device.shards
        padding = 2 ** (self.plan.wires - self._device.wires)

        def in_pieces(state: jax.Array) -> jax.Array:
            pairs = jnp.pad(
                state.reshape(len(state), -1, 1, 2), [(0, 0), (0, 0), (0, padding - 1), (0, 0)]
            )
            return pairs.reshape(len(state), count, -1).swapaxes(0, 1)

        def joined(pieces: jax.Array) -> jax.Array:
            pairs = pieces.swapaxes(0, 1).reshape(self._rows, -1, padding, 2)
            return pairs[:, :, 0].reshape(self._rows, -1)

        pulled = [k for k in self._pieces if k in given.cotangents]
        pieces = [in_pieces(given.cotangents.pop(k)) for k in pulled]
        leaves, tree = jax.tree.flatten(given)

        def contributions(rank: jax.Array, *arrays: jax.Array) -> list[jax.Array]:
            own = tree.unflatten(arrays[len(pieces) :])
            own.cotangents.update({k: piece[0] for k, piece in zip(pulled, arrays)})
            # All follows from the rank, so no device is in a collective when a check ends another.
            zero = self._checked_zero(own)
            shards = Shards(count, devices.axes, rank + (zero != 0), self._placement.on_cpu)
            results, gradients = jax.tree.map(lambda x: x - zero, self._each_row(own, shards, 1))
            summed = [
                results[k][None] if k in self._pieces else shards.total(results[k])
                for k in self._results
            ]
            return [*summed, *(shards.total(gradients[k]) for k in self._gradients)]

        def on_device(*arrays: jax.Array) -> Sequence[jax.Array]:
            operands = [lax.axis_index(devices.axes).astype(int), *arrays]
            if self._is_tuned:
                return failing_together(devices, contributions, operands)
            return contributions(*operands)

        split_in = [*[True] * len(pieces), *[False] * len(leaves)]
        split_out = [*(k in self._pieces for k in self._results), *[False] * len(self._gradients)]
        outputs = devices.map(on_device, [*pieces, *leaves], split_in, split_out)
        results = {k: joined(x) if k in self._pieces else x for k, x in zip(self._results, outputs)}
        return results, dict(zip(self._gradients, outputs[len(results) :]))

    def _each_row(self, given: _Row, shards: Shards, at_once: int) -> tuple[Results, Banks]:
        make = TunedKernels if self._is_tuned else PlainKernels
        kernels: Kernels = make(self.plan.local, self._device.single, self._addresses, shards)
        if isinstance(kernels, PlainKernels):
            self.counts["blocks"] = sum(kernels.count_blocks(x.steps) for x in self.plan.stages)
        run = ExactRun(self._circuit, self.plan, self._addresses, kernels, shards)
        leaves, tree = jax.tree.flatten(given)

        def one(own: dict[int, jax.Array]) -> tuple[Results, Banks]:
            return self._one_row(
                run, tree.unflatten(own.get(k, x[0]) for k, x in enumerate(leaves))
            )

        rows = {k: x for k, x in enumerate(leaves) if len(x) > 1}
        if not rows:
            return jax.tree.map(lambda x: jnp.broadcast_to(x, (self._rows, *x.shape)), one({}))
        if self._rows <= at_once:
            return jax.vmap(one)(rows)
        return lax.map(one, rows, batch_size=at_once if at_once > 1 else None)

    def _one_row(self, run: ExactRun, given: _Row) -> tuple[Results, Banks]:
        shots, copies = self._device.shots, self._shifting.copies if self._shifting else {}
        sources = {bank: np.array(offsets, int) for bank, offsets in copies.items()}

        def packed(banks: Mapping[int, Array]) -> Values:
            more = {k: jnp.append(x, x[sources[k]]) for k, x in banks.items() if k in sources}
            return self._addresses.pack({**banks, **more})

        def unpacked(gradient: jax.Array, bank: int) -> jax.Array:
            size = self._gradients[bank].shape[1]
            own, copied = jnp.split(self._addresses.part(gradient, bank), [size])
            return own.at[sources[bank]].add(copied) if bank in sources else own

        bits = run.shards.rank >> np.arange(self.plan.globals)[::-1] & 1
        values = packed({0: np.array(self._circuit.constants), RANK: bits, **given.banks})
        directions = list(map(packed, given.directions))
        cotangents = given.cotangents if self._call.pull else None
        key = given.keys[0][0]
        if shots or self._shifting:
            key = jax.random.key(key, impl="threefry2x32")
            key = jax.random.fold_in(key, given.keys[1][0]) if 1 in given.keys else key
            fn = derivatives.by_shifts(
                SampledRun(run, shots).results if shots else lambda x, _: run.results(x),
                self._shifting.runs if self._shifting else [],
                self._addresses,
                directions,
                cotangents,
            )
        else:
            fn = derivatives.by_sweep(run, directions, cotangents)
        found, gradient = fn(values, key)
        # A sum without terms has no reading.
        results = {k: found.get(k, jnp.zeros(aval.shape[1])) for k, aval in self._results.items()}
        return results, {} if gradient is None else {
            k: unpacked(gradient, k) for k in self._gradients
        }


def _present(numbers: Sequence[int], arrays: Sequence[jax.Array]) -> Banks:
    """An array without elements stands for zeros, or for what is not wanted."""
    return {number: x for number, x in zip(numbers, arrays) if x.size}


def _usable_step(call: calls.Call, device: Device) -> float:
    """That of finite differences, or 0. With a smaller one, rounding would swamp a difference."""
    if not isinstance(call, calls.FiniteDifference):
        return 0
    least = ((1e-9, 1e-4), (5e-3, 3e-2))[device.single][call.order + call.pull - 1]
    return max(call.step, least)
