"""Pose, hole spacing, calibration, active search and alignment on the simulated line."""

import itertools
from collections.abc import Iterator

import numpy as np

from benchmarks.locating.scenes import pose_error
from partsight.act.search import Outcome, align, look_with, search_landmark
from partsight.sense.gauging import Calibration, Circle, distance, find_circle
from partsight.sense.pattern import Locator
from partsight.sense.pose import wrap_angle
from partsight.simulator.line import ARC_OPTICS, SimulatedLine, plates, rings
from partsight.simulator.optics import Optics
from partsight.simulator.parts import Chessboard, Part, Plate, Ring
from partsight.simulator.scene import photograph

NOTCH_BOX, NOTCH_ARC = (64, 88, 64, 64), 36.0


def whole_part_locator(part: Part, optics: Optics) -> Locator:
    """Return a locator whose box is centred on the part, so that its pose compares with the truth."""
    width, height = (2 * round(side * optics.pixels_per_mm / 2) + 16 for side in part.extent)
    box = ((optics.width - width) // 2, (optics.height - height) // 2, width, height)
    return Locator.teach([photograph(part, optics=optics).image], box)


def poses(name: str, taught: Part, supply: Iterator[Part], optics: Optics) -> None:
    locator = whole_part_locator(taught, optics)
    shots = itertools.islice(SimulatedLine(supply, optics=optics, seed=1), 200)
    pairs = [(locator.find(shot.image).best, shot.pose) for shot in shots]
    errors = [pose_error(match.pose, truth) for match, truth in pairs if match and match.symmetry == 1]
    (shift, turn), (worst_shift, worst_turn) = np.median(errors, axis=0), np.max(errors, axis=0)
    print(
        f"pose, {name}: found {len(errors)} of {len(pairs)}; median {shift:.3f} px {turn:.3f}°,"
        f" worst {worst_shift:.3f} px {worst_turn:.3f}°"
    )


def hole_pairs(optics: Optics) -> Iterator[list[Circle]]:
    """Yield the two locating holes of 50 plates, sought where the located pose says they are."""
    locator = whole_part_locator(Plate(), optics)
    taught, diameter = photograph(Plate(), optics=optics).landmarks, Plate().hole * optics.pixels_per_mm
    for shot in itertools.islice(SimulatedLine(plates(seed=2), optics=optics, seed=2), 50):
        expected = locator.find(shot.image).best.pose.apply([taught["left"], taught["right"]], locator.origin)
        yield [find_circle(shot.image, centre, diameter) for centre in expected]


def spacing(name: str, optics: Optics, calibration: Calibration) -> None:
    holes = [[calibration.circle(hole) for hole in pair] for pair in hole_pairs(optics)]
    spacings = np.array([distance(left.centre, right.centre) for left, right in holes]) - Plate().spacing
    diameters = np.array([hole.diameter for pair in holes for hole in pair]) - Plate().hole
    for what, errors in (("spacing", spacings), ("diameter", diameters)):
        pixels = errors * optics.pixels_per_mm
        print(f"hole {what}, {name}: bias {pixels.mean():+.3f} px, deviation {pixels.std(ddof=1):.3f} px")


def report_moves(name: str, runs: list[tuple[Outcome, float]]) -> None:
    errors = np.array([abs(wrap_angle(angle)) for _, angle in runs])
    centred = sum(outcome.centred and error < 1 for (outcome, _), error in zip(runs, errors, strict=True))
    looks, moves = np.array([(outcome.looks, outcome.moves) for outcome, _ in runs]).T
    print(
        f"{name}: within 1° in {centred} of {len(runs)}, worst {errors.max():.2f}°;"
        f" looks mean {looks.mean():.1f}, most {looks.max()}; most moves {moves.max()}"
    )


def motion() -> None:
    look = look_with(Locator.teach([photograph(Ring(), optics=ARC_OPTICS).image], NOTCH_BOX))
    line = SimulatedLine(itertools.islice(rings(seed=3), 200), optics=ARC_OPTICS, scatter=0.1, seed=3)
    report_moves("active search", [(search_landmark(line, line, look, NOTCH_ARC), line.angle) for _ in line])
    blanks = SimulatedLine([Ring(notch=0, seed=seed) for seed in range(20)], optics=ARC_OPTICS, scatter=0.1)
    outcomes = [search_landmark(blanks, blanks, look, NOTCH_ARC) for _ in blanks]
    claimed, looks = sum(outcome.centred for outcome in outcomes), max(outcome.looks for outcome in outcomes)
    print(f"active search, no notch: centred claimed in {claimed} of {len(outcomes)}; most looks {looks}")
    look = look_with(whole_part_locator(Plate(), Optics()))
    line = SimulatedLine(itertools.islice(plates(seed=4), 200), seed=4)
    report_moves("alignment", [(align(line, line, look), line.angle) for _ in line])


def main() -> None:
    plain, small, bent = Optics(), Optics(320, 240, 2.5), Optics(distortion=0.06, keystone=0.05)
    poses("plates of 175×110 px", Plate(), plates(seed=1), small)
    poses("plates of 350×220 px", Plate(), plates(seed=1), plain)
    poses("notched rings of 360 px", Ring(), rings(seed=1), plain)
    scale = Calibration.from_length(plain.pixels_per_mm, 1)
    board = Chessboard()
    corrected = Calibration.from_chessboard(photograph(board, optics=bent).image, board.corners, board.square)
    spacing("true lens", plain, scale)
    spacing("bent lens and tilt, scale only", bent, scale)
    spacing("bent lens and tilt, chessboard", bent, corrected)
    motion()


if __name__ == "__main__":
    main()
