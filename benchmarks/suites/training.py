"""One step of a training script of Autograd or of PyTorch, with and without `qjit` on its QNode."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from figures import Figure
from setups import Case, Program, Setup

PEERS: dict[str, list[str]] = {}
_RATE = 0.01
_FRAMEWORKS = {"autograd": "Autograd", "torch": "PyTorch"}
_WORKLOADS = {
    "chain": ("Heisenberg chain, 12 qubits", {"wires": 12}, {"wires": 4, "layers": 2}),
    "classifier": (
        "classifier, 6 qubits, 256 inputs",
        {"wires": 6, "inputs": 256},
        {"wires": 3, "inputs": 8, "layers": 2},
    ),
}
_SETUPS = (
    Setup("ketjit"),
    Setup("lightning.qubit", method="adjoint", threads=1),
    Setup("default.qubit", method="backprop"),
)
_SLOWER = (
    Setup("lightning.qubit", method="adjoint"),
    Setup("lightning.qubit", method="adjoint", device_vjp=True, threads=1),
    Setup("default.qubit", method="backprop", threads=1),
    Setup("default.qubit", method="adjoint"),
)

CASES = tuple(
    Case(
        f"{framework}-{workload}",
        f"a step of {name}: {title}",
        workload,
        size | {"framework": framework},
        small,
        _SETUPS,
        slower=_SLOWER,
        suite="training",
        same_as=f"autograd-{workload}",
    )
    for framework, name in _FRAMEWORKS.items()
    for workload, (title, size, small) in _WORKLOADS.items()
)
SPEEDUPS = tuple((case.name, "run", 5) for case in CASES)


def figures(results: Any) -> list[Figure]:
    return []


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    import contenders
    import numpy as np
    import workloads

    size = dict(size)
    script = {"autograd": _autograd, "torch": _torch}[size.pop("framework")]
    workload = getattr(workloads, case.workload)(workloads.Language(), **size)
    is_peer = setup.contender != "ketjit"
    circuit = contenders.qnode_of(workload, setup, setup.contender if is_peer else "default.qubit")
    if not is_peer:
        import ketjit

        circuit = ketjit.qjit(circuit)
    x = workload.inputs
    data = () if x is None else (x, np.sign(x[:, 0] * x[:, 1]))

    # The whole batch goes through PennyLane's broadcasting.
    def cost(weights: Any, *data: Any) -> Any:
        return ((circuit(weights, data[0]) - data[1]) ** 2).mean() if data else circuit(weights)

    return Program(script(cost, workload.parameters, data))


def _autograd(cost: Callable, start: Any, data: tuple[Any, ...]) -> Callable[[], Any]:
    import pennylane as qml

    optimiser, weights = qml.GradientDescentOptimizer(_RATE), qml.numpy.array(start)

    def step() -> list[Any]:
        nonlocal weights
        weights, value = optimiser.step_and_cost(lambda w: cost(w, *data), weights)
        return [value, weights]

    return step


def _torch(cost: Callable, start: Any, data: tuple[Any, ...]) -> Callable[[], Any]:
    import torch

    weights, tensors = torch.tensor(start, requires_grad=True), list(map(torch.tensor, data))
    optimiser = torch.optim.SGD([weights], _RATE)

    def step() -> list[Any]:
        optimiser.zero_grad()
        loss = cost(weights, *tensors)
        loss.backward()
        optimiser.step()
        return [loss.item(), weights.detach().numpy().copy()]

    return step
