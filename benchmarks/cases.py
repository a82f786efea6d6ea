"""Every measurement of the benchmark."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from setups import Case, Setup
from suites import suites

# Each of these peers needs other versions of some package than ketjit does, or is large.
REQUIREMENTS = {
    "catalyst": ["pennylane-catalyst>=0.15,<0.16"],
    "qsimcirq": ["qsimcirq", "pennylane>=0.45.1,<0.46", "jax>=0.10.2,<0.11"],
    **{peer: needs for suite in suites().values() for peer, needs in suite.PEERS.items()},
}
PEERS = ("lightning.qubit", "default.qubit", "default.mixed", *REQUIREMENTS)
CONTENDERS = ("ketjit", "ketjit-avx2", *PEERS)

LOOPS, UNROLLED = Setup("ketjit", loops=True), Setup("ketjit")
KETJIT = (LOOPS, UNROLLED)


def catalyst(loops: bool, **options: Any) -> Setup:
    return Setup("catalyst", loops, **{"method": "adjoint", **options})


def lightning(**options: Any) -> Setup:
    return Setup("lightning.qubit", **{"method": "adjoint", **options})


def default(**options: Any) -> Setup:
    return Setup("default.qubit", **{"method": "backprop", **options})


# The configurations that any unitary workload allows. A case names those that win it, and the rest
# run with --thorough.
EVERY = (
    *(catalyst(loops, threads=t) for loops in (True, False) for t in (None, 1)),
    *(lightning(device_vjp=vjp, threads=t) for vjp in (False, True) for t in (None, 1)),
    default(),
    default(method="adjoint"),
)
# On a few qubits, OpenMP's threads cost the peers more than they save.
SMALL = (*KETJIT, catalyst(True, threads=1), lightning(threads=1))
LARGE = (*KETJIT, catalyst(True), lightning(), default())


def case(
    name: str, title: str, workload: str, size: dict, small: dict, *setups: Setup, **options: Any
) -> Case:
    return Case(name, title, workload, size, small, setups, **options)


def chain(wires: int, *setups: Setup) -> Case:
    title = f"Heisenberg chain, {wires} qubits"
    size, small = {"wires": wires}, {"wires": 4, "layers": 2}
    return case(f"chain{wires}", title, "chain", size, small, *setups, slower=EVERY, limit=15)


CHAIN20 = chain(20, *LARGE)
LAYERS24 = case(
    "layers24", "24 qubits, 8 layers, value only", "layered", {"wires": 24, "layers": 8},
    {"wires": 5}, *LARGE, slower=EVERY, task="value", limit=60,
)  # fmt: skip

# fmt: off
RACES = (
    chain(4, *SMALL, default()),
    chain(12, *SMALL, catalyst(True), default()),
    CHAIN20,
    case("qaoa", "QAOA, 20 qubits, depth 4", "qaoa", {"wires": 20}, {"wires": 6, "depth": 2},
         *LARGE, slower=EVERY, limit=15),
    case("lih", "LiH, 12 qubits", "lih", {}, {"excitations": 3},
         *KETJIT, catalyst(False), lightning(), default(), slower=EVERY, limit=15),
    case("classifier", "classifier, 6 qubits, 256 inputs", "classifier",
         {"wires": 6, "inputs": 256}, {"wires": 3, "inputs": 8, "layers": 2},
         *SMALL, default(),
         slower=(*EVERY, default(broadcast=True), lightning(broadcast=True))),
    LAYERS24,
    # Two estimates from 10,000 shots differ by at most 0.014 in standard deviation.
    case("repetition", "repetition code, 10,000 shots, value only", "repetition",
         {"shots": 10_000}, {"rounds": 1},
         *KETJIT, Setup("catalyst", True, mcm="one-shot", threads=1),
         Setup("lightning.qubit", mcm="deferred"), Setup("default.qubit", mcm="deferred"),
         slower=(
             Setup("catalyst", mcm="one-shot"),
             *(Setup(device, mcm=mcm, eager=True)
               for device in ("lightning.qubit", "default.qubit")
               for mcm in ("tree-traversal", "one-shot")),
         ),
         task="value", tolerance=0.05),
    case("gates1000", "1,000 gates from a Python loop", "plain_loop", {"gates": 1000},
         {"gates": 20}, UNROLLED, catalyst(False, threads=1), lightning(threads=1),
         slower=EVERY),
    case("noise", "10 qubits, a channel after each gate", "noisy", {"wires": 10}, {"wires": 3},
         *KETJIT, Setup("default.mixed", method="backprop"), limit=45),
    replace(LAYERS24, name="single", title="24 qubits, 8 layers, single precision", slower=(
                Setup("qsimcirq", fuse=2), Setup("qsimcirq", fuse=3), Setup("qsimcirq", fuse=5)),
            setups=(*KETJIT, Setup("qsimcirq", fuse=4)), single=True, same_as="layers24",
            tolerance=1e-3),
)

COMPILING = (
    case("long-loop", "Heisenberg chain, 12 qubits, 1,000 layers", "chain",
         {"wires": 12, "layers": 1000}, {"wires": 4, "layers": 20}, LOOPS),
    case("gates10000", "10,000 gates from a Python loop", "plain_loop", {"gates": 10_000},
         {"gates": 200}, UNROLLED),
    case("gates100000", "100,000 gates from a Python loop", "plain_loop", {"gates": 100_000},
         {"gates": 400}, UNROLLED, limit=120),
    case("cached", "Heisenberg chain, 12 qubits, from the persistent cache", "chain",
         {"wires": 12}, {"wires": 4, "layers": 2}, LOOPS, cached=True, same_as="chain12"),
    case("cone", "local observable, 60 qubits", "brickwork", {"wires": 60}, {}, *KETJIT),
    case("cone-check", "the same on the 12 wires around it", "brickwork",
         {"wires": 60, "window": 12}, {}, lightning(threads=1), same_as="cone"),
)

# Three layers on 16 qubits have 96 parameters, and 32 layers have 1,024.
DERIVATIVES = tuple(
    case(f"cost-{workload}{parameters}-{task}",
         f"16 qubits, {32 * layers} parameters, {result}: {task}", workload,
         {"wires": 16, "layers": layers}, {"wires": 4, "layers": 2}, LOOPS, task=task)
    for parameters, layers in ((100, 3), (1000, 32))
    for workload, result, tasks in (
        ("chain", "energy", ("value", "gradient", "hvp")),
        ("distribution", "loss over all probabilities", ("value", "gradient")),
    )
    for task in tasks
)

MEMORY = (
    case("memory-value", "24 qubits, value", "chain", {"wires": 24, "layers": 1}, {"wires": 4},
         LOOPS, task="value", warm=True, once=True),
    case("memory-gradient", "24 qubits, gradient", "chain", {"wires": 24, "layers": 1},
         {"wires": 4}, LOOPS, warm=True, once=True),
    case("memory-deep", "24 qubits, 10 layers, gradient", "chain", {"wires": 24, "layers": 10},
         {"wires": 4}, LOOPS, warm=True, once=True),
    case("memory-batch", "22 qubits, 16 inputs, gradient", "classifier",
         {"wires": 22, "inputs": 16, "layers": 2}, {"wires": 3}, LOOPS, warm=True, once=True),
    case("memory-28", "28 qubits, gradient", "layered", {"wires": 28, "layers": 2}, {"wires": 4},
         LOOPS, warm=True, once=True, dense=True, limit=120),
)

CORES = (
    *(replace(CHAIN20, name=name, title=f"Heisenberg chain, 20 qubits, {where}", setups=(LOOPS,),
              slower=(), same_as="chain20", cores=cores, busy=busy)
      for name, where, cores, busy in (
          ("cores1", "one core", 1, False),
          ("cores2", "two cores", 2, False),
          ("cores2-busy", "two cores, beside a busy process", 2, True),
      )),
    *(case(f"processes{count}", f"256 circuits of 14 qubits, {where}", "sharded",
           {"wires": 14, "inputs": 256}, {"wires": 3, "inputs": 8}, LOOPS, task="program",
           cores=1, processes=count, same_as="processes1")
      for count, where in ((1, "one process"), (2, "two processes"))),
)

PROGRAMS = (
    *(case(name, f"16 objectives, 10 million parameters, {how}", "aggregate",
           {"side": 100, "joined": joined}, {"side": 10}, UNROLLED, task="program",
           same_as="aggregate")
      for name, how, joined in (
          ("aggregate", "jac_to_grad", False), ("aggregate-joined", "concatenated first", True),
      )),
    case("aggregate-low-memory", "the low-memory mode, 64 objectives", "low_memory",
         {"side": 1000}, {"side": 100}, UNROLLED, task="program"),
    *(case(name, f"8 expectation values on 16 qubits, {how}", "observables",
           {"wires": 16, "shared": shared}, {"wires": 8}, LOOPS, task="program",
           same_as="aggregate-qnode")
      for name, how, shared in (
          ("aggregate-qnode", "one QNode", True), ("aggregate-qnodes", "a QNode each", False),
      )),
    case("progress", "a training loop with a progress bar", "progress", {"steps": 2000},
         {"steps": 20}, LOOPS, task="program"),
    case("soak", "100,000 calls, a quarter failing", "soak", {"calls": 100_000}, {"calls": 400},
         LOOPS, task="program", once=True, limit=240),
)
# fmt: on

SPECIAL = tuple(case for suite in suites().values() for case in suite.CASES)
CASES = {
    c.name: c for c in (*RACES, *SPECIAL, *COMPILING, *DERIVATIVES, *MEMORY, *CORES, *PROGRAMS)
}
