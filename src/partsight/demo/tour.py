"""A first look: teach all four kinds of task on a simulated line, inspect, and correct a mistake."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from partsight.demo.folder import clear_folder
from partsight.demo.plate_job import Say, teach_plate_job
from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.render.overlay import draw_overlay
from partsight.result import Result
from partsight.simulator.line import PLATE_FAULTS, SimulatedLine, faulty_plate, plates
from partsight.simulator.parts import Plate
from partsight.simulator.scene import Shot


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
