"""Calls with the tensors of Autograd or PyTorch, which get results that those can differentiate."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from autograd.builtins import DictBox, SequenceBox
from autograd.tracer import Box, getval

from ketjit._api.bridges import for_autograd
from ketjit._api.bridges.programs import Programs, Route, finished
from ketjit._base.errors import located
from ketjit._compat import jax_internals


def _is_torch(leaf: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(leaf, torch.Tensor)


def _for_torch() -> Any:
    return importlib.import_module("ketjit._api.bridges.for_torch")


def is_tensor(leaf: Any) -> bool:
    """Whether this is an array that JAX cannot take as it is."""
    return isinstance(leaf, Box) or _is_torch(leaf)


def is_trainable(leaf: Any) -> bool:
    return isinstance(leaf, Box) or bool(getattr(leaf, "requires_grad", False))


def is_container(leaf: Any) -> bool:
    return isinstance(leaf, SequenceBox | DictBox)


def opened(leaf: Any) -> Any:
    """Autograd hides a list or a dict in one box. This has a box for each of its arrays."""
    if not is_container(leaf):
        return leaf
    plain = getval(leaf)
    if isinstance(plain, dict):
        return {name: opened(leaf[name]) for name in plain}
    items = [opened(leaf[k]) for k in range(len(plain))]
    return type(plain)(*items) if hasattr(plain, "_fields") else type(plain)(items)


def without_framework(leaf: Any) -> Any:
    if isinstance(leaf, Box):
        return np.asarray(getval(leaf))
    return _for_torch().to_numpy(leaf) if _is_torch(leaf) else leaf


def call(programs: Programs, layout: Hashable, arrays: Sequence[Any]) -> Any:
    """The result, in the framework of the arguments."""
    has_torch, has_boxes = any(map(_is_torch, arrays)), any(isinstance(x, Box) for x in arrays)
    if has_torch and has_boxes:
        raise TypeError(located("Autograd cannot differentiate a call with PyTorch's tensors."))
    if jax_internals.is_inside_a_trace():
        if has_boxes or (has_torch and _for_torch().wants_gradients(arrays)):
            message = "a tensor that Autograd or PyTorch differentiates cannot pass through JAX."
            raise TypeError(located(f"{message} Make the compiled function the outermost call."))
    elif has_torch:
        return _for_torch().apply(Route(programs, layout), arrays)
    elif any(map(is_trainable, arrays)):
        return for_autograd.apply(Route(programs, layout), arrays)
    return finished(programs.function, layout, *map(without_framework, arrays))
