"""All the checks of `partsight doctor`, in order."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from partsight.errors import PartsightError
from partsight.station.doctor.computer import check_clock, check_disk, check_weights, nearest_existing
from partsight.station.doctor.diagnosis import Diagnosis
from partsight.station.doctor.running import check_running
from partsight.station.doctor.stopped import check_stopped
from partsight.station.history.running import is_running
from partsight.station.settings import StationSettings
from partsight.station.station import DATABASE_FILE, Station


def diagnose(settings: StationSettings, token: str = "") -> Iterator[Diagnosis]:
    """Check a station, whether or not it runs. `token` is for asking a running one about its connections."""
    yield from check_disk(settings)
    with ExitStack() as stack:
        try:
            if not (settings.data / DATABASE_FILE).exists():
                # A new data folder would belong to this user, and shut out the service's.
                scratch = stack.enter_context(TemporaryDirectory(dir=nearest_existing(settings.data)))
                settings = settings.model_copy(update={"data": Path(scratch)})
            stack.callback((station := Station(settings)).stop)
        except (PartsightError, OSError) as error:
            yield Diagnosis("problem", "station", "It cannot be set up, so it is not checked", str(error))
        else:
            times = [part.time for part in station.history.search(most=1)]
            times += [entry.time for entry in station.audit.entries(most=1)]
            yield check_clock(max(times, default=0))
            yield from check_running(station, token) if is_running(settings.data) else check_stopped(station)
    yield from check_weights()  # last, as loading the job may have downloaded them
