"""The codes of failed runs, which are those of `ketjit_mlir.contract.Fault`."""

from __future__ import annotations

# The runtime reports a fault as XLA's status of the same number.
_STATUS_NUMBERS = {
    "CANCELLED": 1,
    "INVALID_ARGUMENT": 3,
    "RESOURCE_EXHAUSTED": 8,
    "FAILED_PRECONDITION": 9,
    "ABORTED": 10,
    "OUT_OF_RANGE": 11,
    "DATA_LOSS": 15,
}


def fault_of(error: BaseException) -> int | None:
    """The code of an error that a compiled program has raised, or None for any other error.

    JAX raises a JaxRuntimeError, or on its fast path a ValueError. All that they have in common is
    the name of the status, which leads their text.
    """
    if not isinstance(error, RuntimeError | ValueError):
        return None
    return _STATUS_NUMBERS.get(str(error).partition(": ")[0])


class FaultError(Exception):
    """Raised by a registered device, it ends the run with this code and exactly this message."""

    def __init__(self, fault: int, message: str) -> None:
        super().__init__(message)
        self.fault = fault


DEVICE_FAULT = _STATUS_NUMBERS["ABORTED"]
