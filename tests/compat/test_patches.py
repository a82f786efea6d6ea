"""A patch acts only in a thread that is tracing."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import pennylane as qml
import pytest

import ketjit
from support import qnode

# Prints each function or class of JAX and PennyLane that importing ketjit replaces, adds or edits.
CHANGES = """
import json, sys, jax, pennylane

def contents():
    modules = [m for n, m in sys.modules.items() if n.split(".")[0] in ("jax", "pennylane")]
    classes = {v for m in modules for v in vars(m).values() if isinstance(v, type)}
    return {owner: dict(vars(owner)) for owner in (*modules, *classes)}

before = contents()
import ketjit
print(json.dumps([
    f"{owner.__name__}.{name}"
    for owner, old in before.items()
    for name, value in vars(owner).items()
    if callable(value) and value is not old.get(name)
]))
"""


def test_importing_ketjit_changes_nothing_but_what_is_listed():
    queues = "add_active_queue", "remove_active_queue", "recording", "active_context"
    assert set(json.loads(subprocess.check_output([sys.executable, "-c", CHANGES]))) == {
        "jax.core.__getattr__",
        "DynamicJaxprTracer.__hash__",
        "QNode.__call__",
        "Pow.__init__",
        "FlipSign.__init__",
        "ForLoopCallable.__call__",
        "WhileLoopCallable.__call__",
        "Device.__init__",
        "Device.__new__",
        "tensor.block_until_ready",
        *(f"Tracker.{name}" for name in ("__init__", "__enter__", "__exit__")),
        *(f"QueuingManager.{name}" for name in queues),
    }


def finds_is_concrete():
    try:
        return jax.core.is_concrete(1.0)
    except AttributeError:
        return False


def refuses_a_lookup():
    try:
        jax.make_jaxpr(lambda x: x in {1, 2})(1)
    except ketjit.CompileError:
        return True
    return False


def compiles_a_qnode():
    return isinstance(qnode(1)(lambda: qml.probs())(), jax.Array)


@pytest.mark.parametrize("acts", [finds_is_concrete, refuses_a_lookup, compiles_a_qnode])
def test_a_patch_leaves_other_threads_alone(acts):
    if acts is finds_is_concrete and jax.__version_info__ < (0, 11):
        pytest.skip("this JAX has the name itself")

    def traced():
        with ThreadPoolExecutor(1) as other:
            return acts(), other.submit(acts).result()

    assert ketjit.qjit(traced)() == (True, False)
    assert not acts()


def test_templates_that_ask_jax_for_a_value_compile():
    bits = jax.numpy.array([1, 0])

    @qnode(2)
    def circuit(x):
        qml.BasisState(bits, [0, 1])
        qml.MottonenStatePreparation(jax.numpy.stack([jax.numpy.cos(x), jax.numpy.sin(x)]), 1)
        return qml.probs()

    assert ketjit.qjit(circuit)(jax.numpy.pi / 6) == pytest.approx([0, 0, 0.75, 0.25])
