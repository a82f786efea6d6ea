"""What the measurements of one QNode share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ketjit._base.errors import CompileError
from ketjit._capture.builder import Builder
from ketjit._capture.target import CaptureTarget


@dataclass(frozen=True)
class Context:
    target: CaptureTarget
    wires: Sequence[Any]  # All of them, in the order of the results.
    shots: int
    rotates: bool  # Whether single shots are returned in some observable's basis.
    builder: Builder  # It takes the guards of what is computed outside the runs.

    def error(self, message: str) -> CompileError:
        return self.builder.error(message)
