"""Learned state on disk, as checksummed arrays. Whatever is missing or damaged is simply computed again."""

import json
import os
import time
import uuid
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy


def replace_file(path: Path, data: bytes, durable: bool = False) -> None:
    """Write a file so that readers see the old one or the new one, never a part."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


class Cache:
    """A folder of values by key. Past its limits, the oldest and largest files are deleted."""

    def __init__(self, folder: Path, most_files: float = np.inf, most_bytes: float = np.inf) -> None:
        self._folder, self._most_files, self._most_bytes = folder, most_files, most_bytes
        self._room = 0.0  # bytes that may be written before the folder is looked at again

    def load(self, key: str, classes: Sequence[type] = ()) -> Any | None:
        """Return the value, or None. Only dataclasses among `classes` are rebuilt, so no file runs code."""
        try:
            data = (self._folder / key).read_bytes()
            if zlib.crc32(body := data[4:]).to_bytes(4) != data[:4]:
                return None
            arrays = safetensors.numpy.load(body)
            return _unpack(
                json.loads(arrays["layout"].tobytes()), arrays, {kind.__name__: kind for kind in classes}
            )
        except (OSError, KeyError, TypeError, safetensors.SafetensorError):
            return None

    def save(self, key: str, value: object) -> None:
        """Store arrays, numbers and strings, or dataclasses, dicts and tuples of them."""
        arrays: dict[str, np.ndarray] = {}
        layout = json.dumps(_pack(value, arrays)).encode()
        body = safetensors.numpy.save(arrays | {"layout": np.frombuffer(layout, np.uint8)})
        with suppress(OSError):  # a full or read-only disk only costs time
            self._folder.mkdir(parents=True, exist_ok=True)
            replace_file(self._folder / key, zlib.crc32(body).to_bytes(4) + body)
            self._room -= len(body)
            if self._room < 0:
                self._prune()

    def _prune(self) -> None:
        total = 0
        self._room = 0 if self._most_files < np.inf else self._most_bytes / 10
        now = time.time_ns()

        def staleness(entry: os.DirEntry[str]) -> int:
            # Where bytes are short, one large file makes room for many small ones of its age.
            size = entry.stat().st_size if self._most_bytes < np.inf else 1
            return size * (now - entry.stat().st_mtime_ns)

        for index, entry in enumerate(sorted(os.scandir(self._folder), key=staleness)):
            total += entry.stat().st_size
            if index >= self._most_files or total > 0.9 * self._most_bytes:
                Path(entry).unlink()


def _pack(value: object, arrays: dict[str, np.ndarray]) -> object:
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = np.asarray(value, order="C")
        return {"array": name}
    if is_dataclass(value):
        packed = {field.name: _pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"class": type(value).__name__, "fields": packed}
    if isinstance(value, dict):
        return {"fields": {name: _pack(member, arrays) for name, member in value.items()}}
    if isinstance(value, tuple):
        return [_pack(member, arrays) for member in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(packed: Any, arrays: dict[str, np.ndarray], classes: dict[str, type]) -> Any:
    if isinstance(packed, list):
        return tuple(_unpack(member, arrays, classes) for member in packed)
    if not isinstance(packed, dict):
        return packed
    if "array" in packed:
        return arrays[packed["array"]]
    values = {name: _unpack(member, arrays, classes) for name, member in packed["fields"].items()}
    return classes[packed["class"]](**values) if "class" in packed else values
