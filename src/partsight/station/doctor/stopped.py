"""Checks of a station that is not running, whose cameras, links and job can be tried directly."""

from collections.abc import Generator, Iterator

from partsight.errors import PartsightError
from partsight.jobs.job import Job
from partsight.station.cameras.settings import JobSetup
from partsight.station.cameras.views import view_problem
from partsight.station.doctor.cameras import check_cameras, check_folders, check_frames
from partsight.station.doctor.computer import commit_ms
from partsight.station.doctor.cycle import check_cycle
from partsight.station.doctor.diagnosis import Diagnosis
from partsight.station.doctor.links import check_links
from partsight.station.jobs.active import ActiveJob
from partsight.station.release.known_parts import own_examples
from partsight.station.station import Station


def check_stopped(station: Station) -> Iterator[Diagnosis]:
    """Try what the station would use at its next start."""
    yield from check_links(station)
    yield from check_folders(station.settings)
    active = yield from _check_job(station)
    try:
        capture_ms = 0.0
        if station.feed:
            capture_ms = yield from check_cameras(station.feed, active.setup if active else JobSetup())
        if active and station.feed:
            yield from check_frames(station.feed, active.setup, active.in_use.snapshot)
        if active:
            yield _time_examples(station, active, capture_ms)
    finally:
        if station.feed:
            station.feed.close()
        if active:
            active.job.close()


def _check_job(station: Station) -> Generator[Diagnosis, None, ActiveJob | None]:
    """Load the starting job and check its release, without recording a changeover."""
    settings, job = station.settings, None
    if not (name := station.jobs.starting_job()):
        remedy = "Set `job` in station.toml, or choose one on the screen."
        yield Diagnosis("warning", "job", "None is chosen, so the cycle time is not known", remedy)
        return None
    try:
        setup, job = station.jobs.setup(name), Job.open(settings.jobs / name)
        gate = station.releases if settings.needs_release else None
        active = ActiveJob(name, job, setup, station.database, station.audit, gate)
        active.in_use.snapshot.warm_up()
    except PartsightError as error:
        if job:
            job.close()
        yield Diagnosis("problem", "job", f"{name} cannot be loaded", str(error))
        return None
    in_use, text = active.in_use, f"{name}, revision {active.in_use.snapshot.revision}"
    if station.feed and (problem := view_problem(station.feed.views, in_use.snapshot.views, setup)):
        yield Diagnosis("problem", "job", f"{text}: {problem}", "Give each of the job's views a camera.")
    elif in_use.notice:
        remedy = f'Run `partsight release STATION.toml "{name}"`, which shows how it does on its known parts.'
        text += f": {in_use.notice}"
        yield Diagnosis("warning" if in_use.may_judge else "problem", "job", text, remedy)
    else:
        yield Diagnosis("ok", "job", text + ", is released and passes its check on this PC" * bool(gate))
    return active


def _time_examples(station: Station, active: ActiveJob, capture_ms: float) -> Diagnosis:
    """Time the job's examples, as the camera may see an empty belt, on which most tasks are skipped."""
    snapshot = active.in_use.snapshot
    try:
        images = [part.image for part in own_examples(active.job, snapshot.contents) if part.good]
    except PartsightError as error:
        return Diagnosis("warning", "cycle time", "The job's examples cannot be read", str(error))
    if not images:
        return Diagnosis("warning", "cycle time", "The job has no good example to time", "Teach it some.")
    snapshot.inspect(images[0])  # the first run of a network is slower
    saving_ms = commit_ms(station.settings.data)
    times = [capture_ms + snapshot.inspect(image).ms + saving_ms for image in images]
    source = f"on {len(images)} examples, with {capture_ms:.0f} ms to capture and {saving_ms:.0f} ms to save"
    return check_cycle(station.settings, times, source)
