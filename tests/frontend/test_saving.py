"""Saved programs, and those that JAX exports."""

import collections
import dataclasses
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml
import pytest
from jax.experimental import serialize_executable

import ketjit
from ketjit import CompileError, qjit
from support import assert_same, qnode

SAVED = Path(__file__).parent / "saved"


@qnode(2)
def cosines(x):
    qml.RX(x[0], 0)
    qml.RY(x[1], 1)
    return qml.expval(qml.Z(0) @ qml.Z(1))


def coins(**options):
    @qml.qnode(qml.device("default.qubit", wires=1, **options), shots=64)
    def circuit():
        qml.H(0)
        return qml.sample()

    return circuit


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é program.ketjit"


def saved(path, compiled, *args, **kwargs):
    compiled.save(path, *args, **kwargs)
    return ketjit.load(path)


X = np.array([0.3, 0.5])
VALUE, GRADIENT = np.cos(X).prod(), -np.sin(X) * np.cos(X[::-1])

IN_A_NEW_PROCESS = """
import json, sys, jax, numpy as np, ketjit
from jax.experimental import serialize_executable

x = np.array([0.3, 0.5])
exported = jax.export.deserialize(bytearray(open("exported", "rb").read())).call(x)
trees = jax.tree.structure(((0,), {})), jax.tree.structure((0, 0))
executable = serialize_executable.deserialize_and_load(open("executable", "rb").read(), *trees)(x)
step = ketjit.load("step")
state = ketjit.load("start")(x)
for _ in range(2):
    x, state, lowest = step(x, state)
assert int(state[0].count) == 2
found = x, lowest, exported, executable, ketjit.load("seeded")(), ketjit.load("unseeded")()
print(json.dumps(jax.tree.map(lambda x: x.tolist(), found)))
"""


def test_programs_give_the_same_numbers_in_a_new_process(tmp_path):
    adam = optax.adam(0.1)

    @qjit
    def step(x, state):
        updates, state = adam.update(ketjit.grad(cosines)(x), state)
        return x + updates, state, jnp.linalg.eigvalsh(jnp.diag(x))[0]

    step.save(tmp_path / "step", jax.ShapeDtypeStruct((2,), float), jax.eval_shape(adam.init, X))
    qjit(adam.init).save(tmp_path / "start", X)
    qjit(coins(seed=5)).save(tmp_path / "seeded")
    unseeded = qjit(coins())
    unseeded.save(tmp_path / "unseeded")
    both = jax.jit(qjit(lambda x: (cosines(x), coins()().sum())))
    ours = [jax.export.DisabledSafetyCheck.custom_call(f"ketjit_{x}") for x in ("execute", "draw")]
    (tmp_path / "exported").write_bytes(
        jax.export.export(both, disabled_checks=ours)(X).serialize()
    )
    executable = serialize_executable.serialize(both.lower(X).compile())[0]
    (tmp_path / "executable").write_bytes(executable)

    output = subprocess.check_output([sys.executable, "-c", IN_A_NEW_PROCESS], cwd=tmp_path)
    x, lowest, exported, executable, seeded, fresh = json.loads(output)
    wanted, state = X, adam.init(X)
    for _ in range(2):
        before = wanted
        updates, state = adam.update(-np.sin(wanted) * np.cos(wanted[::-1]), state)
        wanted = wanted + updates
    assert_same((np.array(x), lowest), (wanted, before.min()))
    for value, heads in exported, executable:
        assert value == pytest.approx(VALUE) and 8 < heads < 56
    assert seeded == qjit(coins(seed=5))().tolist()
    assert fresh != unseeded().tolist()


def many_kinds(params, key, rounds):
    """The program of saved/version1.ketjit."""

    @qnode(2, "default.mixed")
    def noisy(x):
        qml.RX(x, 0)
        qml.BitFlip(0.1, 0)
        return qml.expval(qml.Z(0))

    @qnode(2)
    def closed(x):
        @ketjit.for_loop(0, rounds, 1)
        def turn(i):
            qml.RY(x, 0)

        turn()
        ketjit.cond(ketjit.measure(0))(qml.X)(1)
        return qml.expval(qml.Z(1))

    @qnode(2)
    def open_(x):
        qml.H(0)
        qml.RX(x * ketjit.measure(0), 1)
        return qml.expval(qml.Z(1))

    def loss(p):
        return noisy(p["a"]) + closed(p["b"][0]) + open_(p["b"][1])

    ketjit.debug_assert(params["a"] > 0, "a must be positive")
    return ketjit.value_and_grad(loss)(params), coins(seed=1)(), jax.random.split(key)[0], None


@pytest.mark.parametrize("name", ["today", *sorted(x.name for x in SAVED.iterdir())])
def test_every_format_version_runs(name, path):
    params, key = {"a": 0.2, "b": (0.3, 0.4)}, jax.random.key(1)
    if name == "today":
        qjit(many_kinds, static_argnames="rounds").save(path, params, key, rounds=3)
    loaded = ketjit.load(path if name == "today" else SAVED / name)
    (value, gradient), samples, next_key, nothing = loaded(params, key, 3)
    assert_same(value, 0.8 * np.cos(0.2) + np.cos(0.9) + (1 + np.cos(0.4)) / 2)
    assert_same(gradient, {"a": -0.8 * np.sin(0.2), "b": (-3 * np.sin(0.9), -np.sin(0.4) / 2)})
    assert samples.shape == (64, 1) and 8 < samples.sum() < 56
    assert np.any(samples != loaded(key=key, rounds=3, params=params)[1])
    assert next_key == jax.random.split(key)[0] and nothing is None
    with pytest.raises(RuntimeError, match=r"test_saving.py:\d+: a must be positive"):
        loaded(params | {"a": -1}, key, 3)
    with pytest.raises(ValueError, match=r"key<fry>\[\], 3\), but got .*, 4\)"):
        loaded(params, key, 4)


def test_a_loaded_program_composes(path):
    loaded = saved(path, qjit(ketjit.value_and_grad(cosines)), X)
    assert_same(qjit(lambda x: 2 * loaded(x)[0])(X), 2 * VALUE)
    assert_same(jax.vmap(loaded)(np.stack([X, -X]))[1], np.stack([GRADIENT, -GRADIENT]))
    with pytest.raises(ketjit.DifferentiableCompileError, match="Save the function's gradient"):
        jax.grad(lambda x: loaded(x)[0])(X)
    again = saved(path, qjit(lambda x: loaded(x)[1]), X)
    assert_same(again(X), GRADIENT)

    draw = saved(path, qjit(coins()))
    rows = jax.lax.scan(lambda _, __: (None, draw()), None, length=2)[1]
    assert np.any(rows[0] != rows[1])
    rows = jax.vmap(lambda _: draw())(np.arange(2))
    assert np.any(rows[0] != rows[1])


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Model:
    weights: jax.Array
    activation: object = dataclasses.field(metadata={"static": True})


def test_classes_come_back_and_their_static_parts_must_agree(path):
    pair = collections.namedtuple("Pair", "left right")

    @qjit
    def step(model):
        moved = Model(model.activation(model.weights), model.activation)
        return moved, pair(cosines(model.weights), collections.OrderedDict(b=1, a=2))

    loaded = saved(path, step, Model(X, jnp.sin))
    model, (left, right) = loaded(Model(X, jnp.sin))
    assert model.activation is jnp.sin and list(right.items()) == [("b", 1), ("a", 2)]
    assert_same((model.weights, left), (np.sin(X), VALUE))
    with pytest.raises(ValueError, match=r"Model\(float64\[2\], .*sin.*but got .*cos"):
        loaded(Model(X, jnp.cos))
    with pytest.raises(CompileError, match="returns a Model"):
        qjit(lambda x: Model(x, jnp.sin)).save(path, X)


@pytest.mark.parametrize(
    ("args", "shown"),
    [
        ((np.ones(3), 1.0), "(float64[3], float64[])"),
        ((X.astype(np.float32), 1.0), "(float32[2], float64[])"),
        ((X, 1j), "(float64[2], complex128[])"),
        (({"x": X}, 1.0), "({'x': float64[2]}, float64[])"),
        ((X, "1"), "(float64[2], '1')"),
        ((X,), "(float64[2])"),
    ],
)
def test_other_arguments_get_an_error_that_gives_both(path, args, shown):
    loaded = saved(path, qjit(lambda x, y: x * y), X, 1.0)
    assert_same(loaded(X, 2), 2 * X)
    with pytest.raises(ValueError) as error:
        loaded(*args)
    assert f"{path} was saved for the arguments (float64[2], float64[]), but got {shown}" in str(
        error.value
    )


def lookup(x) -> float:
    return float(x)


@qnode(1)
def prints(x):
    ketjit.debug.print("{}", ketjit.measure(0))
    return qml.probs()


@pytest.mark.parametrize(
    ("fn", "name"),
    [
        (lambda x: ketjit.pure_callback(lookup)(x), "lookup"),
        (lambda x: jax.pure_callback(lookup, x, x), "lookup"),
        (lambda x: ketjit.debug.callback(lookup)(x), "lookup"),
        (lambda x: jax.debug.print("{}", x), "debug_print"),
        (prints, "debug.print"),
        (qnode(1, "reference.qubit")(lambda x: qml.probs()), "reference.qubit"),
    ],
)
def test_python_is_refused_by_name_and_the_old_file_stays(path, fn, name):
    path.write_text("old")
    with pytest.raises(CompileError, match=rf"test_saving.py:\d+: .*cannot be saved.* {name} "):
        qjit(fn).save(path, 0.5)
    assert [x.read_text() for x in path.parent.iterdir()] == ["old"]


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*program.ketjit"):
        qjit(jnp.sin).save(path, 0.5)
    assert [x.read_text() for x in path.parent.iterdir()] == ["old"]


def test_a_bad_file_is_a_value_error_with_its_path(path):
    qjit(cosines).save(path, X)
    good = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}

    def refusal():
        with pytest.raises(ValueError, match=r"é program.ketjit") as error:
            ketjit.load(path)
        return str(error.value)

    def edited(name, old, new):
        assert old in parts[name]
        with zipfile.ZipFile(path, "w") as archive:
            for key, text in (parts | {name: parts[name].replace(old, new)}).items():
                archive.writestr(key, text)
        return refusal()

    flipped = (good[:k] + bytes([good[k] ^ 16]) + good[k + 1 :] for k in (0, 60, len(good) // 2))
    for data in b"", b"module {}", good[:-1], good[: len(good) // 2], *flipped:
        path.write_bytes(data)
        refusal()
    with path.open("wb") as file:
        np.savez(file, x=X)
    refusal()
    assert "version 99" in edited("manifest.json", '"version": 1', '"version": 99')
    assert "version 99" in edited("program.mlir", "ketjit.version = 2", "ketjit.version = 99")
    assert "RQ" in edited("program.mlir", '"RX"', '"RQ"')
    edited("manifest.json", '"results"', '"other"')


def test_the_file_has_the_ir_before_lowering_and_no_folder(path):
    qjit(ketjit.grad(cosines)).save(path, X)
    with zipfile.ZipFile(path) as archive:
        text = archive.read("program.mlir").decode()
    assert '"quantum.gate"' in text and "ketjit_execute" not in text
    assert "test_saving.py" in text and str(SAVED.parent) not in text


def test_clear_cache_makes_the_next_call_trace_again():
    class Scaled:
        scale = 1

        @qjit
        def method(self, x):
            return Scaled.scale * cosines(x)

    function, instance = qjit(lambda x: Scaled.scale * cosines(x)), Scaled()
    for compiled in function, instance.method:
        Scaled.scale = 1
        compiled(X)
        Scaled.scale = 2
        assert_same(compiled(X), VALUE)
        (function if compiled is function else Scaled.method).clear_cache()
        assert_same(compiled(X), 2 * VALUE)


def hops(x):
    qml.BasisState(np.array([1, 0, 0]), range(3))
    qml.SingleExcitation(x, [0, 1])
    return qml.expval(qml.Z(0))


def flips(x):
    qml.BitFlip(x / x, 0)
    return qml.expval(qml.Z(0))


def evolves(x):
    qml.evolve(qml.sum(*(qml.X(k) + qml.Z(k) for k in range(8))), x)
    return qml.expval(qml.sum(*map(qml.Z, range(8))))


def turns(x):
    for wire in range(40):
        qml.RX(x, wire)
    return qml.expval(qml.sum(*map(qml.Z, range(40))))


def test_every_simulator_runs_from_a_file_in_a_new_process(tmp_path):
    x, slope = 0.3, ketjit.grad(qnode()(hops))
    programs = {
        **{
            name: (qjit(slope, simulator=name), np.sin(x))
            for name in ("density", "subspace", "mps", "xla")
        },
        **{
            name: (qjit(qnode(shots=5)(flips), simulator=name), -1)
            for name in ("stabilizer", "trajectories")
        },
        "target": (qjit(slope, target=ketjit.Target(["RZ", "SX", "CZ"])), np.sin(x)),
        "metric": (qjit(ketjit.metric_tensor(qnode()(hops))), 0.25),
        "evolution": (qjit(qnode(8)(evolves)), 4 + 4 * np.cos(8**0.5 * x)),
        "cones": (qjit(ketjit.grad(qnode(40)(turns))), -40 * np.sin(x)),
    }
    for name, (compiled, _) in programs.items():
        compiled.save(tmp_path / name, x)
    code = "import sys, ketjit; print(*(ketjit.load(name)(0.3) for name in sys.argv[1:]))"
    output = subprocess.check_output([sys.executable, "-c", code, *programs], cwd=tmp_path)
    assert list(map(float, output.split())) == pytest.approx([y for _, y in programs.values()])
