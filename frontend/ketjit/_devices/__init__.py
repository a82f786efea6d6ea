"""Devices other than the built-in simulators."""

from ketjit._devices.adapter import register
from ketjit._devices.native import NativeDevice

__all__ = ["NativeDevice", "register"]
