"""A first look in the terminal: teach, inspect, correct a mistake, and try a tray and a second camera."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from partsight.demo.folder import TRAY_FOLDER, VIEWS_FOLDER, clear_folder
from partsight.demo.jobs import Say, teach_plate_job, teach_tray_job, teach_two_camera_job
from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.pipeline.capture import Images
from partsight.render.overlay import draw, parts_summary
from partsight.result import Result, worst
from partsight.simulator.line import PLATE_FAULTS, SimulatedLine, faulty_plate, plates
from partsight.simulator.parts import Plate
from partsight.simulator.scene import Shot
from partsight.simulator.tray import EMPTY, TRAY_OPTICS, tray_of_plates


def run_demo(folder: Path, parts: int, say: Say) -> None:
    """Run the tour on this many plates, and leave its jobs and overlays in `folder`."""
    clear_folder(folder)
    with Job.create(folder / "job") as job:
        say("Teaching a job on simulated plates:")
        teach_plate_job(job, say)
        say(f"\nInspecting {parts} more, at any angle:\n  part  truth          verdict     ms  reason")
        outcomes: Counter[str] = Counter()
        for number, (truth, shot) in enumerate(islice(_production(), parts), 1):
            result = _inspect(job, shot.image, folder / f"part-{number:03}.png")
            right = (result.verdict == "pass") == (truth == "good")
            outcomes["right" if right else "false rejects" if truth == "good" else "escapes"] += 1
            say(f"  {number:>4}  {truth:<14} {result.verdict:<7} {result.ms:>6.1f}  {result.reason}")
        say("  " + ", ".join(f"{outcomes[name]} {name}" for name in ("right", "false rejects", "escapes")))
        _correct_a_mistake(job, folder, say)
    _inspect_a_tray(folder / TRAY_FOLDER, say)
    _inspect_two_views(folder / VIEWS_FOLDER, say)
    say(f"\nThe overlays and the jobs are in {folder}. Try `partsight show {folder / 'job'}`.")


def _production() -> Iterator[tuple[str, Shot]]:
    line, goods = SimulatedLine(seed=3), plates(seed=3)
    for number, good in enumerate(goods):
        truth = PLATE_FAULTS[number // 3 % len(PLATE_FAULTS)] if number % 3 == 2 else "good"
        line.put(good if truth == "good" else faulty_plate(truth, good.seed))
        yield truth, line.shoot()


def _correct_a_mistake(job: Job, folder: Path, say: Say) -> None:
    say("\nNow ever fainter stains, until one gets through:")
    line = SimulatedLine(seed=4)
    for step in range(8, 28):
        line.put(Plate(seed=500).flawed("stain", 6.0, strength=0.85**step))
        shot = line.shoot()
        if (before := job.inspect(shot.image)).verdict == "pass":
            break
    else:
        say("  none did")
        return
    _inspect(job, shot.image, folder / "mistake-before.png")
    lesson = job.teach(shot.image, "stain", task="surface", box=shot.flaw_boxes[0][1])
    say(f"  revision {before.revision} passed it; revision {lesson.revision}: {lesson.summary}")
    for conflict in lesson.conflicts:
        say(f"  conflict: {conflict}")
    line.put(shot.part)
    after = _inspect(job, line.shoot().image, folder / "mistake-after.png")
    say(f"  the same plate, put back on the belt at another angle: {after.verdict} {after.reason}")


def _inspect_a_tray(folder: Path, say: Say) -> None:
    with Job.create(folder / "job") as job:
        say("\nTeaching a job on a tray:")
        teach_tray_job(job, say)
        [shot] = SimulatedLine([tray_of_plates({2: "scratch", 9: EMPTY}, 3)], optics=TRAY_OPTICS, seed=3)
        result = _inspect(job, shot.image, folder / "tray.png")
    say(f"In the next tray, {parts_summary(result)}:\n  place  truth          verdict  reason")
    for place, part in zip(shot.places, result.parts, strict=False):
        if (place.truth, part.verdict) != ("good", "pass"):
            say(f"  {part.index + 1:>5}  {place.truth:<14} {part.verdict:<8} {part.reason}")


def _inspect_two_views(folder: Path, say: Say) -> None:
    with Job.create(folder / "job") as job:
        say("\nTeaching a job for two cameras:")
        teach_two_camera_job(job, say)
        say("A part gets one verdict from both:\n  truth          verdict  top      side")
        line = SimulatedLine(seed=5)
        for truth in ("good", "side pit"):
            line.put(Plate(seed=5) if truth == "good" else faulty_plate(truth, 6))
            images = {"top": line.capture(), "side": line.shoot_side().image}
            result = _inspect(job, images, folder / f"{truth}.png")
            top, side = (worst(task.verdict for task in result.tasks_in(view)) for view in images)
            say(f"  {truth:<14} {result.verdict:<8} {top:<8} {side}")


def _inspect(job: Job, images: Images, overlay: Path) -> Result:
    result = job.inspect(images)
    overlay.write_bytes(encode_png(draw(images, result)))
    return result
