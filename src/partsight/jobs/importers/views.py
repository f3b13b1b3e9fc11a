"""Which view a file shows, going by its folder or its name, and which files show the same part."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from partsight.errors import JobError
from partsight.jobs.items import Item

Files = dict[str, Path]  # of one capture, by view


def view_in(path: Path, views: Sequence[str]) -> tuple[str | None, Path]:
    """Return the view that a path names, and the path without that and its suffix.

    The view ends or begins the file's name, as in `0412_top.png`, or else is the nearest folder so called.
    """
    folders, stem, found = list(path.parent.parts), _folded(path.stem), None
    for view in sorted(views, key=len, reverse=True):
        name = re.escape(view)
        if match := re.fullmatch(rf"(?:(.*)[_ .-])?{name}|{name}[_ .-](.*)", stem):
            found, stem = view, match[1] or match[2] or "_"
            break
    for index in reversed(range(len(folders))):
        if (folder := _folded(folders[index])) in ([found] if found else views):
            found = folder
            del folders[index]
            break
    return found, Path(*folders, stem)


def group_by_view(paths: Iterable[Path], views: Sequence[str]) -> Iterator[Files]:
    """Yield the files of each capture, in the order of `views`. Those that lack a view come last.

    With one view, each file is a capture. A file that names no view comes alone, under the view "".
    """
    waiting: dict[Path, Files] = {}
    for path in paths:
        view, part = view_in(path, views) if len(views) > 1 else (views[0], path)
        if view is None or view in waiting.get(part, ()):
            yield {view or "": path}
            continue
        files = waiting.setdefault(part, {})
        files[view] = path
        if len(files) == len(views):
            del waiting[part]
            yield {view: files[view] for view in views}
    for files in waiting.values():
        yield {view: files[view] for view in views if view in files}


def items_by_view(items: Sequence[Item], views: Sequence[str]) -> dict[str, list[Item]]:
    """Return the items that show each view, with the view's folder taken out of their labels.

    If a single view is wanted and no file names it, they all show it.
    """
    found: dict[str, list[Item]] = {}
    for item in items:
        if view := view_in(Path(str(item)), views)[0]:
            found.setdefault(view, []).append(replace(item, label=label_without_view(item.label, view)))
        elif len(views) > 1:
            raise JobError(
                f"{item} names none of the views {', '.join(views)}. Say which it shows with --view."
            )
    return {view: found[view] for view in views if view in found} or {views[0]: list(items)}


def label_without_view(label: str | None, view: str) -> str | None:
    """Return a label less the view's folder, or None if nothing is left."""
    return "/".join(folder for folder in (label or "").split("/") if _folded(folder) != view) or None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
