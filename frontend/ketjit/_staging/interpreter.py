"""Walks a circuit of run-time shape as JAX code: once to record it, once to replay it."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core
from jax.interpreters import ad, mlir

from ketjit._base import jaxpr_tools
from ketjit._compat import jax_internals
from ketjit._primitives import unbounded_loops
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Branch, Loop, Node, Program, Stretch, Table
from ketjit._staging.packing import pack


class Interpreter(abc.ABC):
    """Threads a list of arrays, the state, through the steps."""

    def __init__(self, silent: bool) -> None:
        self._silent = silent

    @abc.abstractmethod
    def stretch(self, state: list[Any], table: Table, banks: list[Any], measures: bool) -> Any:
        """The next state, and the outcome."""

    @abc.abstractmethod
    def repeat(
        self, test: Any, body: Any, carry: list[Any], trips: int | None
    ) -> Sequence[Any]: ...

    def run(
        self, evaluator: Evaluator, steps: Sequence[Node], effects: Sequence[int], state: list[Any]
    ) -> list[Any]:
        """`effects` are the positions of the equations that run for their effect alone."""
        program = evaluator.program
        pending = [] if self._silent else list(reversed(effects))

        def catch_up(place: int) -> None:
            while pending and pending[-1] < place:
                evaluator.run(program.jaxpr.eqns[pending.pop()])

        for step in steps:
            if isinstance(step, Stretch):
                table, banks = pack(evaluator, step)
                state, bit = self.stretch(state, table, banks, step.outcome is not None)
                if step.outcome:
                    evaluator.define(step.outcome, [bit != 0])
                continue
            catch_up(program.places[step])
            inputs = evaluator.inputs(step)
            if isinstance(step, Loop):
                outputs = self._loop(step, inputs, state)
            else:
                assert isinstance(step, Branch)
                outputs = self._branch(step, inputs, state)
            evaluator.define(step, outputs[len(state) :])
            state = list(outputs[: len(state)])
        catch_up(len(program.jaxpr.eqns))
        return state

    def _call(self, program: Program, args: Sequence[Any], state: Sequence[Any]) -> list[Any]:
        evaluator = Evaluator.called(program, args)
        effects = [place for place, eqn in enumerate(program.jaxpr.eqns) if eqn.effects]
        state = self.run(evaluator, program.steps, effects, list(state))
        return [*state, *map(evaluator.value, program.jaxpr.outvars)]

    def _loop(self, loop: Loop, inputs: list[Any], state: list[Any]) -> Sequence[Any]:
        jaxpr, count = loop.body.jaxpr, len(state)
        first, start = len(inputs) - len(jaxpr.invars), len(inputs) - len(jaxpr.outvars)
        return self.repeat(
            lambda *c: jaxpr_tools.call(loop.test, *inputs[:first], *c[count:])[0],
            lambda *c: self._call(loop.body, [*inputs[first:start], *c[count:]], c[:count]),
            [*state, *inputs[start:]],
            loop.trips,
        )

    def _branch(self, branch: Branch, inputs: list[Any], state: list[Any]) -> Sequence[Any]:
        rest = iter(inputs[1:])
        cases = [
            functools.partial(self._call, case, [next(rest) for _ in case.jaxpr.invars])
            for case in branch.cases
        ]
        return lax.switch(inputs[0], cases, state)


class _Recording(core.Effect):
    """Marks the equations through which the quantum state passes."""


RECORDING = _Recording()
jax_internals.allow_everywhere(_Recording)

# (state, banks..., their tangents...) -> (state, bit). A float stands in for the quantum state,
# and has a tangent in every direction, so that the JVP rule adds components to every stretch.
record_p = core.Primitive("ketjit_record")
record_p.multiple_results = True
record_p.def_effectful_abstract_eval(
    lambda state, *banks, **_: ([state, jax.core.ShapedArray((), np.int64)], {RECORDING})
)


def _record_jvp(primals: Sequence[Any], tangents: Sequence[Any], **params: Any) -> Any:
    components = [np.zeros((1, 0)) if type(t) is ad.Zero else t for t in tangents[1:]]
    state, bit = record_p.bind(*primals, *components, **params)
    return [state, bit], [tangents[0], ad.Zero(jax.typeof(bit).to_tangent_aval())]


ad.primitive_jvps[record_p] = _record_jvp


def widen(bank: Any) -> Any:
    """A bank in the runtime's types, which hold also where JAX's 64-bit mode is off."""
    return bank.astype(np.float64 if jaxpr_tools.is_inexact(bank) else np.int64)


class Recorder(Interpreter):
    """Hands each stretch to the runtime."""

    def stretch(self, state: list[Any], table: Table, banks: list[Any], measures: bool) -> Any:
        rows = [widen(bank)[None] for bank in banks]
        after, bit = record_p.bind(*state, *rows, table=table, banks=len(banks))
        return [after], bit

    def repeat(self, test: Any, body: Any, carry: list[Any], trips: int | None) -> Sequence[Any]:
        return lax.while_loop(lambda c: test(*c), lambda c: body(*c), carry)


# (handle, offset, dial) -> gradients. The dial is a float whose tangent is 1 in the direction of a
# second derivative, in which the runtime's gradients change too.
_gradient_p = core.Primitive("ketjit_gradient")
_gradient_p.def_abstract_eval(lambda *_, size, component: jax.core.ShapedArray((size,), np.float64))


def _read(name: str, aval: Any, *operands: Any, **attributes: Any) -> Any:
    return jax.ffi.ffi_call(name, aval)(*operands, **attributes)


def _read_gradient(handle: Any, offset: Any, dial: Any, *, size: int, component: int) -> Any:
    aval = jax.ShapeDtypeStruct((size,), np.float64)
    return _read("ketjit_gradient", aval, handle, offset, component=np.int64(component))


def _gradient_jvp(tangent: Any, *operands: Any, size: int, component: int) -> Any:
    assert component == 0, "the runtime carries one direction beside a cotangent"
    return tangent * _gradient_p.bind(*operands, size=size, component=1)


mlir.register_lowering(_gradient_p, mlir.lower_fun(_read_gradient, multiple_results=False))
ad.defjvp(_gradient_p, None, None, _gradient_jvp)


class Replayer(Interpreter):
    """Adds up each parameter times the runtime's gradient for it, with the recorded outcomes.

    The gradient of that total is the pullback to the circuit's arguments. The state is the total,
    the number of reals so far, and the number of measurements so far.
    """

    def __init__(self, handle: Any, dial: Any) -> None:
        super().__init__(silent=True)
        self._handle, self._dial = handle, dial

    def stretch(self, state: list[Any], table: Table, banks: list[Any], measures: bool) -> Any:
        total, offset, index = state
        if reals := [bank for bank in banks if jaxpr_tools.is_inexact(bank) and bank.size]:
            # One read serves all the banks, since XLA compiles kernels on both sides of each call.
            joined = jnp.concatenate(reals)
            operands = self._handle, offset, self._dial
            total += jnp.sum(_gradient_p.bind(*operands, size=joined.size, component=0) * joined)
            offset += joined.size
        if not measures:
            return [total, offset, index], None
        bit = _read("ketjit_outcome", jax.ShapeDtypeStruct((), np.int64), self._handle, index)
        return [total, offset, index + 1], bit

    def repeat(self, test: Any, body: Any, carry: list[Any], trips: int | None) -> Sequence[Any]:
        return unbounded_loops.repeat(test, body, carry, trips)


@dataclass(frozen=True)
class Recipe:
    """The steps of one execution, as a function of the values that they need from outside."""

    program: Program
    steps: Sequence[Node]
    effects: Sequence[int]
    inputs: Sequence[core.Var]

    def _run(self, interpreter: Interpreter, args: Sequence[Any], state: list[Any]) -> Any:
        evaluator = Evaluator(self.program, dict(zip(self.inputs, args)))
        return interpreter.run(evaluator, self.steps, self.effects, state)[0]

    def recorder(self, silent: bool) -> Callable[..., Any]:
        return lambda state, *args: self._run(Recorder(silent), args, [state])

    def total(self, handle: Any, dial: Any, *args: Any) -> Any:
        start = [jnp.zeros((), np.float64), jnp.zeros((), np.int64), jnp.zeros((), np.int64)]
        return self._run(Replayer(handle, dial), args, start)
