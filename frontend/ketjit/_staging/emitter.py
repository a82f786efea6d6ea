"""Writes a recorded circuit as a function of the `quantum` dialect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jax.extend import core
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import builtin, func, scf, stablehlo

from ketjit._base import jaxpr_tools
from ketjit._compat import jax_internals
from ketjit._staging.interpreter import RECORDING, record_p
from ketjit._staging.nodes import Table
from ketjit_mlir.dialects.base import state_type
from ketjit_mlir.dialects.quantum import Bind
from ketjit_mlir.programs.writing import Writer


def emit_table(
    table: Table, bind: Bind, state: ir.Value, banks: Sequence[ir.Value]
) -> list[ir.Value]:
    """The state, and the outcome if it measures."""
    values = table.constants
    if len(values) > 1 and (values == values[0]).all():
        # XLA would fill a uniform constant at run time, with a kernel that it has to compile.
        values = np.append(values, float(not values[0]))
    constants = stablehlo.constant(ir.DenseElementsAttr.get(values[None]))
    writer = Writer()
    state = writer.write(table.items, bind.build([state, constants, *banks], [state_type()]).result)
    return [state] if writer.outcome is None else [state, writer.outcome]


def function(name: str, inputs: Sequence[ir.Type], results: Sequence[ir.Type]) -> Any:
    op = func.FuncOp(name, (list(inputs), list(results)), visibility="private")
    op.add_entry_block()
    return op


class Emitter:
    """Lowers a jaxpr. JAX lowers every equation through which the state does not pass."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._tokens: dict[Any, ir.Value] = {}  # They keep prints in order, through loops too.

    def function_body(
        self, closed: core.ClosedJaxpr, args: Sequence[ir.Value], active: Sequence[bool] = ()
    ) -> None:
        """`active` tells which arguments have a derivative."""
        self._tokens = {
            effect: stablehlo.create_token() for effect in jax_internals.ordered(closed.effects)
        }
        func.return_(self._emit(closed, args, active))

    def _take_tokens(self, values: Sequence[ir.Value]) -> list[ir.Value]:
        """Makes the last of these values the tokens, and returns the others."""
        count = len(values) - len(self._tokens)
        self._tokens = dict(zip(self._tokens, list(values)[count:]))
        return list(values)[:count]

    def types(self, avals: Iterable[Any]) -> list[ir.Type]:
        return [mlir.aval_to_ir_type(self._ctx.module_context, aval) for aval in avals]

    def _emit(
        self, closed: core.ClosedJaxpr, args: Sequence[ir.Value], active: Sequence[bool] = ()
    ) -> list[ir.Value]:
        jaxpr = closed.jaxpr
        env = dict(zip(jaxpr.invars, args))
        for var, value in zip(jaxpr.constvars, closed.consts):
            env[var] = mlir.ir_constant(value, aval=var.aval)
        live = {var for var, flag in zip(jaxpr.invars, active) if flag}

        def read(atom: Any) -> ir.Value:
            if isinstance(atom, core.Literal):
                return mlir.ir_constant(atom.val, aval=atom.aval)
            return env[atom]

        for eqn in jaxpr.eqns:
            inputs = list(map(read, eqn.invars))
            flags = [isinstance(atom, core.Var) and atom in live for atom in eqn.invars]
            if RECORDING not in eqn.effects:
                outputs = jax_internals.lower_equation(self._ctx, eqn, inputs, self._tokens)
            elif eqn.primitive is record_p:
                outputs = self._record(eqn, inputs, flags)
            elif eqn.primitive.name == "while":
                outputs = self._loop(eqn, inputs, flags)
            else:
                outputs = self._branch(eqn.params["branches"], 0, inputs, flags[1:])
            env.update(zip(eqn.outvars, outputs))
            jaxpr_tools.spread_activity([eqn], live)
        return list(map(read, jaxpr.outvars))

    def _record(self, eqn: core.JaxprEqn, inputs: list[ir.Value], active: list[bool]) -> Any:
        count = eqn.params["banks"]
        bind = Bind(count, tuple(k for k in range(1, count + 1) if active[k]))
        return emit_table(eqn.params["table"], bind, inputs[0], inputs[1:])

    def _loop(self, eqn: core.JaxprEqn, inputs: list[ir.Value], active: list[bool]) -> Any:
        test, body = eqn.params["cond_jaxpr"], eqn.params["body_jaxpr"]
        first = eqn.params["cond_nconsts"]
        start = first + eqn.params["body_nconsts"]
        carry = [*inputs[start:], *self._tokens.values()]
        types = [value.type for value in carry]
        loop = scf.WhileOp(types, carry)
        before, after = (region.blocks.append(*types) for region in loop.regions)
        with ir.InsertionPoint(before):
            (predicate,) = self._emit(test, [*inputs[:first], *self._take_tokens(before.arguments)])
            scf.condition(_as_bit(predicate), list(before.arguments))
        with ir.InsertionPoint(after):
            flags = jaxpr_tools.active_carry(body.jaxpr, active[first:])
            args = [*inputs[first:start], *self._take_tokens(after.arguments)]
            scf.yield_([*self._emit(body, args, flags), *self._tokens.values()])
        return self._take_tokens(loop.results)

    def _branch(self, cases: Any, number: int, inputs: list[ir.Value], active: list[bool]) -> Any:
        if number == len(cases) - 1:
            return self._emit(cases[number], inputs[1:], active)
        constant = mlir.ir_constant(np.int32(number))
        chosen = stablehlo.compare(inputs[0], constant, stablehlo.ComparisonDirectionAttr.get("EQ"))
        tokens = list(self._tokens.values())
        types = [state_type(), *self.types(cases[0].out_avals[1:]), *(t.type for t in tokens)]
        choice = scf.IfOp(_as_bit(chosen), types, has_else=True)
        with ir.InsertionPoint(choice.then_block):
            scf.yield_([*self._emit(cases[number], inputs[1:], active), *self._tokens.values()])
        self._take_tokens(tokens)
        with ir.InsertionPoint(choice.else_block):
            scf.yield_([*self._branch(cases, number + 1, inputs, active), *self._tokens.values()])
        return self._take_tokens(choice.results)


def _as_bit(predicate: ir.Value) -> ir.Value:
    return builtin.UnrealizedConversionCastOp([ir.IntegerType.get_signless(1)], [predicate]).result
