"""`qml.cut_circuit_mc` with one broadcast tape for each fragment.

PennyLane makes a tape for each shot, draws their settings once, and joins the results in NumPy.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from pennylane import qcut
from pennylane.tape import QuantumScript

from ketjit._base.errors import CompileError, located
from ketjit._base.jaxpr_tools import is_traced
from ketjit._callbacks.effects import check_here
from ketjit._primitives import random_keys

# For each setting of a cut: I, X, Y or Z, with one of its two eigenstates and that one's weight.
_MEASURED = np.array([[0, 0], [1, 0], [1, 1], [0, 0]]).repeat(2, 0) * np.pi / 2  # Polar angles.
_PREPARED = np.array([[0, 0], [2, 0], [1, 0], [1, 2], [1, 1], [1, 3], [0, 0], [2, 0]]) * np.pi / 2
_WEIGHTS = np.array([4, 4, 4, -4, 4, -4, 4, -4])
_MOST_TABULATED_BITS = 10
_RANGE = "the classical_processing_fn of cut_circuit_mc must give a value from -1 to 1."


def cut_circuit_mc(
    tape: QuantumScript,
    classical_processing_fn: Callable[[Any], Any] | None,
    auto_cutter: Any,
    max_depth: int,
    device_wires: Any,
    kwargs: dict[str, Any] | None = None,
) -> tuple[Sequence[QuantumScript], Callable[[Any], Any]]:
    options, shots = dict(kwargs or {}), tape.shots.total_shots
    if tape.batch_size is not None:
        raise CompileError(located("cut_circuit_mc cannot be broadcast. Use ketjit.vmap."))
    # PennyLane's own checks need no more than one shot.
    trial = QuantumScript([qml.Identity(tape.wires[0])], tape.measurements, shots and 1)
    qml.cut_circuit_mc.tape_transform(trial, device_wires=device_wires or tape.wires, **options)

    graph = qcut.tape_to_graph(tape)
    if auto_cutter:
        strategy = options.pop("cut_strategy", None)
        strategy = strategy or qcut.CutStrategy(max_free_wires=len(device_wires))
        method = auto_cutter if callable(auto_cutter) else qcut.kahypar_cut
        graph = qcut.find_and_place_cuts(graph, method, strategy, **options)
    qcut.replace_wire_cut_nodes(graph)
    fragments, links = qcut.fragment_graph(graph)
    pairs = [pair for *_, pair in links.edges.data("pair")]
    shape = len(pairs), shots
    if (seed := options.get("seed")) is None:
        settings = jax.random.randint(jax.random.key(random_keys.draw()), shape, 0, 8)
    else:
        settings = jnp.asarray(np.random.default_rng(seed).choice(range(8), shape))
    rows = {node.obj.node_uid: row for pair, row in zip(pairs, settings) for node in pair}
    parts = [_Fragment(qcut.graph_to_tape(x), rows, device_wires, shots) for x in fragments]
    parts = [part for part in parts if part.tape.measurements]

    def finish(results: Any) -> Any:
        final, signs = [], jnp.asarray(_WEIGHTS, float)[settings].prod(0)
        for part, samples in zip(parts, results):
            bits = samples.reshape(shots, -1)
            final.append(bits[:, : part.final])
            for row, bit in zip(part.cuts, bits[:, part.final :].T):
                signs *= jnp.where(row < 2, 1, 1 - 2 * bit)
        bits = jnp.concatenate(final, 1)
        if classical_processing_fn is None:
            return bits.astype(float)
        return jnp.mean(_values(classical_processing_fn, bits) * signs)

    return [part.tape for part in parts], finish


class _Fragment:
    """It samples so many `final` wires of the circuit, and then a wire for each of its `cuts`."""

    def __init__(
        self, tape: QuantumScript, rows: dict[str, Any], device_wires: Any, shots: int
    ) -> None:
        if device_wires is not None and len(tape.wires) > len(device_wires):
            message = (
                f"a fragment of cut_circuit_mc has {len(tape.wires)} wires, more than the device."
            )
            raise CompileError(located(message))
        ((tape,), _) = qml.map_wires(tape, dict(zip(tape.wires, device_wires or tape.wires)))
        wires, ops = [m.wires[0] for m in tape.measurements], []
        self.final, self.cuts = len(wires), []
        for op in tape.operations:
            if isinstance(op, qcut.PrepareNode):
                polar, azimuth = jnp.asarray(_PREPARED)[rows[op.node_uid]].T
                ops += [qml.RY(polar, op.wires), qml.RZ(azimuth, op.wires)]
            elif isinstance(op, qcut.MeasureNode):
                polar, azimuth = jnp.asarray(_MEASURED)[rows[op.node_uid]].T
                ops += [qml.RZ(-azimuth, op.wires), qml.RY(-polar, op.wires)]
                wires.append(op.wires[0])
                self.cuts.append(rows[op.node_uid])
            else:
                ops.append(op)
        is_cut = any(isinstance(x, qcut.PrepareNode | qcut.MeasureNode) for x in tape.operations)
        measurements = [qml.sample(wires=wires)] if wires else []
        self.tape = QuantumScript(ops, measurements, 1 if is_cut else shots)


def _values(fn: Callable[[Any], Any], bits: jax.Array) -> jax.Array:
    """On a few wires the function is tabulated, so that it may be any Python."""
    width = bits.shape[1]
    if width > _MOST_TABULATED_BITS:
        values = jax.vmap(fn)(bits).reshape(-1)
    else:
        with jax.ensure_compile_time_eval():
            table = [fn(np.array(row)) for row in itertools.product(range(2), repeat=width)]
        numbers = jnp if any(map(is_traced, table)) else np
        values = jnp.ravel(numbers.array(table))[bits @ (1 << np.arange(width)[::-1])]
    check_here(abs(values) <= 1, _RANGE)
    return values
