"""Results as a folder of Parquet files, which is also the record from which a run resumes.

A Parquet file appears whole or not at all, and holds every page of its images. So an image is done
exactly if it has a row, and there is no checkpoint that could disagree. The file's metadata holds each
image's size and time, to tell whether it has changed since.
"""

import json
import os
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass
from functools import lru_cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from partsight.archive.findings import Order, first_of
from partsight.archive.overlays import OverlayFolder
from partsight.archive.scratch import ScratchTable
from partsight.cache import replace_file
from partsight.errors import PartsightError
from partsight.jobs.importers.folders import is_system_file
from partsight.jobs.importers.views import Files
from partsight.result import Result

_MOST_ROWS = 10_000
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 60.0


def _arrow_type(hint: Any) -> pa.DataType:
    """From the result's own annotations, so that a column that is empty in one file keeps its type."""
    if is_dataclass(hint):
        hints = get_type_hints(hint)
        return pa.struct(
            [(field.name, _arrow_type(hints[field.name])) for field in fields(hint) if field.repr]
        )
    if get_origin(hint) is Literal:
        return pa.string()
    if get_origin(hint) in (Union, UnionType):
        return _arrow_type(get_args(hint)[0])
    if get_origin(hint) is tuple:
        return pa.list_(_arrow_type(get_args(hint)[0]))
    if get_origin(hint) is dict:
        return pa.map_(*map(_arrow_type, get_args(hint)))
    return {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}[hint]


_SCHEMA = pa.schema([("path", pa.string()), *_arrow_type(Result), ("overlay", pa.string())])


class _Earlier(NamedTuple):
    """What an earlier run left of one file."""

    part: str | None
    stamp: str | None
    pages: list[tuple[str, str | None]]  # the verdict and the overlay of each


class ResultFolder:
    """Writes results in batches, and knows which captures earlier runs have done."""

    def __init__(
        self, folder: Path, order: Order, known: ScratchTable, overlays: OverlayFolder | None
    ) -> None:
        self._folder, self._order, self._overlays = folder, order, overlays
        self._known = known  # each file's `_Earlier` as JSON; empty once this run has met it
        self._rows: list[dict[str, Any]] = []
        self._pending: dict[
            str, tuple[str, str | None]
        ] = {}  # a file's stamp, and the part with its old rows
        self._began = self._written = time.perf_counter()
        self.is_resumed = False
        self.earlier: Counter[str] = Counter()
        """The verdicts of the files that `not_done` has passed over."""

    def read_earlier_runs(self) -> None:
        """Note which files have rows already. Raise if those are of another revision."""
        for part in filter(_is_part, self._folder.iterdir()):
            table = self._read(part, ["path", "verdict", "revision", "state", "overlay"])
            stamps, files = _stamps_in(table), defaultdict(list)
            for row in table.to_pylist():
                self._require_same_revision(row["revision"], row["state"])
                files[row["path"]].append((row["verdict"], row["overlay"]))
                if self._overlays and row["overlay"]:
                    self._overlays.reserve(row["overlay"])
                self.is_resumed = True
            for name, pages in files.items():
                self._known.set(name, json.dumps(_Earlier(part.name, stamps.get(name), pages)))

    def not_done(self, captures: Iterable[Files]) -> Iterator[Files]:
        """Yield those that have no row, have changed since, or were an error. Each comes once."""
        for files in captures:
            if (known := self._known.get(name := _full_name(first_of(files)))) == "":
                continue
            self._known.set(name, "")
            # Taken before the file is read, so that a change during the inspection shows next time.
            stamp, earlier = (
                " ".join(map(_stamp, files.values())),
                _Earlier(*json.loads(known or "[null, null, []]")),
            )
            verdicts = [verdict for verdict, _ in earlier.pages]
            if earlier.stamp == stamp and "error" not in verdicts:
                self.earlier.update(verdicts)
                continue
            for _, overlay in earlier.pages:
                if self._overlays and overlay:
                    self._overlays.release(overlay)
            self._pending[name] = stamp, earlier.part
            yield files

    def add(self, pages: Sequence[tuple[Result, str | None]]) -> None:
        """Add all the results of one capture, each with its overlay's name."""
        self._rows += [_row(result, overlay) for result, overlay in pages]
        # Often at first and then seldom: a kill loses little of the work, and a long run makes few files.
        interval = min(max((self._written - self._began) / 4, _LEAST_SECONDS), _MOST_SECONDS)
        if len(self._rows) >= _MOST_ROWS or time.perf_counter() - self._written >= interval:
            self.write()

    def write(self) -> None:
        """Write the rows that wait as one new file, and drop any older rows that they replace."""
        rows, self._rows = self._rows, []  # first, so that Ctrl-C cannot have them written twice
        files = {name: self._pending.pop(name) for name in {row["path"] for row in rows}}
        # Old rows go first: after a kill in between, a file has none and is done again, rather than two.
        for part in {part for _, part in files.values() if part}:
            table = self._read(self._folder / part)
            kept = table.filter([name not in files for name in table["path"].to_pylist()])
            _save(self._folder / part, kept, _stamps_in(table))
        if rows:
            name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet"
            stamps = {name: stamp for name, (stamp, _) in files.items()}
            _save(self._folder / name, pa.Table.from_pylist(rows, _SCHEMA), stamps)
        self._written = time.perf_counter()

    def _read(self, part: Path, columns: list[str] | None = None) -> pa.Table:
        try:
            with pq.ParquetFile(part) as file:
                if file.schema_arrow.equals(_SCHEMA):
                    return file.read(columns).replace_schema_metadata(file.schema_arrow.metadata)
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
                f"{self._folder} holds results of another job, version of Partsight or kind of CPU. "
                "Name another folder."
            )


@contextmanager
def result_folder(folder: Path, order: Order, overlays: OverlayFolder | None) -> Iterator[ResultFolder]:
    """Lock a folder for one run, and write what is left when the block ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise PartsightError(f"Another run is writing to {folder}.") from None
    with lock, closing(ScratchTable()) as known:
        results = ResultFolder(folder, order, known, overlays)
        results.read_earlier_runs()
        try:
            yield results
        finally:
            results.write()


def _is_part(path: Path) -> bool:
    # Readers of Parquet pass over names with an underscore, such as the marker `_SUCCESS`.
    return not (is_system_file(path) or path.name.startswith("_"))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def _stamps_in(table: pa.Table) -> dict[str, str]:
    return json.loads((table.schema.metadata or {}).get(b"stamps", "{}"))


def _save(part: Path, table: pa.Table, stamps: dict[str, str]) -> None:
    if not table.num_rows:
        part.unlink()
        return
    table = table.replace_schema_metadata({"stamps": json.dumps(stamps)})
    pq.write_table(table, file := pa.BufferOutputStream())
    replace_file(part, file.getvalue().to_pybytes(), durable=True)


def _row(result: Result, overlay: str | None) -> dict[str, Any]:
    assert result.image
    row = result.to_dict()
    names = {"path": _full_name(Path(result.image)), "image": _as_utf8(result.image)}
    views = [view | {"image": view["image"] and _as_utf8(view["image"])} for view in row["views"]]
    return row | names | {"views": views} | {"overlay": overlay and _as_utf8(overlay)}


def _full_name(path: Path) -> str:
    """The same from any working folder. A link to an image keeps its own name."""
    return _as_utf8(_real_folder(path.parent) + path.name)


@lru_cache(64)
def _real_folder(folder: Path) -> str:
    return str(folder.resolve()).rstrip(os.sep) + os.sep


def _as_utf8(name: str) -> str:
    """A file's name may hold bytes that Parquet's text may not."""
    return name.encode(errors="backslashreplace").decode()
