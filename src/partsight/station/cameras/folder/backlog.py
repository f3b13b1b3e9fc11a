"""The files that came while nobody watched, until each has been recorded."""

from collections import OrderedDict

from partsight.station.cameras.folder.layout import Layout
from partsight.station.history.files import Stamp


class Backlog:
    """A queue of paths with their stamps, by which a file is known again after it has been moved."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._stamps: OrderedDict[str, Stamp] = OrderedDict()
        self._paths: dict[Stamp, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._stamps)

    def add(self, path: str, stamp: Stamp) -> None:
        if path in self._stamps:
            self._remove(path)
        self._stamps[path] = stamp
        self._paths.setdefault(stamp, set()).add(path)

    def pop(self) -> tuple[str, Stamp]:
        """Remove and return the oldest."""
        return (path := next(iter(self._stamps))), self._remove(path)

    def follow(self, path: str, stamp: Stamp) -> bool:
        """Return whether a file is one of these, and if so keep it under this path."""
        for old in self._paths.get(stamp, ()):
            if old == path or not self._layout.exists(old):
                self.add(path, self._remove(old))
                return True
        return False

    def _remove(self, path: str) -> Stamp:
        self._paths[stamp := self._stamps.pop(path)].remove(path)
        if not self._paths[stamp]:
            del self._paths[stamp]
        return stamp
