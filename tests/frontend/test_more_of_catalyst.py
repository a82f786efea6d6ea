"""What programs that were written for Catalyst expect."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import ketjit
from ketjit import qjit
from support import assert_same, qnode, scramble


@pytest.mark.parametrize("wrap", [qjit, lambda fn: qjit(fn, static_argnums=1), lambda fn: fn])
def test_loops_and_branches_as_operations(wrap):
    @qnode(3)
    def circuit(x, n):
        scramble(range(3))
        loop = ketjit.for_loop(0, n, 1)(lambda i: [qml.RX(x, i), qml.CNOT([i, 1 - i])])
        branch = ketjit.cond(n > 1)(lambda: [qml.RY(x, 0), qml.S(0)])
        loop()
        qml.ctrl(qml.adjoint(loop.operation), 2)
        branch()
        qml.adjoint(branch.operation)
        loop()
        qml.T(0)
        assert isinstance(loop.operation, qml.operation.Operator)
        return qml.state()

    @qnode(3)
    def reference(x):
        def steps():
            qml.RX(x, 0), qml.CNOT([0, 1]), qml.RX(x, 1), qml.CNOT([1, 0])

        scramble(range(3))
        qml.ctrl(qml.adjoint(steps), 2)()
        qml.adjoint(qml.S(0)), qml.RY(-x, 0)
        steps(), qml.T(0)
        return qml.state()

    assert_same(wrap(circuit)(0.7, 2), reference(0.7))
    with pytest.raises(AttributeError, match="has called it"):
        _ = ketjit.for_loop(0, 2, 1)(qml.X).operation


@pytest.mark.parametrize("autograph", [False, True])
def test_pennylanes_loops_as_operations(autograph):
    @qjit(autograph=autograph)
    @qnode(2)
    def circuit(x, n):
        @qml.for_loop(n)
        def counted(i):
            qml.RX(x, 0)

        @qml.while_loop(lambda i: i < n)
        def unbounded(i):
            qml.RX(x, 1)
            return i + 1

        counted()
        qml.adjoint(counted.operation)
        unbounded(1)
        qml.adjoint(unbounded.operation)
        return qml.expval(qml.Y(0)), qml.expval(qml.Y(1))

    assert_same(circuit(0.3, 3), (np.sin(0.9), np.sin(0.6)))


def test_a_pipeline_of_passes():
    @qnode(1)
    def circuit(x):
        qml.RX(x, 0), qml.H(0), qml.H(0), qml.RX(x, 0)
        return qml.expval(qml.Z(0))

    both = ketjit.pipeline({"cancel_inverses": {}, "merge_rotations": {}})
    for compiled in (qjit(both(circuit), passes=[]), both(qjit(circuit, passes=[]))):
        assert compiled.resources(0.2).gates == {"RX": 1}
    assert qjit(circuit, passes=[]).resources(0.2).gates == {"RX": 2, "Hadamard": 2}
    with pytest.raises(ValueError, match="no option 'depth'"):
        ketjit.pipeline({"cancel_inverses": {"depth": 2}})


def test_a_callback_has_a_bare_cotangent_and_is_plain_outside():
    @ketjit.pure_callback
    def product(pair) -> float:
        return math.prod(pair)

    product.fwd(lambda pair: (product(pair), pair))
    product.bwd(lambda pair, ct: (pair[1] * ct, pair[0] * ct))
    assert qjit(ketjit.grad(product))((2.0, 3.0)) == (3, 2)
    assert product(("ab", 2)) == "abab"


def test_a_qnode_with_only_classical_results(capsys):
    @qjit
    @qnode(1)
    def circuit(x):
        qml.X(0)
        ketjit.debug.print("{}", ketjit.measure(0))
        return {"twice": 2 * x, "one": 1}

    assert circuit(0.5) == {"twice": 1, "one": 1}
    assert capsys.readouterr().out == "True\n"


def test_static_methods_and_class_methods():
    class Model:
        scale = 3

        @qjit
        @staticmethod
        def double(x):
            return 2 * x

        @qjit
        @classmethod
        def scaled(cls, x):
            return cls.scale * x

    assert [owner.double(1) + owner.scaled(1) for owner in (Model, Model())] == [5, 5]


def test_disabled_assertions_leave_ketjits_own_checks():
    def checked(step):
        ketjit.debug_assert(step > 1, "too small")
        return ketjit.for_loop(0, 2, step)(lambda i, total: total + 1)(0)

    compiled = qjit(checked, disable_assertions=True)
    assert compiled(1) == 2 and compiled.original_function is checked
    with pytest.raises(RuntimeError, match="step of for_loop"):
        compiled(0)


@pytest.mark.parametrize("vmap", [ketjit.vmap, jax.vmap])
def test_annotations_under_vmap_describe_one_element(vmap):
    def square(x: float):
        return x**2

    compiled = qjit(vmap(square))
    assert compiled.mlir is None
    assert_same(compiled(jnp.arange(3.0)), np.array([0.0, 1, 4]))
