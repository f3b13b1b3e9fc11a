"""Keeping job.toml, the store and this process's view of them in step."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from partsight.cache import replace_file
from partsight.errors import JobError
from partsight.jobs import settings
from partsight.jobs.snapshot import Contents
from partsight.jobs.storage.example_source import ALGORITHM
from partsight.jobs.storage.store import FILE_NAME, Revision, Store, now


def user_name() -> str:
    """Return the author of a revision that names none."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "unknown"


def contents_at(store: Store, revision: int) -> Contents:
    """Return the settings and examples of any revision."""
    return Contents(store.revision(revision), store.examples(revision))


class Journal:
    """Reads and records revisions. It notices edits of job.toml, and lessons from other processes."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self._toml = folder / settings.FILE_NAME
        if create:
            _make_room(folder)
        elif not (folder / FILE_NAME).is_file():
            raise JobError(f"{folder} is not a job. `partsight teach` makes one.")
        self.store = Store(folder)
        if self.store.is_blank():
            if not create:
                self.store.close()
                raise JobError(f"{folder} is not a job yet. `partsight teach` makes one.")
            self.store.initialise(settings.BLANK, ALGORITHM, user_name())
        self._contents = self._read(self.store.latest())

    def current(self) -> Contents:
        """Return the newest revision, after recording any edit by hand or upgrade as one."""
        latest = self.store.latest()
        if latest.algorithm == ALGORITHM and settings.read_text(self._toml) == latest.settings:
            return self._read_if_newer(latest)
        if self.store.is_read_only:
            return self._unrecorded(latest)
        with self.writing() as contents:
            return contents

    @contextmanager
    def writing(self, commit: bool = True) -> Iterator[Contents]:
        """Keep other processes out until the block ends. If it raises, nothing has changed."""
        known, is_kept = self._contents, False
        try:
            with self.store.writing(commit):
                before = self._catch_up()
                yield before
            is_kept = commit
        finally:
            if not is_kept:
                self._contents = known
        if commit and self._contents.revision.settings != before.revision.settings:
            with suppress(JobError), self.store.writing():  # the change is safe; the next command retries
                self._catch_up()

    def record(self, contents: Contents) -> None:
        """Add a revision. Call it inside `writing`."""
        old, new = ({example.id for example in one.examples} for one in (self._contents, contents))
        self.store.add_revision(contents.revision, sorted(new - old), sorted(old - new))
        if contents.revision.settings != (text := self._contents.revision.settings):
            self.store.set_outdated_settings(self.store.outdated_settings() or text)
        self._contents = contents

    def _catch_up(self) -> Contents:
        latest = self._read_if_newer(self.store.latest()).revision
        text, outdated = settings.read_text(self._toml), self.store.outdated_settings()
        if text != latest.settings and text in (None, outdated):
            try:
                replace_file(self._toml, latest.settings.encode(), durable=True)
            except OSError as error:
                raise JobError(f"{self._toml}: {error.strerror}.") from error
        elif text is not None and text != latest.settings:
            self._require_tasks(text)
            self._follow(f"{settings.FILE_NAME} edited", text, latest.number)
        if outdated is not None:
            self.store.set_outdated_settings(None)
        if latest.algorithm != ALGORITHM:
            newest = self._contents.revision
            self._follow("relearned by another version of Partsight", newest.settings, newest.undoes_to)
        return self._contents

    def _unrecorded(self, latest: Revision) -> Contents:
        """A read-only job follows an edit or an upgrade in memory, under the number that it would get."""
        text = settings.read_text(self._toml)
        text = latest.settings if text is None or text == self.store.outdated_settings() else text
        number = latest.number + (text != latest.settings) + (latest.algorithm != ALGORITHM)
        revision = replace(latest, number=number, settings=text, algorithm=ALGORITHM)
        self._require_tasks(text)
        return self._read_if_newer(revision)

    def _require_tasks(self, text: str) -> None:
        if lost := {example.task for example in self._contents.examples} - settings.parse(text).tasks.keys():
            raise JobError(
                f"The task {min(lost)!r} has examples but is gone from {settings.FILE_NAME}. "
                "Put it back; `partsight forget JOB --task NAME --all` removes a task."
            )

    def _follow(self, summary: str, text: str, undoes_to: int | None) -> None:
        revision = Revision(
            self._contents.revision.number + 1, now(), user_name(), summary, text, ALGORITHM, undoes_to
        )
        self.store.add_revision(revision, [], [])
        self._contents = replace(self._contents, revision=revision)

    def _read_if_newer(self, latest: Revision) -> Contents:
        if latest != self._contents.revision:
            self._contents = self._read(latest)
        return self._contents

    def _read(self, revision: Revision) -> Contents:
        return Contents(revision, self.store.examples(revision.number))


def _make_room(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = [entry.name for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        raise JobError(f"Cannot make a job at {folder}: {error.strerror}.") from error
    if FILE_NAME not in names and set(names) - {settings.FILE_NAME}:
        raise JobError(f"{folder} holds other files and is not a job. Name a new or empty folder.")
