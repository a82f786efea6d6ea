"""Light cones are tight, each term may get its own, and no number changes."""

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit


def heavy_hexagons():
    graph = nx.Graph()
    for a, b in nx.hexagonal_lattice_graph(4, 5).edges:
        graph.add_edges_from([(a, (a, b)), ((a, b), b)])
    centre = max(graph[nx.center(graph)[0]], key=graph.degree)
    numbers = {node: k for k, node in enumerate(graph)}
    return nx.relabel_nodes(graph, numbers), numbers[centre]


def zz_by_cnots(angle, wires):
    qml.CNOT(wires)
    qml.RZ(angle, wires[1])
    qml.CNOT(wires)


@pytest.mark.parametrize("zz", [qml.IsingZZ, zz_by_cnots])
def test_a_kicked_ising_model_needs_only_the_wires_that_it_can_reach(zz):
    graph, centre = heavy_hexagons()
    edges = np.random.default_rng(0).permutation(graph.edges).tolist()
    assert len(graph) > 120

    def kicked(angle, steps, nodes):
        for _ in range(steps):
            for node in nodes:
                qml.RX(angle, node)
            for edge in edges:
                if set(edge) <= set(nodes):
                    zz(-np.pi / 2, edge)
        return qml.expval(qml.Z(centre))

    device = qml.device("default.qubit", wires=len(graph))
    compiled = qjit(qml.QNode(kicked, device), static_argnums=(1, 2))
    for steps, wires in [(2, 4), (3, 7), (4, 13), (5, 19)]:
        assert compiled.resources(0.6, steps, tuple(graph)).wires == wires
    near = tuple(nx.ego_graph(graph, centre, 3))
    expected = qml.QNode(kicked, qml.device("default.qubit"))(0.6, 3, near)
    assert np.isclose(compiled(0.6, 3, tuple(graph)), expected)


def test_a_loop_widens_the_cone_only_by_its_own_steps():
    def circuit(x, loop):
        def step(_):
            for wire in range(14):
                qml.RX(x, wire)
            for wire in range(13):
                qml.IsingZZ(0.7, [wire, wire + 1])

        ketjit.for_loop(0, 3, 1)(step)() if loop else [step(k) for k in range(3)]
        return qml.expval(qml.Z(7))

    qnode = qml.QNode(circuit, qml.device("default.qubit", wires=14))
    compiled = qjit(lambda x: qnode(x, True))
    assert compiled.resources(0.4).wires == 5
    assert np.isclose(compiled(0.4), qnode(0.4, False))


def cnot(*before):
    for gate in before:
        gate(1)
    qml.CNOT([0, 1])


@pytest.mark.parametrize(
    "gates",
    [
        lambda x: (qml.cond(x > 0, cnot)(), cnot(qml.S)),
        lambda x: (qml.cond(qml.measure(2), cnot)(), cnot(qml.S)),
        lambda x: qml.cond(x > 0, cnot, lambda: cnot(qml.S))(),
    ],
)
def test_two_cnots_of_which_only_one_may_act_are_no_zz_rotation(gates):
    @qml.qnode(qml.device("default.qubit", wires=3))
    def circuit(x):
        qml.AngleEmbedding(np.array([0.5, 0.9, 1.3]), range(3))
        gates(x)
        return qml.expval(qml.Z(1))

    np.testing.assert_allclose(*([fn(0.3), fn(-0.3)] for fn in (qjit(circuit), circuit)))


def random_gate(rng, x, wires, noise):
    """Mostly of a kind that commutes with something."""
    a, angle = int(rng.integers(wires - 2)), x[rng.integers(len(x))]
    pair, hadamard = [a, a + 1][:: rng.choice([1, -1])], qml.Hadamard.compute_matrix()
    choices = [
        lambda: qml.RX(angle, a),
        lambda: qml.RY(angle, a),
        lambda: qml.RZ(angle, a),
        lambda: qml.CNOT(pair),
        lambda: qml.CZ(pair),
        lambda: qml.IsingXX(angle, pair),
        lambda: zz_by_cnots(angle, pair),
        lambda: qml.PauliRot(angle, "YIZ", [a, a + 1, a + 2]),
        lambda: qml.QubitUnitary(np.kron(hadamard, np.diag([1, 1j])), pair),
        lambda: ketjit.ctrl(lambda: qml.RY(angle, pair[0]), control=pair[1])(),
        lambda: ketjit.adjoint(lambda: (qml.CRX(angle, pair), qml.RY(0.4, pair[0])))(),
        lambda: ketjit.for_loop(0, 2, 1)(lambda _: (qml.CY(pair), qml.SX(a), None)[2])(),
        lambda: ketjit.cond(x[0] > 0)(lambda: (qml.CH(pair), None)[1])(),
        *[lambda: qml.AmplitudeDamping(0.2, a), lambda: qml.PhaseFlip(0.1, a)] * noise,
    ]
    choices[rng.integers(len(choices))]()


@pytest.mark.parametrize(("seed", "noise", "measures"), [(0, 0, 0), (1, 0, 1), (2, 1, 0)])
def test_cones_change_no_value_and_no_derivative(seed, noise, measures):
    wires = 9 if noise else 16

    @qml.qnode(qml.device("default.mixed" if noise else "default.qubit", wires=wires))
    def circuit(x):
        qml.BasisState(np.arange(wires) % 3 // 2, range(wires))
        for wire in range(wires):
            qml.RY(x[wire % 4], wire)
        if measures:
            qml.cond(qml.measure(3), qml.RX)(x[1], 9)
            qml.measure(4, postselect=1)
        rng = np.random.default_rng(seed)
        for _ in range(3 * wires // 2):
            random_gate(rng, x, wires, noise)
        terms = [p(w) @ qml.Z(w + 1) for w in range(wires - 1) for p in (qml.X, qml.Z)]
        energy = qml.dot([x[k % 4] for k in range(len(terms) + 1)], [*terms, qml.I(0)])
        return qml.expval(energy), qml.probs([2, 1]), qml.purity([5]), qml.var(qml.Y(6))

    def everything(x):
        flat = lambda x: jnp.hstack(circuit(x))  # noqa: E731
        total = lambda x: flat(x) @ jnp.arange(1.0, 8)  # noqa: E731
        return jax.vmap(flat)(jnp.stack([x, -x])), jax.jvp(jax.value_and_grad(total), [x], [x])

    x = jnp.array([0.3, -0.8, 1.1, 0.0])
    assert qjit(circuit).resources(x).wires < wires - 1
    found, expected = (jax.tree.leaves(qjit(everything, passes=p)(x)) for p in (None, []))
    for a, b in zip(found, expected):
        np.testing.assert_allclose(a, b, atol=1e-11)


def test_qaoa_on_many_nodes_has_its_closed_form():
    graph = nx.circular_ladder_graph(60)  # Its degree is 3, and it has no triangle.
    cost, mixer = qml.qaoa.maxcut(graph)

    @qml.qnode(qml.device("default.qubit", wires=len(graph)))
    def energy(x):
        ketjit.for_loop(0, len(graph), 1)(lambda wire: (qml.Hadamard(wire), None)[1])()
        qml.qaoa.cost_layer(x[0], cost)
        qml.qaoa.mixer_layer(x[1], mixer)
        return qml.expval(cost)

    def closed_form(x):
        return 180 * (jnp.sin(4 * x[1]) * jnp.sin(x[0]) * jnp.cos(x[0]) ** 2 - 1) / 2

    x = jnp.array([0.4, 0.9])
    found, expected = qjit(ketjit.value_and_grad(energy))(x), jax.value_and_grad(closed_form)(x)
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-9)
    assert qjit(energy).resources(x).wires <= 10


def test_with_shots_terms_get_cones_and_samples_stay_together():
    @qml.set_shots(4000)
    @qml.qnode(qml.device("default.qubit", wires=40, seed=1))
    def circuit(x):
        for wire in range(0, 40, 2):
            qml.RY(x, wire)
            qml.CNOT([wire, wire + 1])
        total = qml.sum(*(qml.Z(wire) for wire in range(1, 40, 2)))
        return qml.expval(total), qml.sample(wires=[0]), qml.sample(wires=[1])

    total, first, second = qjit(circuit)(1.0)
    assert abs(total - 20 * np.cos(1)) < 0.3
    assert np.array_equal(first, second) and abs(first.mean() - np.sin(0.5) ** 2) < 0.03


def test_wires_that_a_loop_takes_from_a_constant_array_have_a_cone():
    edges = jnp.array([[wire, wire + 1] for wire in range(39)])

    @qml.qnode(qml.device("default.qubit", wires=40))
    def circuit(x):
        for wire in range(40):
            qml.Hadamard(wire)

        @ketjit.for_loop(0, len(edges), 1)
        def couple(k):
            qml.IsingZZ(x, [edges[k, 0], edges[k, 1]])

        couple()
        return qml.expval(qml.X(20))

    assert np.isclose(qjit(circuit)(0.3), np.cos(0.3) ** 2)
