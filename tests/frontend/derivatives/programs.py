"""Programs whose derivatives are compared with those through `default.qubit`.

Each maps a `qnode` decorator and four parameters to its results. Outside `qjit`, a QNode
runs on `default.qubit` itself, and ketjit's loops and branches are plain Python.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import ketjit

POINT = np.array([0.37, -0.81, 1.23, 0.58])


def on_default_qubit(**options):
    return qml.qnode(qml.device("default.qubit", wires=4), **options)


def entangle(x):
    qml.RY(x[0], 0)
    qml.RX(x[1], 2)
    qml.CRY(x[2], [2, 1])
    qml.IsingXY(x[3], [0, 1])
    qml.S(1)


def angles(qnode, x):
    @qnode
    def circuit(x):
        entangle(x)
        qml.Rot(x[0] * x[1], 0.3, jnp.sin(x[0]), 1)
        qml.SingleExcitation(x[2], [2, 0])
        qml.PauliRot(x[3] ** 2, "XIY", [1, 0, 2])
        return qml.expval(qml.X(0) @ qml.Y(2)), qml.var(qml.Z(1) + qml.X(0)), qml.probs([2, 0])

    return circuit(x)


def observables(qnode, x):
    @qnode
    def circuit(x):
        entangle(x)
        matrix = jnp.outer(x + 1j * x[::-1], x - 1j * x[::-1])
        return (
            qml.expval(qml.dot(x[:2] ** 2, [qml.X(0) @ qml.Z(2), qml.Y(1)])),
            qml.expval(qml.Hermitian(matrix, [2, 0])),
            qml.var(x[3] * qml.Z(1) + x[0] * qml.X(1)),
        )

    return circuit(x)


def matrices_and_states(qnode, x):
    @qnode
    def circuit(x):
        state = x * jnp.exp(1j * x[::-1])
        qml.StatePrep(state / jnp.linalg.norm(state), [2, 0])
        c, s, phase = jnp.cos(x[0]), jnp.sin(x[0]), jnp.exp(1j * x[1])
        qml.QubitUnitary(jnp.array([[c, -s * phase], [s, c * phase]]), 0)
        qml.DiagonalQubitUnitary(jnp.exp(1j * x), [0, 2])
        qml.Hadamard(2)
        return qml.expval(qml.Y(0) @ qml.Z(2))

    return circuit(x)


def evolution(qnode, x):
    @qnode
    def circuit(x):
        qml.Hadamard(1)
        qml.evolve(qml.X(0) @ qml.Y(1), x[0])
        qml.TrotterProduct(x[1] * qml.X(0) + qml.Z(0) @ qml.Z(1), x[2], n=2, order=2)
        qml.ctrl(qml.GlobalPhase(x[3]), 1)
        return qml.expval(qml.X(1) + qml.Y(0))

    return circuit(x)


def state_measurements(qnode, x):
    @qnode
    def circuit(x):
        entangle(x)
        qml.GlobalPhase(x[1])
        measured = qml.state(), qml.density_matrix([1, 0]), qml.purity([1])
        return *measured, qml.vn_entropy([0]), qml.mutual_info([0], [1])

    return circuit(x)


def loops(qnode, x):
    @qnode
    def circuit(x):
        @ketjit.for_loop(0, (x[2] > 0) * 3, 1)
        def layer(i, angle):
            qml.RX(angle, i)
            qml.CRY(x[i], [i, (i + 1) % 3])
            return jnp.sin(angle) * x[3]

        @ketjit.while_loop(lambda angle: angle < 1)
        def grow(angle):
            qml.RY(angle, 1)
            return angle + x[0]

        qml.RX(grow(layer(x[1])), 0)
        return qml.expval(qml.Z(0) + qml.X(1))

    return circuit(x)


def branches(qnode, x):
    @qnode
    def circuit(x):
        entangle(x)

        @ketjit.cond(x[1] > 0)
        def turn(angle):
            qml.RX(angle, 0)
            return angle

        @turn.otherwise
        def turn(angle):
            qml.RY(angle * x[2], 0)
            return angle**2

        case = ketjit.switch((x[0] > 0) * 2)(lambda angle: qml.RZ(angle, 1))
        case.branch(2)(lambda angle: qml.CRX(angle, [0, 1]))
        case(turn(x[3]))
        return qml.probs([1, 0])

    return circuit(x)


def modifiers(qnode, x):
    @qnode
    def circuit(x):
        @ketjit.for_loop(0, 2, 1)
        def chain(i, angle):
            qml.RX(angle, i)
            qml.IsingZZ(x[i], [0, 1])
            return angle * x[2]

        def gates():
            qml.RY(chain(x[3]), 1)

        qml.Hadamard(2)
        ketjit.ctrl(ketjit.adjoint(gates), 2, [0])()
        return qml.expval(qml.Y(2) + qml.Z(1))

    return circuit(x)


def feedback(qnode, x):
    @qnode
    def circuit(x):
        entangle(x)
        bit = qml.measure(0, postselect=0)
        bit = qml.measure(2)
        qml.cond(bit, qml.RX, qml.RY)(x[0] * x[3], 1)
        return qml.expval(qml.Z(1)), qml.var(qml.X(1)), qml.expval(bit)

    return circuit(x)


def qnodes_in_a_while_loop(qnode, x):
    @qnode
    def circuit(x):
        entangle(x)
        return qml.expval(qml.Z(1))

    @ketjit.while_loop(lambda total, x: total < 1)
    def feed_back(total, x):
        value = circuit(x)
        return total + value**2, x * value

    return feed_back(0.0, x)


@jax.custom_jvp
def steeper(x):
    return x


steeper.defjvp(lambda x, t: (x[0], 3 * t[0]))


@jax.custom_vjp
def reversed_gradient(x):
    return x


reversed_gradient.defvjp(lambda x: (x, None), lambda _, g: (-g,))


def custom_rules(qnode, x):
    """Equal values with different derivatives, on gates that could be merged or cancelled."""

    def gates(x):
        for rule in (jax.lax.stop_gradient, steeper, reversed_gradient, jax.checkpoint(jnp.sin)):
            qml.RX(rule(x[0]), 0)
            qml.RX(-x[0], 0)
            qml.RY(rule(x[1]), 0)

    @qnode
    def flat(x):
        gates(x)
        return qml.probs([0, 1])

    @qnode
    def dynamic(x):
        ketjit.for_loop(0, (x[0] > 0) * 2, 1)(lambda i: gates(x * (i + 1)))()
        return qml.probs([0, 1])

    return jax.checkpoint(flat)(x), dynamic(x[::-1])


UNITARY = [angles, observables, evolution, loops, branches, modifiers, qnodes_in_a_while_loop]
ALL = [*UNITARY, matrices_and_states, state_measurements, feedback, custom_rules]
