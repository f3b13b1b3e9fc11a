"""The state of a job, read from its files without loading it."""

from contextlib import closing
from dataclasses import dataclass, replace

from partsight.errors import PartsightError
from partsight.jobs import settings
from partsight.jobs.storage.example_source import ALGORITHM
from partsight.jobs.storage.store import Store
from partsight.station.jobs.catalog import Listing
from partsight.station.release.releases import Release
from partsight.station.station import Station


@dataclass(frozen=True)
class Overview(Listing):
    """A job's listing, with what its own files say."""

    release_stands: bool = False  # false also if an upgrade or other camera settings have outdated it
    is_empty: bool = False  # it has no task yet
    has_draft: bool = False


def overview(station: Station, name: str) -> Overview:
    """Return a job's state. One that is damaged gets a `problem`, and raises nothing."""
    listing = station.jobs.listing(name)
    if listing.problem:
        return Overview(**vars(listing))
    try:
        with station.jobs.using(name) as folder, closing(Store(folder)) as store:
            text = settings.read_text(folder / settings.FILE_NAME) or store.latest().settings
            is_empty, release = not settings.parse(text).tasks, station.releases.get(name)
            stands = bool(release and _stands(release, store, station.jobs.setup(name).camera))
            has_draft = station.drafts.has_changes(name)
    except (PartsightError, LookupError) as error:
        return replace(Overview(**vars(listing)), problem=str(error).removesuffix(Store.reassurance))
    if active := station.jobs.if_active(name):
        stands &= active.in_use.may_judge
    return Overview(**vars(listing), release_stands=stands, is_empty=is_empty, has_draft=has_draft)


def _stands(release: Release, store: Store, camera: str) -> bool:
    """Loading the job would bring it to the present algorithm. Only then are the known parts checked."""
    if (latest := store.latest()).number < release.revision:
        return False
    since = [replace(latest, algorithm=ALGORITHM), latest, store.revision(release.revision)]
    return not release.lapse(since, camera)
