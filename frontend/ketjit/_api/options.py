"""The options of `qjit` that need more than a glance: Catalyst's, and the choice of passes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ketjit._base.errors import CompileError
from ketjit._devices import Target
from ketjit_mlir.passes import OPTIMISATIONS, Pass

# They steer Catalyst's own tool chain, and change no result.
_IGNORED = {
    "async_qnodes",
    "logfile",
    "use_nameloc",
    "verbose",
}
# Each with the values that ask for nothing, and with what to do instead.
_REFUSED: dict[str, tuple[tuple[Any, ...], str]] = {
    "capture": ((False, "global"), "ketjit traces circuits without PennyLane's program capture."),
    "circuit_transform_pipeline": ((None,), "Use `passes`."),
    "dialect_plugins": ((None, [], (), set()), "Write a pass in Python, and give it in `passes`."),
    "pass_plugins": ((None, [], (), set()), "Write a pass in Python, and give it in `passes`."),
    "pipelines": ((None,), "Use `passes`."),
    "skip_preprocess": ((False,), "Operators are always decomposed."),
}
_CATALYST_TARGETS = "binary", "mlir", "jaxpr"  # They say where its tool chain stops.


def check_catalyst_options(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name in _REFUSED and value not in _REFUSED[name][0]:
            raise CompileError(
                f"qjit: Catalyst's option {name}={value!r} is not supported. {_REFUSED[name][1]}"
            )
        if name not in _REFUSED and name not in _IGNORED:
            raise TypeError(f"qjit has no option {name!r}.")


def choose_target(target: object) -> Target | None:
    if isinstance(target, str) and target not in _CATALYST_TARGETS:
        raise CompileError(
            f"qjit: Catalyst's option target={target!r} is not supported. Read `.jaxpr`, `.mlir` "
            "or `.mlir_opt`, or give a ketjit.Target."
        )
    if not isinstance(target, Target | str | None):
        raise TypeError(f"qjit: target takes a ketjit.Target, not a {type(target).__name__}.")
    return target if isinstance(target, Target) else None


def choose_passes(passes: Iterable[Any] | None) -> tuple[Pass, ...] | None:
    if isinstance(passes, str):
        raise TypeError(f"qjit: passes takes a list, such as [{passes!r}].")
    return None if passes is None else tuple(map(as_pass, passes))


def as_pass(given: Any) -> Pass:
    """A pass from its name, its class, its decorator in `ketjit.passes`, or itself."""
    if isinstance(given, type) and issubclass(given, Pass):
        return given()
    if isinstance(given, Pass):
        return given
    name = given if isinstance(given, str) else getattr(given, "__name__", "")
    known = {item.name: item for item in OPTIMISATIONS}
    if name.replace("_", "-") not in known:
        raise ValueError(f"qjit: {given!r} is not a pass. The built-in ones are {list(known)}.")
    return known[name.replace("_", "-")]
