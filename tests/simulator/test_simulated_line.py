import itertools
import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.devices import Camera, Stage
from partsight.simulator.line import PLATE_FAULTS, SimulatedLine, blocks, faulty_plate, plates
from partsight.simulator.metal import FLAW_KINDS
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import Block, Plate
from partsight.simulator.scene import ground_patch, photograph
from partsight.simulator.tray import EMPTY, tray_of_plates, trays

SMALL = Optics(160, 120, 1.5)


def test_the_same_seed_gives_the_same_frames():
    first, again, other = (
        [shot.image for shot in itertools.islice(SimulatedLine(plates(0.5), optics=SMALL, seed=seed), 3)]
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_line_is_a_camera_and_a_stage_that_turns_anticlockwise():
    line = SimulatedLine(optics=Optics(200, 200, 2, noise=0), light=Light(1, 0, 0), stage_error=0)
    assert isinstance(line, Camera)
    assert isinstance(line, Stage)
    line.put(Plate(), 10, 4 + 1j)
    before = line.capture()
    line.turn(90)
    assert np.abs(line.capture() - np.rot90(before).astype(int)).max() < 25
    assert line.truth.pose.angle == pytest.approx(100)


def test_the_belt_is_empty_after_the_last_part():
    line = SimulatedLine([Plate(), None, Plate()], optics=SMALL)
    assert [shot.pose is not None for shot in line] == [True, False, True]
    assert line.shoot().part is None


@given(st.floats(-0.2, 0.2), st.floats(-0.2, 0.2))
def test_pixels_and_places_are_inverses(distortion, keystone):
    optics = Optics(64, 48, aim=3 + 2j, distortion=0.5 * distortion, keystone=keystone)
    assert (
        np.abs(optics.to_pixels(optics.places) - (np.arange(64) + 1j * np.arange(48)[:, None])).max() < 0.01
    )


@pytest.mark.parametrize("kind", FLAW_KINDS)
def test_a_flaw_shows_where_the_truth_says(kind):
    sound, flawed = (photograph(part, 2j, 40) for part in (Plate(seed=3), Plate(seed=3).flawed(kind)))
    changed = np.abs(flawed.image - sound.image.astype(int))
    [(name, box)] = flawed.flaw_boxes
    assert (name, box) == (kind, cv2.boundingRect(flawed.flaw_mask.view(np.uint8)))
    assert changed[flawed.flaw_mask].mean() > 5
    assert not changed[cv2.dilate(flawed.flaw_mask.view(np.uint8), np.ones((17, 17))) == 0].any()


@given(st.floats(0, 180), st.sampled_from(FLAW_KINDS), st.integers(0, 1000))
def test_a_patch_is_ground_at_its_angle_and_shows_its_flaw(angle, kind, seed):
    image = cv2.GaussianBlur(ground_patch(angle, seed=seed).image.astype(float), (0, 0), 0.8)
    down, across = np.gradient(image)
    normal = math.degrees(np.angle(((across - 1j * down) ** 2).sum())) / 2
    assert abs((normal - angle) % 180 - 90) < 4
    assert ground_patch(angle, kind, seed=seed).flaw_mask.sum() > 30


def test_no_two_block_faces_look_alike_either_way_up():
    optics = Optics(160, 120, 2, noise=0)
    faces = [Block(kind=block.kind, face=block.face) for block in itertools.islice(blocks(), 24)]
    views = np.array(
        [photograph(face, 0j, angle, optics=optics).image for face in faces for angle in (0, 180)], int
    )
    differing = [(np.abs(one - other) > 40).sum() for one, other in itertools.combinations(views, 2)]
    assert min(differing) > 100


def test_a_tray_gives_the_truth_for_each_place_in_reading_order():
    tray = tray_of_plates({1: EMPTY, 5: "stain"}, rows=2, columns=3)
    shot = photograph(tray, 3 - 2j, 1.5, optics=tray.optics(1.5))
    assert [place.truth for place in shot.places] == ["good", EMPTY, "good", "good", "good", "stain"]
    rows = np.reshape([(place.pose.x, place.pose.y) for place in shot.places], (2, 3, 2))
    assert (np.diff(rows[..., 0]) > 100).all() and (rows[1, :, 1] > rows[0, :, 1] + 70).all()
    is_metal = [shot.image[round(place.pose.y) + 20, round(place.pose.x)] > 90 for place in shot.places]
    assert is_metal == [place.part is not None for place in shot.places]
    x, y, width, height = shot.places[5].box
    assert shot.flaw_mask[y : y + height, x : x + width].sum() == shot.flaw_mask.sum() > 30
    assert shot.flaw_boxes == shot.places[5].flaw_boxes


def test_trays_shift_a_little_and_stay_in_view():
    optics = tray_of_plates().optics(0.5)
    shots = list(SimulatedLine(itertools.islice(trays(0.2), 12), optics=optics))
    assert 0.5 < max(abs(shot.pose.angle) for shot in shots) <= 2
    assert len({shot.pose.x for shot in shots}) == 12
    assert all(shot.image[[0, -1]].max() < 70 and shot.image[:, [0, -1]].max() < 70 for shot in shots)
    assert 15 < sum(place.truth != "good" for shot in shots for place in shot.places) < 45


@pytest.mark.parametrize(("fault", "seen"), [("pit", [True, False]), ("side pit", [False, True])])
def test_each_camera_sees_only_the_flaws_of_its_own_face(fault, seen):
    views = []
    for part in (Plate(), faulty_plate(fault)):
        line = SimulatedLine([part], optics=SMALL)
        line.advance()
        views.append([line.shoot(), line.shoot_side()])
    assert [not np.array_equal(good.image, bad.image) for good, bad in zip(*views, strict=True)] == seen
    assert [bool(shot.flaw_boxes) for shot in views[1]] == seen


def test_light_drifts():
    line = SimulatedLine([Plate()] * 21, optics=SMALL, light=Light(flicker=0, drift=-0.02))
    shots = list(line)
    assert shots[-1].gain == pytest.approx(0.98**20)
    assert shots[-1].image.mean() < 0.75 * shots[0].image.mean()


def test_every_fault_changes_the_plate():
    assert len({Plate(), *map(faulty_plate, PLATE_FAULTS)}) == 1 + len(PLATE_FAULTS)


def test_a_part_out_of_view_leaves_the_belt_bare():
    assert np.array_equal(
        photograph(Plate().flawed("pit"), 500, optics=SMALL).image, photograph(None, optics=SMALL).image
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: Block(face=7),
        lambda: tray_of_plates({12: EMPTY}),
        lambda: tray_of_plates(rows=0),
        lambda: Plate().flawed("rust"),
        lambda: Optics(width=0),
        lambda: Light(level=-1),
        lambda: SimulatedLine().turn(math.nan),
    ],
)
def test_impossible_settings_are_refused(call):
    with pytest.raises(ValueError):
        call()
