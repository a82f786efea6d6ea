"""Programs in files: `QJIT.save` and `ketjit.load`."""

from ketjit._saving.loading import load
from ketjit._saving.saving import save
from ketjit._saving.trees import by_position

__all__ = ["by_position", "load", "save"]
