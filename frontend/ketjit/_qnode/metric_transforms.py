"""PennyLane's transforms for the metric tensor, from the state if there is one, or measured."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from ketjit._base import tracing_state
from ketjit._capture import subclasses
from ketjit._capture.target import CaptureTarget
from ketjit._compat import pennylane_internals
from ketjit._qnode import arguments, metric
from ketjit._qnode.metric_tapes import metric_tapes
from ketjit._qnode.transform_calls import Transformed, bind
from ketjit_mlir.simulators import Feature

_FISHER = qml.gradients.quantum_fisher.tape_transform
_FACTORS = {qml.metric_tensor.tape_transform: 1, qml.adjoint_metric_tensor.tape_transform: 1}
_FACTORS[_FISHER] = 4
_EXPANSIONS = qml.metric_tensor.expand_transform, qml.adjoint_metric_tensor.expand_transform


def ends(qnode: qml.QNode) -> bool:
    """Whether the QNode's last transform is one of them, and its state can have tangents."""
    is_last = any(bound.tape_transform in _FACTORS for bound in list(qnode.compile_pipeline)[-1:])
    return is_last and Feature.REVERSE_SWEEP not in _features(qnode)


def _options(bound: Any) -> dict[str, Any]:
    names = list(inspect.signature(qml.metric_tensor.tape_transform).parameters)[1:]
    return dict(zip(names, bound.args)) | bound.kwargs


def _features(qnode: qml.QNode) -> Feature:
    options = tracing_state.current_options() or tracing_state.Options()
    return CaptureTarget(qnode.device, options, False, 0, lambda ops, _: ops).simulator.features


def is_by_arguments(qnode: qml.QNode) -> bool:
    """Otherwise it depends on how PennyLane decomposes the gates, or on whether they are noisy."""
    options = _options(qnode.compile_pipeline[-1])
    is_whole = options.get("approx") is None and options.get("argnum") is None
    return is_whole and options.get("hybrid", True) and Feature.CHANNELS not in _features(qnode)


def by_arguments(qnode: qml.QNode, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """For several arguments, PennyLane gives only the block of each with itself."""
    *earlier, last = qnode.compile_pipeline
    plain = pennylane_internals.with_pipeline(
        qnode, [bound for bound in earlier if bound.tape_transform not in _EXPANSIONS]
    )
    found = []
    argnums = last.kwargs.get("argnums")
    for position in argnums if isinstance(argnums, list | tuple) else [argnums or 0]:
        given = [_as_array(x) if k == position else x for k, x in enumerate(args)]
        tensor = metric.metric_tensor(plain, argnums=position)(*given, **kwargs)
        found.append(jax.tree.map(lambda x: _FACTORS[last.tape_transform] * x, tensor))
    return found[0] if len(found) == 1 else tuple(found)


def _as_array(argument: Any) -> Any:
    return arguments.with_lists_as_arrays(jax.tree.map(jnp.copy, argument))


def by_gates(qnode: qml.QNode) -> qml.QNode:
    """The QNode, with a last transform that gives the metric of the gates' angles."""
    last = qnode.compile_pipeline[-1]
    options, tracing = _options(last), tracing_state.current_options()
    approx, argnum = options.get("approx"), options.get("argnum")
    is_free = tracing is None or (not tracing.simulator and tracing.passes != ())
    has_amplitudes = is_free or Feature.AMPLITUDES in _features(qnode)
    if approx not in (None, "diag", "block-diag") or not has_amplitudes:
        return measured(qnode, has_shots=False)

    def metric_tensor(tape: Any, **_: Any) -> Transformed:
        trainable = list(tape.trainable_params)
        chosen = trainable if argnum is None else np.atleast_1d(argnum).tolist()
        parts = (part for op in tape.operations for part in subclasses.parts_of(op))
        is_noisy = any(isinstance(x, qml.operation.Channel | qml.QubitDensityMatrix) for x in parts)
        if is_noisy or not trainable or not set(chosen) <= set(trainable):
            if last.tape_transform is qml.metric_tensor.tape_transform:
                return _measuring(last, tape)
            own = {k: x for k, x in last.kwargs.items() if k not in ("argnums", "hybrid")}
            return last.tape_transform(tape, *last.args, **own)
        with tracing_state.tracing(tracing):
            tensor = _of_angles(tape, qnode.device, by_layers=approx is not None)
        kept = np.isin(trainable, chosen)
        mask = np.diag(kept) if approx == "diag" else np.outer(kept, kept)
        return [], lambda _: _FACTORS[last.tape_transform] * mask * tensor

    return _ending_in(qnode, metric_tensor, last.is_informative)


def measured(qnode: qml.QNode, has_shots: bool) -> qml.QNode:
    """The QNode, with circuits of our choosing if its last transform would measure a metric."""
    last = next(reversed(list(qnode.compile_pipeline)), None)
    if last is None or last.tape_transform not in (qml.metric_tensor.tape_transform, _FISHER):
        return qnode
    if last.tape_transform is _FISHER and not has_shots and qnode.device.name == "default.qubit":
        return qnode

    def metric_tensor(tape: Any, **_: Any) -> Transformed:
        return _measuring(last, tape, device_wires=qnode.device.wires)

    return _ending_in(qnode, metric_tensor, is_informative=False)


def _measuring(last: Any, tape: Any, **defaults: Any) -> Transformed:
    given = {k: x for k, x in _options(last).items() if k not in ("argnums", "hybrid", "device")}
    tapes, tensor = metric_tapes(tape, **defaults | given)
    return tapes, lambda results: _FACTORS[last.tape_transform] * tensor(results)


def _ending_in(
    qnode: qml.QNode, tape_transform: Callable[..., Transformed], is_informative: bool
) -> qml.QNode:
    *earlier, last = qnode.compile_pipeline
    transform = qml.transform(
        tape_transform,
        classical_cotransform=last.classical_cotransform,
        is_informative=is_informative,
        final_transform=True,
    )
    if last.tape_transform is _FISHER:
        earlier.append(bind(qml.metric_tensor.expand_transform))
    kept = {name: x for name, x in last.kwargs.items() if name in ("argnums", "hybrid")}
    bound = qml.transforms.core.BoundTransform(transform, kwargs=kept)
    return pennylane_internals.with_pipeline(qnode, [*earlier, bound])


def _of_angles(tape: Any, device: Any, by_layers: bool) -> jax.Array:
    # The parameters of observables do not move the state.
    count = sum(len(op.data) for op in tape.operations)
    places = [k for k in tape.trainable_params if k < count]
    gates = qml.tape.QuantumScript(tape.operations, trainable_params=places)
    layers = gates.graph.parametrized_layers if by_layers else ()
    blocks = [len(layer.param_inds) for layer in layers] or [len(places)]

    def circuit(angles: jax.Array) -> None:
        with qml.QueuingManager.stop_recording():
            moved = gates.bind_new_parameters(list(angles), places)
        for op in moved.operations:
            qml.apply(op)

    def state(measurement: type, angles: jax.Array) -> jax.Array:
        return metric.measuring(qml.QNode(circuit, device), measurement)(angles)

    tensor = metric.flat_metric(state, jnp.asarray(gates.get_parameters(), float), blocks)
    return jnp.pad(tensor, (0, len(tape.trainable_params) - len(places)))
