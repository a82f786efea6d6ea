"""Whether this thread is tracing for ketjit, and with which options."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax

from ketjit._compat.pennylane_internals import own_queues


class Fold(NamedTuple):
    """Asks for an odd number of times the gates: gate by gate, or else as a whole."""

    factor: int
    is_local: bool


@dataclass(frozen=True)
class Options:
    """The options of a `qjit` that decide how its QNodes compile."""

    seed: int | None = None
    precision: str | None = None
    builtin_devices: bool = True
    counts: str = "arrays"
    folds: tuple[Fold, ...] = ()  # One for each `mitigate_with_zne` around the QNode.
    disable_assertions: bool = False
    shapes_vary: bool = False  # As `abstracted_axes` announces.
    autograph: bool = False
    autograph_include: tuple[str, ...] = ()
    passes: tuple[Any, ...] | None = None
    simulator: str | None = None
    shard_state: jax.sharding.Mesh | None = None
    target: Any = None  # A `Target`.
    workspace: Path | None = None  # Where the IR after each pass is kept.
    watcher: Any = None  # Sees the circuits in place of their devices.


# JAX keys its caches by this, so that a `jax.jit` helper is traced anew inside and outside `qjit`.
_options: Any = jax.make_user_context(None)


_step: Any = jax.make_user_context(None)


def differencing(step: float) -> contextlib.AbstractContextManager[None]:
    """For tracing a function that finite differences will call. The default step is 0."""
    return _step(max(step, _step.value or 0))


def room_for_differences(single: bool) -> float:
    """How far the numbers that are being traced may be moved off those that the user gave."""
    if _step.value is None:
        return 0
    coarse = single or not jax.config.jax_enable_x64
    return float(max(2.5 * _step.value, 5e-2 if coarse else 1e-3))


def current_options() -> Options | None:
    """The options of the innermost `qjit` that this thread is tracing."""
    return _options.value


def is_tracing() -> bool:
    return _options.value is not None


@contextlib.contextmanager
def tracing(options: Options | None = None) -> Iterator[None]:
    """Compiles the QNodes that are called meanwhile, by default with the options in force."""
    with _options(options or current_options() or Options()), own_queues():
        yield


@contextlib.contextmanager
def usual_jax() -> Iterator[None]:
    """JAX's default settings, for which PennyLane's formulas and ours are written."""
    with (
        jax.disable_jit(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
