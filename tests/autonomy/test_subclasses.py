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
