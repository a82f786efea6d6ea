"""A state as an array of XLA's: split over two processes, in plain StableHLO, and on a GPU.

The cases for a GPU are skipped where there is none. With JAX's CUDA plugin installed, run them by

    python benchmarks/run.py 'gpu-*' --output build/gpu
"""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from figures import Figure, ratio
from setups import Case, Program, Setup

if TYPE_CHECKING:
    from results import Results

PEERS: dict[str, list[str]] = {}
SPEEDUPS = ()

TUNED = Setup("ketjit", loops=True)
XLA = replace(TUNED, variant="xla")
SHARDED = replace(TUNED, variant="shard_state")
DEFAULT = Setup("default.qubit", method="backprop")


def _case(name: str, title: str, workload: str, size: dict, *setups: Setup, **options: Any) -> Case:
    small = {"wires": 6, "layers": 2} | ({"inputs": 8} if "inputs" in size else {})
    return Case(name, title, workload, size, small, setups, suite="arrays", **options)


def _split(task: str, processes: int) -> Case:
    """A run takes seconds, so there is one, of a program that is compiled beforehand."""
    where = "two processes" if processes == 2 else "one process"
    return _case(
        f"shards{processes}-{task}", f"26 qubits, 8 layers, {task}, {where}, a core each", "chain",
        {"wires": 26, "layers": 8}, SHARDED if processes == 2 else TUNED, task=task, cores=1,
        processes=processes, same_as=f"shards1-{task}", once=True, limit=90,
    )  # fmt: skip


# fmt: off
CASES = (
    *(_split(task, processes) for task in ("value", "gradient") for processes in (1, 2)),
    # PennyLane's gradient of this does not finish compiling in the time, so both give the value.
    _case("xla-chain20", "Heisenberg chain, 20 qubits, value, in StableHLO", "chain",
          {"wires": 20, "layers": 5}, XLA, DEFAULT, task="value", limit=40),
    _case("xla-chain20-gradient", "Heisenberg chain, 20 qubits, in StableHLO", "chain",
          {"wires": 20, "layers": 5}, XLA, same_as="chain20"),
    # The case `classifier` has PennyLane's times.
    _case("xla-classifier", "classifier, 6 qubits, 256 inputs, in StableHLO", "classifier",
          {"wires": 6, "inputs": 256, "layers": 3}, XLA, same_as="classifier"),
    *(_case(f"gpu-{wires}", f"Heisenberg chain, {wires} qubits, value, on a GPU", "chain",
            {"wires": wires, "layers": 5}, XLA, DEFAULT, TUNED, task="value", limit=900, gpu=True)
      for wires in (28, 30)),
    _case("gpu-batch", "classifier, 12 qubits, 4,096 inputs, value, on a GPU", "classifier",
          {"wires": 12, "inputs": 4096, "layers": 3}, XLA, DEFAULT, TUNED, task="value", limit=900,
          gpu=True),
)
# fmt: on


def _seconds(call: Callable[[], Any]) -> float:
    import jax

    times = []
    for _ in range(3):
        start = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    return min(times)


def _count(name: str, compiled: Any) -> int:
    return sum(map(int, re.findall(rf"ketjit\.{name} = (\d+)", compiled.mlir_opt)))


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    import contenders
    import jax
    import jax.numpy as jnp
    import workloads
    from jax.experimental import multihost_utils

    import ketjit

    if setup.contender != "ketjit":
        return contenders.prepare(case, setup, size)
    language = contenders.compiler_language(ketjit, setup.loops)
    options = {
        TUNED: {},
        XLA: {"simulator": "xla"},
        SHARDED: {"shard_state": jax.sharding.Mesh(jax.devices(), ["shards"])},
    }[setup]

    def program(size: dict[str, Any]) -> tuple[Any, functools.partial]:
        workload = getattr(workloads, case.workload)(language, **size)
        qnode = contenders.qnode_of(workload, setup, "default.qubit")
        loss = contenders.loss_of(workload, qnode, ketjit.vmap)
        function = loss if case.task == "value" else ketjit.value_and_grad(loss)
        compiled = ketjit.qjit(function, **options)
        arguments = [
            jnp.asarray(x) for x in (workload.parameters, workload.inputs) if x is not None
        ]
        return compiled, functools.partial(compiled, *arguments)

    compiled, call = program(size)

    def block_over_copy() -> dict[str, float]:
        """What twice the layers add is the time of their blocks, without the readout's."""
        deeper, longer = program(size | {"layers": 2 * size["layers"]})
        extra = _seconds(longer) - _seconds(call)
        blocks = _count("blocks", deeper) - _count("blocks", compiled)
        state = jnp.ones((size.get("inputs", 1), 2 << size["wires"]))
        copy = _seconds(functools.partial(jax.jit(jnp.negative), state))
        return {"block_over_copy": extra / blocks / copy}

    if not case.once:
        return Program(call, block_over_copy if case.gpu and setup == XLA else dict)
    ready = jax.jit(compiled).lower(*call.args).compile()
    multihost_utils.sync_global_devices("compiled")
    return Program(
        functools.partial(ready, *call.args), lambda: {"exchanges": _count("exchanges", compiled)}
    )


def figures(results: Results) -> list[Figure]:
    least = results.least

    def split(task: str, key: str) -> float:
        return ratio(least(f"shards2-{task}", key), least(f"shards1-{task}", key))

    def over_xla(key: str, case: str, contender: str, other: str | None = None) -> float:
        label = TUNED.label if contender == "ketjit" else None
        theirs = least(other or case, key, contender, label=label)
        return ratio(theirs, least(case, key, label=XLA.label))

    # fmt: off
    return [
        *(Figure(f"speed of one state over two processes, against one process, 26 qubits: {task}",
                 ratio(1, split(task, "first")), at_least=bound, is_loss=split(task, "first") > 1)
          for task, bound in (("value", 1.3), ("gradient", 0))),
        Figure("exchanges that the value takes", least("shards2-value", "exchanges")),
        *(Figure(f"memory of each of the two, over that of the one: {task}", split(task, "memory"),
                 at_most=0.7) for task in ("value", "gradient")),
        *(Figure(f'speed of `"xla"` on the CPU over `default.qubit`, {verb} {what}',
                 over_xla(key, case, "default.qubit", other), at_least=bound)
          for what, case, other in (("the 20-qubit chain", "xla-chain20", None),
                                    ("the classifier", "xla-classifier", "classifier"))
          for verb, key, bound in (("running", "run", 1), ("compiling", "compile", 5))),
        *(figure for case in CASES if case.gpu for figure in (
            Figure(f"{case.title}: time of a block, over that of a copy",
                   least(case.name, "block_over_copy"), at_most=2),
            Figure("its speed over `default.qubit` there",
                   over_xla("run", case.name, "default.qubit"), at_least=5),
            Figure("its speed over the CPU kernels, which counts where that cannot run",
                   over_xla("run", case.name, "ketjit"), at_least=10),
        ) if least(case.name, "run") > 0),
    ]
    # fmt: on
