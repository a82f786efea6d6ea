"""One block of a circuit that is being closed: its items, its logic and its banks.

Code that depends on no measured bit, and on no carry that the runtime holds, is *free*. A body
first collects its items without tracing anything, and `pack` then computes the free code.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend import core

from ketjit._base import jaxpr_tools
from ketjit._base.jaxpr_tools import is_inexact
from ketjit._staging import harmless, iterations, packing
from ketjit._staging.evaluator import Evaluator
from ketjit._staging.folding import fold
from ketjit._staging.nodes import Branch, Form, Loop, Outcome, Program, Stretch
from ketjit._staging.scalars import NeedsClassicalCode, Scalars, Values, as_objects, of_constant
from ketjit_mlir.dialects import readouts
from ketjit_mlir.dialects.attributes import Integer, Ref, Value, substitute
from ketjit_mlir.dialects.quantum import Measure
from ketjit_mlir.programs.tree import Block, If, Item, Repeat, While


@dataclass
class Closing:
    """What all the bodies of one circuit share."""

    values: Values
    # Only the gates are wanted. So a real that is not free becomes a zero in a bank of blanks.
    only_counts: bool
    zero: Any = None  # It depends on the circuit's arguments, so that blanks have derivatives.


@dataclass(frozen=True)
class Nest:
    """A loop or a branch whose bodies have yet to be packed. `make` puts their blocks into it."""

    item: If | Repeat | While
    bodies: Sequence[ClosedBody]
    make: Callable[..., Item]


@dataclass(eq=False)
class ClosedBody:
    """The circuit itself, or the body of one of its loops or branches."""

    closing: Closing
    known: Evaluator  # It has None for each argument that is not a constant.
    may_not_run: bool = False
    dependent: set[core.Var] = field(default_factory=set)  # The variables that are not free.
    arrays: dict[core.Var, np.ndarray] = field(default_factory=dict)  # Their elements.
    outer: ClosedBody | None = None
    # The atom of the outer body for each argument that is the same in every step.
    sources: dict[core.Var, Any] = field(default_factory=dict)
    # The first value of each free carry, and the number of steps, if JAX runs them beforehand.
    free_carry: dict[core.Var, Any] = field(default_factory=dict)
    trips: int = 0
    arguments: tuple[Value, ...] = ()
    yields: tuple[Integer, ...] = ()

    def __post_init__(self) -> None:
        self.items: list[Item | Nest] = []
        self.scalars = Scalars(self.closing.values, self.items.append)
        self.inputs: dict[tuple[Any, Form], tuple[int, Any]] = {}  # Its number, and its atom.
        self.constants: list[np.ndarray] = []
        self._constant_count = 0
        self._blanks: dict[Any, int] = {}
        self._blank_count = 0
        spread_dependence(self.program, self.dependent)

    @property
    def program(self) -> Program:
        return self.known.program

    def is_free(self, atom: Any) -> bool:
        return isinstance(atom, core.Literal) or atom not in self.dependent

    def constant(self, atom: Any) -> np.ndarray | None:
        found = fold(self.known, [atom]) if self.is_free(atom) else None
        return found[0] if found else None

    def _bank(self, atom: Any, form: Form) -> int:
        key = self.program.shapes.identity(atom), form
        return self.inputs.setdefault(key, (len(self.inputs) + 1, atom))[0]

    def integers(self, atom: Any) -> np.ndarray:
        """The elements of an array, for which it adds the logic that is still missing."""
        if isinstance(atom, core.Literal):
            return of_constant(atom.val)
        if atom in self.arrays:
            return self.arrays[atom]
        if not self.is_free(atom):
            for eqn in self._missing(atom):
                self.arrays.update(zip(eqn.outvars, self._evaluate(eqn)))
        elif not self.closing.values.holds(atom.aval):
            raise NeedsClassicalCode
        elif (constant := self.constant(atom)) is not None:
            self.arrays[atom] = of_constant(constant)
        else:
            bank = self._bank(atom, Form.INTEGER)
            places = [Ref(bank, k) for k in range(atom.aval.size)]
            self.arrays[atom] = as_objects(places, atom.aval.shape)
        return self.arrays[atom]

    def values(self, atom: Any) -> np.ndarray:
        """As `integers`, in a form that an inner body can use too."""
        array = self.integers(atom)
        found = [self.scalars.as_value(x) if isinstance(x, Ref) else x for x in array.flat]
        return as_objects(found, array.shape)

    def _missing(self, var: core.Var) -> list[core.JaxprEqn]:
        eqns, places, pending = self.program.jaxpr.eqns, set(), [var]
        while pending:
            atom = pending.pop()
            if self.is_free(atom) or atom in self.arrays:
                continue
            if self.outer and atom in self.sources:
                self.arrays[atom] = self.outer.values(self.sources[atom])
            elif (place := self.program.places.get(atom)) is None or "node" in eqns[place].params:
                raise NeedsClassicalCode
            elif place not in places:
                places.add(place)
                pending += eqns[place].invars
        return [eqns[place] for place in sorted(places)]

    def _evaluate(self, eqn: core.JaxprEqn) -> Sequence[np.ndarray]:
        array = eqn.invars[0]
        is_lookup = eqn.primitive.name == "dynamic_slice" and self.is_free(array)
        if is_lookup and self.closing.values.holds(eqn.outvars[0].aval):
            starts = list(map(self.integers, eqn.invars[1:]))
            return [self.scalars.look_up(eqn, self._bank(array, Form.INTEGER), starts)]
        return self.scalars.evaluate(eqn, list(map(self.integers, eqn.invars)))

    def add_stretch(self, stretch: Stretch) -> None:
        atoms, first_constant = self.program.equation(stretch).invars, self._constant_count
        self.constants.append(stretch.table.constants)
        self._constant_count += len(stretch.table.constants)

        def is_real(bank: int) -> bool:
            form = stretch.forms[bank - 1]
            return (
                is_inexact(atoms[bank - 1].aval) if form is Form.BANK else form is not Form.INTEGER
            )

        def is_logic(ref: Ref) -> bool:
            return (
                bool(ref.bank) and not is_real(ref.bank) and not self.is_free(atoms[ref.bank - 1])
            )

        def move(ref: Ref) -> Integer:
            if not ref.bank:
                return Ref(0, first_constant + ref.offset)
            atom = atoms[ref.bank - 1]
            if is_logic(ref):  # A literal would be a wire's position, and not its label.
                return self.scalars.as_value(self.integers(atom).flat[ref.offset])
            is_free = self.is_free(atom)
            if is_real(ref.bank) and self.closing.only_counts and (self.may_not_run or not is_free):
                return self._blank(atom, ref)
            if not is_free:
                raise NeedsClassicalCode
            return ref._replace(bank=self._bank(atom, stretch.forms[ref.bank - 1]))

        # What no gate reads is there for the sake of its guards.
        means = {x.values.bank for x in stretch.table.items if isinstance(x, readouts.Mean)}
        for bank in range(1, len(atoms) + 1):
            if is_real(bank) and bank not in means:
                move(Ref(bank))
        moving = any(f is Form.BANK and is_logic(Ref(k)) for k, f in enumerate(stretch.forms, 1))
        items = stretch.table.items
        last: list[Item] = []  # The logic that a readout needs comes before all of them.
        for item in _unrolled(items, self.closing.values.most_elements) if moving else items:
            if isinstance(item, readouts.Mean) and self._is_dependent_bank(atoms, item.values):
                last.append(self._integer_readout(item, atoms[item.values.bank - 1]))
            elif isinstance(item, readouts.Readout):
                last.append(substitute(item, move))
            elif isinstance(item, Measure):
                assert stretch.outcome is not None
                (bit,) = self.program.equation(stretch.outcome).outvars
                self.arrays[bit] = as_objects([self.scalars.assign(substitute(item, move), 1)], ())
            else:
                self.items.append(substitute(item, move))
        self.items += last

    def _is_dependent_bank(self, atoms: Sequence[Any], ref: Ref) -> bool:
        return bool(ref.bank) and not self.is_free(atoms[ref.bank - 1])

    def _integer_readout(self, readout: readouts.Mean, atom: Any) -> Item:
        try:
            values = tuple(map(self.scalars.as_value, self.integers(atom).flat))
        except NeedsClassicalCode:
            if not self.closing.only_counts:
                raise
            values = (self.scalars.as_value(0),) * readout.length
        kind = readouts.IntegerSamples if readout.is_random else readouts.IntegerMean
        kind = readouts.IntegerBitSamples if isinstance(readout, readouts.BitSamples) else kind
        return kind(values=values, snapshot=readout.snapshot, site=readout.site)

    def _blank(self, atom: Any, ref: Ref) -> Ref:
        """Its bank is numbered -1 until it is packed. Equal expressions keep equal places."""
        identity = self.program.shapes.identity(atom)
        if identity not in self._blanks:
            self._blanks[identity] = self._blank_count
            self._blank_count += 2 * atom.aval.size
        return Ref(-1, self._blanks[identity] + ref.offset)

    def needed(self) -> Iterator[Any]:
        """The free atoms that `pack` evaluates."""
        yield from (atom for _, atom in self.inputs.values())
        for body in self.inner_bodies():
            yield from (body.sources[var] for var in body.needed_arguments() if var in body.sources)
            yield from body.free_carry.values()

    def needed_arguments(self) -> list[core.Var]:
        return self.known.missing([*self.needed(), *self._next_free_carry()])[1]

    def _next_free_carry(self) -> list[Any]:
        return [self.program.following[var] for var in self.free_carry]

    def inner_bodies(self) -> Iterator[ClosedBody]:
        return (body for item in self.items if isinstance(item, Nest) for body in item.bodies)

    def check_harmless(self) -> None:
        """Free code runs whether or not its body does."""
        if self.may_not_run:
            places, _ = self.known.missing([*self.needed(), *self._next_free_carry()])
            if not all(harmless.is_harmless(self.program.jaxpr.eqns[place]) for place in places):
                raise NeedsClassicalCode

    def bank_size(self) -> int:
        own = sum(2 * atom.aval.size for _, atom in self.inputs.values()) + self._blank_count
        return own + sum(body.bank_size() * (body.trips or 1) for body in self.inner_bodies())

    def pack(self, evaluator: Evaluator, as_row: bool) -> tuple[Block, np.ndarray, list[Any]]:
        """The block, its constants and its banks."""
        atoms, forms = [atom for _, atom in self.inputs.values()], [form for _, form in self.inputs]
        place, banks = packing.pack_atoms(evaluator, atoms, forms, as_row)
        if self._blank_count:
            banks.append(jnp.broadcast_to(self.closing.zero, self._blank_count))
        constants, blanks = [np.zeros(0), *self.constants], len(banks)
        count = self._constant_count

        def move(ref: Ref) -> Ref:
            return ref._replace(bank=blanks) if ref.bank < 0 else place(ref)

        def join(body: ClosedBody) -> Block:
            nonlocal count
            block, numbers, more = body.pack_within(evaluator, as_row)
            sizes = [bank.shape[1] for bank in more] if body.trips else None
            places = range(len(banks) + 1, len(banks) + 1 + len(more))
            block = substitute(block, iterations.relocation(count, places, sizes))
            banks.extend(bank.reshape(-1) for bank in more)
            constants.append(numbers)
            count += len(numbers)
            return block

        def packed(item: Item | Nest) -> Item:
            if isinstance(item, Nest):
                return item.make(substitute(item.item, move), *map(join, item.bodies))
            return substitute(item, move)

        ends = substitute(Block((), self.arguments, self.yields), move)
        block = dataclasses.replace(ends, items=tuple(map(packed, self.items)))
        return block, np.concatenate(constants), banks

    def pack_within(
        self, outer: Evaluator, as_row: bool
    ) -> tuple[Block, np.ndarray, Sequence[Any]]:
        needed = [var for var in self.needed_arguments() if var in self.sources]
        given = {var: outer.value(self.sources[var]) for var in needed}
        if not self.trips:
            return self.pack(Evaluator(self.program, given), as_row)
        found: list[Any] = []

        def step(*carry: Any) -> list[Any]:
            evaluator = Evaluator(self.program, given | dict(zip(self.free_carry, carry)))
            *found[:], banks = self.pack(evaluator, as_row=True)
            return [*map(evaluator.value, self._next_free_carry()), *banks]

        jaxpr, consts = jaxpr_tools.trace(step, [var.aval for var in self.free_carry])
        carry = [jnp.asarray(outer.value(x), v.aval.dtype) for v, x in self.free_carry.items()]
        return found[0], found[1], iterations.run_all(jaxpr, consts, carry, [], self.trips)[1]


def spread_dependence(program: Program, dependent: set[core.Var]) -> None:
    for eqn in program.jaxpr.eqns:
        is_source = isinstance(eqn.params.get("node"), Outcome | Loop | Branch)
        if is_source or any(isinstance(x, core.Var) and x in dependent for x in eqn.invars):
            dependent.update(eqn.outvars)


def _unrolled(items: Iterable[Item], most: int, step: int = 0) -> list[Item]:
    """The items without their loops, for one step of the loops around them."""

    def at_step(ref: Ref) -> Ref:
        return Ref(ref.bank, ref.offset + step * ref.stride)

    found: list[Item] = []
    for item in items:
        if isinstance(item, Repeat) and not item.moves_places:
            inner = _unrolled(item.body.items, most - len(found), step)
            found.append(dataclasses.replace(item, body=Block(tuple(inner))))
        elif isinstance(item, Repeat):
            assert isinstance(item.count, int)
            for k in range(item.count):
                found += _unrolled(item.body.items, most - len(found), step * item.count + k)
        elif isinstance(item, If):
            inner = _unrolled(item.then.items, most - len(found), step)
            assert isinstance(item.condition, Ref)
            found.append(If(at_step(item.condition), Block(tuple(inner))))
        else:
            found.append(substitute(item, at_step))
        if len(found) > most:
            raise NeedsClassicalCode
    return found
