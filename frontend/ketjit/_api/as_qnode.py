"""Lets a compiled QNode stand where PennyLane demands a QNode, as its optimisers and layers do."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import jax
import pennylane as qml

from ketjit._api import bridges
from ketjit._compat import pennylane_internals

_MOST_RELATIVES = 64


class AsQNode(qml.QNode):
    """The state is that of `user_function`. Any QNode that is made from it is compiled too."""

    user_function: qml.QNode
    _relatives: dict[Any, Any]  # Kept, since optimisers ask for the same ones in each step.
    _like: Callable[..., Any]  # Compiles another function with the same options.
    _become: Callable[..., None]  # Forgets all compilations, and stands for another function.

    def __getattr__(self, name: str) -> Any:
        if name == "user_function" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.user_function, name)

    def __setattr__(self, name: str, value: Any) -> None:
        qnode = vars(self).get("user_function")
        is_own = qnode is None or name.startswith("__") or name in vars(self)
        if is_own or not (name.startswith("_ketjit") or hasattr(qnode, name)):
            object.__setattr__(self, name, value)
            return
        changed = copy.copy(qnode)
        setattr(changed, name, value)
        self._become(changed)

    def __copy__(self) -> Any:
        return self._like(self.user_function)

    def __repr__(self) -> str:
        return f"qjit({self.user_function!r})"

    def construct(self, args: Any, kwargs: Any) -> Any:
        return self.user_function.construct(args, kwargs)

    def update(self, **kwargs: Any) -> Any:
        return self._like(self.user_function.update(**kwargs))

    def update_shots(self, shots: Any) -> Any:
        key = qml.measurements.Shots(shots)
        return self._relative(key, lambda: self.user_function.update_shots(shots))

    def _relative(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._relatives:
            if len(self._relatives) >= _MOST_RELATIVES:
                del self._relatives[next(iter(self._relatives))]
            self._relatives[key] = self._like(make())
        return self._relatives[key]

    def _for(self, args: tuple[Any, ...]) -> Any:
        """`qml.metric_tensor` and its kin take argument 0 under JAX, or else all trainable ones."""
        last = self.compile_pipeline[-1] if self.compile_pipeline else None
        if not (last and last.classical_cotransform and last.kwargs.get("hybrid", True)):
            return self
        chosen = [
            k for k, x in enumerate(args) if any(map(bridges.is_trainable, jax.tree.leaves(x)))
        ]
        if chosen in ([], [0]) or last.kwargs.get("argnums") is not None:
            return self
        argnums = tuple(chosen) if len(chosen) > 1 else chosen[0]
        return self._relative(
            argnums, lambda: pennylane_internals.with_argnums(self.user_function, argnums)
        )


@qml.transforms.core.Transform.generic_register
def _transformed(compiled: AsQNode, transform: Any, *args: Any, **kwargs: Any) -> Any:
    def make() -> Any:
        return transform(compiled.user_function, *args, **kwargs)

    if transform.is_informative:  # It reads tapes, and runs none.
        return make()
    given = (*args, *kwargs.values())
    if all(isinstance(x, str | int | None) for x in given):
        return compiled._relative((transform, args, *kwargs.items()), make)
    return compiled._like(make())
