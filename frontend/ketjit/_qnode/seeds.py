"""Lets the `seed` of a built-in device govern its samples."""

from __future__ import annotations

import threading
import weakref
from typing import Any

import jax
import numpy as np

import ketjit_runtime
from ketjit._base.jaxpr_tools import is_traced
from ketjit._compat import jax_internals, pennylane_internals
from ketjit._primitives import random_keys
from ketjit._primitives.random_keys import Seed

_sequences: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def seed_of(device: Any) -> Seed | None:
    """What decides the keys that the device's runs draw. It is None for fresh ones."""
    key = pennylane_internals.key_of(device)
    if is_traced(key):
        return None  # `TracedKeys` serves it.
    if key is not None:
        with jax.core.eval_context():
            words = np.ravel(jax.random.key_data(key)).tolist()
        return Seed(int(np.random.default_rng(words).integers(2**63)))
    # Each worker has a copy of its parent's generator, and all would draw the same samples.
    if pennylane_internals.is_from_another_process(device):
        return None
    with _lock:
        if device not in _sequences:
            seed = int(pennylane_internals.generator_of(device).integers(2**63))
            _sequences[device] = ketjit_runtime.new_sequence(seed)
        return Seed(_sequences[device], is_sequence=True)


class TracedKeys:
    """The keys of the runs of one call of a QNode, whose device has a traced key."""

    def __init__(self, key: Any, options_seed: int | None) -> None:
        is_below = jax_internals.is_below(key)
        typed = jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
        key = key if typed else jax.random.wrap_key_data(key)
        self._first = random_keys.from_jax_key(jax.random.fold_in(key, random_keys.next_site()))
        self._runs = 0
        # In a loop or a batch below the key, each run needs samples of its own.
        if options_seed is not None or is_below:
            self._first ^= random_keys.draw(Seed(0))

    def next(self) -> Any:
        self._runs += 1
        return random_keys.derive(self._first, self._runs)
