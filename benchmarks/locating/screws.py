"""Teach one screw's head, and find it on all the others. The truth comes from each screw's outline."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from benchmarks.locating.scenes import image_paths, read_grey
from partsight.sense.pattern import Locator
from partsight.sense.pose import Pose, wrap_angle

SIDE = 150
MOST_SHIFT, MOST_TURN = 15.0, 10.0


def outline_pose(image: np.ndarray) -> Pose:
    """Return a point inside the head, which is the silhouette's heavy end, and the tip's direction."""
    # Edges, not darkness, which would take in the shadow.
    dark = cv2.morphologyEx(
        cv2.Canny(cv2.GaussianBlur(image, (0, 0), 1.5), 25, 60), cv2.MORPH_CLOSE, np.ones((9, 9))
    )
    outline = max(cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
    rows, columns = np.nonzero(cv2.drawContours(np.zeros_like(dark), [outline], 0, 1, cv2.FILLED))
    points = columns + 1j * rows
    middle = points.mean()
    axis = np.exp(0.5j * np.angle(((points - middle) ** 2).sum()))
    along = ((points - middle) / axis).real
    if along.max() < -along.min():
        axis, along = -axis, -along
    return Pose.from_complex(middle + axis * (along.min() + 50), axis)


def head_box(head: Pose, image_side: int) -> tuple[int, int, int, int]:
    left, top = np.clip([head.x - SIDE / 2, head.y - SIDE / 2], 0, image_side - SIDE)
    return round(left), round(top), SIDE, SIDE


def overlay(image: np.ndarray, pose: Pose | None, heading: float) -> np.ndarray:
    picture = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    if pose is not None:
        corners = pose.apply(SIDE / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]))
        tip = pose.apply(Pose(0, 0, heading).apply([430, 0]))
        cv2.polylines(picture, [corners.astype(np.int32)], True, (0, 200, 0), 6)
        cv2.arrowedLine(picture, (round(pose.x), round(pose.y)), tip.astype(int).tolist(), (0, 0, 255), 6)
    return cv2.resize(picture, (96, 96), interpolation=cv2.INTER_AREA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teachers", type=int, default=5, help="how many screws to teach from, in turn")
    parser.add_argument("--examples", type=int, default=1, help="images in each lesson")
    parser.add_argument("--sheet", type=Path, help="write the first teacher's overlays to this image")
    options = parser.parse_args()
    teaching = [read_grey(path) for path in image_paths("screw", "teach")]
    images = teaching + [read_grey(path) for path in image_paths("screw", "test")]
    truths = [outline_pose(image) for image in images]
    for teacher in range(options.teachers):
        taught, lesson = truths[teacher], range(teacher, teacher + options.examples)
        locator = Locator.teach([teaching[index] for index in lesson], head_box(taught, len(images[teacher])))
        right, wrong, scores, turns, pictures = 0, 0, [], [], []
        for index in sorted(set(range(len(images))) - set(lesson)):
            finding, truth = locator.find(images[index]), truths[index]
            scores.append(finding.score)
            pictures.append(overlay(images[index], finding.best and finding.best.pose, taught.angle))
            if finding.best:
                pose = finding.best.pose
                head = complex(*pose.apply([taught.x, taught.y], locator.origin))
                turns.append(abs(wrap_angle(pose.angle + taught.angle - truth.angle)))
                good = abs(head - truth.centre) < MOST_SHIFT and turns[-1] < MOST_TURN
                right, wrong = right + good, wrong + (not good)
        print(
            f"screw {teacher}: right {right} of {len(scores)}, wrong {wrong};"
            f" score median {np.median(scores):.2f},"
            f" least {min(scores):.2f}, limit {locator.min_score:.2f}; angle off the outline's: median"
            f" {np.median(turns):.1f}°, most {max(turns):.1f}°",
            flush=True,
        )
        if options.sheet and teacher == 0:
            pictures += [pictures[0] * 0] * (-len(pictures) % 20)
            cv2.imwrite(
                str(options.sheet),
                np.vstack([np.hstack(pictures[i : i + 20]) for i in range(0, len(pictures), 20)]),
            )


if __name__ == "__main__":
    main()
