"""A compiled function in PyTorch's graph. Only a call with a tensor imports this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ketjit._api.bridges.programs import Map, Pull, Push, Route, Run
from ketjit._base.errors import located


def to_numpy(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return (value.float() if value.dtype is torch.bfloat16 else value).numpy(force=True)


def _moving(arrays: Sequence[Any]) -> list[int]:
    tensors = ((k, x) for k, x in enumerate(arrays) if isinstance(x, torch.Tensor))
    return [k for k, x in tensors if x.requires_grad] if torch.is_grad_enabled() else []


def _is_inexact(x: torch.Tensor | None) -> bool:
    return x is not None and (x.is_floating_point() or x.is_complex())


def wants_gradients(arrays: Sequence[Any]) -> bool:
    return bool(_moving(arrays))


def apply(route: Route, arrays: Sequence[Any]) -> Any:
    run = Run(route, _moving(arrays))
    return run.rebuild(_Compiled.apply(run, *arrays))


def _tensors(values: Sequence[np.ndarray], like: Sequence[Any]) -> tuple[torch.Tensor, ...]:
    device = next(x.device for x in like if isinstance(x, torch.Tensor))
    return tuple(torch.from_numpy(x).to(device) for x in values)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(*inputs: Any) -> tuple[torch.Tensor, ...]:
        run, *arrays = inputs
        return _tensors(run.forward(list(map(to_numpy, arrays))), arrays)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.run, *arrays = inputs
        ctx.with_cotangents = [k for k, x in enumerate(output) if _is_inexact(x)]
        ctx.others = {k: x for k, x in enumerate(arrays) if not isinstance(x, torch.Tensor)}
        tensors = [None if k in ctx.others else x for k, x in enumerate(arrays)]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.count_of_results = len(output)

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        arrays = [ctx.others.get(k, x) for k, x in enumerate(ctx.saved_tensors)]
        given = {k: x for k, x in enumerate(tangents[1:]) if _is_inexact(x)}
        route = ctx.run.route.then(Push(len(arrays), tuple(given)))
        found = dict(zip(ctx.with_cotangents, apply(route, [*arrays, *given.values()])))
        return tuple(map(found.get, range(ctx.count_of_results)))

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        # Reading the tensors also checks that none has been changed in place.
        arrays = [ctx.others.get(k, x) for k, x in enumerate(ctx.saved_tensors)]
        moving = tuple(k for k, needed in enumerate(ctx.needs_input_grad[1:]) if needed)
        # PyTorch's complex gradients are the conjugates of JAX's.
        given = [cotangents[k].conj() for k in ctx.with_cotangents]
        found: Sequence[torch.Tensor]
        if ctx.run.can_pull(moving) and not torch.is_grad_enabled():
            found = _tensors(ctx.run.pull(list(map(to_numpy, given))), arrays)
        else:  # The gradient may itself be differentiated.
            found = apply(ctx.run.route.then(Pull(len(arrays), moving)), [*arrays, *given])
        gradients = {k: x.conj().resolve_conj() for k, x in zip(moving, found)}
        return None, *map(gradients.get, range(len(arrays)))

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], run: Run, *arrays: Any) -> Any:
        batch = Run(run.route.then(Map(in_dims[1:])), _moving(arrays))
        results = _Compiled.apply(batch, *arrays)
        run.results = batch.results
        if run.results and run.results.keys:
            raise TypeError(located("torch.func.vmap cannot return a key of JAX. Use ketjit.vmap."))
        return results, (0,) * len(results)
