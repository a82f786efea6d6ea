"""The file: a zip of a manifest in JSON and the IR as text. Zip's checksums find any damage."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

FORMAT_VERSION = 1
_KIND = "ketjit program"
_MANIFEST, _PROGRAM = "manifest.json", "program.mlir"


class Contents(NamedTuple):
    manifest: dict[str, Any]
    text: str


def write(path: Path, contents: Contents) -> None:
    """Readers see the old file or the whole new one."""
    manifest = {"kind": _KIND, "version": FORMAT_VERSION, **contents.manifest}
    path = path.resolve()
    if path.exists() and not path.is_file():  # A rename would replace a device or a pipe.
        raise OSError(errno.EISDIR if path.is_dir() else errno.EINVAL, "Not a file", str(path))
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            with zipfile.ZipFile(file, "w") as archive:
                for name, text in (_MANIFEST, json.dumps(manifest)), (_PROGRAM, contents.text):
                    archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["kind"] != _KIND or manifest["version"] < 1:
                    raise ValueError("its manifest is of another kind")
                if manifest["version"] <= FORMAT_VERSION:
                    return Contents(manifest, archive.read(_PROGRAM).decode())
        except Exception as error:  # `zipfile` has a different one for each damaged field.
            raise unreadable(path, error) from None
    raise ValueError(
        f"{path} has format version {manifest['version']}, but this release of ketjit reads up to "
        f"version {FORMAT_VERSION}. Upgrade ketjit."
    )


def unreadable(path: Path, cause: Exception) -> ValueError:
    return ValueError(
        f"{path} is not a program that ketjit saved, or is cut short or damaged: {cause}"
    )
