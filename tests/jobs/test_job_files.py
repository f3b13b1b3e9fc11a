import tomllib

import numpy as np
import pytest
from samples import good, save
from simulated_parts import partsight, picture

from partsight import Job, JobError
from partsight.jobs.settings import with_task_first
from partsight.simulator.parts import Plate

SECTIONS = """\
# Line 3
idle_minutes = 60  # one break

# Agreed with the customer
[tasks.surface]
kind = "defects"  # both faces
false_rejects = 0.01

[tasks.size]
kind = "measure"

# From drawing 12
[tasks.size.landmarks]
left = {circle = [50, 50, 20]}  # the small hole

# Added last
[tasks."the part"]
kind = "locate"  # not "#2"
"""
ONE_TABLE = """\
[tasks]
# Agreed with the customer
surface = {kind = "defects"}  # both faces
"the part" = {kind = "locate"}
"""
DOTTED = '# Line 3\ntasks.surface.kind = "defects"  # both faces\ntasks."the part".kind = "locate"\n'


@pytest.mark.parametrize("text", [SECTIONS, SECTIONS.replace("\n", "\r\n").rstrip(), ONE_TABLE, DOTTED])
def test_a_task_moves_to_the_front_and_every_comment_stays(text):
    moved = with_task_first(text, "the part")
    assert tomllib.loads(moved) == tomllib.loads(text)
    assert list(tomllib.loads(moved)["tasks"])[:2] == ["the part", "surface"]
    assert all(line[line.index("#") :] in moved for line in text.splitlines() if "#" in line)


def test_lead_with_keeps_each_comment_in_its_place(job):
    (job.path / "job.toml").write_text(SECTIONS)
    job.teach(picture(Plate()), task="the part")
    job.lead_with("the part")
    text = (job.path / "job.toml").read_text()
    assert text.startswith('# Line 3\nidle_minutes = 60  # one break\n\n# Added last\n[tasks."the part"]')
    assert '# Agreed with the customer\n[tasks.surface]\nkind = "defects"  # both faces' in text
    assert [task.follows for task in job.contents.settings.tasks.values()] == [None, "the part", None]


@pytest.mark.parametrize("words", [["--kind", "locate"], ["--label", "good", "--set", "fraiming=off"]])
def test_a_first_teach_that_fails_leaves_nothing(tmp_path, words):
    blank = save(tmp_path / "blank.png", np.full((100, 100), 90, np.uint8))
    with pytest.raises(JobError):
        partsight("teach", tmp_path / "new" / "job", blank, *words)
    assert list(tmp_path.iterdir()) == [blank]


def test_a_teach_that_fails_removes_nothing_that_was_there(tmp_path):
    words = [save(tmp_path / "part.png", good(0)), "--label", "good", "--set", "fraiming=off"]
    Job.create(empty := tmp_path / "empty").close()
    (written := tmp_path / "written").mkdir()
    (written / "job.toml").write_text("# Mine\n")
    for folder in (empty, written):
        before = sorted(folder.iterdir())
        with pytest.raises(JobError):
            partsight("teach", folder, *words)
        assert sorted(folder.iterdir()) == before
    assert (written / "job.toml").read_text() == "# Mine\n"
