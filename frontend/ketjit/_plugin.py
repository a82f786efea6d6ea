"""What PennyLane finds through the entry-point group `pennylane.compilers`."""

from types import SimpleNamespace

import ketjit
from ketjit._capture.queue import handles_pennylane_calls

context = SimpleNamespace(is_tracing=handles_pennylane_calls)
ops = ketjit
