"""Notes the points at which an operator's formula may leave results without a derivative.

`_staging/watches.py` decides at run time whether it does.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp

from ketjit._base.jaxpr_tools import is_traced
from ketjit._compat import jax_internals
from ketjit._staging.nodes import Steep, Watch
from ketjit._staging.watches import Probe, generic

IsSingular = Callable[[Any], Any]


@dataclass
class Causes:
    """Values of a QNode, outside its loops and branches, on which some parameters depend."""

    values: dict[int, Any] = field(default_factory=dict)
    any_value: bool = False  # One depends on the carry of a loop.
    steep: Steep = Steep.NO

    def add(self, value: Any, bodies: Sequence[Any]) -> None:
        for source in jax_internals.sources_outside(value, bodies) if is_traced(value) else ():
            self.any_value |= source is None
            if source is not None:
                self.values[id(source)] = source

    def watch(
        self, results: Sequence[Any], suspects: dict[str, Any], probed: bool, tolerance: float
    ) -> list[Any]:
        """Zeros like these results, or like this witness, with a derivative that may raise."""
        node = Watch(tuple(suspects), probed, self.any_value, tolerance, self.steep)
        inputs = [*results, *suspects.values(), *self.values.values()]
        return node.bind(inputs, [jax.core.ShapedArray(x.shape, x.dtype) for x in results])


@dataclass
class Edges:
    """Those of one QNode."""

    probe: Any = None
    bodies: list[Any] = field(default_factory=list)  # The traces of the open loops and branches.
    noise: Causes = field(default_factory=Causes)
    _causes: Causes = field(default_factory=Causes)
    # For each message, the values with their tests. None stands for one that a body hides.
    _noted: dict[str, dict[int, tuple[Any, IsSingular] | None]] = field(default_factory=dict)

    @contextlib.contextmanager
    def in_body(self) -> Iterator[None]:
        self.bodies.append(jax_internals.current_trace())
        try:
            yield
        finally:
            self.bodies.pop()

    def note(
        self, message: str, value: Any, is_singular: IsSingular, is_steep: bool = False
    ) -> None:
        self._causes.add(value, self.bodies)
        hidden = jax_internals.trace_of(value) in self.bodies
        if is_steep:
            where = Steep.IN_A_BODY if hidden else Steep.IN_A_CAUSE
            self._causes.steep = max(self._causes.steep, where)
        self._noted.setdefault(message, {})[0 if hidden else id(value)] = (
            None if hidden else (value, is_singular)
        )

    def is_on(self, flag: Probe) -> Any:
        return self.probe & int(flag) != 0

    def displaced(self, value: Any, offset: Any = None) -> Any:
        """A regular point for the probes, in place of a singular value near zero."""
        offset = 0.3 * generic(value.shape) if offset is None else offset
        return offset + jnp.where(self.is_on(Probe.MOVING), value, jax.lax.stop_gradient(value))

    def watched(self, results: Sequence[Any], single: bool) -> Sequence[Any]:
        if not self._noted:
            return results
        suspects = {message: _suspect([*noted.values()]) for message, noted in self._noted.items()}
        coarse = single or results[0].dtype == jnp.float32
        zeros = self._causes.watch(results, suspects, True, 1e-5 if coarse else 1e-9)
        return [result + zero for result, zero in zip(results, zeros)]


def _suspect(noted: Sequence[tuple[Any, IsSingular] | None]) -> Any:
    if any(item is None for item in noted):
        return jnp.asarray(True)
    # One test serves all the values of a shape, so that XLA sees few ops.
    alike: dict[Any, list[Any]] = {}
    for value, test in filter(None, noted):
        alike.setdefault((test, value.shape), []).append(value)
    flags = [jax.vmap(test)(jnp.stack(values)).any() for (test, _), values in alike.items()]
    return functools.reduce(jnp.logical_or, flags)
