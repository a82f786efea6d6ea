"""Lets the `seed` of a built-in device govern its samples."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import multiprocessing
import os
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.extend import core

import ketjit_runtime
from ketjit._base.jaxpr_tools import is_traced
from ketjit._base.tracing_state import is_tracing
from ketjit._compat import jax_internals, pennylane_internals
from ketjit._primitives import random_keys
from ketjit._primitives.random_keys import Seed

_sequences: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_given_seeds: dict[int, int] = {}  # By the number of the sequence.
_lock = threading.Lock()
_FIRST_PROCESS = os.getpid()


def _has_an_inherited_generator(device: Any) -> bool:
    """Each worker has a copy of its parent's generators, and all would draw the same samples."""
    is_worker = os.getpid() != _FIRST_PROCESS or multiprocessing.parent_process() is not None
    is_unseeded = pennylane_internals.is_unseeded(device)
    return (is_worker and is_unseeded) or pennylane_internals.is_from_another_process(device)


def seed_of(device: Any) -> Seed | None:
    """What decides the keys that the device's runs draw. It is None for fresh ones."""
    key = pennylane_internals.key_of(device)
    if is_traced(key):
        return None  # `Keys` serves it.
    if key is not None:
        with jax.core.eval_context():
            words = np.ravel(jax.random.key_data(key)).tolist()
        return Seed(int(np.random.default_rng(words).integers(2**63)))
    if _has_an_inherited_generator(device) or pennylane_internals.generator_of(device) is None:
        return None
    with _lock:
        if device not in _sequences:
            seed = int(pennylane_internals.generator_of(device).integers(2**63))
            _sequences[device] = ketjit_runtime.new_sequence(seed)
            if not pennylane_internals.is_unseeded(device):
                _given_seeds[_sequences[device]] = seed
        return Seed(_sequences[device], is_sequence=True)


def seed_of_sequence(number: int) -> int | None:
    """What would start it again, or None if its device was given no seed."""
    return _given_seeds.get(number)


@dataclass
class _Calls:
    """The calls of QNodes whose devices have keys, in one compiled function."""

    trace: Any = None  # That of the function, unless another may call it several times.
    of_device: collections.Counter[Any] = field(default_factory=collections.Counter)
    repeated: int = 0


_calls: contextvars.ContextVar[_Calls] = contextvars.ContextVar("calls")


@contextlib.contextmanager
def numbering_calls() -> Iterator[None]:
    token = _calls.set(_Calls(None if is_tracing() else jax_internals.current_trace()))
    try:
        yield
    finally:
        _calls.reset(token)


def _may_repeat(key: Any, calls: _Calls) -> bool:
    """Whether this call may run many times with the same key, as in a loop or a batch."""
    if is_traced(key):
        return jax_internals.is_below(key)
    if calls.trace is None:
        return True
    with core.set_current_trace(calls.trace):
        outermost = jax.lax.iota(np.int32, 1)
    return not is_traced(outermost) or jax_internals.is_below(outermost)


class Keys:
    """The keys of the runs of one call of a QNode, whose device has a JAX key."""

    def __init__(self, device: Any, options_seed: int | None) -> None:
        key, calls = pennylane_internals.key_of(device), _calls.get(_Calls())
        may_repeat = _may_repeat(key, calls)
        typed = jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
        key = key if typed else jax.random.wrap_key_data(key)
        calls.of_device[device] += 1
        self._first = random_keys.from_jax_key(jax.random.fold_in(key, calls.of_device[device]))
        self._runs = 0
        if options_seed is not None:
            self._first ^= random_keys.draw()
        elif may_repeat:
            # These sites have numbers of their own, so that other QNodes do not shift them.
            calls.repeated += 1
            self._first ^= random_keys.draw_p.bind(shape=(), seed=Seed(0), site=-calls.repeated)

    def next(self) -> Any:
        self._runs += 1
        return random_keys.derive(self._first, self._runs)
