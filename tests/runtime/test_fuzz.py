"""Seeded mutations of valid calls. Each must run or raise; the sanitizers check how.

KETJIT_FUZZ_ROUNDS multiplies their number.
"""

import collections
import os

import jax
import numpy as np
import pytest

import ketjit_runtime
from ketjit_mlir.contract import FROM_REGISTER, Fault, Opcode
from runtime.tables import INT, Register, Session, Table, Traced, attributes, call, execute, reals

ROUNDS = int(os.environ.get("KETJIT_FUZZ_ROUNDS", "1"))
X = np.linspace(-1, 1, 40)
EDGES = [-(2**31), -2, -1, 31, 32, 40, 63, 64, 65, 2**16, 2**30, 2**31 - 1]
ERRORS = (jax.errors.JaxRuntimeError, ValueError)


def gates(c):
    c.gate("StatePrep", [1], np.array([0.6, 0.8j]))
    c.emit(Opcode.ADJOINT)
    c.emit(Opcode.CONTROL, 1, 2, 1, 1)
    c.emit(Opcode.REPEAT, 2)
    c.gate("CRX", [Traced(1), 0], 0, (-1, 3), stride=2)
    c.emit(Opcode.END_REPEAT)
    c.gate("BasisState", [0, 1], digits=[Traced(1), 0])
    c.emit(Opcode.END_CONTROL)
    c.gate("PauliRot", [2, 0], 5, digits=[1, 2], controls={1: Traced(0)})
    c.emit(Opcode.END_ADJOINT)
    c.gate("DiagonalQubitUnitary", [2], np.array([1, 1j]))
    c.gate("QubitUnitary", [0], np.array([0, 1j, 1j, 0]))


def exact(c):
    gates(c)
    c.expectation((1, {0: "X", Traced(2): "Y"}), (0.5, {}))
    c.probabilities([2, 0])
    c.density([1])
    c.mean(7)
    c.sizes.append(1)
    c.emit(Opcode.SPARSE, 1, 0, 2, 0, 1, 1, 0, 0, 0, 0)


def sampled(c):
    gates(c)
    c.expectation((1, {0: "X", 2: "Z"}))
    c.probabilities([1])
    c.samples([0, 2], 5)
    c.value_samples(3, 5)


def noisy(c):
    c.gate("QubitChannel", [1], 4)
    c.gate("Hadamard", [2])
    c.gate("PauliError", [2, 0], 25, digits=[Traced(1), 3])
    c.gate("GeneralizedAmplitudeDamping", [1], 22, 0.1, 30)
    c.density([1, 0])


def feedback(c, shots=0):
    with c.block("REPEAT", 2):
        c.gate("RY", [0], (0.5, 1), stride=1)
        bit = c.measure(0, reset=True)
        wire = c.lookup([1, 2, 2, 1], 2, bit, stride=2)
        with c.block("IF", bit):
            c.gate("RX", [wire], 5)
            c.emit(Opcode.ELSE)
            c.gate("Hadamard", [1], controls={2: bit})
    total = c.compute("select", bit, c.constant(-7), c.compute("shift_left", wire, Traced(3)))
    c.expectation((2, {wire: "Z"}))
    c.integer_mean([total, Traced(4)])
    if shots:
        c.integer_samples([bit, total], shots)


def mutate(rng, values):
    values = np.array(values)
    flat = values.reshape(-1)
    for place in rng.integers(flat.size, size=rng.integers(1, 3)) if flat.size else ():
        match rng.integers(6):
            case 0:
                flat[place] = rng.choice(EDGES)
            case 1:
                flat[place:] = np.roll(flat[place:], rng.choice([-1, 1]))
            case 2:
                flat[place] = rng.choice(flat)
            case 3:
                flat[place] = rng.integers(50)
            case _:
                flat[place] ^= 1 << rng.integers(2)
    return values


def may_not_end(words, original):
    """Whether a mutation has made a loop of measurements very long."""
    counts = np.flatnonzero(words[:-2] == Opcode.REPEAT) + 2
    is_long = (words[counts] > 8) & (words[counts] != original[counts])
    return Opcode.MEASURE_INTO in original and is_long.any()


def outcome(run):
    try:
        run()
    except ERRORS as error:
        return "malformed" if ketjit_runtime.fault_of(error) == Fault.MALFORMED else "refused"
    return "ran"


@pytest.mark.parametrize(
    ("program", "pull", "options"),
    [
        (exact, False, {}),
        (exact, True, {}),
        (exact, True, {"method": 1, "labels": (7, 1, 2)}),
        (sampled, False, {"shots": 5}),
        (feedback, True, {}),
        (feedback, True, {"method": 1, "simulator": "density"}),
        (lambda c: feedback(c, 5), False, {"shots": 5}),
        (noisy, True, {"simulator": "density", "single": 1}),
    ],
)
def test_mutated_tables(program, pull, options):
    table, rng = Table(), np.random.default_rng(len(options) + pull)
    program(table)
    words, constants, x, integers = table.operands(X)
    original = words
    cotangents = [np.ones((1, size)) for size in table.sizes] * pull
    results = [INT, *(reals(1, size) for size in table.sizes), *[reals(1, 40), reals(1, 0)] * pull]
    settings = attributes(3, (), cotangents or None, options)
    settings |= {"keep": 0, "banks": 3, "readouts": len(table.sizes), "sites": "a\nb"}

    def run(words, integers):
        if may_not_end(words, original):
            return "skipped"
        operands = np.array([[1]]), np.int64(0), words, constants, x, integers, *cotangents
        return outcome(lambda: call("execute", results, *operands, **settings))

    assert run(words, integers) == "ran"
    found = collections.Counter(
        run(mutate(rng, words), mutate(rng, integers) if rng.random() < 0.2 else integers)
        for _ in range(800 * ROUNDS)
    )
    assert min(found[kind] for kind in ("ran", "refused", "malformed")) > 10


def test_blocks_in_any_order():
    """Each WHILE clears its own condition, so that all of them end."""
    rng, found = np.random.default_rng(2), collections.Counter()
    steps = [
        *(
            lambda c, name=name: c.emit(Opcode[name])
            for name in ("END_REPEAT", "END_IF", "END_WHILE")
        ),
        lambda c: c.emit(Opcode.ELSE),
        lambda c: c.emit(Opcode.REPEAT, 2),
        lambda c: c.emit(Opcode.IF, FROM_REGISTER, 1),
        lambda c: (c.emit(Opcode.WHILE, FROM_REGISTER, 1), c.compute("copy", 0, into=Register(1))),
        lambda c: c.gate("RY", [Register(1)], 0, stride=1),
    ]

    def program(c):
        c.gate("RY", [0], 3)
        c.measure(0, into=Register(1))
        for step in rng.choice(steps, rng.integers(5)):
            step(c)
        c.integer_mean([Register(1)])

    for _ in range(300 * ROUNDS):
        found[outcome(lambda: execute(program, 2, X, (), [[1.0]]))] += 1
    assert min(found["ran"], found["malformed"]) > 10


def test_mutated_shapes_and_attributes():
    table, rng = Table(), np.random.default_rng(0)
    exact(table)
    found = collections.Counter()
    for _ in range(40 * ROUNDS):
        operands = [np.array([[1]]), np.int64(0), *table.operands(X)]
        operands += [np.ones((1, size)) for size in table.sizes]
        results = [INT, *(reals(1, size) for size in table.sizes), reals(1, 40), reals(1, 0)]
        settings = attributes(3, (), (), {"keep": 0, "banks": 3, "readouts": len(table.sizes)})
        shape = tuple(rng.choice([0, 1, 2, 4, 40], rng.integers(3)).tolist())
        dtype = rng.choice(["float64", "int64", "int32", "float32"])
        match rng.integers(3):
            case 0:
                operands[rng.integers(len(operands))] = np.ones(shape, dtype)
            case 1:
                results[rng.integers(len(results))] = jax.ShapeDtypeStruct(shape, dtype)
            case _:
                settings[str(rng.choice(list(settings)))] = int(
                    rng.choice([-1, 0, 1, 2, 70, 2**40])
                )
        found[outcome(lambda: call("execute", results, *operands, **settings))] += 1  # noqa: B023
    assert found["malformed"] > 10


@pytest.mark.parametrize("options", [{}, {"method": 1, "shots": 3}])
def test_calls_of_a_session_in_any_order(options):
    rng, before = np.random.default_rng(1), ketjit_runtime.live_sessions()
    measure, read = Table(), Table()
    measure.gate("RY", [0], 1)
    measure.emit(Opcode.MEASURE, 0, 1, -1)
    read.expectation((2, {0: "Z"}))
    record = {"banks": 3, "active": (1, 0)}
    found = collections.Counter()

    def wander():
        handle = Session(2, X, (), [[1.0]], **options).handle
        action, plan, noise = 1, [measure, measure, read], rng.choice([0.01, 0.05])
        while action != 0 or rng.random() < 0.1:
            strays = rng.random() < noise
            step = (
                rng.integers(4) if strays else rng.integers(1, 4) if action == 2 else 3 * (not plan)
            )
            if step == 0:
                table = plan.pop(0) if plan else measure
                words, *banks = table.operands(X)
                measures = int((table is measure) != (rng.random() < noise / 2))
                words = mutate(rng, words) if rng.random() < noise else words
                call("record", [INT, INT], handle, words, *banks, measures=measures, **record)
            elif step == 1:
                call("gradient", [reals(50)], handle, rng.integers(-2, 75), component=0)
            elif step == 2:
                call("outcome", [INT], handle, rng.choice([0, 0, 0, 1, 1, 1, 2, -1]))
            else:
                _, action = call("advance", [INT, INT], handle)
                plan = [measure, measure, read]
        call("close", [reals(1)], handle)

    for _ in range(100 * ROUNDS):
        found[outcome(wander)] += 1
    assert found["ran"] > 0
    assert found["malformed"] > 10
    assert ketjit_runtime.live_sessions() == before
