"""Taking back a job that was made for a first lesson which then failed."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from partsight.errors import JobError
from partsight.jobs import settings
from partsight.jobs.storage import store


@contextmanager
def removed_if_untaught(path: Path) -> Iterator[None]:
    """If the block makes a job and leaves it without an example, remove all that it made."""
    if (path / store.FILE_NAME).exists():
        yield
        return
    names = (settings.FILE_NAME, "cache", *(store.FILE_NAME + ending for ending in ("-wal", "-shm", "")))
    files = [path / name for name in names if not (path / name).exists()]
    folders = [folder for folder in (path, *path.parents) if not folder.exists()]
    try:
        yield
    finally:
        with suppress(OSError, JobError):
            if not _has_examples(path):
                for file in filter(Path.exists, files):
                    shutil.rmtree(file) if file.is_dir() else file.unlink()
                for folder in folders:
                    folder.rmdir()


def _has_examples(path: Path) -> bool:
    """Another process may have taught it meanwhile, or be doing so, in which case this waits."""
    if not (path / store.FILE_NAME).exists():
        return False
    with closing(store.Store(path)) as opened, opened.writing():
        return not opened.is_blank() and bool(opened.examples(opened.latest().number))
