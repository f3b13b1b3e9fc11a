import re

import pytest

from partsight.screen.verdicts import plain
from partsight.station.cameras.settings import CameraSetup, JobSetup
from partsight.station.cameras.views import view_problem
from partsight.tasks.classify.task import _NOTHING_PASSES


@pytest.mark.parametrize(
    "reason",
    [
        _NOTHING_PASSES,
        view_problem(["top"], ["side"], JobSetup()),
        view_problem(["top"], ["top"], JobSetup(cameras={"side": CameraSetup()})),
        "no task checks wide: add one, or list it under `unchecked` in type",
        "the job has a search_arc, but no PLC is there to turn the part",
        "the view side is missing: its frame did not come within skew_ms",
        "internal error: KeyError('some_key')",
    ],
)
def test_a_reason_on_the_screen_names_no_key_file_or_command(reason):
    assert not re.search(r"[_`\[]|--|toml", plain(reason))


def test_a_users_own_label_is_left_alone():
    assert (
        plain("anomaly at the rim") == "anomaly at the rim" and plain("anomaly 1.50") == "unknown defect 1.50"
    )
