"""A first look: teach all four kinds of task on a simulated line, inspect, and correct a mistake."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from filelock import FileLock, Timeout

from partsight.errors import JobError
from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.jobs.lessons import Item
from partsight.render.overlay import draw_overlay
from partsight.result import Result
from partsight.simulator.line import PLATE_FAULTS, SimulatedLine, faulty_plate, plates
from partsight.simulator.parts import Plate
from partsight.simulator.scene import Shot, photograph
from partsight.station.settings import LOCK_FILE

Say = Callable[[str], None]
STATION_FOLDER = "station"
_AUTHOR = "demo"
_MARKER = "README.txt"
_NOTE = "Made by `partsight demo`, which replaces this folder each time. All parts are simulated.\n"


def teach_plate_job(job: Job, say: Say = lambda line: None) -> None:
    """A job that finds a simulated plate, tells its type, checks its surface and measures its holes."""
    master = photograph(Plate())
    job.teach(master.image, "plate", kind="locate", by=_AUTHOR)
    say("  locate    the plate, from one image")
    standard = [shot.image for shot in islice(SimulatedLine(plates(seed=1), seed=1), 16)]
    wide = [shot.image for shot in SimulatedLine((Plate(seed=seed, bore=18.0) for seed in range(8)), seed=2)]
    types = [*(Item(each, "standard") for each in standard), *(Item(each, "wide bore") for each in wide)]
    x, y, reach = *map(round, master.landmarks["bore"]), round(_pixels(master, 11))
    bore = (x - reach, y - reach, 2 * reach, 2 * reach)
    job.teach_all(
        types,
        kind="classify",
        area=bore,
        by=_AUTHOR,
        passing="standard",
        bins={"standard": 1, "wide bore": 2},
    )
    say("  classify  16 standard plates, and 8 with a wide bore that go to bin 2")
    only_standard = {"type": "standard"}
    job.teach_all([Item(each, "good") for each in standard], kind="defects", by=_AUTHOR, when=only_standard)
    say("  defects   the same 16 good plates, and no bad one")
    holes = {
        name: {"circle": [round(each, 1) for each in master.landmarks[name]] + [_pixels(master, size)]}
        for name, (_, size) in Plate().holes.items()
        if name != "bore"
    }
    checks = {
        "spacing": {"distance": ["left", "right"], "nominal": Plate().spacing},
        "left hole": {"diameter": "left", "nominal": Plate().hole},
        "right hole": {"diameter": "right", "nominal": Plate().hole},
    }
    job.configure(
        "size",
        kind="measure",
        by=_AUTHOR,
        when=only_standard,
        mm_per_pixel=1 / _pixels(master, 1),
        tolerance=0.2,
        landmarks=holes,
        checks=checks,
    )
    say("  measure   two holes and their spacing, to ±0.2 mm")


def run_demo(folder: Path, parts: int, say: Say) -> None:
    clear_folder(folder)
    with Job.create(folder / "job") as job:
        say("Teaching a job on simulated plates:")
        teach_plate_job(job, say)
        say(f"\nInspecting {parts} more, at any angle:\n  part  truth          verdict     ms  reason")
        outcomes: Counter[str] = Counter()
        for number, (truth, shot) in enumerate(islice(_production(), parts), 1):
            result = _inspect(job, shot, folder / f"part-{number:03}.png")
            right = (result.verdict == "pass") == (truth == "good")
            outcomes["right" if right else "false rejects" if truth == "good" else "escapes"] += 1
            say(f"  {number:>4}  {truth:<14} {result.verdict:<7} {result.ms:>6.1f}  {result.reason}")
        say("  " + ", ".join(f"{outcomes[each]} {each}" for each in ("right", "false rejects", "escapes")))
        _correct_a_mistake(job, folder, say)
    say(f"\nThe overlays and the job are in {folder}. Try `partsight show {folder / 'job'}`.")


def _production() -> Iterator[tuple[str, Shot]]:
    line, goods = SimulatedLine(seed=3), plates(seed=3)
    for number, good in enumerate(goods):
        truth = PLATE_FAULTS[number // 3 % len(PLATE_FAULTS)] if number % 3 == 2 else "good"
        line.put(good if truth == "good" else faulty_plate(truth, good.seed))
        yield truth, line.shoot()


def _correct_a_mistake(job: Job, folder: Path, say: Say) -> None:
    say("\nNow ever fainter stains, until one gets through:")
    line = SimulatedLine(seed=4)
    for step in range(20):
        line.put(Plate(seed=500).flawed("stain", 6.0, strength=0.85**step))
        shot = line.shoot()
        if (before := job.inspect(shot.image)).verdict == "pass":
            break
    else:
        say("  none did")
        return
    _inspect(job, shot, folder / "mistake-before.png")
    lesson = job.teach(shot.image, "stain", task="surface", box=shot.flaw_boxes[0][1])
    say(f"  revision {before.revision} passed it; revision {lesson.revision}: {lesson.summary}")
    for conflict in lesson.conflicts:
        say(f"  conflict: {conflict}")
    line.put(shot.part)
    after = _inspect(job, line.shoot(), folder / "mistake-after.png")
    say(f"  the same plate, put back on the belt at another angle: {after.verdict} {after.reason}")


def _inspect(job: Job, shot: Shot, overlay: Path) -> Result:
    result = job.inspect(shot.image)
    overlay.write_bytes(encode_png(draw_overlay(shot.image, result)))
    return result


def _pixels(master: Shot, millimetres: float) -> float:
    return millimetres * (master.landmarks["right"][0] - master.landmarks["left"][0]) / Plate().spacing


def clear_folder(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        if not (folder / _MARKER).is_file() or (folder / _MARKER).read_bytes() != _NOTE.encode():
            raise JobError(f"{folder} holds other files. Name another folder with --out.")
        try:
            with FileLock(folder / STATION_FOLDER / "data" / LOCK_FILE, timeout=0):
                pass
        except Timeout:
            raise JobError(f"A demo is running in {folder}. Stop it, or name another with --out.") from None
        for old in ("job", STATION_FOLDER):
            shutil.rmtree(folder / old, ignore_errors=True)
        for picture in [*folder.glob("part-*.png"), *folder.glob("mistake-*.png")]:
            picture.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_bytes(_NOTE.encode())
