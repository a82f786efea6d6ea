"""Devices other than the built-in simulators."""

from ketjit._devices.adapter import register
from ketjit._devices.native import NativeDevice
from ketjit._devices.target import Target

__all__ = ["NativeDevice", "Target", "register"]
