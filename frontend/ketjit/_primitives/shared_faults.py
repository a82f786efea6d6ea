"""Makes a fault on one device an error on all. Otherwise they would wait for it in a collective."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import ketjit_runtime
from ketjit._primitives.meshes import Arrays, Devices

_NUMBER = jax.ShapeDtypeStruct((), np.int32)
_REPORT = jax.ShapeDtypeStruct((1024,), np.int32)  # A fault's code, and its message.


def failing_together(devices: Devices, fn: Callable[..., Arrays], operands: Arrays) -> Arrays:
    """Within `Devices.map`. After a fault, the runtime lets `fn` go on to its end, with zeros."""
    ketjit_runtime.register()
    # It waits for the operands, so a fault before it ends every device outside these collectives.
    started = _call("try", _NUMBER, *filter(_is_number, operands))
    outputs = fn(*_after(started, operands))
    report = _call("catch", _REPORT, started, *filter(_is_number, outputs))
    return _after(_call("raise", _NUMBER, lax.all_gather(report, devices.axes)), outputs)


def _call(name: str, result: jax.ShapeDtypeStruct, *operands: jax.Array) -> jax.Array:
    return jax.ffi.ffi_call(f"ketjit_{name}", result, has_side_effect=True)(*operands)


def _is_number(value: Any) -> bool:
    return jnp.issubdtype(value.dtype, jnp.number)


def _after(zero: jax.Array, values: Arrays) -> Arrays:
    """XLA cannot tell that it is zero, so what reads these values has to wait for it."""
    return [x - zero.astype(x.dtype) if _is_number(x) else x for x in values]
