from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.act.collect import collect, even_bands, landmark_bands
from partsight.act.search import align, look_with, search_landmark
from partsight.sense.pattern import Locator
from partsight.sense.pose import wrap_angle
from partsight.simulator.line import ARC_OPTICS, SimulatedLine
from partsight.simulator.optics import Optics
from partsight.simulator.parts import Ring
from partsight.simulator.scene import photograph

angles = st.floats(-180, 180)


class Dial:
    """A camera and a stage whose frame is just the angle."""

    def __init__(self, angle, gearing=1.0):
        self.angle, self.gearing = angle, gearing

    def capture(self):
        return np.array([[wrap_angle(self.angle)]])

    def turn(self, degrees):
        self.angle += self.gearing * degrees


def within(arc):
    return lambda frame: frame.item() if abs(frame.item()) <= arc / 2 else None


@cache
def notch_look(box=(64, 88, 64, 64)):
    return look_with(Locator.teach([photograph(Ring(), optics=ARC_OPTICS).image], box))


@given(angles, st.floats(5, 360), st.floats(0.95, 1.05))
def test_a_landmark_is_centred_from_any_start(start, arc, gearing):
    dial = Dial(start, gearing if arc > 100 else 1.0)
    outcome = search_landmark(dial, dial, within(arc), arc)
    assert outcome.centred
    assert abs(wrap_angle(dial.angle)) <= 0.5
    assert outcome.looks <= 360 / (0.8 * arc) + 4


def test_a_false_sighting_does_not_end_the_search():
    dial, sightings = Dial(100), iter([-60.0])
    outcome = search_landmark(dial, dial, lambda frame: next(sightings, within(30)(frame)), 30)
    assert outcome.centred
    assert abs(wrap_angle(dial.angle)) <= 0.5


@pytest.mark.parametrize("gearing", [0, -1])
def test_a_stuck_or_reversed_stage_is_never_called_centred(gearing):
    dial = Dial(7, gearing)
    outcome = search_landmark(dial, dial, within(30), 30)
    assert outcome.centred == (abs(wrap_angle(dial.angle)) <= 0.5)
    dial = Dial(7, gearing)
    assert not align(dial, dial, within(360)).centred


@pytest.mark.parametrize("start", [-170, -19, 3, 95])
def test_the_notch_of_a_simulated_ring_is_centred(start):
    line = SimulatedLine(optics=ARC_OPTICS, scatter=0.1)
    line.put(Ring(seed=4), start)
    assert search_landmark(line, line, notch_look(), 36).centred
    assert abs(wrap_angle(line.angle)) < 1


@pytest.mark.parametrize("box", [(64, 88, 64, 64), (30, 70, 100, 100), (10, 45, 140, 150)])
def test_the_search_gives_up_within_one_turn(box):
    line = SimulatedLine(optics=ARC_OPTICS, seed=1)
    line.put(Ring(notch=0, seed=1), 0, 0j)
    outcome = search_landmark(line, line, notch_look(box), 36)
    assert not outcome.centred
    assert outcome.turned < 360
    assert "not seen" in outcome.reason


def test_a_ring_in_full_view_is_aligned_in_two_moves_unless_it_has_no_notch():
    optics = Optics(240, 240, 2.5)
    look = look_with(Locator.teach([photograph(Ring(), optics=optics).image], (22, 22, 196, 196)))
    line = SimulatedLine(optics=optics, stage_error=0.03)
    line.put(Ring(seed=2), 150)
    outcome = align(line, line, look)
    assert outcome.centred
    assert outcome.moves <= 2
    assert abs(wrap_angle(line.angle)) < 1
    line.put(Ring(notch=0))
    assert not align(line, line, look).centred


@pytest.mark.parametrize("bands", [even_bands(15, "good", 180), even_bands(7.5), landmark_bands(36)])
def test_collected_frames_lie_in_their_bands(bands):
    dial, by_label = Dial(0), {band.label: band for band in bands}
    samples = list(collect(dial, dial, bands, per_band=3))
    assert Counter(sample.label for sample in samples) == {band.label: 3 for band in bands}
    for sample in samples:
        band = by_label[sample.label]
        assert abs(wrap_angle(sample.image.item() - band.centre)) < band.width / 2
    assert wrap_angle(dial.angle) == pytest.approx(0, abs=1e-9)


def test_band_names():
    assert [band.label for band in even_bands(90, "good")] == [
        "good/000deg",
        "good/090deg",
        "good/180deg",
        "good/270deg",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dial: search_landmark(dial, dial, within(9), 0), "arc"),
        (lambda dial: align(dial, dial, within(9), tolerance=0), "tolerance"),
        (lambda dial: even_bands(7), "evenly"),
        (lambda dial: landmark_bands(2), "fine band"),
        (lambda dial: collect(dial, dial, []), "at least one"),
    ],
)
def test_bad_moves_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(Dial(0))
