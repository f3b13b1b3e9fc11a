"""Several views and a serial, through HTTP, the history, corrections and release."""

import pytest
from station.station_kit import BAD_FILE, ENGINEER, GOOD_FILE, OPERATOR, bad, client_of, good
from station.tray_kit import BAD_SIDE, views

from partsight.cli.station import release
from partsight.station.faults import Fault
from partsight.station.release.evidence import weigh
from partsight.station.release.known_parts import own_examples


def test_a_form_holds_the_views_and_the_history_keeps_each(start_views):
    client = client_of(station := start_views())
    assert client.post("/api/inspect", files=views()).json()["verdict"] == "pass"
    reply = client.post("/api/inspect", files={"SIDE": BAD_SIDE["side"], "top": BAD_SIDE["top"]}).json()
    assert [(task["view"], task["verdict"]) for task in reply["tasks"]] == [("top", "pass"), ("side", "fail")]
    station.stop()
    client = client_of(start_views())
    for query, view in (("", "top"), ("?view=top", "top"), ("?view=Side", "side")):
        assert client.get(f"/api/parts/2/image{query}").content == BAD_SIDE[view]
    assert client.get("/api/parts/2/image?view=back").status_code == 404


def test_a_missing_view_is_an_error_and_a_bad_form_is_refused(start_views):
    client = client_of(start_views("[http]\nupload_mb = 1\n"))
    for sent in ({"content": GOOD_FILE}, {"files": {"top": GOOD_FILE}}, {"files": views() | {"side": b""}}):
        reply = client.post("/api/inspect?serial=A", **sent).json()
        assert (reply["verdict"], reply["serial"]) == ("error", "A") and "side" in reply["reason"]
    for status, sent in (
        (400, {"files": [("top", GOOD_FILE), ("TOP", GOOD_FILE)]}),
        (400, {"files": {"../top": GOOD_FILE}}),
        (400, {"files": {"top": GOOD_FILE}, "data": {"side": "text"}}),
        (400, {"files": {f"v{number}": b"" for number in range(17)}}),
        (400, {"content": b"nonsense", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}),
        (413, {"files": {"top": bytes(600_000), "side": bytes(600_000)}}),
    ):
        assert client.post("/api/inspect", **sent).status_code == status
    assert len(client.get("/api/parts").json()) == 3


def test_a_correction_teaches_the_view_of_its_task(start_views):
    client = client_of(station := start_views())
    id = client.post("/api/inspect", files=BAD_SIDE).json()["id"]
    for query in ("", "&task=top&view=side"):
        assert client.post(f"/api/parts/{id}/correct?label=good{query}").status_code == 400
    preview = client.post("/api/preview/teach?label=good&view=side", content=BAD_SIDE["side"]).json()
    assert [part["becomes"] for part in preview["changed"]] == ["pass"]
    pending = station.teaching.correct(OPERATOR, id, "good", view="side").pending
    assert client.get(f"/api/corrections/{pending}/image").content == BAD_SIDE["side"]
    (example,) = station.teaching.approve(ENGINEER, pending).lesson.added
    assert (example.task, station.jobs.active.job.image_of(example)) == ("side", BAD_SIDE["side"])
    assert client.post("/api/teach?label=blot&view=top", content=BAD_FILE).json()["task"] == "top"


def test_a_view_that_never_came_is_not_replaced_by_another(start_views):
    client = client_of(start_views())
    id = client.post("/api/inspect", files={"main": GOOD_FILE}).json()["id"]
    assert client.get(f"/api/parts/{id}/image?view=side").status_code == 404
    assert client.post(f"/api/parts/{id}/correct?label=good&view=side").status_code == 404


def test_a_job_of_one_view_takes_a_form_with_any_name(client):
    id = client.post("/api/inspect", files={"file": BAD_FILE}).json()["id"]
    assert client.post(f"/api/parts/{id}/correct?label=blot").json()["in_effect"]
    assert client.post("/api/capture?view=main").content == GOOD_FILE


def test_release_checks_each_view_by_itself_and_known_parts_have_all_views(start_views, tmp_path, capsys):
    client = client_of(station := start_views())
    job, before = station.jobs.active.job, station.jobs.active.newest
    refused = client.post("/api/jobs/sides/known?good=false", content=BAD_FILE)
    assert refused.status_code == 400 and "top and side" in refused.json()["detail"]
    assert client.post("/api/jobs/sides/known?good=true", files=views()).status_code == 201
    station.teaching.teach(ENGINEER, bad(), "blot", view="top")
    for view, data in BAD_SIDE.items():
        (tmp_path / f"0412_{view}.png").write_bytes(data)
    release(tmp_path / "station.toml", "sides", bad=sorted(tmp_path.glob("0412_*")), yes=True)
    assert "9 of 9 known good parts pass.\n2 of 2 known bad" in capsys.readouterr().out
    assert not station.releases.recheck("sides", job.snapshot()).objection
    station.teaching.teach(ENGINEER, good(21), "hairline", view="side")
    assert "hairline" in weigh(before, list(own_examples(job, job.contents))).objection


@pytest.mark.parametrize("route", ["inspect", "trigger"])
def test_a_serial_is_checked_stored_and_exported(client, route):
    def send(serial):
        return client.post(f"/api/{route}", params={"serial": serial}, content=GOOD_FILE)

    assert [send(serial).status_code for serial in ("x" * 65, "a\nb")] == [400, 400]
    reply = send(serial := "=5%é".ljust(64, "_")).json()
    assert (reply["id"], reply["serial"]) == (1, serial)
    assert client.get("/api/parts", params={"serial": "=5%"}).json() == [reply]
    assert f"'{serial}" in client.get("/api/parts.csv").text


def test_a_fault_keeps_its_serial_and_is_counted_from_zero(client, camera):
    counter = 'partsight_faults_total{fault="camera"}'
    assert f"{counter} 0.0" in client.get("/metrics").text
    camera.plugged_in = False
    reply = client.post("/api/trigger?serial=SN-1").json()
    assert (reply["fault"], reply["serial"]) == (Fault.CAMERA, "SN-1")
    assert f"{counter} 1.0" in client.get("/metrics").text
