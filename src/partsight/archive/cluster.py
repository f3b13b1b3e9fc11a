"""Inspecting over a Ray cluster. The workers only answer; the driver alone writes, so no row comes twice."""

import logging
import math
import os
import pickle
import re
import socket
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import ray
import ray.data
from ray._private import ray_constants
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from partsight.archive.findings import Finding, Order, first_of, inspect_files, use_one_thread
from partsight.archive.parcel import Parcel
from partsight.errors import PartsightError
from partsight.jobs.importers.views import Files
from partsight.jobs.snapshot import Snapshot

_BATCH, _BATCH_WITH_OVERLAYS = 64, 8  # files in one task
_BATCHES_A_CORE, _LEAST_BATCHES = 32, 1024  # in one dataset; the driver holds the names of no more
_MOST_LOST_BATCHES = 20  # beyond this the cluster is at fault, not a file
_PATIENCE = 10  # seconds

_opened: dict[str, Snapshot] = {}  # in a worker, which Ray keeps from task to task


@dataclass(frozen=True)
class _Errand:
    """What a worker does with a batch of files."""

    order: Order
    parcel: Parcel
    start: Path  # the driver's working folder
    folders: tuple[Path, ...]  # that every node must see

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        outcome: list[list[Finding]] | PartsightError
        try:
            snapshot = self._snapshot()
            outcome = [self._inspect(snapshot, files) for files in pickle.loads(row["captures"])]
            self._require_folders()
        except (PartsightError, OSError) as error:  # Ray would take it for a fault of the batch, and skip it
            outcome = PartsightError(f"On the node {socket.gethostname()}: {error}")
        return {"number": row["number"], "outcome": pickle.dumps(outcome)}

    def _require_folders(self) -> None:
        """A node that lacks the share, or has just lost it, would give its images `error` rows for good."""
        for folder in self.folders:
            if not _has_files(folder):
                raise PartsightError(f"{folder} is missing or empty. Every node needs the images there.")

    def _snapshot(self) -> Snapshot:
        if self.parcel.name not in _opened:
            use_one_thread()
            _opened[self.parcel.name] = replace(self.order, job=self.parcel.unpack()).open()
        return _opened[self.parcel.name]

    def _inspect(self, snapshot: Snapshot, files: Files) -> list[Finding]:
        here = {view: self.start / path for view, path in files.items()}
        findings = []
        for result, overlay in inspect_files(snapshot, here, self.order.draw):
            views = tuple(replace(view, image=str(files[view.name])) for view in result.views)
            findings.append(Finding(replace(result, image=str(first_of(files)), views=views), overlay))
        return findings


def inspect_on_cluster(
    address: str, order: Order, roots: Sequence[Path], captures: Iterator[Files]
) -> Generator[list[Finding]]:
    """Yield each capture's findings, in any order. `roots` are the files and folders that they come from."""
    folders = {(root if root.is_dir() else root.parent).absolute() for root in roots}
    with _connected(address), _shipped(order.job) as parcel:
        errand = _Errand(order, parcel, Path.cwd(), tuple(filter(_has_files, folders)))
        cores = max(1, int(ray.cluster_resources().get("CPU", 0)))
        most = _BATCH_WITH_OVERLAYS if order.draw else _BATCH
        while some := list(islice(captures, most * max(_LEAST_BATCHES, _BATCHES_A_CORE * cores))):
            lost = yield from _run(errand, some, min(most, math.ceil(len(some) / (4 * cores))))
            # A batch that keeps killing its worker is split, so that only the file at fault is an error.
            lost = yield from _run(errand, lost, 1)
            yield from map(order.crashed_on, lost)


def _run(errand: _Errand, captures: list[Files], size: int) -> Generator[list[Finding], None, list[Files]]:
    """Returns the files that got no answer."""
    if not captures:
        return []
    batches = {start: captures[start : start + size] for start in range(0, len(captures), size)}
    rows = [{"number": key, "captures": pickle.dumps(batch)} for key, batch in batches.items()]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    # The limit is deprecated, but without it a file that kills its worker is retried for ever.
    with warnings.catch_warnings(action="ignore"):
        answers = dataset.map(errand.__call__, num_cpus=1, max_retries=1)
    for row in answers.iter_rows():
        if isinstance(outcome := pickle.loads(row["outcome"]), PartsightError):
            raise outcome
        if batches.pop(row["number"], None):
            yield from outcome
    return [files for batch in batches.values() for files in batch]


def _has_files(folder: Path) -> bool:
    """A share that is not mounted leaves an empty folder."""
    if not folder.is_dir():
        return False
    with os.scandir(folder) as entries:
        return any(entries)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    # Given `local`, Ray would start a head node, which asks the network what cloud it is in.
    if not re.fullmatch(r"auto|[^/]+:\d{1,5}", address):
        raise PartsightError(f"--ray takes the HOST:PORT of a running cluster, or auto, not {address!r}.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the working folder and build an environment from it on every node.
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    try:
        if address != "auto":  # Ray would try a wrong address for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _PATIENCE).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        raise PartsightError(
            f"Cannot join the Ray cluster at {address} ({error}). Run this on one of its nodes."
        ) from error
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.max_errored_blocks = _MOST_LOST_BATCHES
    try:
        yield
    except RayError as error:
        raise PartsightError(f"The cluster failed; the same command resumes. Ray says: {error}") from error
    finally:
        ray.shutdown()


@contextmanager
def _shipped(job: Path) -> Iterator[Parcel]:
    parcel = Parcel.of(job)
    # A node without Partsight fails here by name, and not later as if its files were at fault.
    ray.get(_on_every_node(parcel.remove))
    try:
        yield parcel
    finally:
        removals = _on_every_node(parcel.remove)
        ray.wait(removals, num_returns=len(removals), timeout=_PATIENCE)


def _on_every_node(action: Callable[[], None]) -> list[Any]:
    task = ray.remote(lambda: action())
    return [
        task.options(
            num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    ]
