"""`for` and `while`: which iterations are traced as a loop, and which run in Python."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sized
from typing import Any

import jax.numpy as jnp

from ketjit._autograph import session
from ketjit._autograph.running.branches import PythonBranch, Thunk
from ketjit._autograph.running.carry import Carry, Step
from ketjit._autograph.running.heap import Heap
from ketjit._autograph.running.iterables import Indexed, indexed
from ketjit._autograph.running.values import Variables, is_traced
from ketjit._base.errors import CompileError, located
from ketjit._control_flow.bodies import runs_in_python
from ketjit._control_flow.loops import for_loop, while_loop

# A `while` whose test stays in Python is traced as a loop once it has run this often.
_LONG_WHILE = 32
# After a traced `break`, an iterator of unknown length may give this many more items.
_MOST_GUARDED = 1000
# A longer `for` stays a loop even where its Python numbers would be useful.
_MOST_UNROLLED = 10_000

Body = Callable[[Any], None]


def for_(items: Any, test: Thunk | None, body: Body, variables: Variables) -> None:
    """`test` tells whether the loop goes on, where it has a `break` or a `return`."""
    source = indexed(items) if session.active() else None
    if source is not None and is_traced(source.length):
        Carry(variables, body, test).run(functools.partial(_for, source, 0, test, body))
        return
    position, guarded = 0, 0
    # A second attempt follows the first iteration, if that changes the types of the state.
    attempts = 0 if source is None or runs_in_python(source.length) else 2
    iterator = iter(items)
    while True:
        goes_on = True if test is None else test()
        if goes_on is False:
            return
        if source is not None and attempts and source.length - position > 1:
            carry = Carry(variables, body, test, optional=True)
            if source.length > _MOST_UNROLLED:
                carry.keep_python_values = False
            failure = carry.attempt(functools.partial(_for, source, position, test, body))
            if failure is None:
                return
            attempts = attempts - 1 if failure is session.Unsettled else 0
        try:
            item = next(iterator)
        except StopIteration:
            return
        position += 1
        if goes_on is True:
            body(item)
            continue
        guarded += 1
        if guarded > _MOST_GUARDED and not isinstance(items, Sized | Indexed):
            message = "A traced break cannot end a loop over an endless iterator. Use while."
            raise CompileError(located(message))
        arms = functools.partial(body, item), lambda: None
        PythonBranch(Heap(body, item), variables, body, skips=True).run(goes_on, arms)


def _for(
    source: Indexed, start: int, test: Thunk | None, body: Body, step: Step, state: list[Any]
) -> list[Any]:
    if test is None:

        @for_loop(start, source.length, 1)
        def counted(position: Any, state: list[Any]) -> list[Any]:
            return step(state, lambda: body(source.item(position)))[0]

        return counted(state)

    def advance(position: Any) -> Any:
        body(source.item(position))
        return test()

    @while_loop(lambda position, goes_on, state: goes_on & (position < source.length))
    def breakable(position: Any, goes_on: Any, state: list[Any]) -> tuple[Any, Any, list[Any]]:
        state, goes_on = step(state, lambda: advance(position))
        return position + 1, jnp.asarray(goes_on), state

    return breakable(start, jnp.asarray(test()), state)[2]


def while_(test: Thunk, body: Thunk, variables: Variables) -> None:
    for count in itertools.count():
        goes_on = test()
        if goes_on is False:
            return
        loop = functools.partial(_while, goes_on, test, body)
        if goes_on is not True:
            Carry(variables, body, test).run(loop)
            return
        long = count == _LONG_WHILE and session.active() and not runs_in_python(1)
        if long and Carry(variables, body, test, optional=True).attempt(loop) is None:
            return
        body()


def _while(goes_on: Any, test: Thunk, body: Thunk, step: Step, state: list[Any]) -> list[Any]:
    # The test ends each iteration, so that it runs once for each, and may measure a qubit.
    def advance() -> Any:
        body()
        return test()

    @while_loop(lambda goes_on, state: goes_on)
    def loop(goes_on: Any, state: list[Any]) -> tuple[Any, list[Any]]:
        state, goes_on = step(state, advance)
        return jnp.asarray(goes_on), state

    return loop(jnp.asarray(goes_on), state)[1]
