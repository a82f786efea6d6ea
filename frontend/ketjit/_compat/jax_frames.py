"""Which transform of JAX is calling a rule, which only the stack tells.

A wrong answer would silently repeat or change samples. So each question is first asked of a probe,
in programs for which the answer is known.
"""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable
from traceback import walk_stack
from typing import Any

import jax
import numpy as np
from jax._src import api, source_info_util
from jax._src.interpreters import batching, partial_eval
from jax.extend import core

from ketjit._compat import jax_internals

_VMAP, _AXIS_IN_VMAP, _LOCAL_OF_JACFWD = "vmap_f", "axis_data", "pushfwd"
# JAX 0.12 has no such functions, since it hoists nothing out of a `scan`.
_HOISTING = "_scan_known_hoisting", "_scan_partial_eval_custom"
_LINEARIZING = "linearize_from_jvp"


class UnsupportedJaxError(RuntimeError):
    def __init__(self, problem: str) -> None:
        super().__init__(
            f"With JAX {jax.__version__}, ketjit {problem}, so samples would be wrong. "
            "Upgrade ketjit, or install a version of JAX that its README lists."
        )


def is_axis_of_jacfwd(axis: batching.AxisData) -> bool:
    """Whether this is the axis of the `vmap` by which `jax.jacfwd` pushes all its tangents."""
    check_jacfwd()
    return _is_axis_of_jacfwd(axis)


def is_made_by_vmap(fn: object) -> bool:
    """What `jax.vmap` returns is a wrapper that filters tracebacks."""
    if not inspect.isfunction(fn) or not fn.__globals__.get("__name__", "").startswith("jax."):
        return False
    held = fn, *(cell.cell_contents for cell in fn.__closure__ or ())
    return any(inspect.isfunction(x) and x.__code__.co_name == _VMAP for x in held)


def keep_inside_loops(primitive: core.Primitive) -> None:
    """Stops the derivative of a `scan` from hoisting a primitive that has no operands."""

    def rule(trace: partial_eval.JaxprTrace, **params: Any) -> jax.Array:
        check_hoisting()
        return _evaluate_partially(primitive, trace, **params)

    partial_eval.custom_partial_eval_rules[primitive] = rule


def _is_axis_of_jacfwd(axis: batching.AxisData) -> bool:
    frames = (f for f, _ in walk_stack(None) if f.f_globals.get("__name__") == api.__name__)
    for frame, caller in itertools.pairwise(frames):
        if frame.f_code.co_name == _VMAP and frame.f_locals.get(_AXIS_IN_VMAP) is axis:
            return _LOCAL_OF_JACFWD in caller.f_code.co_varnames
    return False


def _evaluate_partially(
    primitive: core.Primitive, trace: partial_eval.JaxprTrace, **params: Any
) -> jax.Array:
    # Hoisting is partial evaluation, but so is linearization, which needs the value known.
    callers = (frame.f_code.co_name for frame, _ in walk_stack(None))
    if next((name for name in callers if name in (*_HOISTING, _LINEARIZING)), "") not in _HOISTING:
        return trace.default_process_primitive(primitive, (), params)
    aval, effects = primitive.abstract_eval(**params)
    tracer = partial_eval.JaxprTracer(trace, partial_eval.PartialVal.unknown(aval), None)
    tracer.recipe = partial_eval.new_eqn_recipe(
        trace, [], [tracer], primitive, params, effects, source_info_util.current()
    )
    return tracer


class _Probing(core.Effect):
    pass


jax_internals.allow_everywhere(_Probing)
_PAIR = jax.ShapeDtypeStruct((2,), np.float32)


def _new_probe() -> core.Primitive:
    """Like the draw of a key, it has an effect and no operands."""
    probe = core.Primitive("ketjit_probe")
    probe.def_effectful_abstract_eval(lambda: (jax.core.ShapedArray((), np.float32), {_Probing()}))
    return probe


def _trace_apart(fn: Callable[[jax.Array], jax.Array]) -> core.Jaxpr:
    """Traces a function of two numbers, outside whatever the caller is tracing."""
    with jax.core.eval_context(), jax.disable_jit(False), jax_internals.unchecked_varying():
        return jax.make_jaxpr(fn)(_PAIR).jaxpr


@functools.cache
def check_jacfwd() -> None:
    probe, answers = _new_probe(), []

    def batch(axis: batching.AxisData, *_: object) -> tuple[jax.Array, None]:
        answers.append(_is_axis_of_jacfwd(axis))
        return probe.bind(), None

    batching.fancy_primitive_batchers[probe] = batch
    _trace_apart(jax.vmap(jax.jacfwd(lambda x: jax.vmap(lambda _: probe.bind())(x[None]) * x)))
    if answers != [False, True, False]:
        raise UnsupportedJaxError("cannot tell jax.jacfwd from jax.vmap")


@functools.cache
def check_hoisting() -> None:
    probe = _new_probe()
    partial_eval.custom_partial_eval_rules[probe] = functools.partial(_evaluate_partially, probe)

    def loop(xs: jax.Array) -> jax.Array:
        return jax.lax.scan(lambda _, x: (None, x * probe.bind()), None, xs)[1]

    def is_hoisted(jaxpr: core.Jaxpr) -> bool:
        eqns = [eqn for eqn in jaxpr.eqns if eqn.primitive is not core.primitives.scan_p]
        inner = (inner for eqn in eqns for inner in core.jaxprs_in_params(eqn.params))
        return any(eqn.primitive is probe for eqn in eqns) or any(map(is_hoisted, inner))

    def linearized(xs: jax.Array) -> jax.Array:
        return jax.linearize(lambda xs: jax.checkpoint(loop)(loop(xs)), xs)[0]

    if is_hoisted(_trace_apart(linearized)):
        raise UnsupportedJaxError("cannot keep random keys inside the derivative of a scan")
