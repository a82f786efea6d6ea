"""The private names of JAX with which a program is lowered for a file, and run from one."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import callback, config, debugging, source_info_util
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jaxlib.mlir import ir

Rules = Sequence[tuple[Any, Callable[..., Any]]]

prepare_lapack = linalg.initialize_lapack


def lower_portably(traced: Any, rules: Rules) -> tuple[ir.Module, int]:
    """The module, and its number of devices. It names no folder, and holds all its constants.

    As for `jax.export`, it calls only those kernels of jaxlib that later versions keep.
    """
    parameters = mlir.LoweringParameters(
        override_lowering_rules=tuple(rules), for_export=True, hoist_constants_as_args=False
    )
    with config.traceback_in_locations_limit(0), config.include_full_tracebacks_in_locations(True):
        lowered = traced.lower(lowering_platforms=("cpu",), _private_parameters=parameters)
    return lowered.compiler_ir(), lowered._lowering.compile_args["num_devices"]


def rules_for_callbacks(lower: Callable[[Any, str], Sequence[ir.Value]]) -> Rules:
    """`lower` gets the Python function of any callback, and the line that made it."""

    def rule(ctx: Any, *operands: Any, **params: Any) -> Sequence[ir.Value]:
        function = params.get("callback", debugging.debug_print)
        function = getattr(function, "callback_func", function)
        if getattr(function, "__module__", None) == debugging.__name__:
            function = inspect.getclosurevars(function).nonlocals.get("callback", function)
        frame = source_info_util.user_frame(ctx.traceback)
        return lower(
            function, f"{os.path.basename(frame.file_name)}:{frame.start_line}" if frame else ""
        )

    primitives = (
        callback.pure_callback_p,
        callback.io_callback_p,
        debugging.debug_callback_p,
        debugging.debug_print_p,
    )
    return [(primitive, rule) for primitive in primitives]
