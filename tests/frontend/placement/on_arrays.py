"""States that XLA holds, against uncompiled PennyLane. Run it with JAX_NUM_CPU_DEVICES=4."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
import scipy.stats
from jax.sharding import Mesh

import ketjit
from ketjit import qjit
from support import (
    assert_derivatives,
    assert_same,
    differences,
    qnode,
    scramble,
    uneven,
    with_two_derivatives,
)

WAYS = {
    "xla": {"simulator": "xla"},
    "two": {"shard_state": Mesh(jax.devices()[:2], ["shards"])},
    "four": {"shard_state": jax.make_mesh((2, 2), ("a", "b"))},
    "xla-four": {"shard_state": Mesh(jax.devices(), ["shards"]), "simulator": "xla"},
}


def on(*names):
    return pytest.mark.parametrize("way", [WAYS[name] for name in names], ids=names)


def assert_as_on_a_state_vector(fn, args, ways=("xla", "two")):
    """It returns the function as compiled in each way."""
    expected = qjit(fn, simulator="statevector")(*args)
    compiled = [qjit(fn, **WAYS[name]) for name in ways]
    for one in compiled:
        assert_same(one(*args), expected)
    return compiled


@functools.cache
def unitary(wires):
    return scipy.stats.unitary_group.rvs(2**wires, random_state=wires)


def chain(wires):
    terms = [p(k) @ p(k + 1) for k in range(wires - 1) for p in (qml.X, qml.Y, qml.Z)]
    return qml.Hamiltonian(uneven(len(terms)), terms)


def exchanges(compiled):
    return int(re.search(r"ketjit.exchanges = (\d+)", compiled.mlir_opt)[1])


@qnode(8)
def varied(t):
    """Every kind of gate and readout. In turn, each wire is one of the global ones."""
    xp = jnp if isinstance(t, jax.Array) else np
    qml.StatePrep(xp.array([xp.cos(0.3 + t), 0, 1j * xp.sin(0.3 + t), 0]), [6, 1])
    qml.StatePrep(xp.array([0.6, 0.8 * xp.exp(1j * t)]), [3])
    scramble(range(8))
    phases = xp.exp(1j * (t + 1) * uneven(8, 4))
    for k in range(8):
        a, b, c, d = ((k + step) % 8 for step in (0, 3, 5, 6))
        qml.IsingZZ(0.4 + t, [a, b])
        qml.CRY(0.9 - t, [a, c])
        qml.adjoint(qml.T(a))
        qml.Toffoli([a, b, d])
        qml.PauliRot(0.3 * k + t, "ZYX", [a, c, d])
        qml.DiagonalQubitUnitary(phases[k], [b, a])
    qml.QubitUnitary(unitary(2) * xp.exp(1j * t * uneven(4)), [7, 2])
    qml.adjoint(qml.ctrl(qml.QubitUnitary(unitary(3), [0, 5, 4]), [7], [0]))
    qml.ctrl(qml.RX(1 + t, 2), [0, 1, 4, 6, 7], [1, 0, 1, 1, 0])
    qml.PauliRot(0.5 + 2 * t, "XYXXZYXX", range(8))
    qml.MultiRZ(0.2 + t, range(8))
    qml.DoubleExcitationPlus(0.8 + t, [1, 7, 0, 4])
    qml.GlobalPhase(t)
    with qml.QueuingManager.stop_recording():
        everywhere = qml.prod(*map(qml.X, range(7)), qml.Y(7))
        energy = chain(8) + (1 + t) * qml.Y(5) + 0.5 * qml.I(0) + everywhere
    sparse = scipy.sparse.csr_matrix(unitary(3) + unitary(3).conj().T)
    return (
        qml.expval(energy),
        qml.var(qml.Z(0) @ qml.X(7)),
        qml.probs([7, 0, 3, 6, 5, 2, 1]),
        qml.density_matrix([6, 0]),
        qml.expval(qml.SparseHamiltonian(sparse, [7, 1, 4])),
        qml.state(),
    )


def mixture(results):
    xp = jnp if isinstance(results[0], jax.Array) else np
    flat = xp.concatenate([xp.ravel(x) for x in results])
    return (flat @ (uneven(len(flat)) * (1 + 0.5j))).real


@pytest.fixture(scope="module")
def uncompiled():
    """The results of `varied`, and the slope of their mixture."""
    return varied(0.0), differences(lambda t: mixture(varied(t)))[0]


@on("two", "xla-four")
def test_results_and_their_tangents(way, uncompiled):
    values, tangents = qjit(lambda t: jax.jvp(varied, [t], [1.0]), **way)(0.0)
    assert_same(values, uncompiled[0])
    assert_same(mixture(jax.device_get(tangents)), uncompiled[1], 1e-7)


@on("xla", "four")
def test_gradients(way, uncompiled):
    found = qjit(jax.value_and_grad(lambda t: mixture(varied(t))), **way)(0.0)
    assert_same(found, (mixture(uncompiled[0]), uncompiled[1]), 1e-7)


@on("xla", "two")
def test_second_derivatives(way):
    @qnode(2)
    def circuit(t):
        scramble(range(2))
        qml.CRX(0.4 + t, [1, 0])
        qml.RY(2 * t, 1)
        return qml.expval((1 + t) * qml.X(0) @ qml.Y(1))

    assert_derivatives(qjit(with_two_derivatives(circuit), **way)(0.0), circuit)


def layers(wires, weights, x=None):
    @ketjit.for_loop(0, len(weights), 1)
    def layer(k):
        ketjit.for_loop(0, wires, 1)(lambda i: qml.RY(weights[k, i], i))()
        ketjit.for_loop(0, wires, 1)(lambda i: qml.CNOT([i, (i + 1 + k % 2) % wires]))()

    layer()


def test_long_loops_forwards_and_backwards():
    @qnode(6)
    def circuit(weights):
        layers(6, weights[:345])
        qml.S(2)
        ketjit.adjoint(lambda: layers(6, weights[345:]))()
        return qml.expval(chain(6))

    assert_as_on_a_state_vector(ketjit.value_and_grad(circuit), [uneven(700, 6)])


def test_the_wires_of_a_loop_with_a_carry_are_known():
    @qnode(3)
    def circuit(weights):
        @ketjit.for_loop(0, 4, 1)
        def step(k, wire, angle):
            qml.RY(angle, k % 3)
            qml.CNOT([wire, (wire + 1) % 3])
            return (wire + 2) % 3, angle + weights[k]

        step(1, weights[0])
        return qml.expval(chain(3))

    assert_as_on_a_state_vector(circuit, [uneven(4)], ["xla"])


def test_a_traced_number_of_equal_steps():
    @qnode(5)
    def circuit(weights, count):
        qml.Hadamard(0)
        ketjit.for_loop(0, count, 1)(lambda _: layers(5, weights))()
        qml.RX(weights[0, 0], 2)
        return qml.expval(chain(5))

    step, args = jax.vmap(jax.value_and_grad(circuit), (None, 0)), (uneven(1, 5), np.array([3, 0]))
    assert_as_on_a_state_vector(step, args)


def test_a_traced_number_of_layers():
    @qnode(4)
    def circuit(weights, count):
        @ketjit.for_loop(0, count, 1)
        def layer(k):
            ketjit.for_loop(0, 4, 1)(lambda i: qml.RY(weights[k, i], i))()
            qml.CNOT([k % 4, (k + 1) % 4])

        layer()
        return qml.expval(chain(4))

    for compiled in assert_as_on_a_state_vector(jax.value_and_grad(circuit), [uneven(5, 4), 3]):
        with pytest.raises(Exception, match=r"arrays.py:\d+: .*more steps than the 5 rows"):
            compiled(uneven(5, 4), 6)


@on("xla")
def test_the_program_does_not_grow_with_a_loop(way):
    def size(count):
        circuit = qnode(6)(lambda weights: (layers(6, weights), qml.expval(qml.Z(0)))[1])
        return len(jax.jit(qjit(circuit, **way)).lower(uneven(count, 6)).as_text())

    assert size(3000) < 1.1 * size(300)


def test_batches_with_traced_bits_and_branches():
    def circuit(weights, x, bits):
        qml.BasisState(bits, [4, 0])
        qml.AngleEmbedding(x, range(5))
        layers(5, weights)
        qml.cond(x[0] > 1, qml.Hadamard, qml.S)(3)
        qml.cond(x[1] > 1, qml.CRZ)(weights[0, 0], [1, 2])
        qml.ctrl(qml.RY, [2], control_values=bits[:1])(x[2], 0)
        return qml.expval(qml.Z(0) @ qml.X(3))

    def step(weights, xs, bits):
        model = jax.vmap(qnode(5)(circuit), (None, 0, 0))
        return jax.value_and_grad(lambda *x: (model(*x, bits) ** 3).sum(), (0, 1))(weights, xs)

    args = uneven(2, 5), uneven(4, 5, seed=3), np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    for compiled in assert_as_on_a_state_vector(step, args, ["xla", "four"]):
        with pytest.raises(Exception, match=r"arrays.py:\d+: \w+ has a bit that is neither"):
            compiled(*args[:2], 2 * args[2])


def test_single_precision():
    circuit = qnode(7)(lambda w: (layers(7, w), qml.expval(chain(7)))[1])
    exact = qjit(ketjit.value_and_grad(circuit))(uneven(2, 7))
    for way in (WAYS["xla"], WAYS["two"]):
        found = qjit(ketjit.value_and_grad(circuit), precision="single", **way)(uneven(2, 7))
        assert_same(found, exact, 1e-5)
        assert np.abs(found[1] - exact[1]).max() > 1e-10


@on("xla", "four")
def test_shots(way):
    def circuit(x):
        scramble(range(7))
        qml.CRY(x, [6, 0])
        return qml.expval(chain(7)), qml.probs([6, 0, 3]), qml.expval(qml.Z(6))

    sampled = qnode(7, shots=100_000)(lambda x: (*circuit(x), qml.sample(wires=[6, 0, 3])))
    *means, samples = qjit(jax.vmap(sampled), seed=1, **way)(np.array([0.7, 0.7]))
    assert_same(tuple(x[0] for x in means), qnode(7)(circuit)(0.7), 0.04)
    assert_same(np.bincount(samples[0] @ np.array([4, 2, 1])) / 100_000, means[1][0])
    assert_same(1 - 2 * samples[0, :, 0].mean(), means[2][0])
    # The shots come in no order, and the rows are independent.
    assert_same(samples[0, :50_000].mean(0), samples[0, 50_000:].mean(0), 0.02)
    assert (samples[0] != samples[1]).mean() > 0.1


@pytest.mark.parametrize(
    ("way", "options", "tolerance"),
    [
        ("xla", {"shots": 200_000}, 0.02),
        ("two", {"diff_method": "parameter-shift"}, 1e-7),
        ("xla", {"diff_method": "finite-diff"}, 1e-6),
    ],
)
def test_derivatives_by_shifted_runs(way, options, tolerance):
    def circuit(t):
        scramble(range(3))
        qml.CRX(0.4 + t, [0, 2])
        qml.RZ(0.9 + t, 2)
        qml.RY(2 * t, 0)
        return qml.expval((1 + t) * qml.X(2) @ qml.Z(0) + qml.Y(0))

    model = qnode(3, **options)(circuit)
    found = qjit(lambda t: (jax.grad(model)(t), jax.jacfwd(model)(t)), seed=0, **WAYS[way])(0.0)
    assert_same(found, (differences(qnode(3)(circuit))[0],) * 2, tolerance)


@on("xla")
def test_measurements_without_feedback(way):
    @qnode(2)
    def circuit(x):
        qml.RY(x, 0)
        qml.CNOT([0, 1])
        bit = qml.measure(0, reset=True)
        qml.Hadamard(1)
        return qml.expval(bit), qml.probs([0, 1])

    assert_same(qjit(circuit, **way)(0.8), (np.sin(0.4) ** 2, np.array([0.5, 0.5, 0, 0])))


def test_samples_of_a_prepared_state_lower_for_a_gpu():
    def sample(key, amplitudes):
        device = qml.device("default.qubit", wires=1, seed=key)
        return qml.QNode(lambda: (qml.StatePrep(amplitudes, 0), qml.sample())[1], device, shots=9)()

    traced = jax.jit(qjit(sample, simulator="xla")).trace(jax.random.key(0), np.ones(2))
    assert "custom_call" not in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_plain_stablehlo_for_a_gpu():
    circuit = qnode(12)(lambda w, x: (qml.RX(x, 0), layers(12, w), qml.expval(chain(12)))[2])
    batch = jax.vmap(jax.value_and_grad(circuit), (None, 0))
    for way in (WAYS["xla"], WAYS["two"]):
        traced = jax.jit(qjit(batch, **way)).trace(uneven(3, 12), uneven(5))
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
        assert "stablehlo.dot_general" in text and "custom_call" not in text


@pytest.mark.parametrize(("way", "value", "gradient"), [("xla", 2.1, 3.6), ("two", 0.6, 1.1)])
def test_the_states_that_one_device_holds(way, value, gradient):
    circuit = qnode(22)(lambda w: (layers(22, w), qml.expval(chain(22)))[1])
    for fn, most in ((circuit, value), (ketjit.value_and_grad(circuit), gradient)):
        compiled = jax.jit(qjit(fn, **WAYS[way])).lower(uneven(3, 22)).compile()
        assert compiled.memory_analysis().temp_size_in_bytes < most * (16 << 22)


def test_exchanges_come_in_chunks_and_only_where_needed():
    @qnode(20)
    def circuit(x):
        ketjit.for_loop(0, 19, 1)(lambda wire: qml.RY(x * wire, wire))()
        for wire in range(19):
            qml.IsingZZ(x, [wire, 19])
            qml.ctrl(qml.RX(x, wire), 19, control_values=0)
        return qml.expval(qml.Z(19) @ qml.Y(0) + qml.Z(7))

    ring = qnode(20)(lambda weights: (layers(20, weights), qml.expval(qml.Z(0) @ qml.Z(19)))[1])
    for fn, x, count in ((circuit, 0.3, 0), (ring, uneven(1, 20), 1)):
        compiled = qjit(fn, passes=[], **WAYS["two"])
        assert_same(compiled(x), qjit(fn)(x))
        assert exchanges(compiled) == count


def test_the_metric_of_a_split_state_with_excitations():
    @qnode(4)
    def circuit(x):
        scramble(range(4))
        qml.FermionicSingleExcitation(x[0], range(4))
        qml.RX(x[1], 0)
        return qml.expval(qml.Z(0))

    metric = ketjit.metric_tensor(circuit)
    assert_same(qjit(metric, **WAYS["two"])(uneven(2)), qjit(metric)(uneven(2)))


def test_the_state_stays_in_pieces():
    circuit = qnode(10)(lambda: (scramble(range(10)), qml.state())[1])
    state = qjit(circuit, **WAYS["four"])()
    assert_same(state, circuit())
    assert {shard.data.size for shard in state.addressable_shards} == {256}


def test_under_a_mesh_with_explicit_axes():
    circuit = qnode(1)(lambda x: (qml.RX(x, 0), qml.expval(qml.Z(0)))[1])
    with jax.set_mesh(WAYS["four"]["shard_state"]):
        assert_same(qjit(ketjit.grad(circuit), **WAYS["four"])(0.3), -np.sin(0.3))


@on("xla", "two")
@pytest.mark.parametrize(
    ("gates", "cause"),
    [
        (lambda k: qml.cond(qml.measure(1), qml.H)(1), "cannot run a mid-circuit measurement"),
        (lambda k: ketjit.for_loop(0, k, 1)(lambda i: qml.RX(jnp.sin(i), 1))(), "length is traced"),
        (lambda k: qml.X(k), "cannot run a traced wire"),
        (lambda k: qml.BitFlip(0.1, 1), "cannot run the channel BitFlip"),
        (lambda k: ketjit.for_loop(0, 3, 1)(qml.X)(), "acts on wire 2, but the device has"),
    ],
)
def test_what_cannot_run_is_named(way, gates, cause):
    circuit = qnode(2)(lambda k: (gates(k), qml.expval(qml.Z(1)))[1])
    with pytest.raises(ketjit.CompileError, match=rf"arrays.py:\d+: .*{cause}"):
        qjit(circuit, **way)(1)


def test_what_cannot_be_split_is_named():
    with pytest.raises(ValueError, match="power of two of devices, but the mesh has 3"):
        qjit(varied, shard_state=Mesh(jax.devices()[:3], ["shards"]))
    with pytest.raises(ketjit.CompileError, match="cannot go with simulator='density'"):
        qjit(varied, simulator="density", **WAYS["two"])(0.0)
    with pytest.raises(ketjit.CompileError, match="59 wires on each device"):
        qjit(
            qnode(60)(lambda: qml.expval(qml.prod(*map(qml.Z, range(60))))),
            passes=[],
            **WAYS["two"],
        )()


def test_a_matrix_that_the_sweep_cannot_undo_is_refused():
    def circuit(x):
        qml.RX(x, 0)
        qml.QubitUnitary(np.array([[1, 0.5], [0, 1]]), 0)
        return qml.expval(qml.Z(0))

    with pytest.raises(ketjit.CompileError, match=r"not unitary.*parameter-shift"):
        qjit(ketjit.grad(qnode(1)(circuit)), simulator="xla")(0.3)
