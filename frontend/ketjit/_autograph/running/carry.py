"""The state of a traced loop: every place that its body changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from ketjit._autograph import names, session
from ketjit._autograph.running import values
from ketjit._autograph.running.heap import Heap, Place
from ketjit._autograph.running.values import Unavailable, ValueForm, Variables
from ketjit._base.errors import CompileError, located, user_site

# Runs an iteration on the carried arrays, and returns the new ones with the iteration's result.
Step = Callable[[list[Any], Callable[[], Any]], tuple[list[Any], Any]]
# Builds the loop from its step and its first arrays, and returns the last ones.
Loop = Callable[[Step, list[Any]], list[Any]]

# A place that is newly carried becomes traced, which may let the body change further ones.
_MOST_TRACES = 16


class _NewCarry(Exception):
    """The body changes more places than it was traced with."""


class Carry:
    def __init__(self, variables: Variables, body: Any, test: Any, optional: bool = False) -> None:
        self.keep_python_values = optional and session.current.keep_python_values
        self._optional, self._site = optional, user_site()
        self._heap = Heap(body, test)
        self._live, self._dead = variables.places(body)
        self._before = {place: place.get() for place in self._live if variables.will_change(place)}
        self._forms: dict[Place, ValueForm] = {}
        self._unset: set[Place] = set()

    def attempt(self, loop: Loop) -> type[Exception] | None:
        """Runs the loop, or else leaves everything as it was and returns the kind of failure."""
        if self._heap.iterators:
            return CompileError
        try:
            self.run(loop)
        except Exception as error:
            # A mistake of the user's is raised again when the loop runs in Python.
            self._heap.rewind()
            return type(error)
        return None

    def run(self, loop: Loop) -> None:
        self._forms = {place: ValueForm.of(value) for place, value in self._before.items()}
        for _ in range(_MOST_TRACES):
            try:
                first = [x for p, form in self._forms.items() for x in form.pack(self._before[p])]
                last = loop(self._step, first)
                break
            except _NewCarry:
                pass
            finally:
                self._heap.restore()
        else:
            raise self._error(CompileError, "The loop changes other state each time it is traced.")
        self._enter(last)
        for place in self._unset:
            reason = (
                f"{values.describe(place)} is first assigned in a loop of traced length, which may "
                "not run at all. Assign it before the loop."
            )
            place.set(Unavailable(located(reason, self._site)))
        session.current.traced_python_value |= self._optional and self._holds_python_value()

    def _enter(self, arrays: list[Any]) -> None:
        values.forget(self._dead, self._site)
        remaining = iter(arrays)
        for place, form in self._forms.items():
            place.set(form.unpack(remaining))

    def _step(self, arrays: list[Any], run: Callable[[], Any]) -> tuple[list[Any], Any]:
        if self.keep_python_values and self._holds_python_value():
            raise self._error(CompileError, "The loop's result is needed as a Python value.")
        self._heap.restore()
        self._enter(arrays)
        with session.inside(session.Block(True, self._optional, frozenset(self._heap.iterators))):
            result = run()
        if name := self._heap.reshaped():
            raise self._error(
                CompileError,
                f"A loop of traced length changes the Python object '{name}', which would happen "
                "once however often it runs. Assign to an array of fixed size instead.",
            )
        if self._heap.drew():
            raise self._error(
                CompileError,
                "A loop of traced length would reuse one random number of Python's or NumPy's in "
                "every iteration. Draw them before the loop, or use jax.random.",
            )
        places = {**self._heap.changes(), **self._before}
        added = [self._admit(p, before) for p, before in places.items() if p not in self._dead]
        if any(added):
            raise _NewCarry
        return [x for place, form in self._forms.items() for x in form.pack(place.get())], result

    def _admit(self, place: Place, before: Any) -> bool:
        """Checks a place's new value, and tells whether the place had to be added to the carry."""
        value, name = values.load(place.get()), values.describe(place)
        carried = self._forms.get(place)
        if values.is_missing(value):
            raise self._error(CompileError, f"A loop of traced length deletes {name}.")
        form = ValueForm.of(value)
        if carried is not None or not values.is_missing(before):
            first = carried or ValueForm.of(before)
            if not first.matches(form):
                message = (
                    f"In a loop of traced length, {name} is {first} before an iteration and "
                    f"{form} after it. Give it its final structure and shape from the start."
                )
                raise self._error(session.Unsettled, message)
        elif place.name != names.RESULT:
            if self._optional or place not in self._live:
                message = f"{name} is first assigned in a loop of traced length. Assign it before."
                raise self._error(session.Unsettled, message)
            self._unset.add(place)
            return False
        self._before[place] = before
        self._forms.setdefault(place, form)
        return carried is None

    def _holds_python_value(self) -> bool:
        return any(
            not isinstance(leaf, jax.Array)
            for place, value in self._before.items()
            if not place.name.startswith(names.PREFIX)
            for leaf in values.flatten(value)[0]
        )

    def _error(self, kind: type[CompileError], message: str) -> CompileError:
        return kind(located(message, self._site))
