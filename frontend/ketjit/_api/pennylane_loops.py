"""`.operation` for `qml.for_loop` and `qml.while_loop`, which make a loop of ours in each call."""

from __future__ import annotations

from typing import Any

from ketjit._base.wrappers import Function
from ketjit._control_flow.operations import OffersOperation


class Offer(OffersOperation):
    def __call__(self, run: Function, *args: Any) -> Any:
        return self._noting(run, *args)
