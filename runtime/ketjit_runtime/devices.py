"""Devices other than the built-in simulators: in shared libraries, and in Python."""

from __future__ import annotations

import ctypes
import enum
import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_void_p
from typing import Any

from ketjit_runtime._faults import DEVICE_FAULT, FaultError
from ketjit_runtime._library import library
from ketjit_runtime.circuits import CCircuit, Circuit, Gate, Kind, from_c, to_c

# Those of ketjit_device.h.
_VERSION = 1
_MESSAGE_SIZE = 2048


class _CDevice(ctypes.Structure):
    _fields_ = (
        ("version", c_int32),
        ("name", c_char_p),
        ("gates", POINTER(c_char_p)),
        ("readouts", c_int32),
        ("open", c_void_p),
        ("run", c_void_p),
        ("close", c_void_p),
    )


def _describe(path: str) -> Any:
    try:
        entry = ctypes.CDLL(path).ketjit_device
    except OSError as error:
        raise OSError(f"The device library {path} cannot be loaded: {error}") from None
    except AttributeError:
        raise ValueError(
            f"{path} is not a ketjit device: it lacks the symbol ketjit_device."
        ) from None
    entry.restype = POINTER(_CDevice)
    found = entry()
    if not found:
        raise ValueError(f"{path} is not a ketjit device: ketjit_device() returns NULL.")
    if (version := ctypes.cast(found, POINTER(c_int32))[0]) != _VERSION:
        raise ValueError(
            f"{path} is built for version {version} of ketjit_device.h, but this ketjit has "
            f"version {_VERSION}. Build it again with this ketjit's header."
        )
    for member in ("name", "gates", "open", "run", "close"):
        if not getattr(found.contents, member):
            raise ValueError(f"{path} is not a ketjit device: its member `{member}` is NULL.")
    return found


class NativeInstance:
    """An open device of a shared library."""

    def __init__(self, path: str | os.PathLike[str], wires: int, options: str) -> None:
        found = _describe(os.path.abspath(path))
        self.name = found.contents.name.decode(errors="replace")
        names = itertools.takewhile(bool, found.contents.gates)
        self.gates = frozenset(name.decode(errors="replace") for name in names)
        self.readouts = Kind(found.contents.readouts & sum(Kind))
        message = ctypes.create_string_buffer(_MESSAGE_SIZE)
        self.handle = library().ketjit_open_native(found, wires, options.encode(), message)
        if not self.handle:
            raise RuntimeError(message.value.decode(errors="replace"))
        weakref.finalize(self, library().ketjit_close_native, self.handle)

    def run(self, circuits: Sequence[Circuit]) -> None:
        self._call(library().ketjit_run_native, circuits)

    def add_substitutes(self, rules: Iterable[list[Gate]]) -> None:
        """Before any run. Each is a gate that the runtime may add, and then those that make it."""
        self._call(library().ketjit_add_substitutes, [Circuit(x, [], 0, 0) for x in rules])

    def _call(self, function: Callable[..., None], circuits: Sequence[Circuit]) -> None:
        message = ctypes.create_string_buffer(_MESSAGE_SIZE)
        function(self.handle, to_c(circuits), len(circuits), message)
        if message.value:
            raise RuntimeError(message.value.decode(errors="replace"))


class Role(enum.IntEnum):
    """A device that only sees gets all the branches of one execution at once."""

    RUNS = 0
    SEES_ZEROS = 1
    SEES_ALL = 2


class Registration:
    """Makes a device known to the runtime, as `number`, for as long as this object lives.

    Args:
        name: the device's, for messages.
        run: fills the results of a batch of circuits.
        role: what the runtime asks of it.
        has_any_wires: whether it takes wires beyond those of the register.
        native: takes the batches that need no Python, in place of `run`.
    """

    def __init__(
        self,
        name: str,
        run: Callable[[list[Circuit]], None],
        *,
        role: Role = Role.RUNS,
        has_any_wires: bool = False,
        native: NativeInstance | None = None,
    ) -> None:
        self.name, self.run = name, run
        self.number: int = library().ketjit_register_device(
            name.encode(errors="replace"), role, has_any_wires, _host, native and native.handle
        )
        _registered[self.number] = self
        weakref.finalize(self, library().ketjit_unregister_device, self.number)


_registered: weakref.WeakValueDictionary[int, Registration] = weakref.WeakValueDictionary()


@ctypes.CFUNCTYPE(None, c_int64, POINTER(CCircuit), c_int64, POINTER(c_int32), c_void_p)
def _host(number: int, circuits: Any, count: int, fault: Any, message: int) -> None:
    code, text = DEVICE_FAULT, "The device of this circuit no longer exists."
    if (device := _registered.get(number)) is not None:
        try:
            device.run(list(map(from_c, circuits[:count])))
            code, text = 0, ""
        except KeyboardInterrupt:
            return  # The runtime has written the fault for this.
        except FaultError as error:
            code, text = error.fault, str(error)
        except BaseException as error:
            text = f"The device {device.name} failed: {type(error).__name__}: {error}"
    cut = text.encode(errors="replace")[: _MESSAGE_SIZE - 1].decode(errors="ignore").encode()
    ctypes.memmove(message, cut + b"\0", len(cut) + 1)
    fault[0] = code
