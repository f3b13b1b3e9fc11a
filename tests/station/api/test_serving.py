"""Serving HTTP as on Windows, and the sign-in link of a station on another port."""

import socket
import sys
import threading
from contextlib import ExitStack, nullcontext

import httpx2
import uvicorn
from station.station_kit import ENGINEER, PATIENCE, until

from partsight.station.runtime import serving
from partsight.station.settings import settings_for
from partsight.station.station import Station


def test_a_link_names_the_port_in_use_and_http_outlives_failed_accepts(job_path, monkeypatch):
    servers, urls, accept, make_server = [], [], socket.socket.accept, uvicorn.Server
    failures = [OSError(64, "The specified network name is no longer available")]

    def failing_once(listener):
        if failures and isinstance(listener, serving._LimitedListener):
            raise failures.pop()
        return accept(listener)

    monkeypatch.setattr(socket.socket, "accept", failing_once)
    monkeypatch.setattr(uvicorn, "Server", lambda config: servers.append(make_server(config)) or servers[0])
    for name, value in {"_IS_WINDOWS": True, "_MOST_CONNECTIONS": 2, "_STOP_SIGNALS": []}.items():
        monkeypatch.setattr(serving, name, value)
    # These would outlast the test.
    monkeypatch.setattr(serving, "queued_stderr", nullcontext)
    monkeypatch.setattr(serving, "share_one_heap", list)
    monkeypatch.setattr(serving.gc, "freeze", list)
    monkeypatch.setattr(sys, "setswitchinterval", float)
    settings = settings_for(job_path)
    moved = settings.model_copy(update={"http": settings.http.model_copy(update={"port": 0})})
    thread = threading.Thread(target=serving.serve, args=(Station(moved), print, id, urls.append))
    thread.start()
    at_rest = Station(settings)
    try:
        address = "127.0.0.1", int(until(lambda: urls)[0].rpartition(":")[2])
        with ExitStack() as stack:
            crowd = [stack.enter_context(socket.create_connection(address, PATIENCE)) for _ in range(3)]
            assert crowd[-1].recv(1) == b"" and not failures
            until(lambda: len(servers[0].server_state.connections) == 2)
        until(lambda: not servers[0].server_state.connections)
        link = serving.sign_in_link(at_rest, ENGINEER)
        assert link.startswith(f"{urls[0]}/")
        assert httpx2.get(link, trust_env=False, timeout=PATIENCE).status_code == 303
    finally:
        servers[0].should_exit = True
        thread.join()
    assert ":8000/" in serving.sign_in_link(at_rest, ENGINEER)
    at_rest.stop()
