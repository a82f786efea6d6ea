"""Registers, and the branches and loops that the runtime executes by itself."""

import itertools
import operator

import numpy as np
import pytest

from ketjit_mlir.contract import MOST_NESTED_BLOCKS, Arithmetic, Fault, Opcode
from ketjit_mlir.simulators import Feature
from ketjit_runtime import fault_of
from runtime.tables import (
    DIFFERENCE,
    SHIFT,
    Session,
    Table,
    Traced,
    execute,
    on_methods,
    on_simulators,
)

NUMBERS = [0, 1, -1, 2, -7, 63, 64, 2**40 + 3, 2**63 - 1, -(2**63)]
IN_PYTHON = {
    "COPY": lambda a: a,
    "ADD": operator.add,
    "SUBTRACT": operator.sub,
    "MULTIPLY": operator.mul,
    "DIVIDE": lambda a, b: a // b if b else 0,
    "MODULO": lambda a, b: a % b if b else 0,
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "SHIFT_LEFT": lambda a, b: a << (b if 0 <= b < 64 else 64),
    "SHIFT_RIGHT": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "MIN": min,
    "MAX": max,
    "EQUAL": operator.eq,
    "UNEQUAL": operator.ne,
    "LESS": operator.lt,
    "AT_MOST": operator.le,
    "SELECT": lambda a, b, c: b if a else c,
}


@pytest.mark.parametrize("function", Arithmetic, ids=lambda function: function.name)
def test_arithmetic_is_pythons_on_64_bits(function):
    cases = list(itertools.product(NUMBERS, repeat=function.arity))

    def program(c):
        found = [c.compute(function.name, c.constant(a), *map(Traced, rest)) for a, *rest in cases]
        c.integer_mean([c.compute("shift_right", one, 32) for one in found])
        c.integer_mean([c.compute("and", one, c.constant(2**32 - 1)) for one in found])

    (high, low), _, _ = execute(program, 1)
    wanted = [(IN_PYTHON[function.name](*case) + 2**63) % 2**64 - 2**63 for case in cases]
    assert [int(a) << 32 | int(b) for a, b in zip(high, low)] == wanted


def test_a_lookup_is_clamped_and_reads_its_bank_cyclically():
    def program(c):
        digits, index = c.register(), c.constant(-1)
        with c.block("REPEAT", 4):
            digit = c.lookup([1, 2, 3, 4], 2, index, stride=2)
            c.compute("add", c.compute("multiply", digits, 10), digit, into=digits)
            c.compute("add", index, 1, into=index)
        c.integer_mean([digits])

    assert execute(program, 1)[0] == [1324]


def until_success(c):
    """It stops with the probability sin(x[0] / 2) ** 2 in each round."""
    tries, again = c.register(), c.compute("copy", 1)
    with c.block("WHILE", again):
        c.gate("RY", [0], 0)
        c.compute("xor", c.measure(0, reset=True), 1, into=again)
        c.compute("add", tries, 1, into=tries)
    return tries


@on_methods(Feature.SNAPSHOTS)
def test_a_loop_that_waits_for_an_outcome_has_a_gradient(simulator, method):
    x = np.array([[2.6], [2.9]])
    options = {"simulator": simulator, "method": method}
    (tries,), gradient, _ = execute(
        lambda c: c.integer_mean([until_success(c)]), 1, x, (), [[1.0]], **options
    )
    np.testing.assert_allclose(tries, np.sin(x / 2) ** -2)
    tolerance = 1e-8 if method == DIFFERENCE else 1e-11
    np.testing.assert_allclose(gradient, -np.cos(x / 2) / np.sin(x / 2) ** 3, atol=tolerance)


@on_simulators(Feature.SNAPSHOTS)
def test_the_rounds_of_its_shots_are_geometric(simulator):
    def program(c):
        c.integer_samples([until_success(c)], 20_000)

    (tries,), _, _ = execute(program, 1, [np.pi / 2], simulator=simulator, shots=20_000)
    found = np.bincount(tries.astype(int))[:5] / 20_000
    np.testing.assert_allclose(found, [0, 1 / 2, 1 / 4, 1 / 8, 1 / 16], atol=0.012)


@on_methods()
def test_each_iteration_gets_its_own_part_of_the_gradient(simulator, method):
    def program(c):
        parity = c.register()
        with c.block("REPEAT", 3):
            c.gate("RY", [0], (0.5, 0), stride=1)
            c.compute("xor", parity, c.measure(0, reset=True), into=parity)
        with c.block("IF", parity):
            c.gate("PauliX", [1])
        c.expectation((3, {1: "Z"}))

    x = np.array([0.4, 1.3, 2.2, 0.7])
    (value,), gradient, _ = execute(program, 2, x, (), [[1.0]], simulator=simulator, method=method)
    assert value == pytest.approx(0.7 * np.cos(x[:3] / 2).prod())
    np.testing.assert_allclose(gradient, value * [*-np.tan(x[:3] / 2) / 2, 1 / 0.7], atol=1e-8)


@on_simulators()
def test_bits_serve_as_wires_digits_controls_and_counts(simulator):
    def program(c):
        c.gate("Hadamard", [0])
        bit = c.measure(0)
        c.gate("PauliX", [c.compute("add", bit, 1)])
        c.gate("BasisState", [3], digits=[bit])
        c.gate("PauliX", [1], controls={3: bit})
        with c.block("REPEAT", c.compute("multiply", bit, 3)):
            c.gate("PauliX", [0])
        c.samples([0, 1, 2, 3], 50)
        c.integer_samples([bit, Traced(-5)], 50)

    (rows, integers), _, _ = execute(program, 4, simulator=simulator, shots=50)
    bits, constants = integers.reshape(50, 2).T
    assert 10 < bits.sum() < 40
    np.testing.assert_array_equal(constants, -5)
    np.testing.assert_array_equal(rows.reshape(50, 4), np.outer(bits, [0, 1, 1, 1]))


def test_a_long_run_of_measurements_needs_no_tape():
    def program(c):
        ones = c.register()
        with c.block("REPEAT", 60_000):
            c.gate("RY", [0], 0)
            c.compute("add", ones, c.measure(0, reset=True), into=ones)
        c.integer_samples([ones], 2)

    (ones,), _, _ = execute(program, 1, [np.pi / 3], shots=2)
    np.testing.assert_allclose(ones, 15_000, atol=500)
    assert ones[0] != ones[1]


def test_both_routes_draw_the_same_samples():
    def steps(c):
        c.gate("RY", [0], 0)
        return c.measure(0)

    options = {"shots": 99, "key": 4, "method": SHIFT}
    (found,), _, _ = execute(lambda c: c.integer_samples([steps(c)], 99), 1, [1.0], **options)
    (wanted,) = Session(1, [1.0], **options).run(lambda c: c.value_samples(float(steps(c)), 99))
    np.testing.assert_array_equal(found, wanted)


def test_an_integer_that_a_sample_would_round_is_refused():
    with pytest.raises(Exception, match=r"train.py:31: A sampled integer is 9007199254740993"):
        execute(lambda c: c.integer_samples([c.constant(2**53 + 1)], 2), 1, shots=2)


MALFORMED = {
    "END_IF has no IF": lambda c: (c.emit(Opcode.WHILE, 0), c.emit(Opcode.END_IF)),
    "ELSE has no IF": lambda c: (c.emit(Opcode.IF, 0), c.emit(Opcode.ELSE), c.emit(Opcode.ELSE)),
    "does not end": lambda c: c.emit(Opcode.IF, 0),
    "nest too deeply": lambda c: [c.emit(Opcode.IF, 1) for _ in range(MOST_NESTED_BLOCKS + 1)],
    "has 1 inputs": lambda c: c.compute("add", 1),
    "reads outside bank 2": lambda c: c.lookup([1], 3, 2),
    "takes no MEASURE": lambda c: c.emit(Opcode.MEASURE, 0, 0, -1),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_a_malformed_table_is_refused(message):
    with pytest.raises(Exception, match=message) as raised:
        execute(MALFORMED[message], 1)
    assert fault_of(raised.value) == Fault.MALFORMED


def test_a_recorded_table_computes_but_does_not_measure_into_a_register():
    assert Session(1).run(lambda c: c.integer_mean([c.compute("add", Traced(2), 3)])) == [5]
    with pytest.raises(Exception, match="takes no MEASURE_INTO"):
        Session(1).run(lambda c: Table.measure(c, 0))
