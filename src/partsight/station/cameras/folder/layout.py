"""Where the files of the watched folders lie, and which view and part each shows."""

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from pathlib import Path, PurePosixPath

from partsight.jobs.importers.folders import is_listed
from partsight.jobs.importers.views import view_in
from partsight.result import MAIN_VIEW
from partsight.station.faults import StationError


class Layout:
    """A file is known by its path from its folder. With several folders, a view's name comes before that."""

    def __init__(
        self, folders: Mapping[str, Path], job_views: Callable[[], Sequence[str]] = lambda: [MAIN_VIEW]
    ) -> None:
        """`folders` are by view. That of a lone `[camera]` holds whichever views the active job has."""
        self._cameras, self._job_views = list(folders), job_views
        sharing: dict[Path, list[str]] = {}
        for view, folder in folders.items():
            sharing.setdefault(folder.resolve(), []).append(view)
        for inner, outer in permutations(sharing, 2):
            if inner.is_relative_to(outer):
                raise StationError(f"The watched folder {inner} lies inside another camera's, {outer}.")
        self._views = {f"{views[0]}/" * (len(sharing) > 1): views for views in sharing.values()}
        self.roots = {prefix: folders[views[0]].absolute() for prefix, views in self._views.items()}

    @property
    def views(self) -> Sequence[str]:
        """The views that files can show."""
        return self._job_views() if self._cameras == [MAIN_VIEW] else self._cameras

    def locate(self, path: str) -> Path:
        """Return where a file lies on disk."""
        prefix = self._prefix_of(path)
        return self.roots[prefix] / path.removeprefix(prefix)

    def exists(self, path: str) -> bool:
        """Return whether a file is there. The history also knows names from an earlier station.toml."""
        return self._prefix_of(path) in self.roots and self.locate(path).exists()

    def is_image(self, path: str) -> bool:
        """Return whether a file is an image, and neither it nor a subfolder above it is hidden."""
        root = self.roots[prefix := self._prefix_of(path)]
        folders = PurePosixPath(path.removeprefix(prefix)).parents[:-1]
        return is_listed(self.locate(path), is_folder=False) and all(
            is_listed(root / folder, is_folder=True) for folder in folders
        )

    def view_and_part(self, path: str) -> tuple[str | None, str]:
        """Return the view that a file shows, if its name tells, and the name that its part's files share."""
        if len(self.views) == 1:
            return self.views[0], path
        prefix = self._prefix_of(path)
        views = self._views.get(prefix, []) if prefix else self.views
        view, part = view_in(Path(path.removeprefix(prefix)), views)
        return views[0] if len(views) == 1 else view, part.as_posix()

    def _prefix_of(self, path: str) -> str:
        return "" if "" in self.roots else path.partition("/")[0] + "/"
