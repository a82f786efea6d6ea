"""Imports a package that only an extra of ketjit installs."""

from __future__ import annotations

import importlib
from types import ModuleType

EXTRAS = {"pyqir": "qir", "pygridsynth": "gridsynth", "mpmath": "gridsynth"}


def optional_module(name: str, user: str) -> ModuleType:
    """`user` is what needs it, and begins the error."""
    package = name.partition(".")[0]
    try:
        return importlib.import_module(name)
    except ImportError as error:
        problem = f"{user} needs {package}, which cannot be imported ({error})"
        remedy = f'pip install "ketjit[{EXTRAS[package]}]"'
        raise ImportError(f"{problem}. Install it with: {remedy}", name=package) from error
