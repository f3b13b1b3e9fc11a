"""A job and the weights in Ray's object store, for nodes that have neither."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import ray
from filelock import FileLock

from partsight.jobs.storage.store import FILE_NAME, Store
from partsight.sense.backbones.runtime import ARITHMETIC_VARIABLE, arithmetic
from partsight.sense.backbones.weights import FOLDER_VARIABLE, PINS, file_name, path_on_this_pc

_PIECE_BYTES = 2**24


@dataclass(frozen=True)
class Parcel:
    """The files that a node needs, as references into the object store."""

    name: str
    pieces: dict[str, list[Any]]  # for each file, references to its bytes
    arithmetic: str  # the driver's, under which a node with another CPU finds the learned states

    @classmethod
    def of(cls, job: Path) -> Self:
        """Put a job, its learned states and the weights into the object store."""
        with tempfile.TemporaryDirectory() as scratch, closing(Store(job)) as store:
            # A plain copy could miss the write-ahead log, or catch half a lesson.
            store.run("VACUUM INTO ?", str(database := Path(scratch, FILE_NAME)))
            pieces = {f"job/{FILE_NAME}": _put(database)}
        # The learned states spare each worker the learning. The examples' features only serve lessons.
        for state in job.glob("cache/task-*/[!.]*"):
            with suppress(FileNotFoundError):  # a lesson has just replaced it
                pieces[f"job/{state.relative_to(job).as_posix()}"] = _put(state)
        pieces |= {f"weights/{name}": _put(path) for name, path in _weights_at_hand()}
        return cls(f"partsight-{uuid.uuid4().hex}", pieces, arithmetic())

    def unpack(self) -> Path:
        """Write the files once a node, point this process at the weights, and return the job's folder."""
        folder = self._folder()
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "whole").exists():
                for name, pieces in self.pieces.items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with (folder / name).open("wb") as file:
                        file.writelines(map(ray.get, pieces))
                (folder / "whole").touch()
        os.environ[FOLDER_VARIABLE] = str(folder / "weights")
        os.environ[ARITHMETIC_VARIABLE] = self.arithmetic
        return folder / "job"

    def remove(self) -> None:
        """Delete the files from this node."""
        shutil.rmtree(self._folder(), ignore_errors=True)

    def _folder(self) -> Path:
        return Path(ray.get_runtime_context().get_temp_dir(), self.name)


def _put(path: Path) -> list[Any]:
    with path.open("rb") as file:
        return [ray.put(piece) for piece in iter(partial(file.read, _PIECE_BYTES), b"")]


def _weights_at_hand() -> Iterator[tuple[str, Path]]:
    """Without a download: opening the job has already fetched those that it needs."""
    for name in PINS:
        if (path := path_on_this_pc(name)) and path.is_file():
            yield file_name(name), path
