from collections import Counter

from partsight.demo.belt import Belt
from partsight.sense.framing import choose_framing, sight


def test_captures_are_good_rings_that_get_framed_and_every_third_on_the_line_is_flawed():
    belt = Belt()
    belt.rings = belt.new_flaw = True

    def next_frames():
        belt.cameras["top"].next_part()
        return [camera.frames(1)[0] for camera in belt.cameras.values()]

    tops, sides = zip(*(next_frames() for _ in range(16)), strict=True)
    assert not any(belt.truth_of(frame).flaw for frame in tops)
    assert choose_framing([sight(frame) for frame in tops], ["good"] * 16).window
    assert not any(sight(frame).part.cut_off for frame in sides)
    belt.new_flaw, flaws = False, Counter()
    for _ in range(9):
        belt.feed_line()
        flaws[belt.truth_of(next_frames()[0]).flaw] += 1
    assert flaws == {"": 6, "scratch": 1, "pit": 1, "stain": 1}
