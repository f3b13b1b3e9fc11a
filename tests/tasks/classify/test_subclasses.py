import pytest
from stripes import dial, part

from partsight.jobs.lessons import Item


def test_subclasses_that_look_alike_leave_the_superclass_sure(job):
    items = [Item(part(seed), f"good/lot-{seed % 5}") for seed in range(30)]
    items += [Item(part(seed, spot=110), f"spot/lot-{seed % 5}") for seed in range(30, 60)]
    job.teach_all(items, kind="classify", features="pixels", framing="off")
    assert [job.inspect(part(99, spot)).verdict for spot in (0, 110)] == ["pass", "fail"]


def test_only_the_named_subclass_passes(job):
    items = [Item(dial(angle, seed), f"dial/{angle:03}deg") for seed in range(9) for angle in (0, 180)]
    job.teach_all(items, passing="dial/000deg", preset="fast", framing="off")
    assert "dense-lira+pixels" in job.snapshot().tasks["type"].describe()[0]
    assert [job.inspect(dial(angle, 21)).verdict for angle in (0, 180)] == ["pass", "fail"]


@pytest.mark.parametrize("learner", ["ridge", "ihdr"])
def test_one_view_a_band_is_enough_to_be_sure_between_them(job, learner):
    looks = {"light": dial, "dark": lambda angle: 255 - dial(angle)}
    items = [
        Item(look(angle), f"{name}/{angle:03}deg")
        for name, look in looks.items()
        for angle in range(0, 360, 10)
    ]
    job.teach_all(items, passing="light", learner=learner, features="pixels", framing="off")
    results = [job.inspect(each) for each in (looks["light"](125), looks["dark"](125), part(0))]
    assert [each.verdict for each in results] == ["pass", "fail", "review"]
    assert abs(results[0].tasks[0].angle - 125) < 4
