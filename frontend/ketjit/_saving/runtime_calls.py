"""The calls of the runtime that classical code makes itself, and that a file holds as they are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from jaxlib.mlir import ir

import ketjit_runtime
from ketjit._qnode.seeds import seed_of_sequence
from ketjit_mlir import circuits
from ketjit_mlir.dialects.attributes import to_attribute

# Their form is part of the file's format. That of any other call holds for one release.
_LASTING = {f"ketjit_{name}" for name in ("check", "draw", "gradient", "outcome")}

_SETTINGS = "mhlo.backend_config"
_FROM_A_SEED, _FROM_A_SEQUENCE = 1, 2
_NO_SEQUENCE = 0  # The runtime draws fresh keys for it.
_FIRST_SITE = 2**32  # Beyond those of the program around a loaded one.

_restarted: dict[int, int] = {}  # The seed of each sequence that a file has started.


def _calls(module: ir.Module) -> Iterator[tuple[str, ir.Operation]]:
    for op in circuits.nested(module.operation):
        if op.name == "stablehlo.custom_call":
            yield op.attributes["call_target_name"].value, op


def _draws(module: ir.Module) -> Iterator[tuple[ir.Operation, dict[str, int]]]:
    for name, op in _calls(module):
        if name == "ketjit_draw":
            yield op, {x.name: x.attr.value for x in op.attributes[_SETTINGS]}


def _change(op: ir.Operation, settings: Mapping[str, int]) -> None:
    op.attributes[_SETTINGS] = ir.DictAttr.get({k: to_attribute(v) for k, v in settings.items()})


def of_one_release(module: ir.Module) -> set[str]:
    return {name for name, _ in _calls(module) if name.startswith("ketjit_")} - _LASTING


def has_draws(module: ir.Module) -> bool:
    return any(_draws(module))


def has_assertions(module: ir.Module) -> bool:
    checks = (op for name, op in _calls(module) if name == "ketjit_check")
    return any(getattr(op.opview.has_side_effect, "value", False) for op in checks)


def seeds(module: ir.Module) -> dict[str, int | None]:
    """A device's sequence of calls has a number in this process. Its seed starts it in another."""
    numbers = {x["seed"] for _, x in _draws(module) if x["seeded"] == _FROM_A_SEQUENCE}
    return {str(k): _restarted.get(k, seed_of_sequence(k)) for k in sorted(numbers)}


def restart_sequences(module: ir.Module, saved: Mapping[str, int | None]) -> None:
    new = dict.fromkeys(saved, _NO_SEQUENCE)
    for number, seed in saved.items():
        if seed is not None:
            new[number] = ketjit_runtime.new_sequence(seed)
            _restarted[new[number]] = seed
    for op, settings in _draws(module):
        if settings["seeded"] == _FROM_A_SEQUENCE:
            _change(op, settings | {"seed": new[str(settings["seed"])]})


def follow_seed(module: ir.Module, seed: int) -> None:
    """Lets the seed of an enclosing `qjit` decide the keys that would differ from call to call."""
    for op, settings in _draws(module):
        if settings["seeded"] != _FROM_A_SEED:
            site = _FIRST_SITE + settings["site"]
            _change(op, {"seeded": _FROM_A_SEED, "seed": seed, "site": site})
