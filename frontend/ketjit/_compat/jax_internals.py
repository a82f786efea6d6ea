"""The private names of JAX that ketjit uses, and the differences between its versions."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from traceback import walk_stack
from typing import Any, NamedTuple, TypeVar

import jax
from jax._src import (
    api_util,
    array,
    callback,
    config,
    core,
    dispatch,
    effects,
    linear_util,
    source_info_util,
    util,
)
from jax._src.interpreters import ad, mlir, partial_eval
from jax._src.lib import xla_client
from jax.extend.core import ClosedJaxpr, JaxprEqn, Primitive
from jaxlib.mlir import ir

_T = TypeVar("_T")
_Class = TypeVar("_Class", bound=type)

Tracer: Any = partial_eval.DynamicJaxprTracer
Array = array.ArrayImpl
NamedAxisEffect = core.NamedAxisEffect
convert_constvars_jaxpr = partial_eval.convert_constvars_jaxpr
dce_jaxpr = partial_eval.dce_jaxpr
user_context = source_info_util.user_context


def forget_failed_runs() -> None:
    """JAX keeps the last run with effects, and would raise its fault again at exit."""
    try:
        jax.effects_barrier()
    except jax.errors.JaxRuntimeError:
        dispatch.runtime_tokens.clear()


def inside_callback() -> bool:
    """Whether a compiled program is waiting for this thread to return from a callback."""
    return any(f.f_globals.get("__name__") == callback.__name__ for f, _ in walk_stack(None))


def cache_weakly(cls: _Class) -> _Class:
    """Keeps JAX's caches from holding on to the parameters of primitives that have this class."""
    util.weakref_cache_key_types.add(cls)
    return cls


def trace_to_jaxpr(fn: Callable[..., Sequence[Any]], avals: Sequence[Any]) -> tuple[Any, list[Any]]:
    info = api_util.debug_info("ketjit", fn, tuple(avals), {}).with_unknown_names()
    wrapped = linear_util.wrap_init(fn, debug_info=info)
    jaxpr, _, consts = partial_eval.trace_to_jaxpr_dynamic(wrapped, list(avals))
    return jaxpr, consts


class Linearization(NamedTuple):
    """`linear` takes the residuals and then the tangents. `nonzero` is about its outputs."""

    results: Sequence[Any]
    nonzero: Sequence[bool]
    residuals: Any
    linear: Callable[..., Sequence[Any]]


def define_linearization(primitive: Primitive, rule: Callable[..., Linearization | None]) -> None:
    """`rule(nonzero, *args, **params)` returns None where the JVP rule is to serve."""
    # From JAX 0.11 a rule has a second kind of residuals, which it returns and is given back.
    two_kinds = "structured_residuals" in inspect.get_annotations(ad.LinearizeTrace)

    def adapted(is_vjp: bool, nonzero: Sequence[bool], *args: Any, **params: Any) -> Any:
        found = rule(nonzero, *args, **params)
        if found is None:
            return ad.fallback_linearize_rule(primitive, is_vjp, nonzero, *args, **params)
        if not two_kinds:
            return found
        return *found[:3], None, lambda residuals, _, *dots: found.linear(residuals, *dots)

    ad.primitive_linearizations[primitive] = adapted


def split_scan_operands(eqn: JaxprEqn, operands: Sequence[_T]) -> list[list[_T]]:
    """The constants, the carry, and the arrays that a `scan` walks along."""
    if "ft_in" in eqn.params:  # From JAX 0.11.
        return [list(part) for part in eqn.params["ft_in"].update(operands).unpack()]
    return util.split_list(operands, [eqn.params["num_consts"], eqn.params["num_carry"]])


def varying_is_checked() -> bool:
    """Whether this is inside a `shard_map` with `check_vma`."""
    return bool(config._check_vma.value and jax.sharding.get_abstract_mesh().manual_axes)


def unchecked_varying() -> contextlib.AbstractContextManager[Any]:
    return config._check_vma(False) if varying_is_checked() else contextlib.nullcontext()


def varying_axes(values: Iterable[Any]) -> frozenset[Any]:
    return frozenset().union(*(jax.typeof(x).mat.varying for x in values))


def with_varying(aval: Any, axes: Iterable[Any]) -> Any:
    if axes and aval.sharding.mesh.empty:
        aval = aval.update(sharding=aval.sharding.update(mesh=jax.sharding.get_abstract_mesh()))
    return aval.update(manual_axis_type=aval.mat.update(varying=frozenset(axes)))


def vary(value: Any, axes: frozenset[Any]) -> Any:
    """The value, typed as varying over these axes too."""
    return core.pvary(value, tuple(axes - varying_axes([value]))) if varying_is_checked() else value


def vary_like(value: Any, aval: Any) -> Any:
    return vary(value, aval.mat.varying)


def retype(tracer: Any, cls: Any) -> Any:
    """The same traced value, as an instance of a subclass of `Tracer`."""
    return cls(tracer._trace, tracer.aval, tracer.val, tracer._line_info, tracer.parent)


def before_casts(value: Any) -> Any:
    """The value in tracing of which this one is a copy with another dtype."""
    while (eqn := getattr(value, "parent", None)) and eqn.primitive.name == "convert_element_type":
        (value,) = eqn.in_tracers
    return value


def quotient_of(value: Any) -> tuple[Any, Any] | None:
    """The numerator and the denominator, if this value in tracing is a quotient."""

    def operands(tracer: Any, name: str) -> Sequence[Any]:
        eqn = getattr(tracer, "parent", None)
        return eqn.in_tracers if eqn is not None and eqn.primitive.name == name else ()

    if found := operands(value, "div"):
        return found[0], found[1]
    # JAX 0.12 divides each part of a complex number by a real one.
    parts = operands(value, "complex")
    found = operands(parts[0], "div") if parts else ()
    whole = operands(found[0], "real") if found else ()
    return (whole[0], found[1]) if whole else None


def upstream_params(values: Sequence[Any], primitive: Any) -> Iterator[dict[str, Any]]:
    """The parameters of each equation of this primitive on which values in tracing depend."""
    pending, seen = list(values), set()
    while pending:
        eqn = getattr(pending.pop(), "parent", None)
        if eqn is not None and id(eqn) not in seen:
            seen.add(id(eqn))
            pending += eqn.in_tracers
            if eqn.primitive is primitive:
                yield eqn.params


def current_trace() -> Any:
    return core.trace_ctx.trace


def is_inside_a_trace() -> bool:
    return not isinstance(core.trace_ctx.trace, core.EvalTrace)


def trace_of(value: Any) -> Any:
    return value._trace


def is_below(tracer: Any) -> bool:
    """Whether a loop, a batch or a call has begun since the value was traced. Derivatives aside."""
    trace = current_trace()
    while isinstance(trace, ad.JVPTrace | ad.LinearizeTrace) and trace is not tracer._trace:
        trace = trace.parent_trace
    return trace is not tracer._trace


def equations_so_far() -> list[Any]:
    """The list to which the jaxpr that is being traced adds its equations."""
    return current_trace().frame.tracing_eqns


def _closed_over(tracer: Any) -> Any:
    """What the tracer stands for, if it is a constant of its jaxpr."""
    if isinstance(tracer.val, core.Literal):
        return tracer.val.val
    return tracer._trace.frame.constvar_to_val.get(tracer.val)


def constant_of(value: Any) -> Any:
    """The array of which a value in tracing is only a name, or None."""
    while isinstance(value, Tracer):
        value = _closed_over(value)
    return None if isinstance(value, core.Tracer) else value


def computed_now(value: Any, apply: Callable[[Any, list[Any]], Sequence[Any]]) -> Any:
    """The array for a value in tracing that plain JAX computes from constants, or None."""
    recipes: dict[int, _Recipe] = {}
    order: list[int] = []  # Each tracer comes after those that it needs.
    pending = [(value, False)]
    while pending:
        item, is_ready = pending.pop()
        if is_ready:
            order.append(id(item))
        elif isinstance(item, core.Tracer) and id(item) not in recipes:
            if not isinstance(item, Tracer) or (recipe := _recipe_of(item, apply)) is None:
                return None
            recipes[id(item)] = recipe
            pending += [(item, True), *((x, False) for x in recipe.inputs)]
    found: dict[int, Any] = {}
    with jax.ensure_compile_time_eval():
        for key in order:
            found[key] = recipes[key].make(*(found.get(id(x), x) for x in recipes[key].inputs))
    return found.get(id(value), value)


class _Recipe(NamedTuple):
    make: Callable[..., Any]
    inputs: Sequence[Any]


def _recipe_of(tracer: Any, apply: Callable[[Any, list[Any]], Sequence[Any]]) -> _Recipe | None:
    if (eqn := tracer.parent) is None:
        return None if (outer := _closed_over(tracer)) is None else _Recipe(lambda x: x, [outer])
    if eqn.effects or eqn.primitive.name == "ketjit":
        return None

    def make(*inputs: Any) -> Any:
        return apply(eqn, list(inputs))[eqn.outvars.index(tracer.val)]

    if len(eqn.outvars) == 1:
        return _Recipe(make, eqn.in_tracers)
    # One result of a scan or a call may need only some of its inputs.
    whole = jax.make_jaxpr(make)(*eqn.in_tracers)
    jaxpr, used = partial_eval.dce_jaxpr(whole.jaxpr, [True])
    inputs = [x for x, is_used in zip(eqn.in_tracers, used) if is_used]
    return _Recipe(lambda *x: core.eval_jaxpr(jaxpr, whole.consts, *x)[0], inputs)


def sources_outside(value: Any, traces: Sequence[Any]) -> Iterator[Any]:
    """The floats outside these traces on which a value depends, and None for an argument of one."""
    pending, seen = [value], set()
    while pending:
        tracer = pending.pop()
        if not isinstance(tracer, core.Tracer) or id(tracer) in seen:
            continue
        seen.add(id(tracer))
        if not jax.dtypes.issubdtype(tracer.dtype, jax.numpy.inexact):
            continue
        if tracer._trace not in traces:
            yield tracer
        elif tracer.parent is not None:
            pending += tracer.parent.in_tracers
        elif (outer := _closed_over(tracer)) is None:
            yield None
        else:
            pending.append(outer)


def allow_everywhere(effect: type) -> None:
    effects.lowerable_effects.add_type(effect)
    effects.control_flow_allowed_effects.add_type(effect)
    effects.custom_derivatives_allowed_effects.add_type(effect)
    effects.remat_allowed_effects.add_type(effect)


def with_module(ctx: Any, module: Any) -> Any:
    """A lowering context that writes into another module."""
    inner = dataclasses.replace(
        ctx.module_context,
        module=module,
        ip=ir.InsertionPoint(module.body),
        symbol_table=ir.SymbolTable(module.operation),
        lowering_cache={},
        cached_primitive_lowerings={},
    )
    return ctx.replace(module_context=inner)


def ordered(found: Iterable[Any]) -> list[Any]:
    return list(effects.ordered_effects.filter_in(found))


def lower_equation(ctx: Any, eqn: Any, inputs: Sequence[Any], tokens: dict[Any, Any]) -> Any:
    """The results. `tokens` has one for each ordered effect, which the equation's own replace."""
    variables = [core.Var(atom.aval) for atom in eqn.invars]
    outputs = [core.Var(var.aval) for var in eqn.outvars]
    info = core.DebugInfo("ketjit", "circuit", None, None)
    renamed = [eqn.replace(invars=variables, outvars=outputs)]
    jaxpr, consts = core.Jaxpr((), variables, outputs, renamed, eqn.effects, info), []
    # Newer versions of JAX keep some functions, such as `searchsorted`, whole until this step.
    if eqn.primitive.is_high(*(x.aval for x in variables), **eqn.params):
        closed = partial_eval.lower_jaxpr2(ClosedJaxpr(jaxpr, ()))
        jaxpr = closed.jaxpr
        consts = [mlir.ir_constant(x, aval=v.aval) for v, x in zip(jaxpr.constvars, closed.consts)]
    results, after = mlir.jaxpr_subcomp(
        ctx.module_context,
        jaxpr,
        ctx.name_stack,
        mlir.TokenSet(tokens),
        consts,
        *inputs,
        dim_var_values=(),
        const_lowering={},
        outer_traceback=xla_client.Traceback(),
    )
    tokens.update(after.items())
    return results


def lower_with_rules(traced: Any, rules: Any) -> Any:
    """The module of a traced function, with other lowering rules for some primitives."""
    parameters = mlir.LoweringParameters(override_lowering_rules=rules)
    return traced.lower(_private_parameters=parameters).compiler_ir()
