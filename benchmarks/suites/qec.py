"""Noise, feedback and error correction, against Stim and Qiskit Aer."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from figures import Figure, ratio
from setups import Case, Program, Setup

if TYPE_CHECKING:
    from results import Results

PEERS = {"stim": ["stim"], "qiskit-aer": ["qiskit-aer"]}
LOOPS, UNROLLED = Setup("ketjit", loops=True), Setup("ketjit")
STIM, FRAMES = Setup("stim"), Setup("stim", variant="FlipSimulator")
AER, BRANCHING = Setup("qiskit-aer"), Setup("qiskit-aer", variant="shot branching")
UNFUSED = Setup("qiskit-aer", variant="no fusion")

# The answers are means over the shots, so the tolerances are five standard deviations of theirs.
# fmt: off
CASES = (
    Case("surface5", "surface code, distance 5, 5 rounds, 100,000 shots", "surface",
         {"distance": 5, "shots": 100_000}, {"distance": 3}, (LOOPS, UNROLLED, STIM),
         slower=(FRAMES,), suite="qec", task="value", tolerance=0.015),
    Case("surface15", "surface code, distance 15, 15 rounds, 10,000 shots", "surface",
         {"distance": 15, "shots": 10_000}, {"distance": 3}, (LOOPS, STIM),
         slower=(FRAMES,), suite="qec", task="value", tolerance=0.04),
    Case("trajectories", "16 qubits, 8 layers with noise, 2,000 shots", "brickwork",
         {"wires": 16, "shots": 2000}, {"wires": 4}, (LOOPS, UNROLLED, BRANCHING),
         slower=(AER, UNFUSED), suite="qec", task="value", tolerance=0.08, limit=60),
    Case("feedback", "repetition code, 5 qubits, 20 rounds of feedback, 10,000 shots", "feedback",
         {"rounds": 20, "shots": 10_000}, {"rounds": 2}, (LOOPS, UNROLLED, AER, BRANCHING),
         slower=(UNFUSED,), suite="qec", task="value", tolerance=0.04),
)
# fmt: on
SPEEDUPS = (
    ("surface5", "run", 1),
    ("surface15", "run", 0.5),
    ("trajectories", "run", 15),
    ("feedback", "run", 25),
)
SURFACE_NOISE, BRICKWORK_NOISE, LAYERS, DRIFT = 0.001, 0.003, 8, 0.3


def figures(results: Results) -> list[Figure]:
    least = results.least
    deferred = min(least("repetition", "run", x) for x in ("lightning.qubit", "default.qubit"))
    return [
        Figure(
            "seconds to compile the surface code of distance 5, unrolled",
            least("surface5", "compile", label="unrolled"),
            at_most=3,
        ),
        Figure(
            "speed on the repetition code over deferred measurements",
            ratio(deferred, least("repetition", "run")),
            at_least=10,
        ),
    ]


def surface_round(distance: int) -> tuple[list[int], list[tuple[int, int]], range]:
    """The ancillas of the X checks, the CNOT gates, and all the ancillas."""
    turned: list[int] = []
    ticks: list[list[tuple[int, int]]] = [[], [], [], []]
    ancilla = distance**2
    for row, column in (divmod(k, distance + 1) for k in range((distance + 1) ** 2)):
        is_x = (row + column) % 2 == 0
        if (column if is_x else row) in (0, distance):
            continue
        turned += [ancilla] * is_x
        for tick, (i, j) in zip(ticks, [(1, 1), (1, 0), (0, 1), (0, 0)]):
            r, c = (row - i, column - j) if is_x else (row - j, column - i)
            if 0 <= r < distance and 0 <= c < distance:
                tick.append((ancilla, r * distance + c)[:: 1 if is_x else -1])
        ancilla += 1
    return turned, [pair for tick in ticks for pair in tick], range(distance**2, ancilla)


def syndrome_summary(distance: int, bits: Any) -> list[Any]:
    """How often each check changes from one round to the next."""
    import numpy as np

    rounds = np.asarray(bits).reshape(len(bits), distance, -1)
    return [(rounds[:, 1:] ^ rounds[:, :-1]).mean(axis=0)]


def brickwork_angles(wires: int) -> Any:
    import numpy as np

    return np.random.default_rng(0).uniform(0, 1, (LAYERS, wires, 2))


def bricks(wires: int, layer: int) -> Iterator[tuple[int, int]]:
    return ((wire, wire + 1) for wire in range(layer % 2, wires - 1, 2))


def _repeat(loops: bool, count: int, body: Callable[..., Any], *carry: Any) -> Any:
    import ketjit

    if loops:
        return ketjit.for_loop(0, count, 1)(body)(*carry)
    for k in range(count):
        body(k)


def _ketjit_surface(setup: Setup, distance: int, shots: int) -> Program:
    import jax.numpy as jnp
    import pennylane as qml

    import ketjit

    turned, pairs, ancillas = surface_round(distance)

    def syndrome(p: Any) -> list[Any]:
        for wire in turned:
            qml.Hadamard(wire)
        for pair in pairs:
            qml.CNOT(pair)
            for wire in pair:
                qml.DepolarizingChannel(p, wire)
        for wire in turned:
            qml.Hadamard(wire)
        return [qml.measure(wire, reset=True) for wire in ancillas]

    @ketjit.qjit
    @qml.qnode(qml.device("default.clifford", wires=ancillas.stop), shots=shots)
    def circuit(p: Any) -> Any:
        if not setup.loops:
            return qml.sample([bit for _ in range(distance) for bit in syndrome(p)], dtype=bool)
        loop = ketjit.for_loop(0, distance, 1)(lambda k, x: x.at[k].set(jnp.stack(syndrome(p))))
        return qml.sample(loop(jnp.zeros((distance, len(ancillas)), bool)), dtype=bool)

    summary = functools.partial(syndrome_summary, distance)
    return Program(functools.partial(circuit, SURFACE_NOISE), summary=summary)


def _stim_surface(setup: Setup, distance: int, shots: int) -> Program:
    import stim

    turned, pairs, ancillas = surface_round(distance)
    once = stim.Circuit()
    once.append("H", turned)
    # Gates on different wires share an instruction, which is how Stim runs fastest.
    layers: list[list[int]] = [[]]
    for pair in pairs:
        if not {*pair}.isdisjoint(layers[-1]):
            layers.append([])
        layers[-1] += pair
    for layer in layers:
        once.append("CX", layer)
        once.append("DEPOLARIZE1", layer, SURFACE_NOISE)
    once.append("H", turned)
    once.append("MR", ancillas)
    circuit = once * distance
    sampler = functools.cache(circuit.compile_sampler)

    def flips() -> Any:
        simulator = stim.FlipSimulator(batch_size=shots)
        simulator.do(circuit)
        return simulator.get_measurement_flips().T

    call = flips if setup == FRAMES else lambda: sampler().sample(shots)
    return Program(call, summary=functools.partial(syndrome_summary, distance))


def _ketjit_brickwork(setup: Setup, wires: int, shots: int) -> Program:
    import jax.numpy as jnp
    import pennylane as qml

    import ketjit

    @ketjit.qjit
    @qml.qnode(qml.device("default.mixed", wires=wires), shots=shots)
    def circuit(angles: Any) -> Any:
        def two_layers(k: Any) -> None:
            for parity in range(2):
                for wire in range(wires):
                    qml.RY(angles[2 * k + parity, wire, 0], wire)
                    qml.RZ(angles[2 * k + parity, wire, 1], wire)
                for pair in bricks(wires, parity):
                    qml.CNOT(pair)
                    for wire in pair:
                        qml.DepolarizingChannel(BRICKWORK_NOISE, wire)

        _repeat(setup.loops, LAYERS // 2, two_layers)
        return qml.sample()

    call = functools.partial(circuit, jnp.asarray(brickwork_angles(wires)))
    return Program(call, summary=lambda bits: [bits.mean(axis=0)])


def _aer(setup: Setup, circuit: Any, shots: int, bits: int, noise: Any = None) -> Program:
    """The answer is the mean of each of the first classical bits."""
    import numpy as np
    from qiskit_aer import AerSimulator

    simulator = AerSimulator(
        method="statevector",
        noise_model=noise,
        shot_branching_enable=setup == BRANCHING,
        shot_branching_sampling_enable=setup == BRANCHING and noise is not None,
        fusion_enable=setup != UNFUSED,
        max_parallel_threads=int(os.environ["OMP_NUM_THREADS"]),
    )

    def summary(counts: dict[str, int]) -> list[Any]:
        rows = [[int(digit) for digit in key.replace(" ", "")[::-1][:bits]] for key in counts]
        return [np.array([*counts.values()]) @ np.array(rows) / shots]

    return Program(lambda: simulator.run(circuit, shots=shots).result().get_counts(), dict, summary)


def _aer_brickwork(setup: Setup, wires: int, shots: int) -> Program:
    from qiskit import QuantumCircuit
    from qiskit_aer.noise import NoiseModel, depolarizing_error

    circuit, noise = QuantumCircuit(wires), NoiseModel()
    for layer, angles in enumerate(brickwork_angles(wires)):
        for wire in range(wires):
            circuit.ry(angles[wire, 0], wire)
            circuit.rz(angles[wire, 1], wire)
        for pair in bricks(wires, layer):
            circuit.cx(*pair)
    circuit.measure_all()
    # Qiskit's strength counts the identity among the errors.
    error = depolarizing_error(4 * BRICKWORK_NOISE / 3, 1)
    noise.add_all_qubit_quantum_error(error.tensor(error), "cx")
    return _aer(setup, circuit, shots, wires, noise)


def _ketjit_feedback(setup: Setup, rounds: int, shots: int) -> Program:
    import pennylane as qml

    import ketjit

    @ketjit.qjit
    @qml.qnode(qml.device("default.qubit", wires=5), shots=shots)
    def circuit(drift: Any) -> Any:
        def correct(_: Any) -> None:
            for wire in range(3):
                qml.RX(drift, wire)
            for pair in ((0, 3), (1, 3), (1, 4), (2, 4)):
                qml.CNOT(pair)
            a, b = (qml.measure(wire, reset=True) for wire in (3, 4))
            for wire, is_flipped in enumerate([a & ~b, a & b, ~a & b]):
                qml.cond(is_flipped, qml.X)(wire)

        _repeat(setup.loops, rounds, correct)
        return qml.sample(wires=range(3))

    return Program(functools.partial(circuit, DRIFT), summary=lambda bits: [bits.mean(axis=0)])


def _aer_feedback(setup: Setup, rounds: int, shots: int) -> Program:
    from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

    data, syndrome = ClassicalRegister(3), ClassicalRegister(2)
    circuit = QuantumCircuit(QuantumRegister(5), data, syndrome)
    for _ in range(rounds):
        circuit.rx(DRIFT, range(3))
        circuit.cx([0, 1, 1, 2], [3, 3, 4, 4])
        circuit.measure([3, 4], syndrome)
        circuit.reset([3, 4])
        for wire, value in enumerate([1, 3, 2]):
            with circuit.if_test((syndrome, value)):
                circuit.x(wire)
    circuit.measure(range(3), data)
    return _aer(setup, circuit, shots, 3)


_PROGRAMS: dict[tuple[str, bool], Callable[..., Program]] = {
    ("surface", True): _ketjit_surface,
    ("surface", False): _stim_surface,
    ("brickwork", True): _ketjit_brickwork,
    ("brickwork", False): _aer_brickwork,
    ("feedback", True): _ketjit_feedback,
    ("feedback", False): _aer_feedback,
}


def prepare(case: Case, setup: Setup, size: dict[str, Any]) -> Program:
    return _PROGRAMS[case.workload, setup.contender not in PEERS](setup, **size)
