"""What a user asks for is done, or is named in a warning or an error."""

import multiprocessing
import warnings
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import CompileError, grad, qjit
from support import assert_compiles_faithfully, assert_same, differences, qnode, uneven

NATIVE = {"CNOT", "RZ", "RX", "GlobalPhase"}
ON_CNOT = qml.NoiseModel({qml.noise.op_eq(qml.CNOT): lambda op, **_: qml.BitFlip(0.1, op.wires[1])})
TO_NATIVE = [
    partial(qml.decompose, gate_set=NATIVE),
    partial(qml.compile, pipeline=[qml.transforms.merge_rotations], basis_set=list(NATIVE)),
]


def step(x):
    qml.IsingZZ(x, [0, 1])
    qml.RX(x, 1)


BODIES = {
    "known loop": lambda x, n: ketjit.for_loop(0, 3, 1)(lambda i: step(x))(),
    "traced loop": lambda x, n: ketjit.for_loop(0, n, 1)(lambda i: step(x))(),
    "while": lambda x, n: ketjit.while_loop(lambda i: i < n)(lambda i: (step(x), i + 1)[1])(0),
    "branch": lambda x, n: [ketjit.cond(n > k)(step)(x) for k in range(4)],
}


def around(body, name="default.mixed"):
    return qnode(2, name)(
        lambda x, n: (qml.IsingXX(x, [0, 1]), body(x, n), qml.expval(qml.Z(1)))[2]
    )


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("transform", TO_NATIVE)
def test_noise_meets_the_decomposed_gates_of_any_body(body, transform):
    noisy = qml.add_noise(transform(around(BODIES[body])), ON_CNOT)
    value, slope = qjit(ketjit.value_and_grad(noisy))(0.3, 3)
    assert_same(value, noisy(0.3, 3))
    assert_same(slope, differences(lambda t: noisy(0.3 + t, 3))[0], 1e-8)


@pytest.mark.parametrize("body", ["known loop", "traced loop", "branch"])
@pytest.mark.parametrize("transform", TO_NATIVE)
def test_counts_and_exports_show_the_decomposed_gates(body, transform):
    compiled = qjit(transform(around(BODIES[body], "default.qubit")), passes=[])
    assert compiled.resources(0.3, 3).gates == {"CNOT": 8, "RZ": 3, "RX": 4}
    assert compiled.to_openqasm(0.3, 3).count("cx ") == 8


def test_a_gate_on_a_traced_wire_is_decomposed():
    @partial(qml.decompose, gate_set=NATIVE)
    @qnode(3)
    def circuit(x, n):
        ketjit.for_loop(0, n, 1)(lambda i: qml.IsingXX(x, [i, i + 1]))()
        return qml.probs()

    assert qjit(circuit, passes=[]).resources(0.3, 2).gates == {"CNOT": 4, "RX": 2}
    assert_compiles_faithfully(circuit, 0.3, 2)


def test_an_optimisation_that_noise_sees_crosses_the_steps_of_a_loop():
    body = lambda x, n: ketjit.for_loop(0, 3, 1)(lambda i: qml.RX(x, 1))()  # noqa: E731
    merged = qml.transforms.merge_rotations(around(body))
    assert_compiles_faithfully(qml.noise.insert(merged, qml.BitFlip, 0.1), 0.3, 3)
    merged = qml.transforms.merge_rotations(around(BODIES["traced loop"]))
    with pytest.warns(UserWarning, match="merge_rotations does not join gates across"):
        qjit(qml.noise.insert(merged, qml.BitFlip, 0.1))(0.3, 3)


def test_gates_that_a_transform_cannot_reach_are_named():
    def body(x, n):
        ketjit.adjoint(lambda: [qml.CNOT([0, 1]), BODIES["traced loop"](x, n)])()

    with pytest.raises(CompileError, match="add_noise cannot reach the gates in an adjoint"):
        qjit(qml.add_noise(around(body), ON_CNOT))(0.3, 3)
    with pytest.warns(UserWarning, match="decompose misses the gates in an adjoint"):
        qjit(TO_NATIVE[0](around(body))).resources(0.3, 3)


def repeat(n, apply):
    ketjit.for_loop(0, n, 1)(lambda i: (apply(), None)[1])()


def noise_on(gate, **options):
    flip = lambda op, **_: qml.BitFlip(0.1, op.wires[-1])  # noqa: E731
    return qml.NoiseModel({qml.noise.op_eq(gate): flip}, **options)


@pytest.mark.parametrize("transform", [qml.compile, qml.transforms.merge_rotations, TO_NATIVE[1]])
def test_a_constant_angle_merges_with_a_traced_one(transform):
    def body(x, n):
        qml.RZ(0.2, 1), qml.adjoint(qml.RZ(0.2, 1)), qml.H(0), qml.RZ(x, 0)
        qml.RX(0.3, 1), repeat(2, lambda: qml.RX(x, 1))

    noisy = qml.noise.insert(transform(around(body)), qml.BitFlip, 0.1)
    assert_compiles_faithfully(noisy, 0.4, 2)


@pytest.mark.parametrize("place", [repeat, lambda n, apply: ketjit.cond(n > 1)(apply)()])
def test_noise_under_a_control_is_pennylanes_or_refused(place):
    circuit = around(lambda x, n: qml.ctrl(place, 0)(n, lambda: qml.RX(x, 1)))
    assert_compiles_faithfully(qml.add_noise(circuit, noise_on(qml.RX)), 0.4, 2)
    decomposed = qml.decompose(circuit, gate_set=NATIVE | {"RY"})
    for noisy in qml.add_noise(circuit, noise_on(qml.CRX)), qml.add_noise(decomposed, ON_CNOT):
        with pytest.raises(CompileError, match="add_noise cannot reach the gates"):
            qjit(noisy)(0.4, 2)


def test_noise_of_measurements_beside_a_loop_and_a_mid_circuit_measurement():
    @qnode(3, "default.mixed")
    def circuit(x, n):
        repeat(n, lambda: qml.RX(x, 0))
        qml.cond(qml.measure(0), qml.RY)(x, 1)
        return qml.expval(qml.Z(1)), qml.probs(1)

    readout = {qml.noise.meas_eq(qml.expval): lambda m, **_: qml.BitFlip(0.2, 1)}
    assert_compiles_faithfully(qml.add_noise(circuit, noise_on(qml.RX, meas_map=readout)), 0.4, 2)


@pytest.mark.parametrize(
    "apply",
    [
        lambda x: qml.BasisRotation([0, 1], x),
        lambda x: qml.MottonenStatePreparation(x[0], [0]),
    ],
)
def test_gates_that_only_a_traced_parameter_takes_are_named(apply):
    circuit, matrix = lambda x: (apply(x), qml.probs())[1], np.array([[0.6, 0.8], [-0.8, 0.6]])
    inserted = qml.noise.insert(qnode(2, "default.mixed")(circuit), qml.BitFlip, 0.1)
    for noisy in inserted, qml.QNode(circuit, Noisy(wires=2)):
        with pytest.warns(UserWarning, match=r"test_requests.py:\d+: .* gates that serve any"):
            qjit(noisy)(matrix)


class Noisy(qml.devices.DefaultMixed):
    """Its noise follows each gate that it is given."""

    def execute(self, circuits, execution_config=None):
        self.seen = [op.name for op in circuits[0].operations]
        noisy = []
        for tape in circuits:
            ops = [
                x
                for op in tape.operations
                for x in (op, *(qml.AmplitudeDamping(0.05, w) for w in op.wires))
            ]
            noisy.append(tape.copy(operations=ops))
        return super().execute(noisy, execution_config)


def as_written(x, p):
    qml.BasisState(np.array([1, 0, 1]), range(3))
    qml.X(0), qml.X(0), qml.RX(x, 1), qml.RX(x, 1)
    qml.Rot(x, 2 * x, 0.3, 0), qml.U3(x, 0.1, x, 2), qml.CRot(x, x, 0.2, [0, 3])
    qml.adjoint(qml.S(1)), qml.MultiControlledX([0, 1, 2, 3]), qml.Identity(0)
    qml.OrbitalRotation(x, range(4)), qml.PhaseDamping(p, 1), qml.ResetError(0.1, 0.2, 0)
    qml.StronglyEntanglingLayers(x * uneven(1, 2, 3), [1, 2])
    ketjit.for_loop(0, 2, 1)(lambda i: qml.U2(x, 0.4, i))()
    return qml.expval(qml.Z(0) @ qml.X(3) + qml.Y(1))


def test_another_device_gets_the_gates_as_written():
    device = Noisy(wires=4)
    circuit = qml.QNode(as_written, device)
    expected, seen = circuit(0.7, 0.2), device.seen
    assert_same(qjit(circuit)(0.7, 0.2), expected)
    assert device.seen == seen
    slope, _ = differences(lambda t: circuit(0.7 + t, 0.2))
    assert_same(qjit(grad(circuit))(0.7, 0.2), slope, 1e-8)


@pytest.mark.parametrize("takes_everything", [False, True])
def test_another_device_gets_barriers_powers_and_phases_as_in_pennylane(takes_everything):
    class Device(qml.devices.DefaultMixed):
        def preprocess(self, execution_config=None):
            steps, config = super().preprocess(execution_config)
            return qml.CompilePipeline() if takes_everything else steps, config

        def execute(self, circuits, execution_config=None):
            self.given = [(op.name, list(op.wires)) for op in circuits[0].operations]
            return tuple(0.0 for _ in circuits)

    @qml.qnode(Device(wires=2), diff_method=None)
    def circuit(x):
        qml.H(0), qml.Barrier([0, 1]), qml.pow(qml.X(0), 2), qml.pow(qml.S(1), 3)
        qml.GlobalPhase(x, wires=1), qml.change_op_basis(qml.H(0), qml.RZ(x, 0))
        return qml.expval(qml.Z(0))

    circuit(0.3)
    expected = circuit.device.given
    qjit(circuit)(0.3)
    assert circuit.device.given == expected


def test_a_whole_change_of_basis_keeps_its_order_and_its_derivative():
    @qnode(2)
    def circuit(x):
        qml.RY(0.3, 0), qml.change_op_basis(qml.RX(x, 0) @ qml.T(0), qml.CRY(2 * x, [0, 1]))
        return qml.expval(qml.Y(0) @ qml.X(1) + qml.Z(0))

    found = qjit(ketjit.value_and_grad(circuit), builtin_devices=False)(0.4)
    assert_same(found, (circuit(0.4), differences(lambda t: circuit(0.4 + t))[0]), 1e-8)


def test_a_phase_on_a_wire_has_its_derivative_under_the_control_of_a_loop():
    def circuit(x, n):
        qml.H(0), qml.ctrl(repeat, 0)(n, lambda: qml.GlobalPhase(x, wires=1))
        return qml.expval(qml.X(0))

    assert_same(qjit(grad(qnode()(circuit)), builtin_devices=False)(0.4, 2), -2 * np.sin(0.8))


def test_whole_operators_under_an_adjoint_and_a_control_of_a_loop():
    def circuit(x, n):
        qml.H(0), qml.H(1)
        loop = ketjit.for_loop(0, n, 1)(lambda i: [qml.U3(x, 0.1, 2 * x, 1), qml.QFT([1, 2])])
        ketjit.ctrl(ketjit.adjoint(loop), 0)()
        return qml.expval(qml.X(0) @ qml.Y(1))

    found = qjit(ketjit.value_and_grad(qnode()(circuit)), builtin_devices=False)(0.4, 2)
    assert_same(found, jax.value_and_grad(qnode()(circuit))(0.4, 2))


def coin(name="default.qubit", **options):
    return qml.QNode(
        lambda: (qml.H(0), qml.sample())[1], qml.device(name, wires=1, **options), shots=64
    )


def all_differ(draws):
    return len({np.asarray(draw).tobytes() for draw in draws}) == len(draws)


@pytest.mark.parametrize("name", ["default.qubit", "default.mixed", "lightning.qubit"])
def test_an_integer_seed_gives_a_sequence_of_calls(name):
    def calls(seed):
        circuit = coin(name, seed=seed)
        first, second = qjit(circuit), qjit(lambda: (circuit(), circuit()))
        return np.array([first(), *second(), first()])

    sequence = calls(42)
    assert (sequence == calls(42)).all() and all_differ([*sequence, *calls(43)])


def test_a_seed_reaches_loops_and_batches():
    def calls():
        circuit = coin(seed=42)
        fill = lambda n: ketjit.for_loop(0, n, 1)(lambda i, rows: rows.at[i].set(circuit()))  # noqa: E731
        many = qjit(
            lambda n: (
                fill(n)(jnp.zeros((2, 64, 1), int)),
                jax.vmap(lambda _: circuit())(jnp.arange(2)),
            )
        )
        return np.concatenate([*many(2), *many(2)])

    assert (calls() == calls()).all() and all_differ(calls())


@pytest.mark.parametrize("make", [jax.random.key, jax.random.PRNGKey])
def test_a_key_decides_the_samples(make):
    traced = qjit(lambda key: coin(seed=key)())
    assert (traced(make(1)) == traced(make(1))).all() and all_differ(
        [traced(make(1)), traced(make(2))]
    )
    keys = jax.random.split(make(0), 3)
    assert (jax.vmap(traced)(keys) == np.array([traced(key) for key in keys])).all()
    constant = [qjit(coin(seed=make(k)))() for k in (1, 1, 2)]
    assert (constant[0] == constant[1]).all() and all_differ(constant[1:])

    @qjit
    def several(key):
        circuit = coin(seed=key)
        return circuit(), circuit(), *jax.lax.map(lambda _: circuit(), jnp.arange(2))

    assert all_differ(several(make(1))) and np.array_equal(several(make(1)), several(make(1)))


def test_a_key_gives_the_same_samples_wherever_it_comes_from():
    key = jax.random.key(1)
    circuit = coin(seed=key)
    expected = qjit(circuit)()
    assert_same(qjit(lambda key: coin(seed=key)())(key), expected)
    assert_same(qjit(lambda key: (coin()(), coin(seed=key)()))(key)[1], expected)
    assert_same(qjit(lambda: (coin(seed=jax.random.key(2))(), circuit()))()[1], expected)
    inner = qjit(circuit)
    loops = qjit(lambda: [jax.lax.map(lambda _, f=f: f(), jnp.arange(2)) for f in (circuit, inner)])
    assert all_differ(np.concatenate(loops())) and np.array_equal(loops(), loops())
    assert all_differ(qjit(lambda: (inner(), inner()))())


@pytest.mark.parametrize("name", ["default.qubit", "default.mixed", "lightning.qubit"])
def test_workers_that_make_unseeded_devices_draw_their_own_samples(name, monkeypatch):
    def draws(**options):
        return [(np.random.seed(0), qjit(coin(name, **options))())[1] for _ in range(2)]

    assert not all_differ(draws())
    monkeypatch.setattr(multiprocessing, "parent_process", multiprocessing.current_process)
    assert all_differ(draws()) and not all_differ(draws(seed=3))


def test_the_seed_of_qjit_repeats_every_call_on_any_device():
    compiled = qjit(coin(seed=42), seed=1)
    assert (compiled() == compiled()).all()


def flip(x):
    qml.RX(x, 0)
    return qml.expval(qml.Z(0))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"diff_method": "spsa"}, "spsa"),
        ({"diff_method": qml.gradients.spsa_grad}, "spsa_grad"),
        ({"diff_method": "parameter-shift", "gradient_kwargs": {"shifts": [(0.3,)]}}, "shifts"),
        ({"diff_method": "finite-diff", "gradient_kwargs": {"strategy": "backward"}}, "strategy"),
    ],
)
def test_an_option_that_is_not_used_is_named(options, named):
    with pytest.warns(UserWarning, match=rf"test_requests.py:\d+: .*{named}"):
        assert_same(qjit(grad(qnode(1, **options)(flip)))(0.4), -np.sin(0.4), 1e-8)


@pytest.mark.parametrize(
    ("options", "slope"),
    [
        ({"diff_method": "hadamard", "gradient_kwargs": {"aux_wire": 1}}, -np.sin(0.4)),
        ({"diff_method": qml.gradients.param_shift, "max_diff": 2, "cache": False}, -np.sin(0.4)),
        (
            {"diff_method": qml.gradients.finite_diff, "gradient_kwargs": {"h": 0.5}},
            -np.sin(0.4) * np.sin(0.5) / 0.5,
        ),
    ],
)
def test_an_option_that_is_honoured_or_harmless_is_quiet(options, slope):
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert_same(qjit(grad(qnode(2, **options)(flip)))(0.4), slope)


def test_other_options_that_are_not_used_are_named():
    postselects = lambda: (qml.H(0), qml.measure(0, postselect=1), qml.sample())[2]  # noqa: E731
    with pytest.warns(UserWarning, match="postselect_mode='hw-like'"):
        qjit(qnode(1, shots=5, postselect_mode="hw-like")(postselects))()
    drift = qnode(1)(lambda: (qml.QDrift(qml.X(0) + qml.Z(0), 0.3, 2), qml.probs())[1])
    for circuit in drift, qml.compile(drift), TO_NATIVE[0](drift):
        with pytest.warns(UserWarning, match=r"test_requests.py:\d+: QDrift has no seed"):
            qjit(circuit)()
    with pytest.warns(UserWarning, match="mcmc"):
        qjit(coin("lightning.qubit", mcmc=True))()
    with pytest.warns(UserWarning, match="noise of the shots"):
        qjit(qnode(1, shots=10, diff_method="finite-diff", gradient_kwargs={"h": 1e-7})(flip))(0.4)
    circuit = coin()
    with pytest.warns(UserWarning, match="Tracker"), qml.Tracker(circuit.device):
        qjit(circuit)()


@pytest.mark.parametrize("dtype", [np.complex64, np.dtype("complex64")])
def test_the_precision_of_a_device(dtype):
    device = qml.device("lightning.qubit", wires=1, c_dtype=dtype)
    assert qjit(qml.QNode(qml.state, device))().dtype == np.complex64


@pytest.mark.parametrize("shots", [None, 5])
def test_the_null_device_gives_pennylanes_zeros(shots):
    @qnode(2, "null.qubit", shots=shots)
    def circuit(x):
        qml.RX(x, 0)
        moments = qml.expval(qml.Z(0) + 2 * qml.I(1)), qml.var(qml.X(0)), qml.probs()
        return (*moments, qml.sample(), qml.sample(qml.Z(1))) if shots else moments

    assert_compiles_faithfully(circuit, 0.3)


@pytest.mark.parametrize("wires", [0, None])
def test_a_device_of_no_wires(wires):
    circuit = qnode(wires)(lambda x: (qml.GlobalPhase(x), qml.state(), qml.probs())[1:])
    assert_compiles_faithfully(circuit, 0.3)
    assert_compiles_faithfully(qnode(wires, "lightning.qubit", shots=3)(qml.sample))
