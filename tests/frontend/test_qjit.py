import concurrent.futures
import dataclasses
import gc
import multiprocessing
import os
import subprocess
import sys
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from ketjit_mlir.cli import main, optimise
from support import assert_compiles_faithfully, assert_same, qnode, uneven, workers


@qnode(2)
def cosines(x):
    qml.RX(x[0], 0)
    qml.RY(x[1], 1)
    return qml.expval(qml.Z(0) @ qml.Z(1))


def run_python(source, **variables):
    env = {**os.environ, **variables}
    done = subprocess.run([sys.executable, "-c", source], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_pytrees_and_jax_code_around_several_qnodes():
    def hybrid(data, *, scale):
        first = cosines(jnp.sort(data["x"]) * scale)
        return {"sum": first + cosines([first, data["y"][0]]), "rest": [None, (first,)]}

    data = {"x": jnp.array([0.9, 0.2]), "y": [0.4]}
    assert_same(qjit(hybrid)(data, scale=2.0), hybrid(data, scale=2.0))


@pytest.mark.parametrize(
    "x",
    [
        [1.0, 2.0],
        (1, 2),
        np.array([1, 2]),
        np.float32([1, 2]),
        qml.numpy.array([1.0, 2.0]),
        np.array([[2.0, 0], [0, 0], [1.0, 0]])[::-2, 0],
    ],
)
def test_ordinary_arguments_give_one_result(x):
    assert_same(qjit(cosines)(x), np.cos(1) * np.cos(2))


@pytest.mark.parametrize(
    "body",
    [
        lambda x: qml.AngleEmbedding(x, [0, 1]),
        lambda x: qml.AmplitudeEmbedding(x, 0, normalize=True),
        lambda x: ketjit.for_loop(0, 2, 1)(lambda i: qml.RX(x[i], i))(),
    ],
)
def test_a_list_of_numbers_serves_as_an_array_and_keeps_its_tree(body):
    circuit = qnode(2)(lambda x: (body(x), qml.expval(qml.Z(0) + 2 * qml.Z(1)))[1])
    value, gradient = jax.value_and_grad(circuit)(jnp.array([0.3, 0.9]))
    assert_same(qjit(ketjit.value_and_grad(circuit))([0.3, 0.9]), (value, list(gradient)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint32])
def test_narrow_integers_as_angles_do_not_wrap(dtype):
    @qnode(2)
    def circuit(x):
        qml.H(1), qml.U3(x, x, x, 0), qml.CRot(x, x, x, [1, 0])
        qml.pow(qml.RY(x, 0), 3), qml.evolve(qml.Y(0), x)
        return qml.probs()

    assert_same(qjit(circuit)(dtype(100)), circuit(100.0))


def test_it_compiles_once_for_each_signature():
    traces = []

    @qjit(static_argnames="n")
    def compiled(x, n):
        traces.append((x.shape, n))
        return cosines(x * n)

    for x, n in [(uneven(2), 1), (uneven(2, seed=1), 1), (uneven(3), 1), (uneven(2), 2)]:
        assert_same(compiled(x, n), np.cos(x[:2] * n).prod())
    assert "quantum.gate" in compiled.mlir and "ketjit" in str(compiled.jaxpr)
    assert traces == [((2,), 1), ((3,), 1), ((2,), 2)]
    with pytest.raises(TypeError, match="static argument 1 is a list"):
        compiled(uneven(2), [1])


def test_annotations_compile_at_once():
    traces = []

    @qjit
    def compiled(x: jax.ShapeDtypeStruct((2,), float), n: int):
        traces.append(n)
        return cosines(x * n)

    assert "quantum.execute" in compiled.mlir
    assert_same(compiled(np.ones(2), 2), np.cos(2) ** 2)
    assert len(traces) == 1


def test_the_ir_shows_each_stage_and_ketjit_opt_continues_from_it():
    compiled = qjit(ketjit.grad(cosines))
    assert compiled.mlir is None
    assert "quantum.execute" in qjit(lambda: cosines([0.1, 0.2])).mlir
    compiled(uneven(2))
    assert "gradient.derivative" in compiled.mlir and "ketjit.version = 2" in compiled.mlir
    assert "quantum." not in compiled.mlir_opt and "@ketjit_execute" in compiled.mlir_opt
    call = next(line for line in compiled.mlir_opt.splitlines() if "@ketjit_execute" in line)
    lowered = optimise(compiled.mlir, ["gradient", "lower"])
    assert call.partition("{")[2].partition("sites")[0] in lowered


def test_keep_intermediate_writes_files_that_ketjit_opt_reads(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def odd(x):
        return ketjit.grad(cosines)(x)

    odd.__name__ = "../a b/π"
    compiled = qjit(odd, keep_intermediate=True)
    compiled(uneven(2))
    files = sorted(compiled.workspace.glob("*/*.mlir"))
    assert compiled.workspace.parent == tmp_path
    assert [file.stem for file in files[:2] + files[-1:]] == [
        "0-traced",
        "1-drop-identities",
        "8-lower",
    ]
    assert "test_qjit.py" in files[0].read_text()
    results = {optimise(file.read_text(), ["gradient", "lower"]) for file in files}
    assert len(results) == 1 and "@ketjit_execute" in results.pop()

    lines = files[0].read_text().splitlines()
    number = next(k for k, line in enumerate(lines, 1) if '"quantum.gate"' in line)
    files[0].write_text("\n".join(lines).replace('name = "R', 'name = "Q', 1))
    assert main([str(files[0])]) == 1
    assert f".mlir:{number}: " in capsys.readouterr().err


def test_methods():
    class Model:
        def __init__(self, scale):
            self.scale = scale

        @qjit
        def predict(self, x):
            return cosines(self.scale * x)

    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Tree:
        scale: float
        predict = Model.predict

    for cls in (Model, Tree):
        assert_same([cls(k).predict(np.ones(2)) for k in (1, 2)], [np.cos(k) ** 2 for k in (1, 2)])


def test_inside_and_outside_jax_transforms_and_itself():
    inner, xs = qjit(cosines), jnp.array(uneven(3, 2))
    expected = jax.vmap(jax.grad(lambda x: jnp.cos(x).prod()))(xs)
    assert_same(jax.jit(jax.vmap(jax.grad(inner)))(xs), expected)
    assert_same(jax.grad(lambda xs: jax.vmap(inner)(xs).sum())(xs), expected)
    assert_same(qjit(jax.vmap(qjit(jax.grad(jax.jit(cosines)))))(xs), expected)


def test_a_compiled_function_inside_a_qnode_is_part_of_its_circuit():
    @qjit(autograph=True, static_argnames="axis")
    def rotate(angles, wire, axis):
        if wire.ndim == 0 and angles[wire] > 0:
            getattr(qml, f"R{axis}")(angles[wire], wire)
        return 2 * wire

    @qnode()
    def circuit(x):
        qml.RY(x, rotate(np.array([0.0, 0.7]), 1, "X"))
        return qml.expval(qml.Z(1)), qml.expval(qml.Z(2))

    assert_same(qjit(circuit)(0.4), (np.cos(0.7), np.cos(0.4)))


def test_a_measurement_outside_a_qnode_is_refused():
    with pytest.raises(ketjit.CompileError, match=r"test_qjit.py:\d+: .*qml.qnode"):
        qjit(lambda: {"z": qml.expval(qml.Z(0))})()


def test_a_qnode_outside_qjit_is_pennylanes_even_through_a_shared_jit():
    shared = jax.jit(cosines)
    qjit(shared)(uneven(2))
    assert "ketjit" not in str(shared.trace(uneven(2)).jaxpr)
    with cosines.device.tracker as tracker:
        qjit(cosines)(uneven(2))
        assert not tracker.totals
        cosines(uneven(2))
        assert tracker.totals["executions"] == 1


def test_a_whole_training_loop():
    optimiser = optax.adam(0.2)

    def train(x):
        @ketjit.for_loop(0, 8, 1)
        def step(i, x, state):
            updates, state = optimiser.update(jax.grad(cosines)(x), state)
            return optax.apply_updates(x, updates), state

        return step(x, optimiser.init(x))[0]

    assert_compiles_faithfully(train, jnp.array([0.3, 0.9]))


def test_long_unrolled_circuits_give_xla_a_few_ops():
    @qnode(4)
    def circuit(w, b):
        for k in range(len(w)):
            qml.RX(w[k, 0], k % 4)
            qml.CRY(2 * jnp.sin(w[-k, 1]) + k * b, [k % 4, (k + 1) % 4])
            qml.Rot(*(b * w[k]), wires=k % 3)
        return qml.expval(qml.Z(0) @ qml.X(2))

    fn = jax.value_and_grad(circuit, (0, 1))
    assert_compiles_faithfully(fn, jnp.array(uneven(6, 3)), 0.3)
    compiled = qjit(fn)
    compiled(uneven(200, 3), 0.3)
    assert compiled.mlir_opt.count("\n") < 200


def test_single_precision():
    state = qnode(2)(lambda x: [qml.RX(x, 0), qml.state()][1])
    light = state.update(device=qml.device("lightning.qubit", wires=2, c_dtype=np.complex64))
    for found in (qjit(state, precision="single")(0.3), qjit(light)(0.3)):
        assert found.dtype == np.complex64
        assert_same(found, state(0.3), 1e-6)


def test_with_64_bit_mode_off():
    source = """
import jax, pennylane as qml, ketjit
@qml.qnode(qml.device("default.qubit", wires=1), shots=10**6)
def circuit(x, n):
    qml.RX(x, 0)
    ketjit.for_loop(0, n, 1)(lambda i: qml.RX(x, 0))()
    return qml.expval(qml.Z(0))
for static in [(), 1]:
    slope = ketjit.qjit(ketjit.grad(circuit), static_argnums=static)(0.3, 2)
    print(slope.dtype, abs(slope + 2.35) < 0.03)
"""
    assert run_python(source, JAX_ENABLE_X64="0").split() == ["float32", "True"] * 2


def test_a_second_process_reuses_the_persistent_cache(tmp_path):
    source = """
import jax, pennylane as qml, ketjit
hits = []
jax.monitoring.register_event_listener(lambda name, **_: hits.append(name.endswith("cache_hits")))
circuit = qml.QNode(lambda x: [qml.RX(x, 0), qml.expval(qml.Z(0))][1], qml.device("default.qubit"))
print(ketjit.qjit(ketjit.grad(circuit))(0.3), any(hits))
"""
    cache = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    first, second = (run_python(source, **cache).split() for _ in range(2))
    assert (first[1], second[1]) == ("False", "True")
    assert first[0] == second[0] and float(first[0]) == pytest.approx(-np.sin(0.3))


def test_catalysts_options_are_ignored_or_refused_by_name():
    assert qjit(lambda x: x + 1, verbose=False, async_qnodes=True, target="binary")(1) == 2
    with pytest.raises(ketjit.CompileError, match="pipelines"):
        qjit(pipelines=[("mine", ["canonicalize"])])
    with pytest.raises(TypeError, match="no option 'sede'"):
        qjit(sede=1)


def test_threads_that_trace_compile_and_call_at_once():
    shared = qjit(ketjit.grad(cosines))

    def work(k):
        @qnode(3)
        def own(x):
            for _ in range(40):
                qml.Rot(0, x, 0, k % 3)
            ketjit.cond(ketjit.measure((k + 1) % 3))(qml.X)(k % 3)
            return qml.expval(qml.Z(k % 3))

        x = np.full(2 + k % 2, 0.1 * k)
        # PennyLane's own work, which must neither see nor disturb another thread's tracing.
        plain = [qml.matrix(qml.X(0) @ qml.Z(1) + qml.Y(0))[0, 2] for _ in range(30)]
        return qjit(own)(0.01 * k), shared(x)[0], plain[-1]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            found = list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert_same(found, [(np.cos(0.4 * k), -np.sin(0.2 * k) / 2, 1 - 1j) for k in range(8)])


def test_spawned_workers():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (found,) = pool.map(workers.cosine, [0.3])
    assert_same(found, np.cos(0.3))


def test_dropping_a_compiled_function_frees_it():
    compiled = qjit(cosines)
    compiled(uneven(2))
    (circuit,) = (eqn.params["fn"] for eqn in compiled.jaxpr.eqns if "fn" in eqn.params)
    watched = [weakref.ref(compiled), weakref.ref(circuit.table)]
    del compiled, circuit
    gc.collect(), gc.collect()
    assert [watch() for watch in watched] == [None, None]


def test_draw():
    @qnode(2)
    def circuit(x):
        ketjit.for_loop(0, 2, 1)(lambda i: qml.RX(x, i))()
        ketjit.cond(ketjit.measure(0))(qml.X)(1)
        return qml.expval(qml.Z(1))

    drawing = qml.draw(qjit(circuit))(0.5)
    assert drawing.count("RX(0.50)") == 2 and "┤↗├" in drawing
    figure, axes = qml.draw_mpl(qjit(circuit))(0.5)
    assert [text.get_text() for text in axes.texts].count("RX") == 2
    figure.clear()


def test_about(capsys):
    ketjit.about()
    shown = capsys.readouterr().out
    assert jax.__version__ in shown and "instruction set" in shown and "threads" in shown
