"""One run over stored images: where the work is done, and the files that it leaves."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from partsight.archive.coco import CocoFindings
from partsight.archive.findings import Finding, Order, inspect_files
from partsight.archive.local import inspect_here
from partsight.archive.overlays import OverlayFolder, is_overlay
from partsight.errors import JobError, PartsightError
from partsight.extras import import_extra
from partsight.jobs.importers.folders import find_images
from partsight.jobs.importers.views import Files, group_by_view
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.render.spreadsheet import result_sheet
from partsight.result import Result


@dataclass(frozen=True)
class Options:
    """As `partsight inspect` names them."""

    csv: Path | None = None
    overlays: Path | None = None
    parquet: Path | None = None
    workers: int | None = None
    ray: str | None = None
    learn: bool = False
    coco: Path | None = None


class Run:
    """One `partsight inspect`. It checks its options and finds a first image before any job is opened."""

    def __init__(self, roots: Sequence[Path], options: Options) -> None:
        self._roots, self._options = roots, options
        self.verdicts: Counter[str] = Counter()
        self.earlier: Counter[str] = Counter()
        """The verdicts that these images already had in the Parquet folder."""
        self._cluster = import_extra("partsight.archive.cluster", "ray") if options.ray is not None else None
        self._parquet = import_extra("partsight.archive.parquet", "parquet") if options.parquet else None
        overlays = options.overlays
        images = (path for path in find_images(roots) if not (overlays and is_overlay(path, overlays)))
        if (first := next(images, None)) is None:
            raise JobError(f"There are no images in {', '.join(map(str, roots))}.")
        self._images = chain([first], images)
        self._listing_error: JobError | None = None
        self.coco = CocoFindings(options.coco, roots) if options.coco else None

    def inspect(self, job: Job, snapshot: Snapshot, show: Callable[[Result], None]) -> None:
        """Inspect every capture, give each result to `show`, and write the files that were asked for."""
        options, captures = self._options, group_by_view(self._listed(), snapshot.views)
        order = Order(job.path, snapshot.revision, snapshot.state, draw=bool(options.overlays))
        with ExitStack() as stack:
            overlays = table = sheet = None
            if options.overlays:
                overlays = stack.enter_context(closing(OverlayFolder(options.overlays)))
            if self._parquet:
                table = stack.enter_context(self._parquet.result_folder(options.parquet, order, overlays))
                captures, self.earlier = table.not_done(captures), table.earlier
            if options.csv:
                if table and table.is_resumed:
                    raise PartsightError("A resumed run's spreadsheet would lack rows: leave out --csv.")
                sheet = stack.enter_context(result_sheet(options.csv, snapshot))
            if self.coco and table and table.is_resumed:
                raise PartsightError("A resumed run's COCO file would lack images: leave out --coco.")
            for findings in stack.enter_context(closing(self._work(job, snapshot, order, captures))):
                pages = []
                for result, png in findings:
                    self.verdicts[result.verdict] += 1
                    show(result)
                    if sheet:
                        sheet.add(result)
                    if self.coco:
                        self.coco.add(result)
                    image = Path(result.image or "")
                    pages.append(
                        (result, overlays.save(image, result.page, png) if overlays and png else None)
                    )
                if table:
                    table.add(pages)
        if self.coco:
            self.coco.write()
        if self._listing_error:
            raise self._listing_error

    def _listed(self) -> Iterator[Path]:
        """The listing runs ahead of the results. If it fails, the images before that still get theirs."""
        try:
            yield from self._images
        except JobError as error:
            self._listing_error = error

    def _work(
        self, job: Job, snapshot: Snapshot, order: Order, captures: Iterator[Files]
    ) -> Generator[Iterable[Finding]]:
        if self._options.learn:
            return (inspect_files(job.snapshot(), files, order.draw) for files in captures)
        if self._cluster:
            return self._cluster.inspect_on_cluster(self._options.ray, order, self._roots, captures)
        return inspect_here(snapshot, order, captures, self._options.workers)
