"""The ops that compute with bits and integers inside a circuit. They take no state."""

from __future__ import annotations

from dataclasses import dataclass

from ketjit_mlir.contract import Arithmetic
from ketjit_mlir.dialects.attributes import Integer, Ref
from ketjit_mlir.dialects.base import Op, require
from ketjit_mlir.dialects.scope import Scope

FUNCTIONS = {function.name.lower(): function for function in Arithmetic}


@dataclass(frozen=True)
class Logic(Op):
    def verify(self, scope: Scope) -> None:
        raise NotImplementedError


def _check_places(scope: Scope, *integers: Integer) -> None:
    for integer in integers:
        if isinstance(integer, Ref):
            scope.check_ref(integer, real=False)


@dataclass(frozen=True)
class Compute(Logic):
    """A function of `contract.Arithmetic`, by its name in small letters. It gives an `i64`."""

    op_name = "quantum.compute"
    function: str
    inputs: tuple[Integer, ...]

    def verify(self, scope: Scope) -> None:
        require(self.function in FUNCTIONS, f"names the unknown function '{self.function}'")
        arity = FUNCTIONS[self.function].arity
        require(len(self.inputs) == arity, f"needs {arity} inputs for '{self.function}'")
        _check_places(scope, *self.inputs)


@dataclass(frozen=True)
class Lookup(Logic):
    """One of the `size` integers from `start` on. The index is clamped to them."""

    op_name = "quantum.lookup"
    start: Ref
    size: int
    index: Integer

    def verify(self, scope: Scope) -> None:
        require(0 < self.size < 2**31, "needs a positive size")
        _check_places(scope, self.start, self.index)


@dataclass(frozen=True)
class Test(Logic):
    """Whether the integer is not 0, as the `i1` that steers an `scf.if` or an `scf.while`."""

    op_name = "quantum.test"
    value: Integer

    def verify(self, scope: Scope) -> None:
        _check_places(scope, self.value)
