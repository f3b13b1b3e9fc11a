import re
from functools import partial

import numpy as np
import pytest
from bars import bar, bolt
from simulated_parts import SCALE, picture, pixel, task_of

from partsight.errors import JobError
from partsight.images import encode_png
from partsight.jobs.advice.readiness import findings
from partsight.jobs.lessons import Item
from partsight.jobs.teaching.measuring import draw, draw_first, edit, follow_part
from partsight.result import MAIN_VIEW
from partsight.simulator.parts import Plate
from partsight.tasks.measure.sketches import from_stroke, outermost_in

JARGON = re.compile(r"toml|--\w|`|[a-z]_[a-z]|[a-z]=|is no landmark")


def item(pixels):
    return Item(encode_png(pixels), "good")


def propose(*wanted, box=None):
    return lambda editor, frame: editor.add_proposed(frame, box, wanted)


def caliper(start, end):
    return lambda editor, frame: editor.add_drawn(frame, from_stroke("caliper", frame, start, end))


def values(job, image):
    return {check.name: check.value for check in task_of(job.inspect(image), "size").measurements}


def test_landmarks_that_were_drawn_before_the_part_was_located_can_follow_it(job):
    upright = item(picture(Plate()))
    draw_first(job, "", MAIN_VIEW, upright, None, caliper(pixel(-17 - 25j), pixel(-17 + 25j)), "me")
    for sketch in (
        propose("circles"),
        lambda editor, frame: editor.add_drawn(frame, outermost_in(frame, (30, 70, 70, 180))),
        lambda editor, frame: editor.add_check("distance", ["tip1", "circle1"]),
    ):
        draw(job, "size", upright, None, sketch, "me")
    assert job.contents.settings.tasks["size"].landmarks["tip1"].outermost == 180
    before = values(job, upright.image)
    job.teach(picture(Plate(), 90, 3 + 2j), kind="locate")
    follow_part(job, "size", "me")
    after = values(job, picture(Plate(seed=1), 200))
    assert after.pop("distance") is not None and before.pop("distance") is not None
    assert after == pytest.approx(before, abs=0.3) and after["width"] == pytest.approx(44 * SCALE, abs=0.3)


def test_in_a_tray_any_part_may_be_drawn_on_and_an_earlier_outline_keeps_to_its_part(job):
    job.teach(picture(Plate()), kind="measure", task="whole", propose="width")
    tray = np.hstack([picture(Plate(seed=seed), angle) for seed, angle in ((0, 0), (1, 90))])
    job.teach(tray, kind="locate", box=(45, 84, 230, 152), count=2)
    across = caliper((400, 210), (560, 210))
    with pytest.raises(JobError, match="Draw on the part"):
        draw_first(job, "", MAIN_VIEW, item(tray), (320, 5), across, "me")
    draw_first(job, "", MAIN_VIEW, item(tray), (480, 210), across, "me")
    follow_part(job, "whole", "me")
    widths = [
        check.value for part in job.inspect(tray).parts for task in part.tasks for check in task.measurements
    ]
    assert widths == pytest.approx([44 * SCALE] * 4, abs=0.3)


def test_a_new_task_starts_with_the_good_examples_and_the_scale_that_the_job_has(job):
    job.teach_all([Item(bar(seed=seed), "good") for seed in range(3)], features="pixels")
    draw_first(job, "", MAIN_VIEW, item(bar(seed=7)), None, propose("length"), "me")
    job.configure("size", mm_per_pixel=0.25)
    draw_first(job, "other", MAIN_VIEW, item(bar(seed=7)), None, propose("width"), "me")
    spread = job.snapshot().tasks["other"].task.spread("width")
    assert spread == pytest.approx((10, 10, 4, 0), abs=0.1)


def test_a_renamed_check_keeps_its_place_and_bin_and_other_changes_spare_comments(job):
    job.teach(bolt(), kind="measure", tolerance=1, bins={"length": 7})
    edit(job, "size", lambda editor: editor.change_check("length", "overall", {}), "me")
    edit(job, "size", lambda editor: editor.change_landmark("outline", "bolt", {}), "me")
    assert job.contents.settings.tasks["size"].value_names == ("overall", "width")
    assert job.inspect(bolt(150)).bin == 7
    (file := job.path / "job.toml").write_text(file.read_text().replace("\noverall", "\n# sheet 2\noverall"))
    edit(job, "size", lambda editor: editor.remove_check("width"), "me")
    assert "# sheet 2" in file.read_text() and list(values(job, bolt())) == ["overall"]


def test_mistakes_and_advice_are_in_the_words_of_the_screen(job):
    job.teach(bolt(), kind="measure")
    change, sketch = (
        partial(edit, job, "size", by="me"),
        partial(draw, job, "size", item(bolt()), None, by="me"),
    )
    for run, mistake, words in (
        (change, lambda editor: editor.change_check("length", "Good", {}), "choose another"),
        (change, lambda editor: editor.change_check("length", "width", {}), "in use already"),
        (change, lambda editor: editor.change_check("length", "length", {"plus": -1}), "The tolerance above"),
        (change, lambda editor: editor.change_landmark("outline", "outline", {"reach": 1}), "The reach"),
        (change, lambda editor: editor.add_check("distance", ["outline", "part"]), "has been removed"),
        (sketch, propose("length"), "has that already"),
        (sketch, propose("circles"), "no clear circle"),
        (sketch, propose("length", box=(100, 100, 40, 40)), "cut off"),
        (sketch, caliper((5, 5), (9, 9)), "too small"),
    ):
        with pytest.raises(JobError, match=words) as raised:
            run(mistake)
        assert not JARGON.search(str(raised.value))
    change(lambda editor: editor.remove_landmark("outline"))
    advice = [advice.text for advice in findings(job.snapshot()) if advice.state == "missing"]
    assert advice == ["Size: it has no checks yet. Open the task, and draw what to measure."]
