"""Drives the runtime with hand-built tables.

A program is a function of one circuit object. Its parameters are indices into one vector.
"""

import contextlib
import functools

import jax
import numpy as np
import pytest

import ketjit_runtime
from ketjit_mlir.contract import FROM_BANK, FROM_REGISTER, SCALED, Arithmetic, Method, Opcode
from ketjit_mlir.gates import GATE_IDS, TABLE_STAMP
from ketjit_mlir.simulators import DEVICE, SIMULATORS, Feature
from runtime.host_device import host_device

jax.config.update("jax_enable_x64", True)
ketjit_runtime.register()

ADJOINT, SHIFT, DIFFERENCE = map(int, Method)
DEFAULTS = dict.fromkeys(["single", "shots", "one_branch", "method"], 0)
INT = jax.ShapeDtypeStruct((), np.int64)

# The others need circuits of a certain kind, and have their tests in tests/frontend.
_GENERAL = {name: x for name, x in SIMULATORS.items() if x.is_general}


def on_simulators(features=Feature(0)):  # noqa: B008
    """Runs a test on every simulator that declares these."""
    names = [name for name, simulator in _GENERAL.items() if features in simulator.features]
    return pytest.mark.parametrize("simulator", names)


def on_methods(features=Feature(0)):  # noqa: B008
    """The same, with each method of differentiation that the simulator has."""
    cases = [
        pytest.param(name, int(method), id=f"{name}-{method.name.lower()}")
        for name, simulator in _GENERAL.items()
        for method in Method
        if features in simulator.features
        if method is not Method.ADJOINT or Feature.ADJOINT_SWEEP in simulator.features
    ]
    return pytest.mark.parametrize(("simulator", "method"), cases)


def reals(*shape):
    return jax.ShapeDtypeStruct(shape, np.float64)


@functools.cache
def _compiled(name, results, attributes):
    values = {k: np.array(v, np.int64) if isinstance(v, tuple) else v for k, v in attributes}
    target = jax.ffi.ffi_call(f"ketjit_{name}", results)
    return jax.jit(functools.partial(target, **values))


def call(name, results, *operands, **attributes):
    function = _compiled(name, tuple(results), tuple(sorted(attributes.items())))
    return [np.asarray(result) for result in function(*operands)]


class Traced(int):
    """An integer that travels in a bank."""


class Register(int):
    """The number of a register, in place of an integer."""


def halves(value, dtype):
    return np.array([value], dtype).view(np.int32).tolist()


class Table:
    """Bank 0 holds the constants, bank 1 the parameters and bank 2 the traced integers."""

    def __init__(self):
        self.clear()
        self.sizes, self.registers = [], 0

    def clear(self):
        self.words, self.constants, self.integers = [TABLE_STAMP], [], []

    def _integer(self, value):
        if isinstance(value, Register):
            return [FROM_REGISTER, value]
        if not isinstance(value, Traced):
            return [value]
        self.integers.append(value)
        return [FROM_BANK, 2, len(self.integers) - 1, 0]

    def _list(self, values):
        return [len(values), *(word for value in values for word in self._integer(value))]

    def _real(self, value, stride=0):
        if isinstance(value, int):
            return [1, value, stride]
        start = len(self.constants)
        self.constants.extend(np.ravel(value).view(float))
        return [0, start, 0]

    def emit(self, opcode, *words):
        self.words += [opcode, 0, *words]

    def gate(self, name, wires, *terms, digits=(), controls=None, inverted=False, stride=0):
        """A term is an index, a constant, or a pair of a scale and one of these."""
        controls = controls or {}
        lists = map(self._list, (wires, digits, controls, controls.values()))
        self.emit(
            Opcode.GATE, GATE_IDS[name], int(inverted), *(w for ws in lists for w in ws), len(terms)
        )
        for term in terms:
            scale, value = term if isinstance(term, tuple) else (1, term)
            self.words += [scale] if isinstance(scale, int) else [SCALED, *halves(scale, float)]
            self.words += self._real(value, stride)

    def register(self):
        self.registers += 1
        return Register(3 * self.registers)

    def measure(self, wire, reset=False, postselect=-1, into=None):
        into = into or self.register()
        self.emit(Opcode.MEASURE_INTO, *self._integer(wire), int(reset), postselect, into)
        return into

    def compute(self, function, *inputs, into=None):
        into = into or self.register()
        self.emit(Opcode.COMPUTE, Arithmetic[function.upper()], into, *self._list(inputs))
        return into

    def constant(self, value):
        self.emit(Opcode.CONSTANT, into := self.register(), *halves(value, np.int64))
        return into

    def lookup(self, values, size, index, stride=0):
        """Any other traced integers must come before it, if it is to wrap around."""
        index, start = self._integer(index), len(self.integers)
        self.integers += values
        self.emit(Opcode.LOOKUP, into := self.register(), 2, start, stride, size, *index)
        return into

    @contextlib.contextmanager
    def block(self, name, integer):
        """A REPEAT, an IF or a WHILE."""
        self.emit(Opcode[name], *self._integer(integer))
        yield
        self.emit(Opcode[f"END_{name}"])

    def _readout(self, size, opcode, *words):
        self.sizes.append(size)
        self.emit(opcode, *words)

    def expectation(self, *terms):
        self._readout(1, Opcode.EXPECTATION, len(terms))
        for coefficient, word in terms:
            self.words += [*self._real(coefficient), len(word)]
            for wire, letter in word.items():
                self.words += [*self._integer(wire), "IXYZ".index(letter)]

    def probabilities(self, wires):
        self._readout(2 ** len(wires), Opcode.PROBABILITIES, *self._list(wires))

    def density(self, wires):
        self._readout(2 * 4 ** len(wires), Opcode.DENSITY, *self._list(wires))

    def state(self, wires):
        self._readout(2 * 2**wires, Opcode.STATE)

    def mean(self, value):
        self._readout(1, Opcode.MEAN, 1, *self._real(value))

    def samples(self, wires, shots):
        self._readout(shots * len(wires), Opcode.SAMPLES, *self._list(wires))

    def value_samples(self, value, shots):
        self._readout(shots, Opcode.VALUE_SAMPLES, 1, *self._real(value))

    def integer_mean(self, integers):
        self._readout(len(integers), Opcode.INTEGER_MEAN, *self._list(integers))

    def integer_samples(self, integers, shots):
        self._readout(shots * len(integers), Opcode.INTEGER_SAMPLES, *self._list(integers))

    def operands(self, x, tangents=()):
        banks = [np.array([self.constants]), np.atleast_2d(x), np.array([self.integers], np.int64)]
        for tangent in tangents:
            banks += [np.atleast_2d(tangent), np.zeros((1, 0), np.int64)]
        return [np.array(self.words, np.int32), *banks]


def attributes(wires, tangents, cotangents, options):
    order = (len(tangents) + 1).bit_length() - 1
    pull = int(cotangents is not None)
    name = options.get("simulator", "statevector")
    device = host_device().number if name == DEVICE.name else 0
    setup = {"wires": wires, "order": order, "pull": pull, "step": 1e-6, "device": device}
    return DEFAULTS | setup | options | {"simulator": list(SIMULATORS).index(name)}


def execute(
    program, wires, x=(), tangents=(), cotangents=None, *, key=0, ticket=0, rows=None, **options
):
    """Runs it as one table. Returns the results, the gradient and the ticket."""
    table = Table()
    program(table)
    x = np.asarray(x, float)
    rows = rows or len(np.atleast_2d(x))
    results = [INT, *(reals(rows, size) for size in table.sizes)]
    if cotangents is not None:
        results += [reals(*np.atleast_2d(x).shape), reals(1, 0)]
    ticket, *outputs = call(
        "execute",
        results,
        np.array([[key]]),
        np.int64(ticket),
        *table.operands(x, tangents),
        *map(np.atleast_2d, cotangents or ()),
        **attributes(wires, tangents, cotangents, {"keep": 0} | options),
        sites="train.py:31",
        banks=3,
        readouts=len(table.sizes),
    )
    outputs = [output[0] if len(output) == 1 else output for output in outputs]
    count = len(table.sizes)
    return outputs[:count], None if cotangents is None else outputs[count], int(ticket)


class Session(Table):
    """Runs a program table by table, as a compiled program does."""

    def __init__(self, wires, x=(), tangents=(), cotangents=None, *, key=0, **options):
        super().__init__()
        self.x, self.tangents = np.asarray(x, float), tangents
        self.gradients = np.zeros((len(tangents) + 1, len(x)))
        self.runs = 0
        self.handle, self.action = call(
            "open",
            [INT, INT],
            np.array([[key]]),
            *map(np.atleast_2d, cotangents or ()),
            **attributes(wires, tangents, cotangents, options),
        )

    def flush(self, measures=0):
        operands = self.operands(self.x, self.tangents)
        options = {"sites": "train.py:31", "banks": 3, "active": (1, 0), "measures": measures}
        _, bit = call("record", [INT, INT], self.handle, *operands, **options)
        self.records += 1
        self.clear()
        return int(bit)

    def measure(self, wire, reset=False, postselect=-1):
        self.emit(Opcode.MEASURE, *self._integer(wire), int(reset), postselect)
        return self.flush(measures=1)

    def replay(self):
        size = len(self.x)
        for component, gradient in enumerate(self.gradients):
            for offset in np.arange(self.records) * size:
                gradient += call(
                    "gradient", [reals(size)], self.handle, offset, component=component
                )[0]

    def run(self, program):
        while self.action != 0:
            if self.action == 1:
                self.sizes, self.records = [], 0
                self.runs += 1
                program(self)
                self.flush()
            else:
                self.replay()
            _, self.action = call("advance", [INT, INT], self.handle)
        return call("close", [reals(size) for size in self.sizes], self.handle)


class NeedsOutcomeError(Exception):
    pass


class _Retracing(Table):
    """Writes what follows some outcomes, as far as the next measurement."""

    def __init__(self, table, outcomes):
        super().__init__()
        self.table, self.outcomes = table, list(outcomes)
        self._join()

    def _join(self):
        if not self.outcomes:
            table = self.table
            self.words, self.constants, self.integers = table.words, table.constants, table.integers

    def measure(self, wire, reset=False, postselect=-1):
        if not self.outcomes:
            raise NeedsOutcomeError(self.table.measure(wire, reset, postselect))
        bit = self.outcomes.pop(0)
        self._join()
        return bit


def unfolded(program, outcomes=()):
    """For a program whose Python reads outcomes, one with an IF after each measurement."""

    def write(table):
        try:
            program(branch := _Retracing(table, outcomes))
            table.sizes = branch.sizes
        except NeedsOutcomeError as stop:
            with table.block("IF", stop.args[0]):
                unfolded(program, (*outcomes, 1))(table)
                table.emit(Opcode.ELSE)
                unfolded(program, (*outcomes, 0))(table)

    return write


def in_one_table(program, wires, x=(), tangents=(), cotangents=None, **options):
    """Returns the results, and those components of the gradient that it has."""
    results, gradient, _ = execute(unfolded(program), wires, x, tangents, cotangents, **options)
    return results, [gradient]


def in_a_session(program, wires, x=(), tangents=(), cotangents=None, **options):
    session = Session(wires, x, tangents, cotangents, **options)
    return session.run(program), session.gradients


ON_ROUTES = pytest.mark.parametrize("route", [in_one_table, in_a_session])
