"""Locating, measuring and aligning as a user meets them: through files and the `partsight` command."""

import argparse
import json
import tempfile
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from typer.testing import CliRunner

from benchmarks.locating.scenes import SETS, busy_box, image_paths, moved, pose_error, read_grey
from benchmarks.locating.screws import MOST_SHIFT, MOST_TURN, head_box, outline_pose
from partsight.cli import app
from partsight.errors import JobError
from partsight.sense.pattern.templates import box_centre
from partsight.sense.pose import Pose
from partsight.simulator.line import SimulatedLine, plates


def partsight(*words: object) -> str:
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def teach_box(job: Path, image: Path, box: tuple[int, ...]) -> None:
    partsight("teach", job, image, "--kind", "locate", "--box", ",".join(map(str, box)))


def last_tasks(job: Path, *paths: object) -> list[dict]:
    return [
        json.loads(line)["tasks"][-1] for line in partsight("inspect", job, *paths, "--json").splitlines()
    ]


def saved(folder: Path, images: list[np.ndarray]) -> list[Path]:
    paths = [folder / f"{number}.bmp" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(str(path), image)
    return paths


def poses(folder: Path, options: argparse.Namespace) -> None:
    rng = np.random.default_rng(options.seed)
    plain, covered, false_finds = [], [], []
    for name in SETS:
        paths, strangers = image_paths(name), [image_paths(other) for other in SETS if other != name]
        for index in rng.choice(len(paths), options.patterns, replace=False):
            image, job = read_grey(paths[index]), folder / f"{name}-{index}"
            box = busy_box(image, 150, rng)
            others = [pool[rng.integers(len(pool))] for pool in strangers]
            try:
                teach_box(job, paths[index], box)
            except JobError as error:
                print(f"refused in {name}: {error}")
                continue
            false_finds += [bool(task["pose"]) for task in last_tasks(job, *others)]
            hard = [{"cover": read_grey(path), "scale_range": 0.1, "most_hidden": 0.3} for path in others]
            for errors, changes in ((plain, [{}] * 2), (covered, hard)):
                scenes, truths = zip(*(moved(image, box, rng, **change) for change in changes), strict=True)
                for task, truth in zip(last_tasks(job, *saved(folder, scenes)), truths, strict=True):
                    errors.append(pose_error(Pose(**task["pose"]), truth) if task["pose"] else (np.nan,) * 2)
    print("median error {:.3f} px {:.3f}°".format(*np.nanmedian(plain, axis=0)))
    for case, errors in (("plain", plain), ("covered", covered)):
        worst = np.max(errors, axis=1)
        print(f"{case}: found {(worst < 2).sum()} of {len(worst)}, wrong {(worst >= 2).sum()}")
    print(f"found in other things: {sum(false_finds)} of {len(false_finds)}")


def screws(folder: Path, options: argparse.Namespace) -> None:
    """Seek the heads of the test screws, with other teachers than those of locating/screws.py."""
    tested = image_paths("screw", "test")
    truths = [outline_pose(read_grey(path)) for path in tested]
    for teacher in image_paths("screw", "teach")[10:20]:
        taught, job = outline_pose(image := read_grey(teacher)), folder / teacher.stem
        teach_box(job, teacher, box := head_box(taught, len(image)))
        drawn = ["--overlays", options.overlays / teacher.stem] if options.overlays else []
        right = wrong = 0
        for task, truth in zip(last_tasks(job, *tested, *drawn), truths, strict=True):
            if task["pose"]:
                pose = Pose(**task["pose"])
                head = Pose(*pose.apply([taught.x, taught.y], box_centre(box)), pose.angle + taught.angle)
                shift, turn = pose_error(head, truth)
                good = shift < MOST_SHIFT and turn < MOST_TURN
                right, wrong = right + good, wrong + (not good)
        print(f"{teacher.name}: right {right} of {len(tested)}, wrong {wrong}", flush=True)


def spacing(folder: Path, options: argparse.Namespace) -> None:
    partsight("simulate", "plates", folder / "plates", "--count", 1)
    for kind in ("locate", "measure"):
        partsight("teach", folder / "job", folder / "plates/master.png", "--kind", kind)
    shots = [shot.image for shot in islice(SimulatedLine(plates(seed=options.seed), seed=options.seed), 50)]
    values = [task["measurements"][-1]["value"] for task in last_tasks(folder / "job", *saved(folder, shots))]
    print(f"spacing of 250 px: bias {np.mean(values) - 250:+.3f} px, deviation {np.std(values):.3f} px")


def search(folder: Path, options: argparse.Namespace) -> None:
    partsight("simulate", "rings", folder / "rings", "--count", 1)
    teach_box(folder / "notch", folder / "rings/arc.png", (64, 88, 64, 64))
    command = ("align", folder / "notch", "--camera", "simulated:ring-arc", "--arc", 36, "--json", "--seed")
    outcomes = [json.loads(partsight(*command, seed)) for seed in range(1, 201)]
    looks = [outcome["looks"] for outcome in outcomes]
    centred = sum(outcome["centred"] for outcome in outcomes)
    print(f"centred {centred} of 200; looks: mean {np.mean(looks):.1f}, most {max(looks)}")


def main() -> None:
    trials = {trial.__name__: trial for trial in (poses, screws, spacing, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--patterns", type=int, default=20, help="boxes taught from each set")
    parser.add_argument("--seed", type=int, default=12)
    parser.add_argument("--overlays", type=Path, help="keep the screws' overlays in this folder")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        trials[options.trial](Path(folder), options)


if __name__ == "__main__":
    main()
