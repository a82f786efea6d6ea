"""A circuit as an opaque function with derivatives.

The arguments are a random key, a ticket and then the circuit's own. The results are a ticket and a
row for each readout. A ticket lets a pull find the final state of the forward pass, if the runtime
still has it. Keys, tickets, results and banks all have one row, or one for each element of a batch.
"""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend import core
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

from ketjit._base.errors import DifferentiableCompileError, located
from ketjit._base.memory import require_room
from ketjit._primitives import host, unbounded_loops
from ketjit._primitives.opaque import Opaque, Request, Slots, apply, opaque_p, with_avals
from ketjit._primitives.rows import batch_rows, lower_rows
from ketjit._staging.emitter import Emitter, emit_table, function
from ketjit._staging.interpreter import Recipe, widen
from ketjit._staging.lowering import Run, run_p
from ketjit._staging.nodes import Table
from ketjit._staging.settings import RunSettings
from ketjit_mlir.circuits import set_device
from ketjit_mlir.dialects import calls
from ketjit_mlir.dialects.attributes import Symbol
from ketjit_mlir.dialects.base import state_type
from ketjit_mlir.dialects.quantum import Bind
from ketjit_mlir.hardware.machine import set_machine
from ketjit_mlir.programs.tree import descend
from ketjit_mlir.spans import Mark

_OWN = 2  # The position of the circuit's first own argument.
_NOTHING = np.zeros((1, 0))
CIRCUIT, _REPLAY = Symbol("circuit"), Symbol("replay")

# The most elements that the gradients of a batch may have before they are summed.
_MOST_SEPARATE_GRADIENTS = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class StagedCircuit(Opaque):
    settings: RunSettings
    sizes: Sequence[int]
    known: Mapping[int, np.ndarray] = dataclasses.field(default_factory=dict, kw_only=True)

    def __repr__(self) -> str:
        return f"qnode {self.settings.name} on {self.settings.device.wires} wires"

    def __call__(self, key: Any, args: Sequence[Any]) -> list[Any]:
        key = jnp.reshape(key, (1, 1))
        real = jax.dtypes.canonicalize_dtype(np.float64)
        avals = [ShapedArray((1, 1), key.dtype), *(ShapedArray((1, n), real) for n in self.sizes)]
        given = [key, np.zeros((1, 1), key.dtype), *args]
        _, *rows = apply(self, given, results=dict(enumerate(avals)))[0].values()
        return [row.reshape(-1) for row in rows]

    @property
    def needs_cpu(self) -> bool:
        return not self.settings.on_arrays

    @property
    def single_precision(self) -> bool:
        return self.settings.device.single

    def silenced(self) -> StagedCircuit:
        return self

    def check(self, order: int) -> None:
        problem = self.settings.no_derivative
        if order > 2:
            problem = "QNodes have derivatives of first and second order only."
        if problem:
            raise DifferentiableCompileError(located(problem, self.settings.site))

    def linearize(
        self, args: Sequence[Any], avals: Slots, wrt: Sequence[int]
    ) -> tuple[Slots, Any, Callable[[Any, Slots], Slots]]:
        rows = avals[0].shape[0]
        gradients = {k: self._gradient_aval(jax.typeof(args[k]), rows) for k in wrt}
        small = rows == 1 or sum(g.size for g in gradients.values()) <= _MOST_SEPARATE_GRADIENTS
        if list(self.sizes) == [1] and small and not self.effects:
            # A scalar has one gradient, whatever its cotangent will be.
            ones = {1: np.ones((rows, 1), avals[1].dtype)}
            results, found = apply(self, args, (), ones, results=avals, gradients=gradients)

            def contract(found: Slots, tangents: Slots) -> Slots:
                parts = [jnp.real(found[k] * t).reshape(rows, -1) for k, t in tangents.items()]
                sums = [part.sum(1, avals[1].dtype, keepdims=True) for part in parts]
                return {1: sum(sums[1:], sums[0])}

            return results, found, contract
        results, _ = apply(self, args, results=avals, keep=True)
        return results, [args[0], results[0], *args[_OWN:]], lambda r, t: self.push(avals, r, t)

    def _gradient_aval(self, aval: Any, rows: int) -> Any:
        return aval.update(weak_type=False)

    def lower(self, request: Request, ctx: Any, operands: Sequence[Any]) -> Any:
        if jax.process_count() == 1:  # Otherwise this one may hold only its share.
            needed = sum(aval.size * aval.dtype.itemsize for aval in request.avals)
            require_room(needed, self.settings.site)
        if self.settings.on_arrays and self.settings.mesh is not None:
            return super().lower(request, ctx, operands)
        if self.needs_cpu and host.is_off_host(ctx):
            return host.lower_callback(self, request, ctx, operands)
        once = bool(self.effects) or self.settings.registration is not None
        return lower_rows(self, request, ctx, operands, self._rows(ctx.avals_in, request), once)

    def _rows(self, operands: Sequence[Any], request: Request) -> int:
        return 1

    def evaluate(self, request: Request, operands: Sequence[Any]) -> Sequence[Any]:
        (key, ticket, *args), directions, cotangents = request.split(operands)
        directions = [{k - _OWN: x for k, x in slots.items()} for slots in directions]
        results, gradients = request.split_outputs(request.avals)
        gradients = {k - _OWN: aval for k, aval in gradients.items()}
        rows = max([1, *(aval.shape[0] for aval in results.values())])
        with jax.enable_x64(True):
            arguments, define, gradient_avals, replay = self._stage(args, directions, gradients)
            readouts = range(1, len(self.sizes) + 1)
            given = [widen(cotangents.get(k, _NOTHING)) for k in readouts if cotangents]
            shapes = [(rows, n) if k in results else (1, 0) for k, n in zip(readouts, self.sizes)]
            avals = [ShapedArray((), np.int64), *(ShapedArray(s, np.float64) for s in shapes)]
            call = self._call(request, replay)
            types = [*avals, *gradient_avals.values()]
            run = Run(call, define, types, self.settings, self._has_spans, self.known)
            outputs = run_p.bind(widen(key), widen(ticket[0, 0]), *arguments, *given, run=run)
            found = dict(zip(gradient_avals, outputs[len(avals) :]))
            wanted = [*(outputs[k] for k in results), *(found[k] for k in gradients)]
            typed = zip(wanted, request.avals)
            return [jnp.broadcast_to(x, aval.shape).astype(aval.dtype) for x, aval in typed]

    def _call(self, request: Request, replay: Symbol | None) -> calls.Call:
        settings = self.settings
        if not request.order:
            return calls.Execute(CIRCUIT, keep=request.keep, site=settings.site)
        return calls.Derivative(
            CIRCUIT,
            order=len(request.directions),
            pull=bool(request.cotangents),
            replay=replay,
            method=settings.method,
            step=settings.step,
            site=settings.site,
        )

    def _function(self, types: Sequence[ir.Type]) -> Any:
        op = function(CIRCUIT, [state_type(), *types], [state_type()])
        set_device(op, self.settings.device)
        if self.settings.machine:
            set_machine(op, self.settings.machine)
        return op

    @property
    def _has_spans(self) -> bool:
        return True

    @abc.abstractmethod
    def _stage(
        self, args: list[Any], directions: list[Slots], gradients: Slots
    ) -> tuple[list[Any], Callable[[Emitter], None], Slots, Symbol | None]:
        """The op's arguments, what writes its functions, its gradients' types, and its replay."""


@dataclass(frozen=True, eq=False, repr=False)
class ClosedCircuit(StagedCircuit):
    """One table, whose banks are the arguments. JAX differentiates all its classical code."""

    table: Table

    @property
    def _has_spans(self) -> bool:
        return any(isinstance(item, Mark) for item in descend(self.table.items))

    def _rows(self, operands: Sequence[Any], request: Request) -> int:
        return max(aval.shape[0] for aval in (*operands, *request.avals))

    def _gradient_aval(self, aval: Any, rows: int) -> Any:
        return aval.update(shape=(rows, aval.shape[1]), weak_type=False)

    def _stage(self, args: list[Any], directions: list[Slots], gradients: Slots) -> Any:
        banks = range(len(args))
        components = [dict(enumerate(args)), *directions, *[{}] * (len(directions) == 2)]
        arguments = [widen(slots.get(k, _NOTHING)) for slots in components for k in banks]
        active = {k + 1 for slots in (*directions, gradients) for k in slots}

        def define(emitter: Emitter) -> None:
            avals = [ShapedArray((1, x.shape[1]), x.dtype) for x in arguments]
            op = self._function(emitter.types(avals))
            with ir.InsertionPoint(op.entry_block):
                state, *values = op.arguments
                bind = Bind(len(args), tuple(sorted(active)))
                func.return_(list(emit_table(self.table, bind, state, values)))

        shapes = {k: gradients.get(k, _NOTHING).shape for k in banks if gradients}
        return arguments, define, {k: ShapedArray(s, np.float64) for k, s in shapes.items()}, None

    def batch(self, request: Request, operands: Sequence[Any], mapped: Sequence[bool]) -> list[Any]:
        """One call, with the new axis folded into the rows."""
        size = next(x.shape[0] for x, flag in zip(operands, mapped) if flag)
        rows = max(x.shape[-2] for x in (*operands, *request.avals))
        if not size:
            return [jnp.zeros((0, *aval.shape), aval.dtype) for aval in request.avals]
        shareable = len(operands) - len(request.cotangents)

        def fold(k: int, x: Any) -> Any:
            if not mapped[k] and x.shape[0] == 1 and k < shareable:
                return x
            return jnp.broadcast_to(x, (size, rows, x.shape[-1])).reshape(size * rows, x.shape[-1])

        folded = with_avals(
            request, (a.update(shape=(size * rows, a.shape[1])) for a in request.avals)
        )
        outputs = opaque_p.bind(*map(fold, range(len(operands)), operands), fn=self, request=folded)
        unfolded = [x.reshape(size, rows, x.shape[1]) for x in outputs]
        return [
            x if aval.shape[0] == rows else x.sum(1, keepdims=True)
            for x, aval in zip(unfolded, request.avals)
        ]


@dataclass(frozen=True, eq=False, repr=False)
class OpenCircuit(StagedCircuit):
    """A circuit with classical code among its steps. A replay pulls back to its arguments."""

    recipe: Recipe
    effects: frozenset[Any] = frozenset()

    def jaxprs(self) -> Iterator[core.Jaxpr]:
        return self.recipe.program.jaxprs()

    def silenced(self) -> StagedCircuit:
        return dataclasses.replace(self, effects=frozenset())

    def batch(self, request: Request, operands: Sequence[Any], mapped: Sequence[bool]) -> list[Any]:
        return batch_rows(self, request, operands, mapped)

    def _stage(self, args: list[Any], directions: list[Slots], gradients: Slots) -> Any:
        arguments = [*args, *(x for slots in directions for x in slots.values())]
        avals = [jax.typeof(x) for x in arguments]
        active = {k for slots in (*directions, gradients) for k in slots}
        silent = bool(active) or not self.effects

        def with_directions(fn: Callable[..., Any]) -> Callable[..., Any]:
            # `fn` first takes a float, which moves in every direction.
            def derivative(dial: Any, *values: Any) -> Any:
                rest = iter(values[len(args) :])
                moves = [{0: jnp.ones(()), **{k + 1: next(rest) for k in s}} for s in directions]
                return fn(moves, dial, *values[: len(args)])

            return derivative

        @with_directions
        def record(moves: list[Slots], state: Any, *args: Any) -> Any:
            fn = self.recipe.recorder(silent)
            return unbounded_loops.jvp_along(fn, moves, output=0)(state, *args)

        def replay(handle: Any, *values: Any) -> Any:
            def gradient(dial: Any, *args: Any) -> list[Any]:
                total = unbounded_loops.restrict(
                    lambda *a: self.recipe.total(handle, dial, *a), args
                )
                found = jax.grad(total)({k: args[k] for k in gradients})
                return [found[k] for k in gradients]

            moved = with_directions(
                lambda moves, *a: unbounded_loops.jvp_along(gradient, moves)(*a)
            )
            return moved(jnp.zeros(()), *values)

        def define(emitter: Emitter) -> None:
            with jax.enable_x64(True):
                op = self._function(emitter.types(avals))
                jaxpr = jax.make_jaxpr(record)(ShapedArray((), np.float64), *avals)
                flags = [False, *(k in active for k in range(len(args)))]
                with ir.InsertionPoint(op.entry_block):
                    emitter.function_body(jaxpr, list(op.arguments), flags)
                if gradients:
                    jaxpr = jax.make_jaxpr(replay)(ShapedArray((), np.int64), *avals)
                    types = emitter.types(jaxpr.in_avals), emitter.types(jaxpr.out_avals)
                    op = function(_REPLAY, *types)
                    with ir.InsertionPoint(op.entry_block):
                        emitter.function_body(jaxpr, list(op.arguments))

        return arguments, define, gradients, _REPLAY if gradients else None
