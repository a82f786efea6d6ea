"""Cases that race a specialist. Each module here is one suite, and defines:

- `CASES`, whose `suite` is the module's name;
- `PEERS`: for each peer of its own, what pip installs in its environment;
- `SPEEDUPS`, as in goals.py, and `figures(results)` for its other figures;
- `prepare(case, setup, size)`, which gives a `Program`.

A peer's environment imports the module too, so it imports its libraries inside `prepare`.
"""

import functools
import importlib
import pkgutil
from types import ModuleType


@functools.cache
def suites() -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name: importlib.import_module(f"suites.{name}") for name in names}
