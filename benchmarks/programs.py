"""The measurements that concern ketjit alone and are more than one circuit's derivative."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import soak as soaking
import workloads
from contenders import compiler_language, qnode_of
from jax.sharding import NamedSharding, PartitionSpec
from setups import Program, Setup

import ketjit
from ketjit import multiobjective as mo

LOOPS = compiler_language(ketjit, loops=True)


def _qnode(workload: workloads.Workload) -> Callable:
    return qnode_of(workload, Setup("ketjit"), "default.qubit")


def _xla_bytes(function: Callable, *arguments: Any) -> int:
    stats: Any = jax.jit(function).lower(*arguments).compile().memory_analysis()
    return stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes


def sharded(wires: int, inputs: int) -> Program:
    """The classifier's gradient, with its inputs spread over every process."""
    workload = workloads.classifier(LOOPS, wires, inputs)
    batched = ketjit.vmap(_qnode(workload), in_axes=(None, 0))
    mesh = jax.sharding.Mesh(jax.devices(), ["batch"])

    def spread(array: Any, *axes: str) -> jax.Array:
        sharding = NamedSharding(mesh, PartitionSpec(*axes))
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    step = ketjit.qjit(ketjit.value_and_grad(lambda w, x: workload.loss(batched(w, x))))
    return Program(
        functools.partial(step, spread(workload.parameters), spread(workload.inputs, "batch"))
    )


def aggregate(side: int, joined: bool) -> Program:
    rng = np.random.default_rng(0)
    leaves = [jnp.asarray(rng.random((16, side // 2, side, side)) - 0.5) for _ in range(20)]

    def update(leaves: list[jax.Array]) -> list[jax.Array]:
        return mo.jac_to_grad(leaves, mo.FromMatrix(mo.UPGrad()) if joined else mo.UPGrad())

    call = functools.partial(ketjit.qjit(update), leaves)
    return Program(call, lambda: {"xla_bytes": _xla_bytes(update, leaves)})


def low_memory(side: int) -> Program:
    weights, x = (jnp.asarray(workloads.angles(rows, side) / side) for rows in (side, 64))

    def update(objectives: int) -> Callable:
        def losses(weights: jax.Array) -> jax.Array:
            return jnp.tanh(x @ weights).reshape(objectives, -1).mean(axis=1)

        return mo.aggregated_grad(losses, mo.UPGrad(), low_memory=True)

    return Program(
        functools.partial(ketjit.qjit(update(64)), weights),
        lambda: {"growth": _xla_bytes(update(64), weights) / _xla_bytes(update(4), weights)},
    )


def observables(wires: int, shared: bool) -> Program:
    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(weights: jax.Array, measured: range) -> Any:
        workloads.ring_ansatz(LOOPS, wires, weights)
        return [qml.expval(qml.Z(i)) for i in measured]

    def losses(weights: jax.Array) -> Any:
        if shared:
            return circuit(weights, range(8))
        return [circuit(weights, range(i, i + 1)) for i in range(8)]

    update = ketjit.qjit(mo.aggregated_grad(losses, mo.UPGrad()))
    return Program(functools.partial(update, jnp.asarray(workloads.angles(5, wires, 2))))


def progress(steps: int) -> Program:
    workload = workloads.chain(LOOPS, wires=8)
    gradient = ketjit.grad(_qnode(workload))

    def training(bar: bool) -> Callable:
        def train(weights: jax.Array) -> jax.Array:
            loop = ketjit.for_loop(0, steps, 1, progress=bar)
            return loop(lambda _, w: w - 1e-3 * gradient(w))(weights)

        return functools.partial(ketjit.qjit(train), jnp.asarray(workload.parameters))

    with_bar, without = training(True), training(False)

    def facts() -> dict[str, float]:
        # Two processes differ by more than 2%, so the two loops take turns in this one.
        times: dict[Callable, list[float]] = {with_bar: [], without: []}
        for call in [with_bar, without] * 9:
            start = time.perf_counter()
            jax.block_until_ready(call())
            times[call].append(time.perf_counter() - start)
        return {"overhead": min(times[with_bar]) / min(times[without]) - 1}

    return Program(with_bar, facts)


def soak(calls: int) -> Program:
    facts: dict[str, float] = {}
    return Program(lambda: facts.update(growth=soaking.growth(calls)), lambda: facts)
