from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.sense.pattern import ROUND, Locator
from partsight.sense.pattern.voting import VotingTemplates
from partsight.sense.pose import Pose, wrap_angle
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import Block, GroundSurface, Plate, Ring
from partsight.simulator.scene import photograph

OPTICS = Optics(320, 240, 2.5)
PLATE_BOX, RING_BOX = (66, 58, 188, 124), (62, 22, 196, 196)
angles = st.floats(-180, 180)
places = st.complex_numbers(max_magnitude=5)
seeds = st.integers(1, 10_000)


def shoot(part, place=0j, angle=0.0, optics=OPTICS, **options):
    return photograph(part, place, angle, optics=optics, **options)


@cache
def plate_locator():
    return Locator.teach([shoot(Plate()).image], PLATE_BOX)


@cache
def ring_locator():
    return Locator.teach([shoot(Ring()).image], RING_BOX)


def assert_at(match, truth, pixels=0.15, degrees=0.15, period=360):
    assert match is not None
    assert abs(match.pose.centre - truth.centre) < pixels
    assert abs(wrap_angle(match.pose.angle - truth.angle, period)) < degrees


def turned(image, angle):
    middle = (image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2
    matrix = cv2.getRotationMatrix2D(middle, angle, 1)
    return cv2.warpAffine(
        image, matrix, image.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def gear(teeth, key=False):
    rows, columns = np.indices((200, 200)) - 99.5
    at = columns + 1j * rows
    depth = 58 + 9 * np.cos(teeth * np.angle(at)) - np.abs(at)
    if key:
        depth = np.minimum(depth, np.abs(at - 30) - 6)
    return (120 + 80 * np.tanh(depth)).astype(np.uint8)


@given(places, angles, seeds, st.floats(0.6, 1.4))
def test_another_piece_is_found_at_any_pose_and_gain(place, angle, seed, gain):
    shot = shoot(Plate(seed=seed), place, angle, light=Light(level=gain, unevenness=0.3), seed=seed)
    match = plate_locator().find(shot.image).best
    assert_at(match, shot.pose)
    assert match.symmetry == 1


@given(angles, st.floats(0.9, 1.1))
def test_scale_is_measured(angle, scale):
    shot = shoot(Plate(seed=1), 0j, angle, Optics(320, 240, 2.5 * scale))
    match = plate_locator().find(shot.image).best
    assert_at(match, shot.pose)
    assert match.pose.scale == pytest.approx(scale, abs=0.003)


@given(angles, seeds)
def test_a_cover_and_clutter_do_not_move_the_pose(angle, seed):
    shot, random = shoot(Plate(seed=seed), 0j, angle), np.random.default_rng(seed)
    for start, end in random.integers(0, 320, (8, 2, 2)).tolist():
        cv2.line(shot.image, start, end, int(random.integers(256)))
    x, y = random.integers(80, 180), random.integers(50, 130)
    shot.image[y : y + 62, x : x + 62] = random.integers(256)
    assert_at(plate_locator().find(shot.image).best, shot.pose, 0.3, 0.3)


def test_the_convention_is_that_of_a_quarter_turn_anticlockwise():
    image = shoot(Plate()).image
    x, y = plate_locator().origin
    match = plate_locator().find(np.rot90(image)).best
    assert_at(match, Pose(y, image.shape[1] - 1 - x, 90), 0.02, 0.02)
    assert match.pose.apply([10, 20], (x, y)) == pytest.approx([20, image.shape[1] - 11], abs=0.1)


@pytest.mark.parametrize("other", [None, Ring(), Block(), Block(kind="c", face=3), GroundSurface()])
def test_other_things_are_not_found(other):
    finding = plate_locator().find(shoot(other, angle=20).image)
    assert finding.best is None
    assert "not found" in finding.reason
    assert finding.score < plate_locator().min_score


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (30, 30), (240, 320)])
@pytest.mark.parametrize("level", [0, 255])
def test_blank_and_tiny_frames_hold_nothing(shape, level):
    assert plate_locator().find(np.full(shape, level, np.uint8)).matches == ()


@given(angles, seeds)
def test_a_part_that_is_turned_over_gets_no_pose(angle, seed):
    assert plate_locator().find(shoot(Plate(seed=seed), 0j, angle).image[::-1]).best is None


def test_every_copy_is_found_once():
    shots = [shoot(Plate(seed=seed), 0j, angle) for seed, angle in enumerate([10, 100, -130])]
    finding = plate_locator().find(np.hstack([shot.image for shot in shots]), count=5)
    assert len(finding.matches) == 3
    assert finding.reason
    for index, match in enumerate(sorted(finding.matches, key=lambda match: match.pose.x)):
        assert_at(match, Pose(159.5 + 320 * index, 119.5, shots[index].pose.angle))


def test_narrow_copies_side_by_side_are_all_found():
    bar = np.full((30, 240), 30, np.uint8)
    bar[5:25, 10:230] = 180
    cv2.putText(bar, "PS-4071 / LOT 9", (20, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 40, 2)
    locator = Locator.teach([np.pad(bar, 30, "edge")], (35, 30, 230, 30))
    assert len(locator.find(np.pad(np.vstack([bar] * 4), 30, "edge"), count=4).matches) == 4


def test_a_part_that_overhangs_the_frame_is_found():
    shot = shoot(Plate(seed=3), 38 + 0j, 8)
    assert_at(plate_locator().find(shot.image).best, shot.pose, 0.3, 0.3)


@pytest.mark.parametrize("box", [(0, 0, 40, 40), (100, 120, 60, 40), (0, 0, 160, 160)])
def test_boxes_at_the_edge_of_the_taught_image(box):
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (160, 160), np.uint8), (0, 0), 1.5)
    locator = Locator.teach([texture], box)
    assert_at(locator.find(texture).best, Pose(*locator.origin), 0.01, 0.01)


@given(angles, seeds)
def test_a_notch_settles_the_angle_of_a_ring(angle, seed):
    shot = shoot(Ring(seed=seed), 2j, angle, seed=seed)
    match = ring_locator().find(shot.image).best
    assert_at(match, shot.pose, 0.2, 0.3)
    assert (ring_locator().symmetry, match.symmetry) == (ROUND, 1)


@given(angles, seeds)
def test_without_its_notch_a_ring_has_a_place_and_no_angle(angle, seed):
    shot = shoot(Ring(seed=seed, notch=0), 2j, angle, seed=seed)
    match = ring_locator().find(shot.image).best
    assert_at(match, Pose(shot.pose.x, shot.pose.y), 0.2, 1e-6)
    assert match.symmetry == ROUND


@pytest.mark.parametrize("teeth", [2, 3, 4, 6, 17])
def test_symmetry_is_reported_and_the_least_turn_is_given(teeth):
    locator = Locator.teach([gear(teeth)], (20, 20, 160, 160))
    match = locator.find(turned(gear(teeth), 131)).best
    assert locator.symmetry == match.symmetry == teeth
    assert_at(match, Pose(99.5, 99.5, wrap_angle(131, 360 / teeth)))


@pytest.mark.parametrize("teeth", [2, 6, 17])
def test_a_small_hole_breaks_the_symmetry(teeth):
    locator = Locator.teach([gear(teeth, key=True)], (20, 20, 160, 160))
    match = locator.find(turned(gear(teeth, key=True), 131)).best
    assert_at(match, Pose(99.5, 99.5, 131))
    assert match.symmetry == 1
    assert locator.find(turned(gear(teeth), 131)).best.symmetry == teeth


def test_a_piece_of_a_repeating_pattern_gets_no_pose():
    motif = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8), (0, 0), 1.2)
    wallpaper = np.tile(motif, (12, 12))
    locator = Locator.teach([wallpaper], (80, 80, 80, 80))
    finding = locator.find(turned(wallpaper, 20))
    assert "much the same" in locator.advice
    assert not plate_locator().advice
    assert finding.best is None
    assert "more than one pose" in finding.reason


def test_a_mask_leaves_the_background_out():
    image = shoot(Plate()).image
    mask = cv2.GaussianBlur(image, (0, 0), 1) > 90
    image[:50] = np.random.default_rng(0).integers(0, 256, image[:50].shape)
    locator, shot = Locator.teach([image], mask=mask), shoot(Plate(seed=5), 3 + 1j, 77)
    assert_at(locator.find(shot.image).best, shot.pose, 0.7)


def test_more_examples_raise_the_score_and_strangers_are_skipped():
    def blotched(seed):
        shot = shoot(Plate(seed=seed), 0j, 50 * seed)
        blotches = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((240, 320)), (0, 0), 3)
        return np.clip(shot.image + 400 * blotches * (shot.image > 90), 0, 255).astype(np.uint8)

    one = Locator.teach([blotched(0)], PLATE_BOX)
    many = Locator.teach([*map(blotched, range(8)), shoot(None).image], PLATE_BOX)
    assert many.skipped == [8]
    assert many.find(blotched(9)).score > one.find(blotched(9)).score + 0.02
    assert_at(many.find(blotched(9)).best, Pose(159.5, 119.5, 90), 0.5, 0.5)


def test_state_restores_the_same_answers_in_any_thread(tmp_path):
    np.savez(tmp_path / "state.npz", **plate_locator().state())
    with np.load(tmp_path / "state.npz", allow_pickle=False) as state:
        restored = Locator(state)
    images = [shoot(Plate(seed=seed), 0j, 40 * seed).image for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(restored.find, images)) == [plate_locator().find(image) for image in images]


@pytest.mark.parametrize("deviation", [0, 1, 6])
def test_a_featureless_box_is_refused(deviation):
    shaded = 100 + 0.2 * np.arange(200) + deviation * np.random.default_rng(0).standard_normal((200, 200))
    for side in (40, 150):
        with pytest.raises(ValueError, match="nothing to locate"):
            Locator.teach([np.rint(shaded).astype(np.uint8)], (20, 20, side, side))


def test_a_straight_edge_is_refused():
    edge = np.tile(np.where(np.arange(300) < 150, 40, 200).astype(np.uint8), (300, 1))
    with pytest.raises(ValueError, match="parallel edges"):
        Locator.teach([turned(edge, 23)], (100, 100, 100, 100))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: Locator.teach([]), "at least one"),
        (lambda image: Locator.teach([image], (300, 0, 50, 50)), "not inside"),
        (lambda image: Locator.teach([image], (0, 0, 5, 50)), "each side"),
        (lambda image: Locator.teach([image], mask=image[:9] > 0), "mask"),
        (lambda image: Locator.teach([image], scale_range=2), "scale"),
        (lambda image: Locator.teach([image / 255]), "uint8"),
        (lambda image: plate_locator().find(np.dstack([image] * 3)), "2-D"),
        (lambda image: plate_locator().find(image, count=0), "copies"),
        (lambda image: plate_locator().find(image, min_score=0), "score"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(shoot(Plate()).image)


def rim(seed):
    """A disc of smooth rings, with faint marks that differ from piece to piece."""
    rows, columns = np.indices((400, 400)) - 199.5
    radius = np.hypot(rows, columns)
    rings = 40 * np.sin(radius / 2.3) + 30 * np.sin(radius**2 / 900)
    marks = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((400, 400)), (0, 0), 1.5)
    return (120 + rings * (radius < 190) + 8 * marks).astype(np.uint8)


def noisy(image, gain=1.0):
    noise = 3 * np.random.default_rng(99).standard_normal(image.shape)
    return np.clip(np.rint(gain * image + noise), 0, 255).astype(np.uint8)


def pose_when_turned(locator, image, angle):
    middle = (image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2
    return Pose(*Pose(*middle, angle).apply(locator.origin, middle), angle)


def test_faint_marks_place_a_covered_arc_and_those_of_another_piece_do_not():
    locator, same, other = Locator.teach([rim(0)], (40, 40, 130, 130)), rim(0), rim(1)
    same[90:116, 40:170] = other[90:116, 40:170] = 200
    assert_at(locator.find(noisy(turned(same, 70))).best, pose_when_turned(locator, same, 70), 0.5, 0.3)
    assert locator.find(noisy(turned(other, 70))).best is None


def pale(seed):
    texture = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((240, 240)), (0, 0), 2.5)
    return (205 + 12 * texture / texture.std()).astype(np.uint8)


def test_a_pattern_that_is_mostly_saturated_is_found_by_what_is_left():
    locator, frame = Locator.teach([pale(0)], (50, 50, 140, 140)), noisy(turned(pale(0), 40), 1.41)
    assert (frame == 255).mean() > 0.9
    assert_at(locator.find(frame).best, pose_when_turned(locator, frame, 40), 0.3, 0.3)
    assert locator.find(frame[::-1]).best is None
    assert locator.find(noisy(pale(1), 1.41)).best is None


def test_a_white_cover_is_not_excused_as_saturation():
    locator, frame = Locator.teach([pale(0)], (50, 50, 140, 140)), pale(0)
    frame[:, 75:] = 255
    assert locator.find(frame).best is None


def test_the_right_vote_is_followed_from_far_down_the_list(monkeypatch):
    locator, shot, propose = plate_locator(), shoot(Plate(seed=1), 0j, 50), VotingTemplates.propose
    decoys = np.tile([0j, 1], (80, 1))
    monkeypatch.setattr(
        VotingTemplates,
        "propose",
        lambda self, frame, **options: np.vstack([decoys, propose(self, frame, **options)]),
    )
    assert_at(locator.find(shot.image).best, shot.pose)
