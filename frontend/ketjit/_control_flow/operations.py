"""`.operation`: what a loop or a branch applied in its latest call, as one operator."""

from __future__ import annotations

import itertools
import weakref
from collections import OrderedDict
from typing import Any

import pennylane as qml

from ketjit._base.errors import located
from ketjit._base.wrappers import Function
from ketjit._capture.queue import Entry, Queue, current_target, plain_pennylane
from ketjit._operators.markers import Group


class StandIn(Group):
    """Stands for operators that are in the queue, without being there itself."""

    def __init__(self, entries: list[Entry]) -> None:
        with plain_pennylane():
            super().__init__(entries)


class OffersOperation:
    """It names the operators without holding them, since they hold traced values."""

    def __init__(self) -> None:
        self._latest: list[Any] = []  # Copies of this object share it.

    def _noting(self, run: Function, *args: Any) -> Any:
        queue = qml.QueuingManager.active_context()
        if queue is None or (isinstance(queue, Queue) and queue.target is None):
            self._latest.clear()
            return run(*args)
        # The call may also take operators out, such as those that it is given.
        count, earlier = len(queue), set(itertools.islice(OrderedDict.__reversed__(queue), 8))
        result = run(*args)
        keys = itertools.takewhile(lambda key: key not in earlier, OrderedDict.__reversed__(queue))
        added = itertools.islice(keys, max(len(queue) - count + len(earlier), 0))
        self._latest[:] = weakref.ref(queue), {id(key.obj) for key in added}
        return result

    @property
    def operation(self) -> qml.operation.Operator:
        """The gates of the latest call, for `qml.adjoint` or `qml.ctrl`, which take their place."""
        queue = self._latest[0]() if self._latest else None
        if queue is None:
            message = "a loop or a branch has an operation only once a circuit has called it."
            raise AttributeError(located(message))
        added = self._latest[1]
        found = [(op, info) for op, info in queue.items() if id(op) in added]
        if isinstance(queue, Queue) and current_target():
            return StandIn([Entry(op, info["site"]) for op, info in found])
        if len(found) == 1:
            return found[0][0]
        # PennyLane's own functions take only an operator that is in their queue.
        with plain_pennylane():
            whole = qml.prod(*(op for op, _ in reversed(found))) if found else qml.Identity()
        items = queue.items()
        queue.clear()
        for op, info in items:
            queue.append(whole if id(op) in added else op, **info)
        self._latest[1] = {id(whole)}
        return whole
