"""Scripts that train with PennyLane's own tools take the same steps once `qjit` is added."""

import jax
import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp

import ketjit
from ketjit import qjit
from support import assert_same, qnode, uneven


@qnode(2)
def cost(data, weights, bias):
    qml.RY(data, 0)
    qml.RX(weights[0], 0)
    qml.RY(2 * weights[1], 1)
    qml.CNOT([0, 1])
    qml.RY(bias[0], 1)
    qml.RZ(bias[1], 0)
    return qml.expval(qml.Z(1) + 0.5 * qml.X(0))


compiled = qjit(cost)


def arguments():
    return pnp.array(0.3, requires_grad=False), pnp.array([0.5, 0.8]), pnp.array([0.2, 0.4])


@pytest.mark.filterwarnings("ignore:step_and_cost")
@pytest.mark.parametrize(
    "make",
    [
        qml.AdamOptimizer,
        qml.NesterovMomentumOptimizer,
        qml.QNGOptimizer,
        lambda: qml.MomentumQNGOptimizer(approx="diag", lam=0.1),
        lambda: qml.SPSAOptimizer(maxiter=3),
        lambda: qml.QNSPSAOptimizer(0.05, seed=1),
    ],
)
def test_an_optimiser_takes_pennylanes_steps(make):
    def train(fn):
        np.random.seed(0)
        optimiser, args, history = make(), arguments(), []
        for _ in range(3):
            args, value = optimiser.step_and_cost(fn, *args)
            history.append((*args, value))
        assert args[1].requires_grad
        return history

    assert_same(train(compiled), train(cost), 1e-8)


def test_optimisers_without_gradients():
    def circuit(x, generators=(qml.RX, qml.RY)):
        generators[0](x[0], 0), generators[1](x[1], 1), qml.CNOT([0, 1])
        return qml.expval(0.5 * qml.Y(1) + 0.8 * qml.Z(1) - 0.2 * qml.X(0))

    def steps(wrap):
        fn, x = wrap(qnode(2)(lambda x: circuit(x))), pnp.array([0.3, 0.7])
        solved = qml.RotosolveOptimizer().step(fn, x, nums_frequency={"x": {(0,): 1, (1,): 1}})
        select = qml.RotoselectOptimizer([qml.RX, qml.RY])
        return solved, select.step_and_cost(wrap(qnode(2)(circuit)), x, [qml.RX, qml.RY])[2]

    assert_same(steps(qjit), steps(lambda fn: fn))


def test_optimisers_that_grow_the_circuit():
    @qnode(1)
    def start():
        qml.RX(0.4, 0), qml.RZ(0.3, 0)
        return qml.expval(qml.Hamiltonian([1.0, 0.5], [qml.Z(0), qml.X(0)]))

    def steps(fn):
        adaptive = qml.AdaptiveOptimizer(param_steps=2)
        grown = adaptive.step(fn, [qml.RY(0.0, 0), qml.RZ(0.0, 0)])
        return grown, qml.RiemannianGradientOptimizer(fn, 0.1).step()

    given = qjit(start)
    found = steps(given)
    assert all(isinstance(fn, ketjit.QJIT) for fn in found)
    assert_same([fn() for fn in (*found, given)], [fn() for fn in (*steps(start), start)])


def test_the_shot_adaptive_optimiser_descends():
    @qjit
    @qml.qnode(qml.device("default.qubit", wires=1, seed=1), shots=10)
    def circuit(x):
        qml.RX(x[0], 0)
        return qml.expval(qml.Z(0))

    assert qml.ShotAdaptiveOptimizer(min_shots=3).step(circuit, pnp.array([1.5]))[0] > 1.5


def test_results_belong_to_the_framework_of_the_arguments():
    data, weights, bias = arguments()
    assert isinstance(compiled(data, weights, bias), pnp.tensor)
    assert isinstance(compiled(data, weights.numpy(), [0.2, 0.4]), jax.Array)
    assert isinstance(jax.grad(lambda b: compiled(data, weights, b))(uneven(2)), jax.Array)
    with pytest.raises(TypeError, match=r"test_autograd.py:\d+: .*cannot pass through JAX"):
        qml.grad(lambda w: jax.jit(lambda: compiled(data, w, bias))())(weights)


def test_jacobians_and_hessians_through_trees_and_complex_results():
    @qnode(2)
    def state(tree, scale=1.0):
        qml.RX(scale * tree["x"][0], 0), qml.CRY(tree["x"][1], [0, 1]), qml.RZ(tree["y"], 1)
        return qml.state()

    def derivatives(fn):
        def loss(tree):
            return pnp.real(pnp.sum(fn(tree, scale=1.5) ** 2 * np.array([1, 2j, 3, 1 - 1j])))

        x = pnp.array(uneven(2))
        return (
            qml.grad(loss, argnums=0)({"x": [0.3, 0.9], "y": 0.4}),
            qml.jacobian(lambda x: pnp.imag(fn({"x": x, "y": x[0]})))(x),
            qml.jacobian(qml.grad(lambda x: loss({"x": x, "y": 0.4})))(x),
        )

    assert_same(derivatives(qjit(state)), derivatives(state))


def test_a_step_prints_once_and_keeps_its_other_results(capsys):
    words = np.array([1, 2], np.uint32)

    @qjit
    def loss(x, n, label):
        ketjit.debug.print("{}", label)
        others = {"count": n + 1, "key": jax.random.wrap_key_data(words), "label": label}
        return {"loss": (x * jax.numpy.arange(n)).sum(), **others}

    def scalar(x):
        found = loss(x, 4, "step")
        assert (found["count"], found["label"]) == (5, "step")
        assert_same(jax.random.key_data(found["key"]), words)
        return found["loss"] ** 2

    assert qml.grad(scalar)(pnp.array(0.5)) == 36
    assert capsys.readouterr().out == "step\n"


def test_specs_and_transforms_of_a_compiled_qnode():
    gates = qml.specs(compiled)(*arguments()).resources.gate_types
    assert gates == {"RY": 3, "RX": 1, "RZ": 1, "CNOT": 1}
    sampled = qml.set_shots(compiled, 100)
    assert isinstance(sampled, ketjit.QJIT) and (
        sampled.shots.total_shots,
        bool(compiled.shots),
    ) == (100, False)
    split = qml.transforms.split_non_commuting(qjit(compiled))
    assert isinstance(split, ketjit.QJIT)
    assert_same(split(0.1, uneven(2), uneven(2)), cost(0.1, uneven(2), uneven(2)))
