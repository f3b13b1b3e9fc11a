"""The HTTP API and who may use it."""

import asyncio
import re

import httpx2
import pytest
from fastapi import WebSocket
from fastapi.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from station.station_kit import BAD_FILE, ENGINEER, GOOD_FILE, TOKEN, striped, until

from partsight.images import encode_png
from partsight.jobs.job import Job
from partsight.station.accounts.access import CREDENTIALS_FILE
from partsight.station.api.app import create_app
from partsight.station.runtime.serving import sign_in_link

LABEL = '<b>é/"x"'


@pytest.fixture
def browser(client, station):
    station.accounts.save(ENGINEER, "op", "operator", "password of op")
    return TestClient(client.app, follow_redirects=False)


def sign_in(browser, password="password of op"):
    return browser.post("/sign-in", data={"name": "op", "password": password})


def test_scores_are_those_of_the_job_and_a_lesson_holds_at_once(client, job_path):
    with Job.open(job_path) as job:
        expected = job.inspect(BAD_FILE).to_dict()
    assert client.post("/api/inspect", content=BAD_FILE).json()["tasks"] == expected["tasks"]
    lesson = client.post("/api/teach", params={"label": LABEL, "box": "30,30,30,20"}, content=BAD_FILE).json()
    reply = client.post("/api/inspect", content=BAD_FILE).json()
    assert (reply["revision"], reply["reason"]) == (lesson["revision"], LABEL)
    assert client.get("/api/parts", params={"cause": LABEL}).json() == [reply]
    assert client.get(f"/api/parts/{reply['id']}/image").content == BAD_FILE


def test_regions_are_added_renamed_and_removed(client):
    def names(reply):
        return [region["label"] for region in reply["added"][0]["regions"]]

    query = "label=blot&box=30,30,30,20&box=pit=1,1,9,9&polygon=burr=70,70,80,70,75,80"
    reply = client.post(f"/api/teach?{query}", content=BAD_FILE).json()
    assert names(reply) == ["blot", "pit", "burr"]
    reply = client.patch(f"/api/examples/{reply['added'][0]['id']}/regions/2?label=hole").json()
    regions = f"/api/examples/{reply['added'][0]['id']}/regions"
    assert client.delete(f"{regions}/4").status_code == 400
    assert names(client.delete(f"{regions}/1").json()) == ["hole", "burr"]
    assert names(client.post("/api/undo").json()) == ["blot", "hole", "burr"]


def test_every_route_but_health_needs_a_credential(client, browser):
    paths = client.get("/openapi.json").json()["paths"]
    assert len(paths) > 25
    for path, methods in (paths | {"/openapi.json": ["get"], "/docs": ["get"]}).items():
        for method in methods:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                reply = browser.request(method, re.sub("{.*?}", "1", path), headers=headers)
                assert reply.status_code == (200 if path == "/health" else 401)
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_every_page_of_facts_can_be_read(client):
    client.post("/api/trigger?part_id=A7")
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        if "get" in methods and not path.startswith(("/api/corrections/", "/api/queue/")):
            assert client.get(path.format(id=1, job="plate")).status_code == 200, path
    assert 'partsight_parts_total{verdict="pass"} 1.0' in client.get("/metrics").text
    assert client.get("/api/totals?since=2020-01-01").json()["counts"]["parts"] == 1


def test_jobs_previews_and_releases_work_over_http(client):
    assert client.post("/api/jobs/second").json()["number"] == 2
    assert client.put("/api/jobs/second/setup", json={"number": 1}).status_code == 400
    assert client.post("/api/jobs/plate/known?good=false", content=BAD_FILE).status_code == 201
    assert "1 of 1 known bad" in client.post("/api/jobs/plate/release?revision=1").json()["summary"][1]
    client.post("/api/inspect", content=GOOD_FILE)
    assert client.post("/api/preview/settings", json={"false_rejects": 0.01}).json()["checked"] == 1
    assert client.patch("/api/settings", json={"false_rejects": 0.01}).json()["revision"] == 2
    assert client.post("/api/jobs/second/activate").json()["job"] == "second"
    assert client.post("/api/jobs/second/release?revision=0").status_code == 400


def test_a_doubtful_part_is_queued_and_resolved(client):
    client.post("/api/jobs/new")
    client.post("/api/jobs/new/activate")
    client.patch("/api/settings?task=surface", json={"kind": "defects", "features": "pixels"})
    assert client.post("/api/trigger").json()["verdict"] == "review"
    (doubt,) = until(lambda: client.get("/api/queue").json())
    assert client.get(f"/api/queue/{doubt['id']}/image").content == GOOD_FILE
    assert client.post(f"/api/queue/{doubt['id']}/resolve?label=good").json()["summary"] == "taught 1 good"
    assert client.get("/api/queue").json() == []


def test_bad_input_is_refused_and_changes_nothing(start):
    station = start("[http]\nupload_mb = 1\n")
    client = TestClient(create_app(station), headers={"Authorization": f"Bearer {TOKEN}"})
    for body in (b"", GOOD_FILE[:500]):
        assert client.post("/api/inspect", content=body).json()["verdict"] == "error"
    for code, path, body in (
        (413, "/api/inspect", bytes(1_000_001)),
        (413, "/api/teach?label=good", iter([bytes(600_000)] * 2)),
        (400, "/api/teach?label=good", b"text"),
        (400, "/api/teach?label=../x", GOOD_FILE),
        (400, "/api/teach?label=pit&box=90,90,50,50", GOOD_FILE),
        (422, "/api/teach?label=pit&box=1,2", GOOD_FILE),
        (422, "/api/teach", GOOD_FILE),
        (404, "/api/parts/99/correct?label=good", b""),
        (422, f"/api/undo?to={10**30}", b""),
        (400, "/api/trigger", b""),
    ):
        assert client.post(path, content=body).status_code == code, path
    assert client.patch("/api/settings", json={"by": "someone else"}).status_code == 400
    assert station.jobs.active.job.revision == 1


@pytest.mark.parametrize("declared", [True, False])
def test_uploads_beyond_the_memory_budget_are_refused_and_the_rest_go_on(start, declared):
    app, body, rest_may_come = create_app(start("[http]\nupload_mb = 1\n")), bytes(900_000), asyncio.Event()

    async def slowly(begun):
        yield body[:-1]
        begun.set()
        await rest_may_come.wait()
        yield body[-1:]

    async def exercise(client):
        headers, slow = {"Content-Length": str(len(body))} if declared else {}, []
        for begun in (asyncio.Event(), asyncio.Event()):
            slow += [asyncio.create_task(client.post("/api/inspect", content=slowly(begun), headers=headers))]
            await begun.wait()
        for path in ("/api/inspect", "/api/teach?label=good", "/api/jobs/plate/known?good=true"):
            refused = await client.post(path, content=body)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert (await client.post("/api/inspect", content=GOOD_FILE)).json()["verdict"] == "pass"
        rest_may_come.set()
        assert [reply.status_code for reply in await asyncio.gather(*slow)] == [200, 200]
        assert (await client.post("/api/inspect", content=body)).status_code == 200

    transport, token = httpx2.ASGITransport(app), {"Authorization": f"Bearer {TOKEN}"}
    asyncio.run(exercise(httpx2.AsyncClient(transport=transport, base_url="http://station", headers=token)))


def test_a_lesson_on_a_full_disk_answers_507(client, station):
    station.jobs.active.job.store.run("PRAGMA max_page_count = 1")
    reply = client.post("/api/teach?label=blot", content=BAD_FILE)
    assert (reply.status_code, station.status().revision) == (507, 1) and "full" in reply.json()["detail"]


@pytest.mark.parametrize("use", ["password", "token", "reset"])
def test_the_first_credentials_are_deleted_once_they_are_used(start, use):
    (station := start("")).accounts.create_first(note := station.settings.data / CREDENTIALS_FILE)
    station.stop()
    (accounts := start("").accounts).create_first(note)
    written = dict(re.findall("(.+): (.+)", note.read_text()))
    assert accounts.identify(TOKEN) and not accounts.identify("wrong") and note.exists()
    if use == "reset":
        accounts.save(ENGINEER, "engineer", "engineer", "another password")
    else:
        token = written["token"] if use == "token" else accounts.sign_in("engineer", written["password"])
        assert accounts.identify(token).is_engineer
    assert not note.exists()


def test_an_operator_signs_in_and_is_refused_an_engineers_actions(browser, client):
    assert browser.get("/", headers={"Accept": "text/html"}).headers["location"] == "/sign-in"
    assert "HttpOnly" in sign_in(browser).headers["set-cookie"]
    waiting = browser.post("/api/teach?label=good", content=encode_png(striped()))
    assert waiting.status_code == 202 and browser.get("/api/corrections/1/image").status_code == 200
    for method, path, body in (
        ("post", "/api/corrections/1/approve", None),
        ("post", "/api/undo", None),
        ("patch", "/api/settings", {"false_rejects": 0.01}),
        ("delete", "/api/examples/1", None),
        ("post", "/api/jobs/new", None),
        ("put", "/api/jobs/plate/setup", {}),
        ("post", "/api/jobs/plate/release?revision=1", None),
        ("post", "/api/jobs/plate/known?good=true", None),
        ("put", "/api/accounts/op", {"role": "engineer", "password": "a new password"}),
        ("post", "/api/accounts/eng/token", None),
    ):
        assert browser.request(method, path, json=body).status_code == 403, path
    assert client.post("/api/corrections/1/approve").json()["in_effect"]
    client.delete("/api/accounts/op")
    assert browser.get("/api/me").status_code == 401


def test_wrong_passwords_lock_the_account_for_a_while(browser):
    assert [sign_in(browser, "wrong").status_code for _ in range(5)] == [403] * 5
    assert "Too many" in sign_in(browser).text


def test_a_link_signs_in_once_and_signing_out_ends_the_session(browser, station):
    link = sign_in_link(station, ENGINEER, "op", "http://testserver")
    assert (
        browser.get("/api/me", headers={"Authorization": f"Bearer {link.split('=')[1]}"}).status_code == 401
    )
    assert [browser.get(link).status_code for _ in range(2)] == [303, 403]
    (session,) = browser.cookies.values()
    assert browser.get("/api/me").json() == {"name": "op", "role": "operator"}
    browser.post("/sign-out")
    assert station.accounts.identify(session) is None


def test_other_web_pages_can_do_nothing_with_a_session(browser):
    @browser.app.websocket("/live")
    async def live(socket: WebSocket):
        await socket.accept()
        await socket.send_text(socket.state.person.name)

    sign_in(browser)
    for headers in ({"Origin": "http://testserver:81"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert browser.post("/api/trigger", headers=headers).status_code == 403
        with pytest.raises(WebSocketDisconnect), browser.websocket_connect("/live", headers=headers):
            pass
    with browser.websocket_connect("/live", headers={"Origin": "http://testserver"}) as socket:
        assert socket.receive_text() == "op"
    assert browser.get("/api/status").headers["x-frame-options"] == "DENY"
