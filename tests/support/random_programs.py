"""Seeded random programs, each of which runs in two ways.

`compiled` uses ketjit's control flow. `reference` uses Python's, and PennyLane's own adjoints,
controls and deferred measurements on `default.qubit`, so the two share no code of ours.
"""

import functools
import os
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pennylane as qml

import ketjit
from ketjit_mlir.gates import GATES

ANGLES = 7
_TABLE = [gate for gate in GATES.values() if gate.wires is not None]


def seeds(count):
    """KETJIT_TEST_SEEDS=start:stop runs other programs than the usual few."""
    chosen = os.environ.get("KETJIT_TEST_SEEDS")
    return range(*map(int, chosen.split(":"))) if chosen else range(count)


class Compiled:
    adjoint, ctrl, measure = map(staticmethod, (ketjit.adjoint, ketjit.ctrl, ketjit.measure))

    @staticmethod
    def for_loop(bounds, body, carry):
        if carry is None:
            return ketjit.for_loop(*bounds)(lambda i: body(i, None) and None)()
        return ketjit.for_loop(*bounds)(body)(carry)

    @staticmethod
    def while_loop(test, body, carry):
        return ketjit.while_loop(test)(body)(carry)

    @staticmethod
    def cond(holds, first, second):
        ketjit.cond(holds)(first).otherwise(second)()

    on_outcome = cond


class Reference:
    adjoint, ctrl, measure = map(staticmethod, (qml.adjoint, qml.ctrl, qml.measure))

    @staticmethod
    def for_loop(bounds, body, carry):
        for i in range(*bounds):
            carry = body(i, carry)
        return carry

    @staticmethod
    def while_loop(test, body, carry):
        while test(carry):
            carry = body(carry)
        return carry

    @staticmethod
    def cond(holds, first, second):
        (first if holds else second)()

    @staticmethod
    def on_outcome(holds, first, second):
        qml.cond(holds, first, second)()


@dataclass(frozen=True)
class _Scope:
    """What a statement can read. `index` is the innermost loop's, or an argument."""

    flow: type
    x: object
    n: object
    index: object
    carry: object
    bits: list

    def replace(self, **changes):
        return _Scope(**{**vars(self), **changes})


class RandomProgram:
    """A function of `x`, a vector of angles, and of `n`, a small integer."""

    def __init__(self, seed, wires=4, *, control_flow=True, measurements=True, length=9, moves=0.3):
        self._moves = moves  # The share of the gates whose wires are computed.
        self._rng = rng = np.random.default_rng(seed)
        self.wires = wires
        self.x, self.n = rng.uniform(-2, 2, ANGLES), int(rng.integers(1, 4))
        self.measures = 0
        self._most_measures = int(rng.integers(3)) * measurements
        self._body = self._block(list(range(wires)), 2 * control_flow, length, top=True)
        self._observed = [int(w) for w in rng.permutation(wires)]
        self._letters = rng.choice([qml.X, qml.Y, qml.Z], 3)

    def compiled(self, returns="statistics", device="default.qubit", **options):
        return self._qnode(Compiled, returns, qml.device(device, wires=self.wires), options)

    def reference(self, returns="statistics"):
        device = qml.device("default.qubit", wires=self.wires + self.measures)
        circuit = self._qnode(Reference, returns, device, {"mcm_method": "deferred"})
        return lambda x: circuit(x, self.n)

    def _qnode(self, flow, returns, device, options):
        def circuit(x, n):
            for wire in range(self.wires):
                qml.RY(0.4 + 0.5 * wire, wire)
            self._body(self._scope(flow, x, n))
            (a, b, c), (i, j, *_, k) = self._letters, self._observed
            if returns == "local":
                return qml.expval(a(i))
            if returns == "state" and not self.measures:
                return qml.state()
            energy = 0.7 * a(i) @ b(j) + x[1] * c(k)
            if returns == "energy":
                return qml.expval(energy)
            return qml.expval(energy), qml.probs([k, i]), qml.var(b(j) + 0.5 * c(j))

        return qml.QNode(circuit, device, **options)

    @staticmethod
    def _scope(flow, x, n):
        return _Scope(flow, x, n, n, x[0], [])

    def _block(self, wires, depth, length, top=False):
        statements = [self._statement(wires, depth, top) for _ in range(length)]

        def run(scope):
            for statement in statements:
                carry = statement(scope)
                scope = scope if carry is None else scope.replace(carry=carry)

        return run

    def _statement(self, wires, depth, top):
        rng = self._rng
        if top and self.measures < self._most_measures and rng.random() < 0.3:
            return self._measurement(wires)
        if not depth or rng.random() < 0.55:
            return self._gate(wires)
        kinds = [self._for, self._for, self._while, self._cond, self._adjoint]
        kinds += [self._ctrl] * (len(wires) > 2)
        return kinds[rng.integers(len(kinds))](wires, functools.partial(self._inner, depth - 1))

    def _inner(self, depth, wires):
        return self._block(wires, depth, int(self._rng.integers(1, 4)))

    def _angle(self):
        i, j = map(int, self._rng.integers(ANGLES, size=2))
        c = float(self._rng.uniform(-2, 2))
        forms = [
            lambda s: c,
            lambda s: s.x[i],
            lambda s: s.x[i],
            lambda s: c * s.x[i] + s.x[j],
            lambda s: jnp.sin(s.x[i]) * s.carry,
            lambda s: s.x[(s.index + i) % ANGLES],
        ]
        return forms[self._rng.integers(len(forms))]

    def _gate(self, wires):
        rng = self._rng
        fitting = [gate for gate in _TABLE if gate.wires <= len(wires)]
        info = fitting[rng.integers(len(fitting))]
        word = "".join(rng.choice(list("XYZ"), min(len(wires), 3))) * (rng.random() < 0.1)
        places = [int(k) for k in rng.permutation(len(wires))[: len(word) or info.wires]]
        moves, angles = rng.random() < self._moves, [self._angle(), self._angle()]
        # A second gate of the same kind gives the passes something to cancel or merge.
        echo = rng.choice(["none", "same", "inverse"], p=[0.7, 0.15, 0.15])

        def make(scope, angle, chosen):
            if word:
                return qml.PauliRot(angle(scope), word, chosen)
            params = [angle(scope)] * info.has_angle
            return getattr(qml, info.name)(*params, wires=chosen)

        def run(scope):
            table = jnp.array(wires) if moves and scope.flow is Compiled else wires
            chosen = [table[(k + scope.index) % len(wires) if moves else k] for k in places]
            make(scope, angles[0], chosen)
            if echo == "same":
                make(scope, angles[1], chosen)
            elif echo == "inverse":
                scope.flow.adjoint(make(scope, angles[0], chosen))

        return run

    def _for(self, wires, inner):
        body, kind, carries = inner(wires), self._rng.integers(4), self._rng.random() < 0.5

        def run(scope):
            def step(i, carry):
                body(scope.replace(index=i, carry=scope.carry if carry is None else carry))
                return None if carry is None else jnp.cos(carry) * scope.x[2] + 0.1 * i

            bounds = [(0, 3, 1), (4, 0, -2), (0, scope.n, 1), (scope.n, -1, -2)][kind]
            return scope.flow.for_loop(bounds, step, scope.carry if carries else None)

        return run

    def _while(self, wires, inner):
        body = inner(wires)

        def run(scope):
            def step(value):
                body(scope.replace(carry=value))
                return value * 1.5 + 0.9 + scope.x[3] ** 2 / 8

            return scope.flow.while_loop(lambda v: v < 2, step, jnp.sin(scope.carry) ** 2)

        return run

    def _cond(self, wires, inner):
        first, second, k = inner(wires), inner(wires), int(self._rng.integers(ANGLES))

        def run(scope):
            holds = scope.x[k] > 0 if k % 2 else scope.index % 2 == 0
            scope.flow.cond(holds, lambda: first(scope), lambda: second(scope))

        return run

    def _adjoint(self, wires, inner):
        body = inner(wires)

        def run(scope):
            scope.flow.adjoint(lambda: body(scope))()

        return run

    def _ctrl(self, wires, inner):
        control, *rest = map(int, self._rng.permutation(wires))
        body, value = inner(rest), int(self._rng.integers(2))

        def run(scope):
            scope.flow.ctrl(lambda: body(scope), [control], [value])()

        return run

    def _measurement(self, wires):
        wire, *rest = map(int, self._rng.permutation(wires))
        first, second = self._inner(1, rest), self._inner(0, rest)
        reset, postselects = bool(self._rng.integers(2)), self._rng.random() < 0.2
        self.measures += 1

        def run(scope):
            qml.RX(0.9, wire)
            scope.bits.append(scope.flow.measure(wire, reset, 1 if postselects else None))
            holds = scope.bits[0] & ~scope.bits[1] if len(scope.bits) > 1 else scope.bits[0]
            scope.flow.on_outcome(holds, lambda: first(scope), lambda: second(scope))

        return run
