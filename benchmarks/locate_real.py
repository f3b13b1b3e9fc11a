"""Pose error, share found and false finds on real images moved by known amounts."""

import argparse
from collections import Counter

import cv2
import numpy as np
from locate_scenes import SETS, busy_box, image_paths, moved, pose_error, read_grey

from partsight.sense.pattern import Locator
from partsight.sense.pattern.teaching import Box
from partsight.sense.pose import Pose


def washed_out(image: np.ndarray, box: Box, scene: np.ndarray, truth: Pose) -> bool:
    """Whether the gain has turned a further quarter of the box pure white."""
    x, y, width, height = box
    matrix = truth.matrix(((width - 1) / 2, (height - 1) / 2))
    seen = cv2.warpAffine(scene, matrix, (width, height), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    return (seen == 255).mean() > (image[y : y + height, x : x + width] == 255).mean() + 0.25


def run_set(name: str, options: argparse.Namespace) -> tuple[Counter, list[tuple[float, float]]]:
    rng = np.random.default_rng(options.seed)
    paths, strangers = image_paths(name), [image_paths(other) for other in SETS if other != name]
    tally: Counter = Counter()
    errors = []
    for index in rng.choice(len(paths), options.patterns, replace=False):
        image = read_grey(paths[index])
        box = busy_box(image, options.side, rng)
        try:
            locator = Locator.teach([image], box)
        except ValueError:
            tally["refused"] += 1
            continue
        frame = max(640, 2 * max(box[2:]))
        for trial in range(options.trials):
            others = strangers[trial % len(strangers)]
            stranger = read_grey(others[rng.integers(len(others))])
            tally["trials"] += 1
            tally["false finds"] += locator.find(stranger).best is not None
            for case, cover, scale_range in (("plain", None, 0.0), ("covered", stranger, 0.1)):
                scene, truth = moved(image, box, rng, frame=frame, cover=cover, scale_range=scale_range)
                finding = locator.find(scene)
                outcome = "missed"
                if finding.best:
                    shift, turn = pose_error(finding.best.pose, truth)
                    right = shift < 2 and turn < 2
                    outcome = (
                        "found" if right else "wrong" if finding.best.symmetry == 1 else "angle left open"
                    )
                    if right and cover is None:
                        errors.append((shift, turn))
                if outcome == "missed" and washed_out(image, box, scene, truth):
                    outcome = "washed out"
                tally[f"{case} found" if outcome == "found" else outcome] += 1
                if options.verbose and outcome != "found":
                    print(
                        f"  {paths[index].name} {box} {case}: {outcome}, {finding.score:.2f} {finding.reason}"
                    )
    return tally, errors


def report(name: str, tally: Counter, errors: list[tuple[float, float]]) -> None:
    shift, turn = np.median(errors, axis=0) if errors else (np.nan, np.nan)
    counts = (
        "trials",
        "plain found",
        "covered found",
        "missed",
        "washed out",
        "angle left open",
        "wrong",
        "false finds",
        "refused",
    )
    print(
        f"{name:14} {shift:.3f} px {turn:.3f}°  " + ", ".join(f"{key} {tally[key]}" for key in counts),
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=150, help="of the taught box, in pixels")
    parser.add_argument("--patterns", type=int, default=20, help="boxes taught from each set")
    parser.add_argument("--trials", type=int, default=6, help="frames of each kind for each box")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list each miss")
    options = parser.parse_args()
    total, all_errors = Counter[str](), []
    for name in options.sets:
        tally, errors = run_set(name, options)
        report(name, tally, errors)
        total.update(tally)
        all_errors += errors
    report("all", total, all_errors)


if __name__ == "__main__":
    main()
