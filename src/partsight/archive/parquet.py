"""Results as a folder of Parquet files, which is also the record from which a run resumes.

A Parquet file appears whole or not at all, and holds every page of its images. So an image is done
exactly if it has a row, and there is no checkpoint that could disagree.
"""

import os
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass
from functools import lru_cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from partsight.archive.findings import Order
from partsight.archive.overlays import OverlayFolder
from partsight.archive.scratch import ScratchTable
from partsight.cache import replace_file
from partsight.errors import PartsightError
from partsight.result import Result

_MOST_ROWS = 10_000
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 60.0


def _arrow_type(hint: Any) -> pa.DataType:
    """From the result's own annotations, so that a column that is empty in one file keeps its type."""
    if is_dataclass(hint):
        hints = get_type_hints(hint)
        return pa.struct([(each.name, _arrow_type(hints[each.name])) for each in fields(hint) if each.repr])
    if get_origin(hint) is Literal:
        return pa.string()
    if get_origin(hint) in (Union, UnionType):
        return _arrow_type(get_args(hint)[0])
    if get_origin(hint) is tuple:
        return pa.list_(_arrow_type(get_args(hint)[0]))
    return {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}[hint]


_SCHEMA = pa.schema([("path", pa.string()), *_arrow_type(Result), ("overlay", pa.string())])


class ResultFolder:
    def __init__(self, folder: Path, order: Order, known: ScratchTable) -> None:
        self._folder, self._order = folder, order
        self._known = known  # each file's verdicts from earlier runs; empty once this run has met it
        self._rows: list[dict[str, Any]] = []
        self._began = self._written = time.monotonic()
        self.is_resumed = False
        self.earlier: Counter[str] = Counter()
        """The verdicts of the files that `not_done` has passed over."""

    def read_earlier_runs(self, overlays: OverlayFolder | None) -> None:
        for part in self._folder.glob("[!.]*"):
            for row in self._read(part):
                self._require_same_revision(row["revision"], row["state"])
                self._known.set(row["path"], f"{self._known.get(row['path']) or ''} {row['verdict']}")
                if overlays and row["overlay"]:
                    overlays.reserve(row["overlay"])
                self.is_resumed = True

    def not_done(self, paths: Iterable[Path]) -> Iterator[Path]:
        """Those without a row. A file that is named twice comes once."""
        for path in paths:
            verdicts = self._known.get(name := _full_name(path))
            self._known.set(name, "")
            if verdicts is None:
                yield path
            else:
                self.earlier.update(verdicts.split())

    def add(self, pages: Sequence[tuple[Result, str | None]]) -> None:
        """All the results of one file, each with its overlay's name."""
        self._rows += [_row(result, overlay) for result, overlay in pages]
        # Often at first and then seldom: a kill loses little of the work, and a long run makes few files.
        interval = min(max((self._written - self._began) / 4, _LEAST_SECONDS), _MOST_SECONDS)
        if len(self._rows) >= _MOST_ROWS or time.monotonic() - self._written >= interval:
            self.write()

    def write(self) -> None:
        rows, self._rows = self._rows, []  # first, so that Ctrl-C cannot have them written twice
        if rows:
            pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), file := pa.BufferOutputStream())
            name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet"
            replace_file(self._folder / name, file.getvalue().to_pybytes(), durable=True)
        self._written = time.monotonic()

    def _read(self, part: Path) -> list[dict[str, Any]]:
        try:
            with pq.ParquetFile(part) as file:
                if file.schema_arrow.equals(_SCHEMA):
                    return file.read(["path", "verdict", "revision", "state", "overlay"]).to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise PartsightError(
                f"{part} is damaged, or is not a file of results. Move it away, or name another folder."
            ) from error
        raise PartsightError(f"{part} was not written by this version of Partsight. Name another folder.")

    def _require_same_revision(self, revision: int, state: str) -> None:
        if revision != self._order.revision:
            raise PartsightError(
                f"{self._folder} holds results of revision {revision}, not {self._order.revision}. "
                f"Name another folder, or finish that run with --revision {revision}."
            )
        if state != self._order.state:
            raise PartsightError(
                f"{self._folder} holds results of another job, or of another version of Partsight. "
                "Name another folder."
            )


@contextmanager
def result_folder(folder: Path, order: Order, overlays: OverlayFolder | None) -> Iterator[ResultFolder]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise PartsightError(f"Another run is writing to {folder}.") from None
    with lock, closing(ScratchTable()) as known:
        results = ResultFolder(folder, order, known)
        results.read_earlier_runs(overlays)
        try:
            yield results
        finally:
            results.write()


def _row(result: Result, overlay: str | None) -> dict[str, Any]:
    assert result.image
    names = {"path": _full_name(Path(result.image)), "image": _as_utf8(result.image)}
    return result.to_dict() | names | {"overlay": overlay and _as_utf8(overlay)}


def _full_name(path: Path) -> str:
    """The same from any working folder. A link to an image keeps its own name."""
    return _as_utf8(_real_folder(path.parent) + path.name)


@lru_cache(64)
def _real_folder(folder: Path) -> str:
    return str(folder.resolve()).rstrip(os.sep) + os.sep


def _as_utf8(name: str) -> str:
    """A file's name may hold bytes that Parquet's text may not."""
    return name.encode(errors="backslashreplace").decode()
