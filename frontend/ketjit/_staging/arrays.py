"""What a circuit needs while it is traced, if its state is an array of XLA's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from ketjit._base import jaxpr_tools
from ketjit._base.errors import CompileError, located
from ketjit._compat import jax_internals
from ketjit._staging.folding import one_period
from ketjit._staging.settings import RunSettings


def known_integers(banks: Sequence[Any]) -> dict[int, np.ndarray]:
    """The banks of integers that depend on no argument, by their number."""
    found = {
        k: jax_internals.computed_now(bank, jaxpr_tools.bind)
        for k, bank in enumerate(banks, 1)
        if bank.size and not jaxpr_tools.is_inexact(bank)
    }
    return {k: _shortened(np.asarray(x, np.int64)) for k, x in found.items() if x is not None}


def _shortened(bank: np.ndarray) -> np.ndarray:
    """A bank is read cyclically, so only whole periods can go."""
    period = one_period(bank)
    return bank if len(bank) % len(period) else period


def on_mesh(key: Any, settings: RunSettings) -> Any:
    """The key, which tells JAX that the program runs on the devices that share the state."""
    mesh, context = settings.mesh, jax.sharding.get_abstract_mesh()
    if mesh is None:
        return key
    if context.empty:
        return jax.lax.with_sharding_constraint(key, NamedSharding(mesh, PartitionSpec()))
    if context.manual_axes:
        problem = "shard_state cannot work inside shard_map, where each device runs by itself."
        raise CompileError(located(problem, settings.site))
    if context.size != mesh.size:
        problem = f"shard_state has {mesh.size} devices, but jax.set_mesh has {context.size}."
        raise CompileError(located(problem, settings.site))
    return key
