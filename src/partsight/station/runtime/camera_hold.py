"""Taking the cameras off the line, to try settings on them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from partsight.station.accounts.access import Person
from partsight.station.cameras.feed import Feed
from partsight.station.cameras.settings import CameraSetup, JobSetup
from partsight.station.faults import PartFault, StationError
from partsight.station.jobs.active import ActiveJob
from partsight.station.jobs.catalog import Catalog

_LEASE_SECONDS = 20


@dataclass(eq=False)
class Lease:
    """One person's hold on the cameras. It ends at a changeover, or when it is no longer renewed."""

    holder: str
    active: ActiveJob | None
    renewed: float | None = None  # None until the parts in flight have their results


class CameraHold:
    """While somebody holds the cameras the station is not ready, so no part is judged with trial settings."""

    def __init__(self, feed: Callable[[], Feed], jobs: Catalog, wait_for_parts: Callable[[], None]) -> None:
        self._feed, self._jobs, self._wait_for_parts = feed, jobs, wait_for_parts
        self._lock = threading.RLock()
        self._lease: Lease | None = None

    @property
    def holder(self) -> str:
        """The name of who has the cameras, or "" while the line has them."""
        return lease.holder if (lease := self._lease) else ""

    @property
    def has_cameras(self) -> bool:
        """Whether they are held, and no part needs them any more."""
        return bool((lease := self._lease) and lease.renewed)

    def take(self, by: Person) -> Lease:
        """Refuse new parts, and return once those in flight have their results."""
        by.must_be_engineer("take the camera off the line")
        self._feed()
        with self._lock:
            if self._lease:
                raise StationError(f"{self.holder} has taken the camera already.")
            lease = self._lease = Lease(by.name, self._jobs.active)
            self._wait_for_parts()
            lease.renewed = time.perf_counter()
            return lease

    def renew(self, lease: Lease) -> bool:
        """Keep a lease from running out, and return whether it still stands."""
        lease.renewed = time.perf_counter()
        return lease is self._lease

    def try_settings(self, lease: Lease, view: str, setup: CameraSetup) -> None:
        """Set one camera up like this until the hold ends. If it refuses, it stays as it was."""
        with self._lock:
            if not self.renew(lease):
                raise StationError("The camera has gone back to the line.")
            camera = self._feed().cameras[view]
            if camera.problem:
                raise StationError("The camera is lost. Try again when it is back.")
            before, camera.trial = camera.trial, setup
            try:
                camera.maintain(setup)
            except PartFault as fault:
                camera.trial = before
                self._maintain()
                raise StationError(f"The camera refuses these settings: {fault.__cause__}") from fault

    def give_back(self, lease: Lease | None = None) -> None:
        """End this lease, or any. The line is ready only once the cameras have its settings again."""
        with self._lock:
            if self._lease and lease in (None, self._lease):
                for camera in self._feed().cameras.values():
                    camera.trial = None
                self._maintain()
                self._lease = None

    def end_if_over(self) -> None:
        """End a lease that has run out, or that a changeover has overtaken."""
        with self._lock:
            if (lease := self._lease) and lease.renewed:
                is_forsaken = time.perf_counter() - lease.renewed > _LEASE_SECONDS
                if is_forsaken or lease.active is not self._jobs.active:
                    self.give_back()

    def _maintain(self) -> None:
        with suppress(PartFault):  # the camera's own alarm tells of it
            self._feed().maintain(active.setup if (active := self._jobs.active) else JobSetup())
