"""A compiled function as a primitive of Autograd, whose complex numbers follow JAX's convention."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp_argnums, primitive
from autograd.tracer import getval, isbox
from pennylane.numpy import tensor

from ketjit._api.bridges.programs import Pull, Route, Run


def apply(route: Route, arrays: Sequence[Any]) -> Any:
    run = Run(route, [k for k, x in enumerate(arrays) if isbox(x)])
    results = _compiled(*arrays, run=run)
    leaves = [results[k] if x.requires_grad else x for k, x in enumerate(getval(results))]
    return run.rebuild(leaves)


@primitive
def _compiled(*arrays: Any, run: Run) -> tuple[Any, ...]:
    results = run.forward([np.asarray(x) if isinstance(x, tensor) else x for x in arrays])
    return tuple(tensor(x, requires_grad=x.dtype.kind in "fc") for x in results)


def _vjp(
    moving: Sequence[int], results: Any, arrays: Sequence[Any], kwargs: dict[str, Run]
) -> Callable[[Any], Sequence[Any]]:
    run = kwargs["run"]
    dtypes = {k: x.dtype for k, x in enumerate(getval(results)) if x.requires_grad}

    def pull(cotangents: Any) -> Sequence[Any]:
        given = [_typed(cotangents[k], dtype) for k, dtype in dtypes.items()]
        if run.can_pull(moving) and not any(map(isbox, (*arrays, *given))):
            return run.pull(given)
        # The gradient is itself being differentiated.
        return apply(run.route.then(Pull(len(arrays), tuple(moving))), [*arrays, *given])

    return pull


def _typed(cotangent: Any, dtype: np.dtype) -> Any:
    return anp.array(cotangent, dtype=dtype) if isbox(cotangent) else np.asarray(cotangent, dtype)


defvjp_argnums(_compiled, _vjp)
