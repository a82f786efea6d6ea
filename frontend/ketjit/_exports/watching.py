"""Runs a compiled function with devices that see each circuit, and give zeros for its results."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jaxlib.mlir import ir

from ketjit._base import faults
from ketjit._base.errors import CompileError
from ketjit._base.jaxpr_tools import is_traced
from ketjit._staging.settings import RunSettings
from ketjit_mlir import circuits
from ketjit_mlir.passes import Pass
from ketjit_mlir.passes.gradient import Gradient
from ketjit_runtime.circuits import Circuit
from ketjit_runtime.devices import Registration, Role

_MOST_KEPT_ELEMENTS = 1 << 20
_MOST_EXECUTIONS = 100_000
_ENDLESS = (
    f"This call runs more than {_MOST_EXECUTIONS:,} circuits. Nothing is simulated and every "
    "result is 0, so a loop that waits for a result may never end. Inspect the QNode by itself."
)


@dataclass(frozen=True)
class Execution:
    """One run of a QNode. The first readout of a branch has the register's wires, and any others
    those that are measured in the computational basis at the end."""

    settings: RunSettings
    labels: Sequence[Hashable]
    branches: list[Circuit]


@dataclass(frozen=True)
class Redirect(Pass):
    number: int

    def apply(self, module: ir.Module) -> None:
        for circuit in circuits.circuits(module).values():
            device = dataclasses.replace(circuits.device_of(circuit), number=self.number)
            circuits.set_device(circuit, device)


class Watcher:
    """`skipped` are the kinds of pass that do not run."""

    def __init__(self, role: Role, skipped: tuple[type, ...] = ()) -> None:
        self._role, self._skipped = role, skipped
        self._executions: list[Execution] = []

    def redirect(self, settings: RunSettings, labels: Sequence[Hashable]) -> RunSettings:
        """The device changes last, so that the passes do what they would do for the real one."""
        executions = self._executions

        def see(branches: list[Circuit]) -> None:
            executions.append(Execution(settings, labels, branches))
            if len(executions) > _MOST_EXECUTIONS:
                raise CompileError(_ENDLESS)

        registration = Registration("that records circuits", see, role=self._role)
        passes = [item for item in settings.passes if not isinstance(item, self._skipped)]
        passes += [Gradient(), Redirect(registration.number)]
        return dataclasses.replace(settings, passes=tuple(passes), registration=registration)

    def watch(self, jit: Callable[..., Any], args: Any, kwargs: Any) -> list[Execution]:
        """`jit(**changes)` compiles the function with other options."""
        if any(is_traced(leaf) for leaf in jax.tree.leaves((args, kwargs))):
            raise TypeError("Circuits can be inspected only for concrete arguments.")
        compiled = jit(watcher=self)
        try:
            # The arguments become constants, so that static ones pass through.
            jax.block_until_ready(jax.jit(lambda: _small(compiled(*args, **kwargs)))())
        except jax.errors.JaxRuntimeError as error:
            if _ENDLESS in str(error):
                raise CompileError(_ENDLESS) from None
            if "cannot be written out" not in str(error):
                faults.translate(error)
                raise
            raise CompileError(str(error).partition(": ")[2]) from None
        else:
            return list(self._executions)
        finally:
            self._executions.clear()  # JAX's caches may keep the program, and with it this list.


def _small(results: Any) -> list[Any]:
    """Results that keep the circuits in the program, and need no room for a whole state."""
    leaves = jax.tree.leaves(results)
    return [x[(0,) * x.ndim] if x.size > _MOST_KEPT_ELEMENTS else x for x in leaves]
