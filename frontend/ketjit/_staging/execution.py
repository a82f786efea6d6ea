"""Applies a traced QNode: its classical code in the caller's trace, and a primitive per run."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._compat import jax_internals
from ketjit._primitives import random_keys
from ketjit._staging import amplitude_shifts
from ketjit._staging.arrays import known_integers, on_mesh
from ketjit._staging.circuit import ClosedCircuit, OpenCircuit
from ketjit._staging.closing import close
from ketjit._staging.evaluator import Evaluator, unavailable
from ketjit._staging.interpreter import Recipe
from ketjit._staging.known_wires import with_known_wires
from ketjit._staging.nodes import (
    BatchIndex,
    Execution,
    Node,
    Program,
    Stretch,
    Table,
    Watch,
    effects_of,
    node_p,
)
from ketjit._staging.packing import pack
from ketjit._staging.watches import Watching


def apply_qnode(program: Program, args: Sequence[Any]) -> list[Any]:
    """The program has one more argument, its `Probe`."""
    eqns = program.jaxpr.eqns
    outside, inside = _split_effects(program)
    effects = iter([inside])  # A QNode may take several runs, but its prints belong to one.

    def on_node(node: Node) -> Sequence[Any]:
        if not isinstance(node, Watch):
            return _run(
                node, evaluator, next(effects, None) if isinstance(node, Execution) else None
            )
        suspects = evaluator.inputs(node)[len(program.equation(node).outvars) :]
        watching = Watching(node, program, functools.partial(_evaluate, program))
        return watching.zeros(args, suspects[: len(node.messages)])

    evaluator = Evaluator(program, dict(zip(program.jaxpr.invars, [*args, np.int32(0)])), on_node)
    for place in outside:
        evaluator.run(eqns[place])
    return [evaluator.value(atom) for atom in program.jaxpr.outvars]


def _evaluate(program: Program, args: Sequence[Any], atoms: Sequence[Any]) -> list[Any]:
    """Some values of the program, without its prints and its watches."""

    def on_node(node: Node) -> Sequence[Any]:
        if isinstance(node, Watch):
            return [jnp.zeros(v.aval.shape, v.aval.dtype) for v in program.equation(node).outvars]
        return _run(node, evaluator, None)

    evaluator = Evaluator(program, dict(zip(program.jaxpr.invars, args)), on_node)
    return list(map(evaluator.value, atoms))


def _run(node: Node, evaluator: Evaluator, effects: list[int] | None) -> Sequence[Any]:
    if not isinstance(node, Execution):
        return unavailable(node)
    run = functools.partial(_execute, node, evaluator, effects)
    return run(0) if node.batch is None else jax.vmap(run)(jnp.arange(node.batch))


def _split_effects(program: Program) -> tuple[list[int], list[int]]:
    """The equations with effects that need nothing from within the circuit, and the others."""
    outside: list[int] = []
    inside: list[int] = []
    within: set[core.Var] = set()
    has_printed = False  # Once the circuit has, a later print must wait for it.
    for place, eqn in enumerate(program.jaxpr.eqns if program.jaxpr.effects else ()):
        if eqn.primitive is node_p:
            dependent = not isinstance(eqn.params["node"], Execution | Watch)
            has_printed |= bool(jax_internals.ordered(effects_of(eqn.params["node"])))
        else:
            prints = bool(jax_internals.ordered(eqn.effects)) and not eqn.outvars
            dependent = any(isinstance(atom, core.Var) and atom in within for atom in eqn.invars)
            dependent |= prints and has_printed
            has_printed |= prints and dependent
        if dependent:
            within.update(eqn.outvars)
        if eqn.effects:
            (inside if dependent else outside).append(place)
    return outside, inside


def _execute(node: Execution, outer: Evaluator, effects: list[int] | None, index: Any) -> list[Any]:
    program, device = outer.program, node.settings.device
    evaluator = Evaluator(program, dict(outer.values))
    for place in program.places:
        if isinstance(place, BatchIndex):
            evaluator.define(place, [index])
    if given := evaluator.inputs(node):  # The device's own key decides the samples.
        key = given[0] if node.batch is None else random_keys.derive(given[0], index)
    elif device.shots or device.one_branch:
        key = random_keys.draw(node.settings.seed)
    else:
        key = np.zeros((), random_keys.key_dtype())
    key = on_mesh(key, node.settings)
    if not effects and (closed := _as_one_table(node, evaluator)):
        known = known_integers(closed[1]) if node.settings.on_arrays else {}
        circuit = ClosedCircuit(
            node.settings, node.sizes, with_known_wires(*closed, device), known=known
        )
        return amplitude_shifts.run(circuit, key, [bank[None] for bank in closed[1]])

    printed = [program.jaxpr.eqns[place] for place in effects or ()]
    needed = [*map(program.equation, node.steps), *printed]
    _, inputs = evaluator.missing(atom for eqn in needed for atom in eqn.invars)
    found = frozenset().union(*map(effects_of, node.steps), *(eqn.effects for eqn in printed))
    recipe = Recipe(program, node.steps, effects or (), inputs)
    kept = found if effects is not None else frozenset()
    args = [evaluator.values[var] for var in inputs]
    return OpenCircuit(node.settings, node.sizes, recipe, kept)(key, args)


def _as_one_table(node: Execution, evaluator: Evaluator) -> tuple[Table, list[Any]] | None:
    first, *others = node.steps
    if others:
        return close(evaluator, node.steps, node.settings)
    assert isinstance(first, Stretch)
    return pack(evaluator, first)
