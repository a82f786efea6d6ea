"""The ops that run a circuit: `quantum.execute` and the `gradient` dialect.

All have one signature, in which only an op that pulls has cotangents and gradients:

    (key, ticket, arguments..., cotangents...) -> (ticket, results..., gradients...)

The arguments include `order` sets of directions. Gradients are those of the circuit's banks if it
is closed (see `circuits.is_closed`), and otherwise the results of `replay`, a function of the
runtime's handle and the arguments.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from ketjit_mlir.contract import Method
from ketjit_mlir.dialects.attributes import Symbol
from ketjit_mlir.dialects.base import Op, require


@dataclass(frozen=True)
class Call(Op):
    circuit: Symbol
    order: int = 0
    pull: bool = False
    replay: Symbol | None = None
    keep: bool = False  # Whether a later op pulls through the same run.

    def verify(self) -> None:
        require(self.order >= 0 and 1 <= self.order + self.pull <= 2, "needs an order of 1 or 2")
        require(self.pull or self.replay is None, "has a replay, but does not pull")


@dataclass(frozen=True)
class Execute(Call):
    op_name = "quantum.execute"

    def verify(self) -> None:
        require(not (self.order or self.pull or self.replay), "takes no derivative")


@dataclass(frozen=True)
class AdjointSweep(Call):
    op_name = "gradient.adjoint"
    method: ClassVar[str] = "adjoint"


@dataclass(frozen=True)
class ParameterShift(Call):
    op_name = "gradient.parameter_shift"
    method: ClassVar[str] = "parameter-shift"


@dataclass(frozen=True)
class FiniteDifference(Call):
    op_name = "gradient.finite_diff"
    method: ClassVar[str] = "finite-diff"
    step: float = 0.0

    def verify(self) -> None:
        super().verify()
        require(0 < self.step < math.inf, "needs a positive step")


# The ops that the runtime can execute.
METHODS: dict[Any, Method] = {
    AdjointSweep: Method.ADJOINT,
    ParameterShift: Method.SHIFT,
    FiniteDifference: Method.DIFFERENCE,
}


@dataclass(frozen=True)
class Derivative(Call):
    """A request, which the gradient pass turns into one of `METHODS`. A step of 0 is open."""

    op_name = "gradient.derivative"
    method: str = "best"
    step: float = 0.0

    def verify(self) -> None:
        super().verify()
        known = ["best", *(op.method for op in METHODS)]
        require(self.method in known, f"has the method '{self.method}', which is none of {known}")
        require(0 <= self.step < math.inf, "needs a positive step")


@dataclass(frozen=True)
class Metric(Call):
    """The Fubini-Study metric of the state of a closed circuit that ends in `quantum.final_state`.

    One more operand holds the directions: for each, a rate for every real of the `active` banks. If
    it is empty, each of those reals is a direction. The result is a square matrix, of which only
    the diagonal `blocks` of these sizes are computed.
    """

    op_name = "gradient.metric"
    active: tuple[int, ...] = ()
    blocks: tuple[int, ...] = ()
    budget: int = 0  # The bytes of the tangent states that are held at once.

    def verify(self) -> None:
        require(not (self.order or self.pull or self.replay), "takes no derivative")
        require(min(self.budget, *self.blocks, 0) == 0, "has a negative size")
