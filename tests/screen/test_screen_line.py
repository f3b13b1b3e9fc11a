import re

import pytest
from playwright.sync_api import expect
from screen.screen_kit import press, session
from station.station_kit import bad

from partsight.screen.wording import plain
from partsight.station.cameras.settings import CameraSetup, JobSetup
from partsight.station.cameras.views import view_problem


@pytest.mark.parametrize(
    "reason",
    [
        "There is no such job. `partsight teach` makes one.",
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


def test_a_correction_can_be_undone_back_on_the_line_of_a_station_without_a_camera(api, engineer):
    session(engineer, f"/part?id={api.inspect(bad())['id']}")
    press(engineer, "This is good")
    expect(engineer.locator(".outcome")).to_be_visible()
    press(engineer, "Back to the line")
    engineer.wait_for_function("location.pathname == '/' && window.did_handshake")
    press(engineer, "Undo")
    expect(engineer.locator(".line .last-change")).to_contain_text("Undone by engineer")
    assert api.inspect(bad())["verdict"] == "fail"
    session(engineer, "/camera")
    expect(engineer.locator(".nothing")).to_contain_text("This station has no camera")
