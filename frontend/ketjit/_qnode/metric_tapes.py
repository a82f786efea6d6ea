"""The circuits that measure a metric tensor, for shots, noise and other devices.

PennyLane's are right only for gates that a Pauli word generates. For another generator, such as the
projector in `CRY`, it mixes up the order of the wires, and controls a matrix that is not unitary.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base.errors import CompileError, located
from ketjit._qnode.transform_calls import Transformed

_PENNYLANE = qml.metric_tensor.tape_transform


def metric_tapes(tape: Any, argnum: Any = None, approx: Any = None, **options: Any) -> Transformed:
    trainable = list(tape.trainable_params)
    chosen = trainable if argnum is None else np.atleast_1d(argnum).tolist()
    gates = {k: tape.par_info[k]["op"] for k in chosen if k in trainable}
    gates = {k: op for k, op in gates.items() if op.has_generator}
    with qml.QueuingManager.stop_recording():
        sums = {k: op.generator().pauli_rep for k, op in gates.items()}
        is_plain = all(terms is not None and len(terms) == 1 for terms in sums.values())
        if is_plain or len(gates) < len(chosen) or approx not in (None, "diag", "block-diag"):
            return _PENNYLANE(tape, argnum=argnum, approx=approx, **options)
        if approx is None and len(tape.graph.parametrized_layers) > 1:
            return _by_rotations(tape, chosen, options)
        return _by_layers(tape, chosen, is_diagonal=approx == "diag")


def _by_layers(tape: Any, chosen: Sequence[int], is_diagonal: bool) -> Transformed:
    """The covariances of each layer's generators, from the probabilities in their eigenbasis."""
    trainable, tapes, layers = list(tape.trainable_params), [], []
    for layer in tape.graph.iterate_parametrized_layers():
        found = {k: qml.generator(op) for k, op in zip(layer.param_inds, layer.ops) if k in chosen}
        if not found:
            continue
        wires = qml.wires.Wires.all_wires([x.wires for x, _ in found.values()])
        turns = [gate for x, _ in found.values() for gate in x.diagonalizing_gates()]
        tapes.append(
            qml.tape.QuantumScript([*layer.pre_ops, *turns], [qml.probs(wires)], tape.shots)
        )
        values = [
            scale * qml.math.expand_vector(np.real(x.eigvals()), x.wires, wires)
            for x, scale in found.values()
        ]
        layers.append((np.array([trainable.index(k) for k in found]), np.array(values)))

    def covariances(results: Sequence[jax.Array]) -> jax.Array:
        tensor = jnp.zeros((len(trainable),) * 2)
        for (rows, values), chances in zip(layers, results):
            centred = values - (values @ chances)[:, None]
            tensor = tensor.at[np.ix_(rows, rows)].set((centred * chances) @ centred.T)
        return jnp.diag(jnp.diag(tensor)) if is_diagonal else tensor

    return tapes, covariances


def _by_rotations(tape: Any, chosen: Sequence[int], options: dict[str, Any]) -> Transformed:
    """Writes each chosen gate as Pauli rotations, and takes their metric back to its angle."""
    trainable, ops, places, slopes = list(tape.trainable_params), [], [], []
    old = new = 0  # The number of the next parameter, in each tape.
    for op in tape.operations:
        if op.data and old in chosen:
            for word, slope in _rotations(op):
                ops.append(qml.PauliRot(slope * op.data[0], "".join(word.values()), list(word)))
                places.append(new)
                slopes.append(slope * np.equal(trainable, old))
                new += 1
        else:
            ops.append(op)
            new += len(op.data)
        old += len(op.data)
    rotations = tape.copy(operations=ops, trainable_params=places)
    tapes, metric = _PENNYLANE(rotations, **options | {"allow_nonunitary": True})
    jacobian = np.array(slopes)
    return tapes, lambda results: jacobian.T @ metric(results) @ jacobian


def _rotations(op: Any) -> list[tuple[Any, float]]:
    """The words whose rotations make the gate but for its phase, each with its angle's slope."""
    generator = op.generator()
    terms = generator.pauli_rep or qml.pauli_decompose(
        qml.matrix(generator, wire_order=op.wires), wire_order=op.wires, pauli=True
    )
    if not all(a.commutes_with(b) for a, b in combinations(terms, 2)):
        raise CompileError(
            located(
                f"the whole metric tensor of {op.name} cannot be measured, since the terms of its "
                "generator do not commute. Use an approximation, or a built-in device without shots"
            )
        )
    return [(word, -2 * float(np.real(x))) for word, x in terms.items() if word]
