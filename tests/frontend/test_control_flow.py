import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import CompileError, adjoint, cond, ctrl, for_loop, qjit, switch, while_loop
from support import assert_compiles_faithfully, assert_same, qnode, scramble, uneven


@pytest.mark.parametrize(
    "bounds", [(0, 5, 1), (2, 9, 3), (7, 0, -2), (3, 3, 1), (5, 2, 1), (0, 4, -1)]
)
def test_for_loop_visits_what_range_visits(bounds):
    def digits(*bounds):
        return for_loop(*bounds)(lambda i, total: 10 * total + i)(1)

    @qnode(1)
    def circuit(*bounds):
        for_loop(*bounds)(lambda i: qml.RX(0.1 * i, 0))()
        return qml.expval(qml.Z(0))

    expected = int("1" + "".join(map(str, range(*bounds)))), np.cos(0.1 * sum(range(*bounds)))
    assert_same(qjit(lambda: (digits(*bounds), circuit(*bounds)))(), expected)
    assert_same(qjit(lambda *b: (digits(*b), circuit(*b)))(*bounds), expected)
    assert digits(*bounds) == expected[0]


def layers(weights):
    @for_loop(0, len(weights), 1)
    def layer(k, carried):
        @for_loop(0, 3, 1)
        def rotate(i):
            qml.Rot(*(weights[k, i] * carried["scale"]), wires=i)
            qml.CNOT([i, (i + 1) % 3])

        rotate()
        return {"scale": carried["scale"] * 0.9, "count": carried["count"] + 1}

    qml.RX(layer({"scale": 1.0, "count": 0})["count"], 0)
    return qml.expval(qml.Y(0) @ qml.Z(2))


def test_nested_loops_with_traced_wires_and_a_pytree_carry():
    assert_compiles_faithfully(jax.value_and_grad(qnode()(layers)), jnp.array(uneven(4, 3, 3)))


@pytest.mark.parametrize(
    "pick",
    [
        lambda w, k, i: w[k, i, 1] + w[k, i, -1],
        lambda w, k, i: w[i, 2 * k + 1, 0],
        lambda w, k, i: w[k][i + 2][1] * w[0, 0, 17],
        lambda w, k, i: w[k, i, i],
        lambda w, k, i: w[k - 1, i - 2, 18] + w[1, 4 - i, 2],
        lambda w, k, i: w[k, 3 * i, 0],  # JAX clamps the last of these.
        lambda w, k, i: w.ravel()[3 * k + i] + w[:, i].sum(),
        lambda w, k, i: jax.lax.dynamic_slice(w, (k, i, 3), (2, 1, 2)).prod(),
    ],
)
def test_any_indexing_by_loop_counters(pick):
    @qnode()
    def circuit(w):
        @for_loop(0, 2, 1)
        def layer(k):
            for_loop(0, 3, 1)(lambda i: qml.RX(pick(w, k, i), i))()
            qml.CNOT([k, 2])

        layer()
        return qml.expval(qml.Z(2) + qml.Y(0) @ qml.Z(1))

    def reference(w):
        # With a traced index, as in a compiled loop, JAX clamps what it would otherwise refuse.
        angles = jax.vmap(lambda k: jax.lax.map(lambda i: pick(w, k, i), jnp.arange(3)))(
            jnp.arange(2)
        )
        return plain(angles)

    @qnode()
    def plain(angles):
        for k, row in enumerate(angles):
            qml.AngleEmbedding(row, range(3))
            qml.CNOT([k, 2])
        return qml.expval(qml.Z(2) + qml.Y(0) @ qml.Z(1))

    w = jnp.array(uneven(3, 5, 20))
    assert_same(qjit(jax.value_and_grad(circuit))(w), jax.value_and_grad(reference)(w))


def test_the_ir_of_a_loop_does_not_grow_with_its_length():
    compiled, lengths = qjit(ketjit.grad(qnode()(layers))), []
    for count in (2, 1000):
        compiled(uneven(count, 3, 3))
        assert "scf.for" in compiled.mlir
        lengths.append([text.count("\n") for text in (compiled.mlir, compiled.mlir_opt)])
    assert lengths[0] == lengths[1]


def test_a_loop_too_long_to_tabulate_runs_step_by_step():
    @qnode(1)
    def circuit(x):
        for_loop(0, 1_100_000, 1)(lambda i: qml.RX(x * (i % 2), 0))()
        return qml.expval(qml.Z(0))

    compiled = qjit(circuit)
    assert_same(compiled(2e-6), np.cos(1.1), atol=1e-9)
    assert "scf.while" in compiled.mlir


def test_a_loop_over_an_empty_array():
    assert qjit(lambda w: for_loop(0, len(w), 1)(lambda i, a: a + w[i])(2.0))(np.zeros(0)) == 2


def test_a_carry_takes_the_type_that_its_body_needs():
    assert_same(qjit(lambda x: for_loop(0, 3, 1)(lambda i, a: a / 2 + x)(1))(0.25), 0.5625)


def test_reverse_mode_through_a_while_loop_of_any_length():
    def body(k, y, x):
        return k + 1, jnp.sin(y) * 0.01 * x + y

    def looped(x, n):
        return while_loop(lambda k, y: k < n)(lambda k, y: body(k, y, x))(0, x * jnp.ones(2))[
            1
        ].sum()

    def scanned(x, steps):
        def step(k, y):
            return jnp.where(k < steps, body(k, y, x)[1], y)

        return jax.lax.fori_loop(0, 700, step, x * jnp.ones(2)).sum()

    found = qjit(lambda x, n: (jax.grad(looped)(x, n), jax.hessian(looped)(x, n)))
    expected = jax.jit(lambda x, n: (jax.grad(scanned)(x, n), jax.hessian(scanned)(x, n)))
    for steps in (0, 1, 63, 64, 65, 700):
        assert_same(found(0.3, steps), expected(0.3, steps), 1e-9)


def test_reverse_mode_keeps_checkpoints_only_of_what_it_reads():
    def total(x, n):
        @for_loop(0, n, 1)
        def shift(i, read, next_read, sums):
            return next_read, x * next_read, sums + jnp.sin(read)

        return shift(x, x, jnp.zeros(777))[2].mean()

    def exact(x):
        return jnp.sin(x) + sum(jnp.sin(x**k) for k in range(1, 5))

    compiled = qjit(jax.grad(total))
    assert_same(compiled(0.9, 5), jax.grad(exact)(0.9))
    assert_same(qjit(jax.hessian(total))(0.9, 5), jax.hessian(exact)(0.9))
    assert "64x777x" not in compiled.mlir_opt and "<64xf64>" in compiled.mlir_opt


def test_qnode_inside_a_while_loop_under_grad_and_vmap():
    circuit = qnode(1)(lambda x: [qml.RX(x, 0), qml.expval(qml.Z(0))][1])

    def settle(x, inner):
        return while_loop(lambda y: y > 0.3)(lambda y: 0.5 * y * inner(y) + 0.1 * x)(x)

    xs = jnp.array([0.2, 0.9, 1.4])
    expected = np.array([jax.grad(settle)(x, jnp.cos) for x in xs])
    assert_same(qjit(jax.vmap(jax.grad(lambda x: settle(x, circuit))))(xs), expected)


@pytest.mark.parametrize("x", [-1.0, 0.5, 3.0])
def test_cond_takes_the_first_branch_that_holds(x):
    @qnode(2)
    def circuit(x):
        @cond(x > 2)
        def branch(wire, scale):
            qml.RX(scale * x, wire)
            return {"angle": x}

        @branch.else_if(x > 0)
        def branch(wire, scale):
            qml.RY(scale, wire)
            return {"angle": 2 * x}

        @branch.otherwise
        def branch(wire, scale):
            return {"angle": 1}

        qml.RX(branch(1, scale=0.7)["angle"], 1)
        return qml.expval(qml.Z(1) + qml.X(1))

    assert_compiles_faithfully(jax.value_and_grad(circuit), x)


@pytest.mark.parametrize("index", [-2, 0, 3, 7])
def test_switch_falls_back_to_its_default(index):
    @qnode(1)
    def circuit(index):
        choose = switch(index)(lambda x: qml.RX(x, 0))
        choose.branch(3)(lambda x: qml.RX(2 * x, 0))
        choose.branch(-2)(lambda x: qml.RX(3 * x, 0))
        choose(0.4)
        return qml.expval(qml.Z(0))

    assert_same(qjit(circuit)(index), np.cos(0.4 * {3: 2, -2: 3}.get(index, 1)))


def test_adjoint_undoes_loops_with_carries_and_traced_lengths():
    def scrambler(x, n):
        @for_loop(0, n, 1)
        def loop(i, angle):
            qml.CRY(angle, [i % 3, (i + 1) % 3])
            qml.H(i % 3)
            return angle * x

        qml.RZ(loop(0.8), 1)

    @qnode()
    def circuit(x, n):
        scrambler(x, n)
        adjoint(scrambler)(x, n)
        return qml.state()

    assert_same(qjit(circuit)(1.3, 5), np.eye(8, dtype=complex)[0])


@pytest.mark.parametrize("value", [0, 1])
def test_a_global_phase_under_a_traced_control_becomes_relative(value):
    @qnode(2)
    def circuit(x, wire, value):
        qml.H(0)
        ctrl(for_loop(0, 2, 1)(lambda i: qml.GlobalPhase(x)), wire, [value])()
        return qml.expval(qml.Y(0))

    assert_same(qjit(circuit)(0.3, 0, value), (1 - 2 * value) * np.sin(0.6))


def test_an_operator_may_be_claimed_after_a_loop():
    @qnode(2)
    def circuit(x):
        observable, gate = qml.X(0), qml.RX(x, 1)
        scramble(range(2))
        for_loop(0, 1, 1)(lambda i: ctrl(gate, 0))()
        return qml.expval(observable)

    assert_compiles_faithfully(circuit, 0.4)


def test_pennylanes_own_names():
    @qnode(2)
    def circuit(x, n):
        qml.for_loop(n)(lambda i: [qml.RX(x, 0), None][1])()
        qml.while_loop(lambda k: k < n)(lambda k: [qml.RY(x, 1), k + 1][1])(0)
        qml.cond(x > 0, qml.RY, qml.RX)(x, wires=0)
        qml.adjoint(qml.ctrl(qml.RX, 0))(x, 1)
        qml.cond(qml.measure(0), qml.S)(1)
        return qml.expval(qml.Y(1))

    def derivatives(x, n):
        fn = lambda x: circuit(x, n)  # noqa: E731
        pushed, pulled = qml.jvp(fn, [x], [1.0]), qml.vjp(fn, [x], [1.0])
        return qml.grad(fn)(x), qml.jacobian(fn)(x), pushed[1], *jax.tree.leaves(pulled[1])

    slope = jax.grad(circuit)(0.4, 2)
    assert_same(qml.qjit(derivatives, compiler="ketjit")(0.4, 2), (slope,) * 4)


def test_prints_inside_a_circuit_come_once_and_in_order(capfd):
    @qnode(1)
    def circuit(x, n):
        ketjit.debug.print("start")

        @for_loop(0, n, 1)
        def loop(i):
            ketjit.debug.print("a{}", i)
            qml.RX(x, 0)
            ketjit.debug.print("b{}", i)

        loop()
        return qml.expval(qml.Z(0))

    assert_same(qjit(ketjit.value_and_grad(circuit))(0.3, 2), (np.cos(0.6), -2 * np.sin(0.6)))
    jax.effects_barrier()
    assert capfd.readouterr().out.split() == ["start", "a0", "b0", "a1", "b1"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: jax.lax.fori_loop(0, 2, lambda i, c: [qml.X(0), c][1], 0), "JAX transform"),
        (lambda x: jax.vmap(lambda a: [qml.RX(a, 0), a][1])(jnp.ones(2)), "JAX transform"),
        (lambda x: jax.jit(lambda: [qml.X(0), 0][1])(), "JAX transform"),
        (lambda x: for_loop(0, 2, 1)(lambda i, a: jnp.append(a, a))(x[None]), r"shape \(1,\)"),
        (lambda x: for_loop(0, 2, 1)(lambda i, a: [a])(x), "structure"),
        (lambda x: cond(x > 0)(lambda: x)(), "otherwise"),
        (lambda x: cond(x > 0)(lambda: x).otherwise(lambda: (x, x))(), "one structure"),
        (lambda x: cond(x > 0)(lambda: qml.expval(qml.Z(0)))(), "cannot be inside cond"),
        (lambda x: qml.X(0) if x > 0 else None, r"ketjit.cond.*autograph=True"),
        (lambda x: range(x.astype(int)), r"ketjit.for_loop.*autograph=True"),
        (lambda x: adjoint(lambda: ketjit.measure(0))(), "inside adjoint or ctrl"),
        (lambda x: while_loop(lambda: ketjit.measure(0))(lambda: qml.H(0))(), "condition"),
        (lambda x: qml.X(5), "PauliX acts on wire 5, but the device has wires 0 to 2"),
        (lambda x: qml.X(x), "must be one integer"),
        (lambda x: np.ones(2)[x.astype(int)], "jax.numpy"),
        (lambda x: jnp.ones(2)[ketjit.measure(0)], r"astype\(int\)"),
        (lambda x: qml.BitFlip(x, 0), "default.mixed"),
    ],
)
def test_mistakes_name_the_line_and_the_remedy(body, message):
    @qnode()
    def circuit(x):
        body(x)
        return qml.expval(qml.Z(0))

    with pytest.raises(CompileError, match=rf"test_control_flow.py:\d+: .*{message}"):
        qjit(circuit)(0.3)


def test_a_condition_may_not_apply_gates_beside_a_classical_body():
    @qnode()
    def circuit():
        while_loop(lambda k: ketjit.measure(0))(lambda k: k + 1)(0)
        return qml.expval(qml.Z(0))

    with pytest.raises(CompileError, match="condition"):
        qjit(circuit)()


def test_gates_outside_a_qnode_are_refused_but_observables_are_not():
    def stray(x):
        qml.RX(x, 0)
        return x

    with pytest.raises(CompileError, match=r"test_control_flow.py:\d+: RX is outside a QNode"):
        qjit(stray)(0.3)
    with pytest.raises(CompileError, match="RX is outside a QNode"):
        qjit(lambda x: for_loop(0, 2, 1)(lambda i: qml.RX(x, i))())(0.3)

    def grouped():
        terms = []
        terms.append(qml.Z(0))
        energy = qml.Hamiltonian([2.0], terms)
        energy.compute_grouping()
        return measure(energy)

    measure = qnode(1)(lambda observable: qml.expval(observable))
    assert qjit(grouped)() == 2
    assert_same(qjit(lambda x: measure(x * qml.Z(0)) + qml.RX(x, 0).matrix()[0, 0].real)(0.0), 1.0)


def test_switch_compares_a_narrow_index_by_its_value():
    def choose(index):
        return switch(index)(lambda: 0).branch(-1)(lambda: 1).branch(255)(lambda: 2)()

    assert qjit(choose)(np.uint8(255)) == 2


def test_a_zero_step_is_an_error():
    compiled = qjit(lambda step: for_loop(0, 3, step)(lambda i, a: a + i)(0))
    with pytest.raises(Exception, match="step of for_loop is zero"):
        compiled(0)
    assert compiled(2) == 2


@pytest.mark.parametrize(
    ("body", "bad", "message"),
    [
        (lambda w: (qml.X(w), qml.X(w)), 3, "PauliX acts on wire 3"),
        (lambda w: ctrl(lambda: (qml.Y(1), qml.Y(1)), w)(), 1, "PauliY has wire 1 both"),
        (lambda w: ctrl(for_loop(0, 2, 1)(lambda i: qml.RX(0.0, 1)), w)(), 1, "RX has wire 1 both"),
    ],
)
def test_a_bad_wire_is_blamed_on_its_gate_though_that_is_removed(body, bad, message):
    compiled = qjit(qnode()(lambda w: (body(w), qml.expval(qml.Z(1)))[1]))
    assert compiled(2) == 1 and not compiled.resources(2).gates
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        compiled(bad)


def test_a_traced_projector_needs_bits():
    compiled = qjit(qnode()(lambda bits: qml.expval(qml.Projector(bits, [0, 1]))))
    assert compiled(jnp.array([0, 0])) == 1
    with pytest.raises(jax.errors.JaxRuntimeError, match="digit of Projector"):
        compiled(jnp.array([2, 1]))
