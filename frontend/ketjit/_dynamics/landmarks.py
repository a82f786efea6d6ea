"""Finds the times at which a pulse may do something so short that samples of it would miss it.

A window opens where the time passes a bound, and a peak stands where `t - centre` changes its sign.
Such a test stays changed, so any two samples around the event show it. Only *ramps* are tested:
values that follow the time by sums, scalings and roundings.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.jaxpr_tools import is_inexact

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}
_CUT_RAMPS = {"max", "min", "rem"}  # Each is tested, and leaves a ramp.
_KEEP_RAMPS = set(
    "add add_any broadcast_in_dim ceil concatenate convert_element_type copy floor max min neg "
    "reshape round slice split squeeze stack stop_gradient sub transpose unstack".split()
)


class _Course(enum.IntEnum):
    STILL = 0
    RAMP = 1
    OTHER = 2


def landmark(jaxpr: core.Jaxpr, *args: jax.Array | np.ndarray) -> jax.Array:
    """An integer that changes where any such test does. The last argument is the time."""
    tests: list[jax.Array] = []
    _follow(jaxpr, args, [*[_Course.STILL] * (len(args) - 1), _Course.RAMP], tests)
    rng = np.random.default_rng(0)
    total = jnp.zeros((), np.int32)
    for test in tests:
        weights = rng.integers(1, 1 << 20, test.shape, np.int32)
        total += (test.astype(np.int32) * weights).sum(dtype=np.int32)
    return total


def _follow(
    jaxpr: core.Jaxpr,
    args: Sequence[jax.Array | np.ndarray],
    courses: Sequence[_Course],
    tests: list[jax.Array],
) -> list[tuple[jax.Array, _Course]]:
    found = dict(zip((*jaxpr.constvars, *jaxpr.invars), zip(args, courses)))

    def read(atom: core.Var | core.Literal) -> tuple[jax.Array, _Course]:
        return (atom.val, _Course.STILL) if isinstance(atom, core.Literal) else found[atom]

    for eqn in jaxpr.eqns:
        inputs, own = [read(x)[0] for x in eqn.invars], [read(x)[1] for x in eqn.invars]
        if name := _CALLS.get(eqn.primitive.name):
            inner, consts = eqn.params[name].jaxpr, eqn.params[name].consts
            own = [*[_Course.STILL] * len(consts), *own]
            found.update(zip(eqn.outvars, _follow(inner, [*consts, *inputs], own, tests)))
            continue
        outputs = jaxpr_tools.bind(eqn, inputs)
        course = _course_of(eqn.primitive.name, own)
        found.update((var, (value, course)) for var, value in zip(eqn.outvars, outputs))
        if _Course.RAMP in own and (course is _Course.OTHER or eqn.primitive.name in _CUT_RAMPS):
            tests += _tests_of(eqn.primitive.name, list(map(jnp.asarray, inputs)), own, outputs)
    return list(map(read, jaxpr.outvars))


def _course_of(name: str, inputs: Sequence[_Course]) -> _Course:
    if not any(inputs):
        return _Course.STILL
    if name == "select_n":
        return _Course.RAMP if max(inputs[1:]) is _Course.RAMP else _Course.OTHER
    is_scaling = (name in ("div", "rem") and not inputs[1]) or (name == "mul" and not all(inputs))
    return max(inputs) if is_scaling or name in _KEEP_RAMPS else _Course.OTHER


def _tests_of(
    name: str, inputs: list[jax.Array], courses: list[_Course], outputs: list[jax.Array]
) -> list[jax.Array]:
    """Those of an equation that takes a ramp, and bends or cuts it."""
    ramps = [x for x, course in zip(inputs, courses) if course is _Course.RAMP]
    if name in ("dynamic_slice", "gather"):
        last = max(inputs[0].shape, default=0)
        return [jnp.clip(x.astype(np.int32), 0, last) for x in ramps if not is_inexact(x)]
    if _Course.OTHER not in courses and not any(map(jnp.iscomplexobj, inputs)):
        if name == "rem" and not courses[1]:
            return [inputs[0] // inputs[1]]
        if name in ("max", "min"):
            return [inputs[0] > inputs[1]]
        if verdicts := [x for x in outputs if x.dtype == bool or name in ("scan", "while")]:
            return [x for x in verdicts if jnp.isdtype(x.dtype, ("bool", "integral"))]
    return [x.real > 0 for x in ramps]
