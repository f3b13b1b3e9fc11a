"""Pose error, share found and false finds on real images moved by known amounts."""

import argparse
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.locating.scenes import SETS, busy_box, image_paths, moved, pose_error, read_grey
from partsight.sense.pattern import Locator
from partsight.sense.pattern.templates import Box
from partsight.sense.pose import Pose


class Trial(NamedTuple):
    case: str
    result: str
    warned: bool
    error: tuple[float, float] = (np.nan, np.nan)


def washed_out(image: np.ndarray, box: Box, scene: np.ndarray, truth: Pose) -> bool:
    """Return whether the gain has turned a further quarter of the box pure white."""
    x, y, width, height = box
    matrix = truth.matrix(((width - 1) / 2, (height - 1) / 2))
    seen = cv2.warpAffine(scene, matrix, (width, height), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    return (seen == 255).mean() > (image[y : y + height, x : x + width] == 255).mean() + 0.25


def outcome(
    locator: Locator, image: np.ndarray, scene: np.ndarray, truth: Pose
) -> tuple[str, tuple[float, float]]:
    match = locator.find(scene).best
    if match is None:
        return "washed out" if washed_out(image, locator.box, scene, truth) else "missed", (np.nan, np.nan)
    error = pose_error(match.pose, truth)
    return "found" if max(error) < 2 else "wrong" if match.symmetry == 1 else "angle left open", error


def run_set(name: str, options: argparse.Namespace) -> list[Trial]:
    rng = np.random.default_rng(options.seed)
    paths, strangers = image_paths(name), [image_paths(other) for other in SETS if other != name]
    trials = []
    for index in rng.choice(len(paths), options.patterns, replace=False):
        image = read_grey(paths[index])
        box = busy_box(image, options.side, rng)
        try:
            locator = Locator.teach([image], box)
        except ValueError:
            trials.append(Trial("teaching", "refused", warned=True))
            continue
        frame, warned = max(640, 2 * max(box[2:])), bool(locator.advice)
        for trial in range(options.trials):
            others = strangers[trial % len(strangers)]
            stranger = read_grey(others[rng.integers(len(others))])
            trials.append(
                Trial("other things", "found" if locator.find(stranger).best else "nothing", warned)
            )
            hard = {"cover": stranger, "scale_range": 0.1, "most_hidden": options.most_hidden}
            for case, changes in (("plain", {}), ("covered", hard)):
                result, error = outcome(locator, image, *moved(image, box, rng, frame=frame, **changes))
                trials.append(Trial(case, result, warned, error))
    return trials


def report(name: str, trials: list[Trial]) -> None:
    errors = [trial.error for trial in trials if (trial.case, trial.result) == ("plain", "found")]
    shift, turn = np.median(errors, axis=0) if errors else (np.nan, np.nan)
    print(f"{name}: median error {shift:.3f} px {turn:.3f}°")
    for case in sorted({trial.case for trial in trials}):
        counts = Counter(trial.result for trial in trials if trial.case == case)
        print(
            f"  {case} ({counts.total()}):",
            ", ".join(f"{key} {count}" for key, count in counts.most_common()),
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=150, help="of the taught box, in pixels")
    parser.add_argument("--patterns", type=int, default=20, help="boxes taught from each set")
    parser.add_argument("--trials", type=int, default=6, help="frames of each kind for each box")
    parser.add_argument("--most-hidden", type=float, default=0.3, help="share of edges a cover may hide")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    trials = []
    for name in options.sets:
        trials += (latest := run_set(name, options))
        report(name, latest)
    report("all", trials)
    report("boxes taught without advice", [trial for trial in trials if not trial.warned])


if __name__ == "__main__":
    main()
