"""Downloads that fail, against servers on loopback."""

import os
import socket
import ssl
import threading
from contextlib import ExitStack
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

from partsight.errors import WeightsError
from partsight.sense.backbones.weights import read_weights
from partsight.station.accounts.certificate import own_certificate


class Refusing(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(407)

    def do_HEAD(self):
        self.send_error(403)


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(tls=None):
            server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Refusing))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return f"127.0.0.1:{server.server_port}"

        yield serve


@pytest.fixture
def closed_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{deaf.getsockname()[1]}"


@pytest.fixture
def complaint(monkeypatch, tmp_path):
    """Download from `hub` with these environment variables, and return the error's text."""
    download = partial(huggingface_hub.hf_hub_download, cache_dir=tmp_path / "hub", token=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def complaint(hub, **environment):
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", partial(download, endpoint=f"https://{hub}"))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        huggingface_hub.close_session()  # the next one reads the environment again
        with pytest.raises(WeightsError, match="partsight weights FOLDER") as caught:
            read_weights("efficientnet-b0", download=True)
        return str(caught.value)

    yield complaint
    huggingface_hub.close_session()


def test_an_unknown_certificate_is_named_and_the_advice_gets_past_it(complaint, serve, tmp_path):
    certificate, key = own_certificate(tmp_path, "127.0.0.1")
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    said = complaint(hub := serve(tls))
    assert "certificate" in said.partition("Check")[0] and "set SSL_CERT_FILE" in said
    said = complaint(hub, SSL_CERT_FILE=str(certificate))
    assert "403 Forbidden" in said and "SSL_CERT_FILE" not in said


def test_a_proxy_that_refuses_is_named_without_its_password(complaint, serve, closed_port):
    said = complaint(closed_port, HTTPS_PROXY=f"http://line3:secret@{serve()}")
    assert "407 Proxy Authentication Required" in said and "A proxy is set" in said and "secret" not in said


def test_a_refused_connection_suggests_a_proxy(complaint, closed_port):
    said = complaint(closed_port)
    assert "refused" in said and "set HTTPS_PROXY" in said
