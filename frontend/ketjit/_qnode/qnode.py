"""The call of a QNode while ketjit is tracing."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import Any

import jax
import numpy as np
import pennylane as qml

from ketjit._base import jaxpr_tools
from ketjit._base.collector import collector_paused
from ketjit._base.errors import CompileError, NeedsValue, located, user_site
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import Options, current_options, usual_jax
from ketjit._capture.allocation import Allocator
from ketjit._capture.builder import Marker
from ketjit._capture.queue import Queue, plain_pennylane
from ketjit._capture.target import CaptureTarget, NeedsOwnDevice, NeedsUnrolling, is_built_in
from ketjit._compat import pennylane_internals
from ketjit._devices import NativeDevice
from ketjit._primitives.varying import call_without_mesh_types
from ketjit._qnode import arguments, hybrid, metric_transforms, qnode_options, snapshots
from ketjit._qnode.arguments import is_measurement
from ketjit._qnode.executions import Runner
from ketjit._qnode.seeds import Keys
from ketjit._qnode.transforms import Transforms, without_transforms
from ketjit._staging.execution import apply_qnode
from ketjit._staging.nodes import BatchIndex, Program, nodes_behind
from ketjit._staging.settings import RunSettings
from ketjit_mlir.dialects.scope import Device
from ketjit_mlir.passes import OPTIMISATIONS, LightCone
from ketjit_mlir.passes.base import is_users_own

_NO_METHOD = "the QNode has diff_method=None, so it has no derivative."
_STATIC = (
    "decides shapes, so it must be static, and cannot come from array data or from a loop. "
    "Pass it as an integer argument of the compiled function."
)


@collector_paused()
@usual_jax()
def call_qnode(qnode: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    options = current_options()
    assert options is not None

    def call(options: Options) -> Any:
        return call_without_mesh_types(lambda both: _call(qnode, options, *both), (args, kwargs))

    with contextlib.suppress(NeedsOwnDevice):
        return call(options)
    return call(dataclasses.replace(options, builtin_devices=False))


def _call(qnode: Any, options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    kwargs, site = dict(kwargs), user_site()
    try:
        shots = qml.measurements.Shots(pennylane_internals.shots_of(qnode, kwargs))
        counts = list(shots)
    except TypeError:
        counts = [None]
    if not all(isinstance(count, int | np.integer) for count in counts):
        raise NeedsValue(located(f"the number of shots {_STATIC}"))
    if any(map(is_traced, qnode.device.wires or ())):
        raise NeedsValue(located(f"the number of the device's wires {_STATIC}"))
    device, of_device = without_transforms(qnode.device)
    built_in = is_built_in(device, options)
    if built_in and not (shots or of_device) and metric_transforms.ends(qnode):
        if metric_transforms.is_by_arguments(qnode):
            return metric_transforms.by_arguments(qnode, args, kwargs)
        qnode = metric_transforms.by_gates(qnode)
    else:
        qnode = metric_transforms.measured(qnode, bool(shots))
    shown = bool(options.watcher), bool(options.target)
    transforms = Transforms(qnode, of_device, not built_in, *shown, site)
    key = pennylane_internals.key_of(device)
    has_key = is_traced(key) or (key is not None and bool(shots))
    keys = Keys(device, options.seed) if built_in and has_key else None

    def attempt(unrolling: float, stack: bool, spare: list[Any] | None = None) -> Any:
        target = CaptureTarget(device, options, bool(shots), unrolling, transforms.rewrite_body)
        target.allocator = Allocator(spare)
        settings = _settings(qnode, target, shots, site)
        # Passes and exports read gates, and a native device takes only those of the table.
        reads_gates = settings.passes or any(shown) or isinstance(device, NativeDevice)
        target.takes_whole_operators = not built_in and not reads_gates
        target.has_own_pass = any(map(is_users_own, settings.passes))
        target.snapshots = [] if snapshots.are_asked_for(qnode) else None
        structure: list[Any] = []

        def traced(probe: Any) -> list[Any]:
            target.edges.probe = probe
            given = [*map(arguments.prepared, (*args, *kwargs.values()))]
            if stack:
                given = list(map(arguments.with_lists_as_arrays, given))
            named = dict(zip(kwargs, given[len(args) :]))
            result = _trace(
                qnode, given[: len(args)], named, target, shots, transforms, settings, keys
            )
            structure[:] = jax.tree.flatten((result, target.snapshots))
            return list(filter(is_traced, (*structure[0], *target.unreturned)))

        jaxpr, consts = jaxpr_tools.trace(traced, [jax.core.ShapedArray((), np.int32)])
        if spare is None and target.allocator.wires and not _keeps_hidden_wires(target, site):
            return attempt(unrolling, stack, target.allocator.spare_wires(device.wires))
        leaves, tree = structure
        values = iter(apply_qnode(Program(jaxpr), consts))
        result, taken = tree.unflatten(next(values) if is_traced(x) else x for x in leaves)
        return result if taken is None else snapshots.delivered(qnode, result, taken)

    def with_unrolling_if_needed(stack: bool) -> Any:
        with contextlib.suppress(NeedsUnrolling):
            return attempt(transforms.unrolling, stack)
        return attempt(math.inf, stack)

    try:
        return with_unrolling_if_needed(stack=False)
    except (AttributeError, CompileError, TypeError, ValueError):
        if any(type(x) in (list, tuple, dict) for x in (*args, *kwargs.values())):
            # If arrays do not help either, the error is the one for the arguments as they are.
            with contextlib.suppress(Exception):
                return with_unrolling_if_needed(stack=True)
        raise


def _trace(
    qnode: Any,
    args: Any,
    kwargs: Any,
    target: CaptureTarget,
    shots: Any,
    transforms: Transforms,
    settings: RunSettings,
    keys: Keys | None,
) -> Any:
    site = settings.site
    index_type = jax.core.ShapedArray((), jax.dtypes.canonicalize_dtype(np.int64))
    (target.batch_index,) = BatchIndex().bind([], [index_type])
    if transforms.hybrid:
        args = hybrid.with_traced_arguments(transforms.hybrid, args)

    def queued(args: Any) -> tuple[Queue, list[Any], Any]:
        with Queue(target) as queue:
            output = qnode.func(*args, **kwargs)
        leaves, tree = jax.tree.flatten(output, is_leaf=arguments.is_pennylane_object)
        return queue, leaves, tree

    def as_tape(queue: Queue, leaves: list[Any]) -> Any:
        ops = [entry.op for entry in queue.operators()]
        return qml.tape.QuantumScript(ops, list(filter(is_measurement, leaves)), shots)

    queue, leaves, tree = queued(args)
    if any(isinstance(leaf, np.ndarray) and leaf.dtype == object for leaf in leaves):
        raise CompileError(located("return measurements in a list, not in an array.", site))
    measured = [k for k, leaf in enumerate(leaves) if is_measurement(leaf)]
    computed = [k for k, leaf in enumerate(leaves) if is_traced(leaf) and nodes_behind(leaf)]
    if not leaves:
        message = f"the QNode {_name(qnode)} returns no measurement. End it with one, such as "
        raise CompileError(located(message + "`return qml.expval(qml.Z(0))`.", site))
    if stray := [leaf for leaf in leaves if isinstance(leaf, qml.operation.Operator)]:
        message = f"the QNode {_name(qnode)} returns the operator {stray[0].name}. Measure it."
        raise CompileError(located(message, site))

    _check_order(queue, [leaves[k] for k in measured])
    if not measured and not computed:  # The circuit still has its errors and its prints.
        with plain_pennylane():
            unread = qml.expval(qml.Identity((target.device.wires or [0])[0]))
        measured, leaves = [len(leaves)], [*leaves, unread]
    sites = {id(op): info["site"] for op, info in queue.items()}
    one_branch = qnode.execute_kwargs.get("mcm_method") == "single-branch-statistics"
    postselect_mode = qnode.execute_kwargs.get("postselect_mode")

    def site_of(op: Any) -> str:
        return sites.get(id(op), site)

    runner = Runner(
        target, settings, one_branch, site_of, postselect_mode, keys, transforms.native_noise
    )
    with plain_pennylane():
        tape = as_tape(queue, leaves)
        if not transforms:
            copies = runner.run(transforms.folded(tape, site_of), [leaves[k] for k in computed])
        elif computed:
            message = "a QNode with a transform can return only measurements, not raw outcomes."
            raise CompileError(located(message, site))
        else:
            tapes, finish = transforms.apply(
                tape, lambda a: as_tape(*queued(a)[:2]), args, site_of, target.guards.append
            )
            if transforms.is_informative:
                return finish(tapes)
            result = finish([_as_pennylane(runner.run(t), t) for t in tapes])
            copies = list(result) if shots.has_partitioned_shots else [result]
            if len(measured) == 1:
                copies = [[copy] for copy in copies]
            elif not all(isinstance(c, tuple | list) and len(c) == len(measured) for c in copies):
                return result

    def rebuild(results: Any) -> Any:
        found = dict(zip(measured + computed, results))
        values = [found.get(k, leaf) for k, leaf in enumerate(leaves)]
        target.unreturned += values[tree.num_leaves :]
        return tree.unflatten(values[: tree.num_leaves])

    return tuple(map(rebuild, copies)) if shots.has_partitioned_shots else rebuild(copies[0])


def _keeps_hidden_wires(target: CaptureTarget, site: str) -> bool:
    """A traced wire may be any of the device's, which leaves none for `qml.allocate`."""
    if not target.computes_wires:
        return False
    measurements = (m for tape in target.allocator.tapes for m in tape.measurements)
    if not target.built_in or any(type(m) is qml.measurements.StateMP for m in measurements):
        message = (
            "beside traced wires, qml.allocate needs wires beyond the device's. Only a built-in "
            "device has those, and then no qml.state. Name the wires to use."
        )
        raise NeedsUnrolling(located(message, site))
    return True


def _check_order(queue: Queue, returned: list[Any]) -> None:
    ids, seen = set(map(id, returned)), False
    for op, info in queue.items():
        seen = seen or id(op) in ids
        # `return qml.expval(...), measure(0)` has no order that could mislead.
        is_bit = isinstance(op, Marker) and not op.inner
        if seen and not is_measurement(op) and not is_bit:
            message = f"{op.name} comes after a measurement that the QNode returns. Move it up."
            raise CompileError(located(message, info["site"]))


def _as_pennylane(copies: list[list[Any]], tape: Any) -> Any:
    results = [copy[0] if len(copy) == 1 else tuple(copy) for copy in copies]
    return tuple(results) if tape.shots.has_partitioned_shots else results[0]


def _name(qnode: Any) -> str:
    return str(getattr(qnode.func, "__name__", "circuit"))


def _settings(qnode: Any, target: CaptureTarget, shots: Any, site: str) -> RunSettings:
    method = qnode_options.method_of(qnode, target, site)
    qnode_options.warn_of_device_options(target, site)
    passes = target.options.passes
    if passes is None:
        # The noise of any other device depends on the gates as they were written.
        passes = OPTIMISATIONS if target.built_in else ()
        if target.options.target and not target.built_in:
            passes = tuple(item for item in OPTIMISATIONS if not isinstance(item, LightCone))
    own = getattr(qnode, "_ketjit_passes", ())
    return RunSettings(
        name=_name(qnode),
        site=site,
        device=Device(0),
        method=method,
        step=qnode_options.step_of(qnode, method, shots, site),
        passes=(*own, *passes),
        no_derivative=_NO_METHOD if qnode.diff_method is None else "",
        workspace=target.options.workspace,
    )
