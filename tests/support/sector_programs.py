"""Random programs that keep the number of ones."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from support.random_programs import Compiled, RandomProgram


def _fsim(wires):
    matrix = qml.matrix(qml.CPhase(0.4, [0, 1]) @ qml.IsingXY(1.1, [0, 1]) @ qml.RZ(0.3, 0))
    qml.QubitUnitary(matrix, wires)


def _exchange(angle, wires):
    qml.IsingXX(angle, wires)
    qml.IsingZZ(0.3, wires)
    qml.IsingYY(angle, wires)


def _givens(angle, wires):
    qml.CNOT(wires)
    qml.CRY(angle, wires[::-1])
    qml.CNOT(wires)


def _hop(angle, wires):
    qml.PauliRot(angle, "XZX", wires)
    qml.PauliRot(angle, "YZY", wires)


def _fixed(gate):
    return lambda angle, wires: gate(wires)


_ANGLED = """GlobalPhase RZ PhaseShift CRZ ControlledPhaseShift CPhaseShift01 IsingZZ IsingXY
    FermionicSWAP SingleExcitation SingleExcitationPlus SingleExcitationMinus DoubleExcitation
    DoubleExcitationPlus DoubleExcitationMinus OrbitalRotation"""
_FIXED = "Z S T CZ SWAP ISWAP SISWAP CSWAP CCZ"
# Each takes an angle and so many wires.
GATES = [
    *((getattr(qml, name).num_wires or 1, getattr(qml, name)) for name in _ANGLED.split()),
    *((getattr(qml, name).num_wires, _fixed(getattr(qml, name))) for name in _FIXED.split()),
    (3, qml.MultiRZ),
    (2, qml.FermionicSingleExcitation),
    (4, qml.FermionicSingleExcitation),
    (4, lambda angle, wires: qml.FermionicDoubleExcitation(angle, wires[:2], wires[2:])),
    (5, lambda angle, wires: qml.FermionicDoubleExcitation(angle, wires[:3], wires[3:])),
    (2, _fixed(lambda wires: qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4)), wires))),
    (2, _fixed(_fsim)),
    (2, _exchange),
    (2, _givens),
    (3, _hop),
]


class SectorProgram(RandomProgram):
    def _qnode(self, flow, returns, device, options):
        def circuit(x, n):
            qml.BasisState(np.arange(self.wires) % 2, range(self.wires))
            for wire in range(self.wires - 1):
                qml.SingleExcitation(0.9 + 0.3 * wire, [wire, wire + 1])
            self._body(self._scope(flow, x, n))
            i, j, k, m, *_ = self._observed
            if returns == "state" and not self.measures:
                return qml.state()
            words = [qml.X(i) @ qml.Y(j), qml.Y(i) @ qml.Z(j) @ qml.Y(k), qml.Z(m), qml.X(m)]
            words.append(qml.prod(*map(qml.X, self._observed[: self.wires // 2 * 2])))
            energy = qml.dot([0.7, x[1], x[2] ** 2, 0.4, 0.9], words)
            if returns == "energy":
                return qml.expval(energy)
            spread = qml.X(i) @ qml.X(j) + qml.Z(k)
            return qml.expval(energy), qml.probs([k, i]), qml.var(spread), qml.purity([j, m])

        return qml.QNode(circuit, device, **options)

    def _gate(self, wires):
        rng = self._rng
        fitting = [row for row in GATES if row[0] <= len(wires)]
        count, make = fitting[rng.integers(len(fitting))]
        places = [int(k) for k in rng.permutation(len(wires))[:count]]
        moves, angle = rng.random() < 0.2, self._angle()

        def run(scope):
            table = jnp.array(wires) if moves and scope.flow is Compiled else wires
            make(
                angle(scope),
                [table[(k + scope.index) % len(wires) if moves else k] for k in places],
            )

        return run

    def _measurement(self, wires):
        wire, *rest = map(int, self._rng.permutation(wires))
        first, second = self._inner(1, rest), self._inner(0, rest)
        self.measures += 1

        def run(scope):
            bit = scope.flow.measure(wire)
            scope.flow.on_outcome(bit, lambda: first(scope), lambda: second(scope))

        return run
