"""`partsight run` and its sister commands, as processes."""

import asyncio
import os
import re
import ssl
import subprocess
import sys

import httpx2
import pytest
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from station.station_kit import BAD_FILE, GOOD_FILE, PATIENCE, TOKEN, until
from typer.testing import CliRunner

from partsight.cli import app
from partsight.station.accounts.certificate import own_certificate
from partsight.station.settings import HttpSettings

# The settings open the station to a network, but the test's socket stays on loopback.
ON_LOOPBACK = """import socket
from partsight.cli import main
from partsight.station.runtime import serving
serving._bound = lambda settings: socket.create_server(("127.0.0.1", 0))
main()"""
# Python's log and a native library both say more than a pipe and the queue hold, at every part.
TALKATIVE = """import logging, os
from partsight.cli import main
from partsight.jobs.snapshot import Snapshot
inspect = Snapshot.inspect
def talk(snapshot, *capture):
    logging.warning("a line from Python\\n" * 4000)
    os.write(2, b"a line from a decoder\\n" * 4000)
    return inspect(snapshot, *capture)
Snapshot.inspect = talk
main()"""


@pytest.fixture
def run():
    processes = []

    def run(target, token=TOKEN, program=("-m", "partsight"), **more):
        command = [sys.executable, *program, "run", target, "--port", "0"]
        environment = os.environ | {"PARTSIGHT_TOKEN": token}
        processes.append(
            process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, **more)
        )
        return process, process.stdout.readline().split()[-1]

    yield run
    for process in processes:
        process.kill()
        process.communicate()


def web(url, token=TOKEN, **more):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, **more)


def test_what_was_acknowledged_survives_a_kill_and_sigterm_stops_cleanly(run, job_path):
    process, url = run(job_path)
    with web(url) as client:
        revision = client.post("/api/teach?label=blot", content=BAD_FILE).json()["revision"]
        part = client.post("/api/inspect", content=BAD_FILE).json()
        process.kill()
    process.wait()
    process, url = run(job_path)
    with web(url) as client:
        assert client.get("/api/parts").json() == [part]
        assert client.get("/api/status").json()["revision"] == revision
    if os.name == "posix":  # on Windows, terminate is a kill
        process.terminate()
        assert process.wait(PATIENCE) == 0 and "Stopped." in process.stdout.read()


def test_tls_with_the_credential_of_the_first_start(run, job_path, tmp_path):
    key, der = tmp_path / "key.pem", tmp_path / "certificate.der"
    asyncio.run(setup_self_signed_certificate(key, der, "urn:test", "localhost", [], {}))
    (tmp_path / "certificate.pem").write_text(pem := ssl.DER_cert_to_PEM_cert(der.read_bytes()))
    (settings := tmp_path / "s.toml").write_text(
        'job = "plate"\n[http]\ncertificate = "certificate.pem"\nkey = "key.pem"\n'
    )
    _, url = run(settings, token="")
    note = dict(re.findall("(.+): (.+)", (tmp_path / "station-data" / "first-sign-in.txt").read_text()))
    trust = ssl.create_default_context(cadata=pem)
    trust.check_hostname, trust.verify_flags = False, ssl.VERIFY_DEFAULT
    with web(url, note["token"], verify=trust) as client:
        assert url.startswith("https://127.0.0.1:")
        assert client.post("/api/inspect", content=GOOD_FILE).json()["verdict"] == "pass"
        assert client.get("/api/me", headers={"Authorization": "Bearer"}).status_code == 401
        assert "Secure" in client.post("/sign-in", data=note).headers["set-cookie"]


def test_a_station_that_is_open_to_a_network_makes_its_own_certificate(run, job_path, tmp_path):
    (settings := tmp_path / "s.toml").write_text('job = "plate"\n[http]\nhost = "0.0.0.0"\n')
    _, url = run(settings, program=("-c", ON_LOOPBACK))
    trust = ssl.create_default_context(cafile=tmp_path / "station-data" / "https-certificate.pem")
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    with web(url, verify=trust) as client:
        assert url.startswith("https://") and client.get("/api/status").json()["job"] == "plate"


def test_the_certificate_stays_until_the_host_changes(tmp_path):
    hosts = ("192.0.2.10", "192.0.2.10", "0.0.0.0", "line-3.example")
    first, *later = (own_certificate(tmp_path, host)[0].read_bytes() for host in hosts)
    assert [first == certificate for certificate in later] == [True, True, False]


def test_only_loopback_or_an_explicit_choice_goes_without_tls():
    assert all(HttpSettings(host=host).uses_tls for host in ("0.0.0.0", "::", "192.0.2.10", "line-3"))
    assert not any(HttpSettings(host=host).uses_tls for host in ("127.0.0.1", "::1", "localhost"))
    assert not HttpSettings(host="0.0.0.0", encrypt=False).uses_tls


def test_a_blocked_standard_error_holds_up_neither_parts_nor_a_stop(run, job_path):
    process, url = run(job_path, program=("-c", TALKATIVE), stderr=subprocess.PIPE)
    with web(url) as client:
        for _ in range(3):
            assert client.post("/api/inspect", content=GOOD_FILE).json()["verdict"] == "pass"
    process.terminate()
    assert process.wait(PATIENCE) == 0 or os.name != "posix"
    assert "WARNING a line from Python" in process.stderr.readline()


def test_the_commands_reach_a_running_station(start_linked, tmp_path):
    station, settings = start_linked(released=False), str(tmp_path / "station.toml")
    (tmp_path / "bad.png").write_bytes(BAD_FILE)
    release = ["release", settings, "plate", "--bad", str(tmp_path / "bad.png")]
    refused = CliRunner().invoke(app, release, input="n\n")
    assert "1 of 1 known bad parts are stopped" in refused.output and not station.releases.get("plate")
    assert CliRunner().invoke(app, release, input="y\n").exit_code == 0
    until(lambda: station.loop.hindrance() is None)
    password = CliRunner().invoke(app, ["account", settings, "operator", "night shift"]).output.split()[-1]
    assert station.accounts.identify(station.accounts.sign_in("night shift", password)).role == "operator"
    assert "exists already" in str(CliRunner().invoke(app, ["init", settings]).exception)


def test_a_refused_release_keeps_nothing_and_known_parts_can_be_listed_and_removed(station, tmp_path):
    def release(*options, **more):
        return CliRunner().invoke(app, ["release", str(tmp_path / "station.toml"), "plate", *options], **more)

    for name, data in (("bad.png", BAD_FILE), ("sly.png", GOOD_FILE)):
        (tmp_path / name).write_bytes(data)
    real, sly = (["--bad", str(tmp_path / name)] for name in ("bad.png", "sly.png"))
    assert release(*real, *sly, "--yes").exit_code and release(*real, input="n\n").exit_code
    assert release("--yes").exit_code and release(input="y\nn\n").exit_code
    assert not release("--list").output and not station.releases.get("plate")
    assert release(input="y\ny\n").exit_code == release("--yes", "--without-bad-parts").exit_code == 0
    assert release(*real, "--yes").exit_code == 0 and not station.releases.get("plate").without_bad_parts
    hash, side, name = release("--list").output.split()
    assert (side, name) == ("bad", "bad.png") and release("--remove", "other.png").exit_code
    assert "Removed bad.png" in release("--remove", hash).output and not station.jobs.known("plate")
