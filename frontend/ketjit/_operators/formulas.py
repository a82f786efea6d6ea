"""Guards the formulas that ketjit takes as they are, from PennyLane or from a user's operator.

A decomposition may take the root of 0, or the angle of 0. JAX then gives NaN, or a 0 that means
nothing. So the equations of a formula are searched for functions with singular points, and a
derivative at such a point is an error that names the operator.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import pennylane as qml
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.errors import located
from ketjit._base.jaxpr_tools import is_inexact, is_traced
from ketjit._capture import copies, subclasses
from ketjit._capture.builder import Builder
from ketjit._compat import jax_internals
from ketjit._primitives import guards

_Result = TypeVar("_Result")
_WITHOUT_SLOPE = {"stop_gradient", "floor", "ceil", "round", "sign"}


def _has_close_pair(values: Any, tolerance: float) -> Any:
    gaps = abs(values[..., :, None] - values[..., None, :])
    return (gaps <= tolerance**0.5) & ~jnp.eye(values.shape[-1], dtype=bool)


# Each takes the inputs, the outputs, and how near to the singular point counts as on it.
_TESTS: dict[str, Callable[[Sequence[Any], Sequence[Any], float], Any]] = {
    "sqrt": lambda x, y, near: abs(x[0]) <= near,
    "rsqrt": lambda x, y, near: x[0] == 0,
    "log": lambda x, y, near: x[0] == 0,
    "div": lambda x, y, near: x[1] == 0,
    "pow": lambda x, y, near: (x[0] == 0) & (x[1].real < 1) & (x[1] != 0),
    "acos": lambda x, y, near: abs(abs(x[0]) - 1) <= near,
    "asin": lambda x, y, near: abs(abs(x[0]) - 1) <= near,
    "atan2": lambda x, y, near: x[0] ** 2 + x[1] ** 2 <= near,
    "eigh": lambda x, y, near: _has_close_pair(y[1], near),
    "eig": lambda x, y, near: _has_close_pair(y[0], near),
    "svd": lambda x, y, near: _has_close_pair(y[0], near) & (len(y) > 1),
    # A user's formula may well be smooth around its absolute values, as abs(x) ** 2 is.
    "abs": lambda x, y, near: abs(x[0]) < near,
}


def _live(outputs: Iterable[Any], eqns: Sequence[Any], name: Callable[[Any], Any]) -> list[Any]:
    """The equations through which a derivative of the outputs passes."""
    needed, found = set(map(id, outputs)), []
    for eqn in reversed(eqns):
        used = any(id(var) in needed and is_inexact(var.aval) for var in eqn.outvars)
        if used and eqn.primitive.name not in _WITHOUT_SLOPE:
            needed.update(id(name(atom)) for atom in eqn.invars)
            found.append(eqn)
    return found[::-1]


def _inner(eqn: Any) -> Sequence[core.ClosedJaxpr]:
    name = eqn.primitive.name
    return [eqn.params["jaxpr"]] if name == "jit" else eqn.params.get("branches", ())


def _live_in(jaxpr: core.Jaxpr) -> list[Any]:
    return _live(jaxpr.outvars, jaxpr.eqns, lambda atom: atom)


def _is_risky(eqn: Any) -> bool:
    if eqn.primitive.name == "div":
        divisor = eqn.invars[1]
        return not isinstance(divisor.val if is_traced(divisor) else divisor, core.Literal)
    return eqn.primitive.name in _TESTS or any(
        _is_risky(inner) for closed in _inner(eqn) for inner in _live_in(closed.jaxpr)
    )


def _is_singular(eqn: Any, inputs: Sequence[Any], near: float) -> Any:
    def within(closed: core.ClosedJaxpr, *args: Any) -> Any:
        jaxpr = jaxpr_tools.silence(closed.jaxpr)
        values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*closed.consts, *args)))
        risky, flag = set(map(id, filter(_is_risky, _live_in(jaxpr)))), jnp.asarray(False)
        for inner in jaxpr.eqns:
            given = [x.val if isinstance(x, core.Literal) else values[x] for x in inner.invars]
            values.update(zip(inner.outvars, jaxpr_tools.bind(inner, given)))
            if id(inner) in risky:
                flag |= _is_singular(inner, given, near)
        return flag

    cases = [functools.partial(within, closed) for closed in _inner(eqn)]
    if eqn.primitive.name == "jit":
        return cases[0](*inputs)
    if cases:
        return jax.lax.switch(inputs[0], cases, *inputs[1:])
    inputs = list(map(jnp.asarray, inputs))
    return jnp.any(_TESTS[eqn.primitive.name](inputs, jaxpr_tools.bind(eqn, inputs), near))


def traced_parameters(tree: Any) -> list[Any]:
    """The traced floats of arrays, operators and tapes, in any nesting of lists."""
    if isinstance(tree, list | tuple):
        return [x for item in tree for x in traced_parameters(item)]
    if is_traced(tree):
        return [tree] if is_inexact(tree) else []
    if isinstance(tree, qml.operation.Operator):
        return traced_parameters(copies.parameters_of(tree))
    inner = getattr(tree, "circuit", None)
    return traced_parameters(inner) if isinstance(inner, list | tuple) else []


@dataclass
class Formula:
    """The equations that some code traced, if they have singular points."""

    risky: list[Any]
    outputs: list[Any]

    def guards(self, inputs: Sequence[Any], subject: str, site: str, strict: bool) -> Any:
        """A number for a circuit to take, so that its checks are part of the program.

        `strict` is for PennyLane's formulas. They hide singular points behind `where` and `abs`,
        and lose their precision near them.
        """
        message = (
            f"the formula of {subject} is singular at these parameters, so the derivative cannot "
            "be taken here. Move them a little, or use gates whose angles are the parameters."
        )
        total = jnp.zeros(())
        for eqn in self.risky:
            floats = traced_parameters(eqn.invars)
            near = strict * 4096 * max(float(jnp.finfo(x.dtype).eps) for x in floats)
            singular = _is_singular(eqn, jax.lax.stop_gradient(eqn.invars), near)
            link = sum(x.real.sum() for x in floats)
            total += guards.refuse_derivative(link, singular, located(message, site))
        fault = _are_finite(inputs) & ~_are_finite(self.outputs)
        message = f"the formula of {subject} has no value at these parameters."
        return guards.refuse(total, fault, located(message, site))


def _are_finite(arrays: Sequence[Any]) -> Any:
    parts = [jax.lax.stop_gradient(x).ravel() for x in arrays]
    return jnp.isfinite(jnp.concatenate([jnp.zeros(0), *parts])).all()


def record(compute: Callable[[], _Result]) -> tuple[_Result, Formula | None]:
    eqns = jax_internals.equations_so_far()
    start = len(eqns)
    result = compute()
    new = eqns[start:]
    if not any(map(_is_risky, new)):
        return result, None
    outputs = list({id(x): x for x in traced_parameters(result)}.values())
    # A parameter that the code only passes on may be of an enclosing trace, and have no variable.
    variables = [getattr(x, "val", None) for x in outputs]
    risky = list(filter(_is_risky, _live(variables, new, lambda x: x.val)))
    return result, Formula(risky, outputs) if risky else None


def checked(compute: Callable[[], _Result], op: Any, builder: Builder) -> _Result:
    """The operator's matrix or decomposition, with guards in the circuit if it needs any."""
    result, formula = record(compute)
    if formula and (inputs := traced_parameters(op)):
        strict = subclasses.library_class(op) is type(op)
        builder.keep(formula.guards(inputs, op.name, builder.site, strict))
    return result


def check_origins(op: Any, builder: Builder) -> None:
    """Guards the user's code that computed the parameters, such as the root of a probability.

    Its infinite slope would meet the zero slope of the operator, and give NaN.
    """
    pending, seen, risky = traced_parameters(op), set(), []
    while pending:
        value = pending.pop()
        eqn = getattr(value, "parent", None)
        if eqn is None and isinstance(value, jax_internals.Tracer):
            own = [jax_internals.trace_of(value)]
            pending += traced_parameters(list(jax_internals.sources_outside(value, own)))
        elif eqn and id(eqn) not in seen and eqn.primitive.name not in _WITHOUT_SLOPE:
            seen.add(id(eqn))
            pending += traced_parameters(eqn.in_tracers)
            risky += [eqn] if _is_risky(eqn) else []
    if risky:
        subject = f"the matrices of {op.name}"
        builder.keep(Formula(risky, []).guards([], subject, builder.site, strict=False))
