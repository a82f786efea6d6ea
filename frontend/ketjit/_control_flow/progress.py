"""The progress bar of a compiled loop.

The loop runs in chunks, so that its iterations themselves do nothing new. Between two chunks it
compares two integers, and it calls Python only about twice a second.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ketjit._callbacks.host import host_call

_MOST_CHUNKS = 512
_SECONDS_BETWEEN_REPORTS = 0.5

Step = Callable[[Any, Any], Any]


def new_bar(*args: Any, **kwargs: Any) -> Any:
    from tqdm.auto import tqdm  # In a notebook, importing it looks for widgets.

    return tqdm(*args, **kwargs)


def with_progress(
    repeat: Callable[[Any, Step, Any], Any], trips: Any, step: Step, state: Any
) -> Any:
    """Does what `repeat(trips, step, state)` does: `state = step(count, state)`, so many times."""
    bar = _Bar()
    traced = isinstance(trips, jax.core.Tracer)
    trips = jnp.maximum(trips, 0) if traced else trips
    stride = trips // _MOST_CHUNKS + 1

    def steps(first: Any, count: Any, state: Any) -> Any:
        if isinstance(count, int) and count <= 1:
            return step(first, state) if count else state
        return repeat(count, lambda k, state: step(first + k, state), state)

    def report(done: Any, plan: Any) -> Any:
        host_call(bar.show, (done, trips), {}, kind="ordered")
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct((), x.dtype), plan)
        return host_call(_next_report, (done, *plan[1:]), {}, kind="pure", results=shapes)

    def chunk(number: Any, carry: Any) -> Any:
        plan, state = carry
        done = number * stride
        plan = jax.lax.cond(done >= plan[0], report, lambda _, plan: plan, done, plan)
        return plan, steps(done, jnp.minimum(stride, trips - done) if traced else stride, state)

    # When the next report is due, and the count and the time of the last one.
    plan = (jnp.zeros((), int),) * 3
    chunks = -(-trips // stride) if traced else trips // stride
    _, state = repeat(chunks, chunk, (plan, state))
    if not traced:
        state = steps(chunks * stride, trips % stride, state)
    # XLA may run an effect as soon as its operands are ready, so this one waits for the state.
    done, _ = jax.lax.optimization_barrier((jnp.asarray(trips), jax.lax.stop_gradient(state)))
    host_call(bar.show, (done, trips), {}, kind="ordered")
    return state


def _next_report(done: Any, last_done: Any, last_time: Any) -> tuple[int, ...]:
    # Milliseconds modulo 2^31, which fit any integer type that JAX is set to.
    done, now = int(done), time.monotonic_ns() // 10**6 % 2**31
    seconds = max((now - int(last_time)) % 2**31, 1) / 1000
    ahead = (done - int(last_done)) * _SECONDS_BETWEEN_REPORTS / seconds
    return tuple(np.array([done + max(int(ahead), 1), done, now], last_done.dtype))


class _Bar:
    def __init__(self) -> None:
        self._bar: Any = None

    def show(self, done: Any, total: Any) -> None:
        done, total = int(done), int(total)
        if self._bar is None or done == 0:
            self._close()  # A run that failed has left its bar open.
            self._bar = new_bar(total=total)
        self._bar.update(done - self._bar.n)
        if done == total:
            self._close()

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
