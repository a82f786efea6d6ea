"""The progress bar of a compiled loop.

The loop runs in chunks, so that its iterations themselves do nothing new. Between two chunks it
looks at the runtime's clock, and it calls Python only about twice a second.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import ketjit_runtime
from ketjit._base.jaxpr_tools import is_traced
from ketjit._callbacks.host import host_call

_MOST_CHUNKS = 512
_MILLISECONDS_BETWEEN_REPORTS = 500
_CYCLE = 1 << 30

Step = Callable[[Any, Any], Any]


def new_bar(*args: Any, **kwargs: Any) -> Any:
    from tqdm.auto import tqdm  # In a notebook, importing it looks for widgets.

    return tqdm(*args, **kwargs)


def with_progress(
    repeat: Callable[[Any, Step, Any], Any], trips: Any, step: Step, state: Any
) -> Any:
    """Does what `repeat(trips, step, state)` does: `state = step(count, state)`, so many times."""
    bar = _Bar()
    traced = is_traced(trips)
    trips = jnp.maximum(trips, 0) if traced else trips
    stride = trips // _MOST_CHUNKS + 1

    def steps(first: Any, count: Any, state: Any) -> Any:
        if isinstance(count, int) and count <= 1:
            return step(first, state) if count else state
        return repeat(count, lambda k, state: step(first + k, state), state)

    def report(done: Any, now: Any) -> Any:
        host_call(bar.show, (done, trips), {}, kind="ordered")
        return now

    def chunk(number: Any, carry: Any) -> Any:
        last, state = carry
        done = number * stride
        now = _milliseconds(done)
        due = (done == 0) | ((now - last) % _CYCLE >= _MILLISECONDS_BETWEEN_REPORTS)
        last = jax.lax.cond(due, report, lambda *_: last, done, now)
        return last, steps(done, jnp.minimum(stride, trips - done) if traced else stride, state)

    chunks = -(-trips // stride) if traced else trips // stride
    last, state = repeat(chunks, chunk, (jnp.int32(0), state))
    if not traced:
        state = steps(chunks * stride, trips % stride, state)
    # The minimum is 0, but XLA cannot know, and so lets this report wait for the loop.
    host_call(bar.show, (trips + jnp.minimum(last, 0), trips), {}, kind="ordered")
    return state


def _milliseconds(done: Any) -> Any:
    """The time, modulo `_CYCLE`. Its operand keeps XLA from asking only once."""
    ketjit_runtime.register()
    result = jax.ShapeDtypeStruct((), np.int32)

    def from_python(done: Any) -> Any:
        now = lambda _: np.int32(time.monotonic_ns() // 10**6 % _CYCLE)  # noqa: E731
        return host_call(now, [done], {}, kind="pure", results=result)

    from_runtime = jax.ffi.ffi_call("ketjit_clock", result, vmap_method="sequential")
    return jax.lax.platform_dependent(done, cpu=from_runtime, default=from_python)


class _Bar:
    def __init__(self) -> None:
        self._bar: Any = None

    def show(self, done: Any, total: Any) -> None:
        done, total = int(done), int(total)
        if self._bar is None or done == 0:
            self._close()  # A run that failed has left its bar open.
            self._bar = new_bar(total=total)
        if done == total:
            self._bar.n = done
            self._close()
        else:
            self._bar.update(done - self._bar.n)

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
