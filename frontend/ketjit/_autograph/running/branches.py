"""`if`, conditional expressions, `and`, `or` and `not`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import CellType
from typing import Any

import jax.numpy as jnp

from ketjit._autograph import names, session
from ketjit._autograph.running import heap as _heap
from ketjit._autograph.running import values
from ketjit._autograph.running.heap import MISSING, Heap, Place
from ketjit._autograph.running.values import Unavailable, ValueForm, Variables, is_traced, truth
from ketjit._base.errors import CompileError, located, user_site
from ketjit._control_flow.branches import cond

Thunk = Callable[[], Any]


def if_(
    test: Any,
    then: Thunk,
    otherwise: Thunk,
    variables: Variables,
    guard: str | None = None,
) -> None:
    """`guard` names the flag of `if not flag`."""
    if not is_traced(test):
        (then if test else otherwise)()
        return
    branch = PythonBranch(Heap(then, otherwise), variables, then, skips=guard is not None)
    flag = _heap.variables(then).get(guard or "")

    def knowing(value: bool, arm: Thunk) -> None:
        if flag is not None:
            flag.set(value)
        arm()

    arms = functools.partial(knowing, False, then), functools.partial(knowing, True, otherwise)
    branch.run(test, arms)


def choose(test: Any, then: Thunk, otherwise: Thunk) -> Any:
    if not is_traced(test):
        return then() if test else otherwise()
    heap, result = Heap(then, otherwise), Place.cell(CellType(), "the conditional expression")
    heap.track(result)
    arms = (lambda: result.set(then()), lambda: result.set(otherwise()))
    PythonBranch(heap, Variables(), then).run(test, arms)
    return result.get()


def and_(left: Any, right: Thunk) -> Any:
    if is_traced(left) and left.size != 1:
        return jnp.logical_and(left, right())
    return choose(truth(left), right, lambda: left)


def or_(left: Any, right: Thunk) -> Any:
    if is_traced(left) and left.size != 1:
        return jnp.logical_or(left, right())
    return choose(truth(left), lambda: left, right)


def not_(value: Any) -> Any:
    return jnp.logical_not(value) if is_traced(value) else not value


class _Again(Exception):
    """The second arm needs results that the first was traced without."""


@dataclass
class _Arm:
    """What tracing one arm left in the places that it changed."""

    forms: dict[Place, Any] = field(default_factory=dict)
    leaves: dict[Place, list[Any]] = field(default_factory=dict)
    # After `break`, `continue` or `return`, the statements that would read a variable are skipped.
    jumped: bool = False


class PythonBranch:
    """Two arms, which become one `ketjit.cond` whose results are whatever either changes."""

    def __init__(self, heap: Heap, variables: Variables, block: Any, skips: bool = False) -> None:
        self._heap, self._skips, self._site = heap, skips, user_site()
        self._live, self._dead = variables.places(block)
        self._before = {place: place.get() for place in self._live if variables.will_change(place)}
        self._arms: dict[int, _Arm] = {}
        self._signature: Any = None

    def run(self, test: Any, arms: Sequence[Thunk]) -> None:
        first, second = (functools.partial(self._trace, index, arms[index]) for index in (0, 1))
        for attempts_left in reversed(range(4)):
            self._signature = None
            try:
                branch = cond(test)(first)
                branch.otherwise(second)
                results = iter(branch())
                break
            except _Again:
                if not attempts_left:
                    raise self._error("The branches give other types each time they run.") from None
            except RecursionError:
                raise self._error(
                    "A traced condition cannot end a recursion. Use a loop."
                ) from None
            finally:
                self._heap.restore()
        for place, form in self._layout().items():
            if any(place in arm.forms for arm in self._arms.values()):
                place.set(
                    form.unpack(results, self._known(place))
                    if isinstance(form, ValueForm)
                    else form
                )
            elif isinstance(form, ValueForm):
                form.unpack(results)
        values.forget(self._dead, self._site)

    def _trace(self, index: int, run: Thunk) -> list[Any]:
        self._heap.restore()
        with session.inside(session.Block(False, False, frozenset(self._heap.iterators))):
            run()
        if name := self._heap.reshaped():
            raise self._error(
                f"A branch on a traced value changes the Python object '{name}', which would "
                "happen whether or not it is taken. Assign to an array of fixed size instead."
            )
        flags = (place.get() is True for place in self._live if place.name.startswith(names.FLAG))
        arm = self._arms[index] = _Arm(jumped=(self._skips and index == 1) or any(flags))
        for place, before in self._heap.changes().items():
            if place not in self._dead:
                self._before.setdefault(place, before)
                value = place.get()
                arm.forms[place] = value if values.is_missing(value) else ValueForm.of(value)
                arm.leaves[place] = values.flatten(value)[0]

        forms = {
            place: form for place, form in self._layout().items() if isinstance(form, ValueForm)
        }
        signature = [(place, shape) for place, form in forms.items() for shape in form.shapes()]
        if self._signature not in (None, signature):
            raise _Again
        self._signature = signature
        return [array for place, form in forms.items() for array in form.pack(place.get())]

    def _layout(self) -> dict[Place, ValueForm | Unavailable]:
        return {place: self._merged(place) for place in self._before}

    def _merged(self, place: Place) -> ValueForm | Unavailable:
        """The form of a place after the arms that have been traced so far."""
        before = self._before[place]
        forms = []
        for _, arm in sorted(self._arms.items()):
            if place in arm.forms:
                form = arm.forms[place]
            else:
                form = before if values.is_missing(before) else ValueForm.of(before)
            if isinstance(form, ValueForm):
                forms.append(form)
            elif place in self._live and (arm.jumped or place.name == names.RESULT):
                continue
            elif form is MISSING:
                return self._lost(place, "has a value in only one branch. Assign it beforehand")
            else:
                return form
        if not forms:
            return self._lost(place, "has no value in either branch")
        if not forms[0].matches(forms[-1]):
            return self._lost(place, f"is {forms[0]} in one branch and {forms[-1]} in the other")
        return forms[0]

    def _known(self, place: Place) -> dict[int, Any]:
        """The leaves that are the same after both arms, and so need not become traced."""
        before = values.flatten(self._before[place])[0]
        first, second = (arm.leaves.get(place, before) for arm in self._arms.values())
        return {i: a for i, (a, b) in enumerate(zip(first, second)) if values.identical(a, b)}

    def _lost(self, place: Place, problem: str) -> Unavailable:
        message = f"The condition is traced, and {values.describe(place)} {problem}."
        if place not in self._live:
            # Only the reads of a local variable are checked.
            raise self._error(message)
        return Unavailable(located(message, self._site))

    def _error(self, message: str) -> CompileError:
        return CompileError(located(message, self._site))
