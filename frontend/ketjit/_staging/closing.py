"""Makes one table of a circuit with measurements, loops and branches, where that is possible.

It is possible if whatever depends on a measured bit, or on the carry of a loop of unknown length,
is logic on integers. That goes into the table, and JAX computes all the rest beforehand.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._staging import iterations
from ketjit._staging.closed_bodies import ClosedBody, Closing, Nest, spread_dependence
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.nodes import Branch, Loop, Node, Program, Stretch, Table, effects_of
from ketjit._staging.scalars import NeedsClassicalCode, Values
from ketjit._staging.settings import RunSettings
from ketjit_mlir.contract import MOST_NESTED_BLOCKS
from ketjit_mlir.dialects.attributes import Integer
from ketjit_mlir.programs.tree import Block, If, Item, Repeat, While, blocks_of

# The most values, beyond a few for each step, and the most elements of one array. XLA compiles
# larger logic sooner. An export can afford more, since it has no quick way without the table.
_TO_RUN, _TO_EXPORT = (4096, 1024), (1 << 17, 1 << 14)
_VALUES_FOR_EACH_STEP = 32
# XLA would run the circuit again for each shot. So with shots, there is also room to record all the
# outcomes and to decode them: so many values and elements for each, up to a number of outcomes.
_FOR_EACH_OUTCOME, _MOST_OUTCOMES = (64, 4), 1 << 15


def close(
    evaluator: Evaluator, steps: Sequence[Node], settings: RunSettings
) -> tuple[Table, list[Any]] | None:
    """The table and its banks, or None if the circuit needs classical code while it runs."""
    if any(map(effects_of, steps)):
        return None
    observer = settings.observer
    outcomes = min(_outcomes(steps), _MOST_OUTCOMES) if settings.device.shots else 0
    room = zip(_TO_EXPORT if observer else _TO_RUN, _FOR_EACH_OUTCOME)
    most_values, most_elements = (base + each * outcomes for base, each in room)
    values = Values(most_values + _VALUES_FOR_EACH_STEP * len(steps), most_elements)
    closing = Closing(values, only_counts=bool(observer and observer.only_counts))
    body = ClosedBody(closing, evaluator)
    try:
        _add_steps(body, steps)
    except NeedsClassicalCode:
        return None
    if closing.only_counts:
        atoms = (atom for step in steps for atom in evaluator.program.equation(step).invars)
        arguments = [evaluator.values[var] for var in evaluator.missing(atoms)[1]]
        numbers = [
            x
            for x in arguments
            if not jax.dtypes.issubdtype(jax.typeof(x).dtype, jax.dtypes.extended)
        ]
        closing.zero = 0 * sum((jnp.sum(x).real.astype(float) for x in numbers), jnp.zeros(()))
    block, constants, banks = body.pack(evaluator, as_row=False)
    return (Table(block.items, constants), banks) if _depth(block) <= MOST_NESTED_BLOCKS else None


def _outcomes(steps: Iterable[Node]) -> int:
    count = 0
    for step in steps:
        if isinstance(step, Loop):
            count += (step.trips or 1) * _outcomes(step.body.steps)
        elif isinstance(step, Branch):
            count += sum(_outcomes(case.steps) for case in step.cases)
        else:
            count += isinstance(step, Stretch) and step.outcome is not None
    return count


def _depth(block: Block) -> int:
    return max((1 + _depth(inner) for item in block.items for inner in blocks_of(item)), default=0)


def _add_steps(body: ClosedBody, steps: Iterable[Node]) -> None:
    for step in steps:
        if isinstance(step, Stretch):
            body.add_stretch(step)
        elif isinstance(step, Branch):
            _add_branch(body, step)
        else:
            assert isinstance(step, Loop)
            _add_loop(body, step)


def _inner(
    outer: ClosedBody,
    program: Program,
    sources: dict[core.Var, Any],
    may_not_run: bool,
    held: Iterable[core.Var] = (),
) -> ClosedBody:
    """`held` are the arguments that the runtime carries, or that nobody can."""
    known = dict.fromkeys(program.jaxpr.invars) | {v: outer.constant(x) for v, x in sources.items()}
    return ClosedBody(
        outer.closing,
        Evaluator(program, known),
        may_not_run or outer.may_not_run,
        {*held, *(var for var, atom in sources.items() if not outer.is_free(atom))},
        outer=outer,
        sources=sources,
    )


def _joined(arrays: Iterable[np.ndarray]) -> tuple[Any, ...]:
    return tuple(element for array in arrays for element in array.flat)


def _add_branch(body: ClosedBody, branch: Branch) -> None:
    eqn, values = body.program.equation(branch), body.closing.values
    number, rest = body.values(eqn.invars[0]).item(), iter(eqn.invars[1:])
    kept = [k for k, var in enumerate(eqn.outvars) if values.holds(var.aval)]
    cases = []
    for program in branch.cases:
        case = _inner(body, program, {var: next(rest) for var in program.jaxpr.invars}, True)
        _add_steps(case, program.steps)
        case.yields = _joined(case.integers(program.jaxpr.outvars[k]) for k in kept)
        case.check_harmless()
        cases.append(case)
    tests = [body.scalars.apply("equal", number, k) for k in range(len(cases) - 1)]
    results = [[values.like(eqn.outvars[k].aval) for k in kept] for _ in tests]
    body.arrays.update(zip((eqn.outvars[k] for k in kept), results[0]))

    def make(_: If, *blocks: Block) -> Item:
        rest = blocks[-1]
        for test, block, arrays in reversed(list(zip(tests, blocks, results))):
            rest = Block((If(test, block, rest, _joined(arrays)),), (), _joined(arrays))
        return rest.items[0]

    body.items.append(Nest(If(tests[0], Block()), cases, make))


def _add_loop(body: ClosedBody, loop: Loop) -> None:
    """The runtime carries the integers. If angles depend on them, JAX runs all steps first."""
    try:
        _add_loop_with(body, loop, hoists=False)
    except NeedsClassicalCode:
        if not loop.trips or loop.trips >= 2**31:
            raise
        _add_loop_with(body, loop, hoists=True)


def _add_loop_with(body: ClosedBody, loop: Loop, hoists: bool) -> None:
    eqn, jaxpr, values = body.program.equation(loop), loop.body.jaxpr, body.closing.values
    tested = eqn.invars[: len(eqn.invars) - len(jaxpr.invars)]
    given = dict(zip(jaxpr.invars, eqn.invars[len(tested) :]))
    carry = jaxpr.invars[len(jaxpr.invars) - len(jaxpr.outvars) :]
    following, results = loop.body.following, dict(zip(carry, eqn.outvars))
    sources = {var: atom for var, atom in given.items() if following.get(var, var) is var}
    changing = [var for var in carry if var not in sources]
    free = _free_carry(body, loop.body, given, changing) if hoists else []
    held = [var for var in changing if var not in free]
    inner = _inner(body, loop.body, sources, not loop.trips, held)
    inner.free_carry, inner.trips = {var: given[var] for var in free}, hoists * (loop.trips or 0)
    index = values.like(carry[0].aval) if loop.counts else None
    if index is not None and not hoists:
        inner.arrays[carry[0]] = index
    carried = [v for v in held if values.holds(v.aval) and not (loop.counts and v is carry[0])]
    inner.arrays.update({var: values.like(var.aval) for var in carried})

    _add_steps(inner, loop.body.steps)
    initial = _joined(body.integers(given[var]) for var in carried)
    inner.arguments = _joined(inner.arrays[var] for var in carried)
    inner.yields = _joined(inner.integers(following[var]) for var in carried)
    outputs = {results[var]: values.like(var.aval) for var in carried}
    item: Repeat | While
    if index is not None:
        count = body.integers(tested[0]).item() if loop.trips is None else loop.trips
        count = body.scalars.as_value(count) if loop.trips is None else count
        inner.arguments = index.item(), *inner.arguments
        item = Repeat(count, Block(), initial, _joined(outputs.values()), moves_places=hoists)
    else:
        constants = list(map(body.values, tested))
        first = _test(body, loop.test, constants, [given[var] for var in carry])
        inner.arguments = values.new(1), *inner.arguments
        inner.yields = _test(inner, loop.test, constants, jaxpr.outvars), *inner.yields
        item = While(Block(), (first, *initial), (values.new(1), *_joined(outputs.values())))
    inner.check_harmless()
    if inner.trips * inner.bank_size() > 2 * iterations.MOST_ELEMENTS:
        raise NeedsClassicalCode
    body.arrays.update(outputs)
    body.items.append(
        Nest(item, [inner], lambda item, block: dataclasses.replace(item, body=block))
    )


def _free_carry(
    body: ClosedBody, program: Program, given: dict[core.Var, Any], changing: Sequence[core.Var]
) -> list[core.Var]:
    """The carries that depend on no outcome, in any step."""
    following = program.following
    dependent = {var for var, atom in given.items() if not body.is_free(atom)}
    while True:
        spread_dependence(program, dependent)
        reached = {
            v for v in changing if isinstance(x := following[v], core.Var) and x in dependent
        }
        if reached <= dependent:
            return [var for var in changing if var not in dependent]
        dependent |= reached


def _test(
    body: ClosedBody, test: core.Jaxpr, constants: Sequence[np.ndarray], carry: Sequence[Any]
) -> Integer:
    read = {x for eqn in test.eqns for x in eqn.invars if isinstance(x, core.Var)}
    read.update(x for x in test.outvars if isinstance(x, core.Var))
    pairs = zip(test.invars[len(constants) :], carry)
    arrays = [body.integers(atom) if var in read else np.zeros(0) for var, atom in pairs]
    return body.scalars.call(test, [*constants, *arrays])[0].item()
