"""Writes the IR after each pass, for `keep_intermediate`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any


def new_folder(parent: Path, name: str) -> Path:
    """A folder that did not exist, named after a function."""
    stem = re.sub(r"\W+", "_", name).strip("_")[:48] or "function"
    for number in itertools.count():
        folder = parent / (f"{stem}_{number}" if number else stem)
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def recorder(workspace: Path | None, name: str) -> Callable[[Any, str], None]:
    """A function that saves the stages of one module, if there is a workspace."""
    if workspace is None:
        return lambda module, stage: None
    folder, numbers = new_folder(workspace, name), itertools.count()

    def save(module: Any, stage: str) -> None:
        text = module.operation.get_asm(enable_debug_info=True)
        (folder / f"{next(numbers)}-{stage}.mlir").write_text(text, encoding="utf-8")

    return save
