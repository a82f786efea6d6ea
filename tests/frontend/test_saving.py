"""Saved programs, and those that JAX exports."""

import json
import os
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
from support.saving import GRADIENT, VALUE, X, cosines, saved

SAVED = Path(__file__).parent / "saved"


def coins(**options):
    @qml.qnode(qml.device("default.qubit", wires=1, **options), shots=64)
    def circuit():
        qml.H(0)
        return qml.sample()

    return circuit


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é program.ketjit"


def member(path, name):
    with zipfile.ZipFile(path) as archive:
        return archive.read(name).decode()


IN_A_NEW_PROCESS = """
import json, jax, numpy as np, ketjit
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
found = x, lowest, exported, executable, ketjit.load("coins")(), ketjit.load("simulators")(0.3)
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
    qjit(every_simulator).save(tmp_path / "simulators", 0.3)
    two_coins = qjit(lambda: (coins(seed=5)(), coins()()))
    two_coins.save(tmp_path / "coins")
    both = jax.jit(qjit(lambda x: (cosines(x), coins()().sum())))
    ours = [jax.export.DisabledSafetyCheck.custom_call(f"ketjit_{x}") for x in ("execute", "draw")]
    (tmp_path / "exported").write_bytes(
        jax.export.export(both, disabled_checks=ours)(X).serialize()
    )
    executable = serialize_executable.serialize(both.lower(X).compile())[0]
    (tmp_path / "executable").write_bytes(executable)

    output = subprocess.check_output([sys.executable, "-c", IN_A_NEW_PROCESS], cwd=tmp_path)
    x, lowest, exported, executable, (seeded, fresh), simulated = json.loads(output)
    wanted, state = X, adam.init(X)
    for _ in range(2):
        before = wanted
        updates, state = adam.update(-np.sin(wanted) * np.cos(wanted[::-1]), state)
        wanted = wanted + updates
    assert_same((np.array(x), lowest), (wanted, before.min()))
    for value, heads in exported, executable:
        assert value == pytest.approx(VALUE) and 8 < heads < 56
    assert [seeded == here.tolist() for here in two_coins()] == [True, False]
    assert fresh != two_coins()[1].tolist()
    assert simulated == pytest.approx(of_every_simulator(0.3))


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


def every_simulator(x):
    """The program of saved/version1_simulators.ketjit."""
    slope = ketjit.grad(qnode()(hops))
    programs = {
        **{name: qjit(slope, simulator=name) for name in ("density", "subspace", "mps", "xla")},
        "stabilizer": qjit(qnode(shots=5)(flips), simulator="stabilizer"),
        "trajectories": qjit(qnode(shots=5)(flips), simulator="trajectories"),
        "shifts": ketjit.grad(qnode(diff_method="parameter-shift")(hops)),
        "target": qjit(slope, target=ketjit.Target(["RZ", "SX", "CZ"])),
        "metric": ketjit.metric_tensor(qnode()(hops)),
        "evolution": qnode(8)(evolves),
        "cones": ketjit.grad(qnode(40)(turns)),
    }
    return {name: program(x) for name, program in programs.items()}


def test_a_state_that_xla_holds_is_saved_with_its_checks(tmp_path):
    circuit = qnode(1)(lambda state: (qml.StatePrep(state, 0), qml.expval(qml.Z(0)))[1])
    qjit(circuit, simulator="xla").save(tmp_path / "file", np.zeros(2))
    loaded = ketjit.load(tmp_path / "file")
    assert_same(loaded(np.array([0.6, 0.8])), 0.36 - 0.64)
    with pytest.raises(RuntimeError, match="norm"):
        loaded(np.ones(2)).block_until_ready()


def of_every_simulator(x):
    slopes = dict.fromkeys(["density", "subspace", "mps", "xla", "shifts", "target"], np.sin(x))
    others = {"metric": 0.25, "evolution": 4 + 4 * np.cos(8**0.5 * x), "cones": -40 * np.sin(x)}
    return slopes | others | {"stabilizer": -1, "trajectories": -1}


def test_every_simulator_runs_from_a_file_of_version_1():
    found = ketjit.load(SAVED / "version1_simulators.ketjit")(0.4)
    assert_same(found, of_every_simulator(0.4))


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
    counts = qjit(qnode(30, shots=3)(lambda: [qml.X(0), qml.counts()][1]))()
    others = jax.random.split(key)[0], None, "done", counts
    return ketjit.value_and_grad(loss)(params), coins(seed=1)(), others


@pytest.mark.parametrize("name", ["today", "version1.ketjit"])
def test_every_format_version_runs(name, path):
    params, key = {"a": 0.2, "b": (0.3, 0.4)}, jax.random.key(1)
    if name == "today":
        qjit(many_kinds, static_argnames="rounds", counts="dict").save(path, params, key, rounds=3)
    loaded = ketjit.load(path if name == "today" else SAVED / name)
    (value, gradient), samples, (next_key, *others) = loaded(params, key, 3)
    assert_same(value, 0.8 * np.cos(0.2) + np.cos(0.9) + (1 + np.cos(0.4)) / 2)
    assert_same(gradient, {"a": -0.8 * np.sin(0.2), "b": (-3 * np.sin(0.9), -np.sin(0.4) / 2)})
    assert samples.shape == (64, 1) and 8 < samples.sum() < 56
    assert np.any(samples != loaded(key=key, rounds=3, params=params)[1])
    assert next_key == jax.random.split(key)[0]
    assert others == [None, "done", {"1" + "0" * 29: 3}]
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
    assert "ketjit_execute" not in member(path, "program.mlir")

    draw = saved(path, qjit(coins()))
    rows = jax.lax.scan(lambda _, __: (None, draw()), None, length=2)[1]
    assert np.any(rows[0] != rows[1])
    rows = jax.vmap(lambda _: draw())(np.arange(2))
    assert np.any(rows[0] != rows[1])


@pytest.mark.parametrize("name", ["today", "version1_simulators.ketjit"])
def test_loaded_circuits_are_not_silently_left_out(name, path):
    if name == "today":
        qjit(qnode()(hops), simulator="xla").save(path, 0.3)
    loaded = ketjit.load(path if name == "today" else SAVED / name)
    for fn in ketjit.mitigate_with_zne(loaded, scale_factors=[1, 3]), qjit(loaded).resources:
        with pytest.raises(CompileError, match="compiled already"):
            fn(0.3)


def test_seeds_hold_around_a_loaded_program(path):
    draw = saved(path, qjit(coins()))
    seeded = qjit(lambda: (draw(), draw()), seed=1)
    assert_same(seeded(), seeded())
    assert not np.array_equal(*seeded())

    draw = saved(path, qjit(coins(seed=2)))
    again = saved(path, qjit(lambda: draw()))
    assert_same([again(), again()], [draw(), draw()])


def test_an_assertion_holds_where_no_result_is_read(path):
    check = saved(path, qjit(lambda x: ketjit.debug_assert(x > 0, "not positive")), 1.0)
    assert check(1.0) is None
    for fn in check, qjit(lambda x: [check(x), x][1]):
        with pytest.raises(RuntimeError, match="not positive"):
            fn(-1.0)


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
        (qjit(qnode()(hops), shard_state=jax.make_mesh((1,), ("a",))), "shard_state"),
    ],
)
def test_python_is_refused_by_name_and_the_old_file_stays(path, fn, name):
    path.write_text("old")
    with pytest.raises(CompileError, match=rf"test_saving.py:\d+: .*cannot be saved.* {name} "):
        qjit(fn).save(path, 0.5)
    assert [x.read_text() for x in path.parent.iterdir()] == ["old"]


def test_what_has_no_value_yet_is_refused(path):
    with pytest.raises(CompileError, match=r"shape \(n,\) is symbolic"):
        qjit(jnp.sin).save(path, jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), float))
    with pytest.raises(CompileError, match="closes over a traced value"):
        jax.jit(lambda y: qjit(lambda x: x * y).save(path, 1.0))(2.0)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*program.ketjit"):
        qjit(jnp.sin).save(path, 0.5)
    assert [x.read_text() for x in path.parent.iterdir()] == ["old"]


def test_only_a_file_is_replaced_and_it_keeps_its_permissions(path):
    compiled, link, pipe = qjit(jnp.sin), path.with_name("link"), path.with_name("pipe")
    path.touch(0o600), link.symlink_to(path), os.mkfifo(pipe)
    assert_same(saved(os.fsencode(link), compiled, 0.5)(0.5), np.sin(0.5))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    for other in pipe, path.parent, path / "below", path.with_name("missing") / "file":
        with pytest.raises(OSError, match=other.name):
            compiled.save(other, 0.5)
    with pytest.raises(TypeError, match="path first"):
        compiled.save(0.5)


def test_a_bad_file_is_a_value_error_with_its_path(path):
    qjit(cosines).save(path, X)
    good = path.read_bytes()
    parts = {name: member(path, name) for name in ("manifest.json", "program.mlir")}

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
    qjit(lambda x, key: (ketjit.grad(cosines)(x), key)).save(path, X, jax.random.key(0))
    text = member(path, "program.mlir")
    assert '"quantum.gate"' in text and "ketjit_execute" not in text and "sdy." not in text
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
