"""Drives the runtime with hand-built tables, and interprets the same programs with JAX.

A program is a function of one circuit object. Its parameters are indices into one vector.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import ketjit_runtime
from ketjit_mlir.gates import GATE_IDS, TABLE_STAMP

jax.config.update("jax_enable_x64", True)
ketjit_runtime.register()

ADJOINT, SHIFT, DIFFERENCE = range(3)
DEFAULTS = dict.fromkeys(["mixed", "single", "device", "shots", "one_branch", "method"], 0)
INT = jax.ShapeDtypeStruct((), np.int64)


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


class Table:
    """Bank 0 holds the constants, bank 1 the parameters and bank 2 the traced integers."""

    def __init__(self):
        self.clear()
        self.sizes = []

    def clear(self):
        self.words, self.constants, self.integers = [TABLE_STAMP], [], []

    def _integer(self, value):
        if not isinstance(value, Traced):
            return [value]
        self.integers.append(value)
        return [-1, 2, len(self.integers) - 1, 0]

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
        """A term is an index, a constant, or a pair of a sign and one of these."""
        controls = controls or {}
        lists = map(self._list, (wires, digits, controls, controls.values()))
        self.emit(1, GATE_IDS[name], int(inverted), *(w for ws in lists for w in ws), len(terms))
        for term in terms:
            sign, value = term if isinstance(term, tuple) else (1, term)
            self.words += [sign, *self._real(value, stride)]

    def _readout(self, size, opcode, *words):
        self.sizes.append(size)
        self.emit(opcode, *words)

    def expectation(self, *terms):
        self._readout(1, 16, len(terms))
        for coefficient, word in terms:
            self.words += [*self._real(coefficient), len(word)]
            for wire, letter in word.items():
                self.words += [*self._integer(wire), "IXYZ".index(letter)]

    def probabilities(self, wires):
        self._readout(2 ** len(wires), 18, *self._list(wires))

    def density(self, wires):
        self._readout(2 * 4 ** len(wires), 19, *self._list(wires))

    def state(self, wires):
        self._readout(2 * 2**wires, 20)

    def mean(self, value):
        self._readout(1, 21, 1, *self._real(value))

    def samples(self, wires, shots):
        self._readout(shots * len(wires), 22, *self._list(wires))

    def value_samples(self, value, shots):
        self._readout(shots, 23, 1, *self._real(value))

    def operands(self, x, tangents=()):
        banks = [np.array([self.constants]), np.atleast_2d(x), np.array([self.integers], np.int64)]
        for tangent in tangents:
            banks += [np.atleast_2d(tangent), np.zeros((1, 0), np.int64)]
        return [np.array(self.words, np.int32), *banks]


def attributes(wires, tangents, cotangents, options):
    order = (len(tangents) + 1).bit_length() - 1
    pull = int(cotangents is not None)
    return DEFAULTS | {"wires": wires, "order": order, "pull": pull, "step": 1e-6} | options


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
        self.emit(8, *self._integer(wire), int(reset), postselect)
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


class _NeedsOutcomeError(Exception):
    pass


class Reference:
    """Evolves a density matrix along given outcomes, with PennyLane's matrices."""

    def __init__(self, wires, x, outcomes):
        self.order, self.x, self.outcomes = list(range(wires)), x, list(outcomes)
        self.rho = jnp.zeros((2**wires, 2**wires), complex).at[0, 0].set(1)
        self.results = []

    def _real(self, value):
        return self.x[value] if isinstance(value, int) else value

    def _apply(self, matrix, wires):
        matrix = qml.math.expand_matrix(matrix, wires, self.order)
        self.rho = matrix @ self.rho @ matrix.conj().T

    def gate(self, name, wires, *terms, digits=(), controls=None, inverted=False):
        terms = [term if isinstance(term, tuple) else (1, term) for term in terms]
        if name == "QubitUnitary":
            entries = self.x[terms[0][1] :][: 2 * 4 ** len(wires)]
            matrix = (entries[::2] + 1j * entries[1::2]).reshape(2 ** len(wires), -1)
        else:
            data = [sum(sign * self._real(value) for sign, value in terms)] if terms else []
            data += ["".join("IXYZ"[d] for d in digits)] if name == "PauliRot" else []
            matrix = getattr(qml, name)(*data, wires=wires).matrix()
            matrix = matrix if wires else matrix.reshape(-1)[:1, None]
        matrix = matrix.conj().T if inverted else matrix
        for wire, value in (controls or {}).items():
            on, off = np.diag([1 - value, value]), np.diag([value, 1 - value])
            matrix = jnp.kron(on, matrix) + np.kron(off, np.eye(len(matrix)))
            wires = [wire, *wires]
        self._apply(matrix, wires)

    def measure(self, wire, reset=False, postselect=-1):
        if postselect < 0 and not self.outcomes:
            raise _NeedsOutcomeError
        bit = self.outcomes.pop(0) if postselect < 0 else postselect
        self._apply(np.outer(np.eye(2)[0 if reset else bit], np.eye(2)[bit]), [wire])
        return bit

    def expectation(self, *terms):
        total = 0
        for coefficient, word in terms:
            matrix = qml.pauli.PauliWord(word).to_mat(self.order)
            total += self._real(coefficient) * jnp.trace(matrix @ self.rho).real
        self.results.append(jnp.reshape(total, 1))

    def probabilities(self, wires):
        self.results.append(jnp.diag(qml.math.reduce_dm(self.rho, wires)).real)

    def density(self, wires):
        matrix = qml.math.reduce_dm(self.rho, wires)
        self.results.append(jnp.stack([matrix.real, matrix.imag], -1).ravel())

    def mean(self, value):
        self.results.append(jnp.reshape(self._real(value) * jnp.trace(self.rho).real, 1))


def reference(program, wires, x, outcomes=()):
    """The results, summed over every outcome whether or not it is possible."""
    branch = Reference(wires, x, outcomes)
    try:
        program(branch)
    except _NeedsOutcomeError:
        zero, one = (reference(program, wires, x, (*outcomes, bit)) for bit in (0, 1))
        return [a + b for a, b in zip(zero, one)]
    return branch.results
