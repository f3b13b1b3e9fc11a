"""The OPC UA link against a real client on loopback, and its certificate."""

import asyncio
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
from asyncua import Client, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from station.station_kit import PATIENCE, bad

from partsight.station.links import certificate as own

OPCUA = '[opcua]\nhost = "127.0.0.1"\nport = 0\nuser = "plc"\npassword = "long enough"\n'


def test_opc_ua_runs_a_cycle_for_its_one_user(start_linked, camera, tmp_path):
    port, camera.frame = start_linked(links=OPCUA).links[0].port, bad()
    key, certificate = tmp_path / "key.pem", tmp_path / "client.der"

    async def client_for(user, password, encrypted=True):
        client = Client(f"opc.tcp://127.0.0.1:{port}", timeout=PATIENCE)
        if encrypted:
            await client.set_security(SecurityPolicyBasic256Sha256, str(certificate), str(key))
        if user:
            client.set_user(user)
            client.set_password(password)
        return client

    async def exercise():
        uri = Client("").application_uri
        await setup_self_signed_certificate(
            key, certificate, uri, "plc", [ExtendedKeyUsageOID.CLIENT_AUTH], {}
        )
        for who in ((None, ""), ("admin", "x"), ("plc", "wrong"), ("plc", "long enough", False)):
            with pytest.raises(ua.UaError):
                async with await client_for(*who):
                    pass
        async with await client_for("plc", "long enough") as client:
            node = lambda name: client.get_node(f"ns=2;s={name}")  # noqa: E731
            await node("Commands.Trigger").write_value(False)
            await node("Commands.Heartbeat").write_value(1, ua.VariantType.UInt16)
            assert await node("Status.Ready").read_value()
            await node("Commands.PartId").write_value(4_000_000_000, ua.VariantType.UInt32)
            triggered = datetime.now(UTC)
            await node("Commands.Trigger").write_value(True)
            async with asyncio.timeout(PATIENCE):
                while not await node("Status.ResultValid").read_value():
                    await asyncio.sleep(0.002)
            result = await node("Status.Result").read_data_value()
            assert result.Value.Value[:2] == [4_000_000_000, 2]
            assert triggered <= result.SourceTimestamp <= result.ServerTimestamp <= datetime.now(UTC)
            await node("Commands.ResultAck").write_value(True)
            assert await node("Status.Result").read_value() == [0] * 25
            await node("Commands.ResultAck").write_value(False)
            await node("Commands.Trigger").write_value(False)
            with pytest.raises(ua.UaError):
                await node("Commands.Serial").write_value(b"not text")
            await node("Commands.Trigger").write_value(True)
            assert (await node("Status.Result").read_value())[1] == 4
            with pytest.raises(ua.UaError):
                await node("Status.Ready").write_value(True)

    asyncio.run(exercise())


def certificate_in(folder):
    certificate = x509.load_der_x509_certificate((folder / own.CERTIFICATE_FILE).read_bytes())
    return certificate, certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_the_certificate_names_the_endpoint_and_holds_for_any_clock(tmp_path, host):
    uri = own.ensure_certificate(tmp_path, host)
    certificate, names = certificate_in(tmp_path)
    assert ip_address("127.0.0.1") in names.get_values_for_type(x509.IPAddress)
    assert names.get_values_for_type(x509.UniformResourceIdentifier) == [uri]
    assert certificate.not_valid_before_utc.year == 1970
    assert (certificate.not_valid_after_utc - datetime.now(UTC)).days > 49 * 365
    certificate.verify_directly_issued_by(certificate)


def test_a_certificate_that_the_plc_trusts_stays_until_it_ends(tmp_path, caplog, monkeypatch):
    files = tmp_path / own.KEY_FILE, tmp_path / own.CERTIFICATE_FILE
    uses = [ExtendedKeyUsageOID.SERVER_AUTH]
    asyncio.run(setup_self_signed_certificate(*files, "urn:old-name:partsight", "old-name", uses, {}))
    before = certificate_in(tmp_path)[0]
    assert own.ensure_certificate(tmp_path, "127.0.0.1") == "urn:old-name:partsight"
    assert certificate_in(tmp_path)[0] == before and "does not name 127.0.0.1" in caplog.text

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(before.not_valid_after_utc.year + 1, 1, 1, tzinfo=zone)

    monkeypatch.setattr(own, "datetime", Later)
    own.ensure_certificate(tmp_path, "127.0.0.1")
    assert certificate_in(tmp_path)[0].not_valid_before_utc.year == 1970
