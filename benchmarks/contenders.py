"""Turns a workload into one contender's compiled call."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml
import workloads
from setups import Case, Program, Setup
from workloads import Language, Workload


def compiler_language(compiler: Any, loops: bool) -> Language:
    """ketjit and Catalyst spell their control flow alike."""
    return Language(
        compiler.for_loop if loops else None,
        compiler.measure,
        lambda bit, body: compiler.cond(bit)(body)(),
    )


def qnode_of(workload: Workload, setup: Setup, device: str) -> Callable:
    # Deferred measurements add wires of their own.
    wires = None if setup.mcm == "deferred" else workload.wires
    return qml.QNode(
        workload.circuit,
        qml.device(device, wires=wires),
        shots=workload.shots,
        diff_method=setup.method or "best",
        mcm_method=setup.mcm,
        device_vjp=setup.device_vjp,
    )


def loss_of(workload: Workload, qnode: Callable, vmap: Callable | None) -> Callable:
    if workload.inputs is not None and vmap is not None:
        qnode = vmap(qnode, in_axes=(None, 0))
    return lambda *arguments: workload.loss(qnode(*arguments))


def _bind(function: Callable, workload: Workload) -> Program:
    arguments = [jnp.asarray(x) for x in (workload.parameters, workload.inputs) if x is not None]
    return Program(functools.partial(function, *arguments))


def _ketjit(case: Case, setup: Setup, build: Callable[[Language], Workload]) -> Program:
    import ketjit

    workload = build(compiler_language(ketjit, setup.loops))
    qnode = qnode_of(workload, setup, "default.mixed" if workload.noisy else "default.qubit")
    loss = loss_of(workload, qnode, ketjit.vmap)
    function = {
        "value": loss,
        "gradient": ketjit.value_and_grad(loss),
        "hvp": lambda x: ketjit.jvp(ketjit.grad(loss), [x], [jnp.cos(x)])[1],
    }[case.task]
    precision, passes = "single" if case.single else None, [] if case.dense else None
    return _bind(ketjit.qjit(function, precision=precision, passes=passes), workload)


def _catalyst(case: Case, setup: Setup, build: Callable[[Language], Workload]) -> Program:
    import catalyst

    workload = build(compiler_language(catalyst, setup.loops))
    qnode = qnode_of(workload, setup, "lightning.qubit")

    def plain(weights: Any) -> Any:
        return (qnode if case.task == "value" else catalyst.value_and_grad(qnode))(weights)

    # Catalyst 0.15 cannot compile the gradient of a batch, so it gets a batch of gradients.
    def batched(weights: Any, inputs: Any) -> Any:
        each = catalyst.vmap(lambda x: catalyst.value_and_grad(qnode)(weights, x))
        results, gradients = each(inputs)
        value, slopes = jax.value_and_grad(workload.loss)(results)
        return value, jnp.tensordot(slopes, gradients, 1)

    return _bind(catalyst.qjit(plain if workload.inputs is None else batched), workload)


def _pennylane(case: Case, setup: Setup, build: Callable[[Language], Workload]) -> Program:
    workload = build(Language())
    qnode = qnode_of(workload, setup, setup.contender)
    loss = loss_of(workload, qnode, None if setup.broadcast else jax.vmap)
    function = loss if case.task == "value" else jax.value_and_grad(loss)
    return _bind(function if setup.eager else jax.jit(function), workload)


def _qsim(case: Case, setup: Setup, build: Callable[[Language], Workload]) -> Program:
    import cirq
    import qsimcirq

    workload = build(Language())
    tape = qml.tape.make_qscript(workload.circuit)(workload.parameters)
    qubits = cirq.LineQubit.range(workload.wires)
    gates = {"RY": cirq.ry, "RZ": cirq.rz, "CZ": lambda: cirq.CZ}
    circuit = cirq.Circuit(
        gates[op.name](*op.data).on(*(qubits[w] for w in op.wires)) for op in tape.operations
    )
    observable = sum(
        cirq.PauliString(float(c), {qubits[w]: getattr(cirq, p) for w, p in word.items()})
        for word, c in tape.measurements[0].obs.pauli_rep.items()
    )
    options = qsimcirq.QSimOptions(
        max_fused_gate_size=setup.fuse, cpu_threads=int(os.environ["OMP_NUM_THREADS"])
    )
    # This memoises only the translation of the circuit, which the other contenders compile once.
    simulator = qsimcirq.QSimSimulator(options, circuit_memoization_size=1)
    return Program(lambda: simulator.simulate_expectation_values(circuit, [observable])[0].real)


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    """Builds the inputs. Nothing is traced or compiled before the first call."""
    if case.task == "program":
        import programs

        return getattr(programs, case.workload)(**size)
    adapters = {"ketjit": _ketjit, "ketjit-avx2": _ketjit, "catalyst": _catalyst, "qsimcirq": _qsim}
    build = functools.partial(getattr(workloads, case.workload), **size)
    return adapters.get(setup.contender, _pennylane)(case, setup, build)
