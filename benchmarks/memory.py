"""The memory of this process, in bytes."""

from __future__ import annotations

import resource
import sys
from pathlib import Path

_STATUS = Path("/proc/self/status")


def _status(key: str) -> int:
    if not _STATUS.exists():
        # Without /proc only the peak is known. macOS gives it in bytes, and the others in KiB.
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    fields = dict(line.split(":", 1) for line in _STATUS.read_text().splitlines())
    return int(fields[key].split()[0]) * 1024


def resident() -> int:
    return _status("VmRSS")


def peak() -> int:
    return _status("VmHWM")
