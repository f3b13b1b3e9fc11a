"""The handshake over OPC UA."""

import asyncio
import hmac
import logging
import socket
from contextlib import suppress
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto import cert_gen, uacrypto
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.user_managers import UserManager
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from partsight.cache import replace_file
from partsight.station.links.handshake import Handshake
from partsight.station.links.server import LinkServer
from partsight.station.links.settings import OpcUaSettings
from partsight.station.links.signals import Commands, Status

NAMESPACE = "urn:partsight"
_REFRESH = 0.02  # seconds; a result is pushed at once
_CERTIFICATE_DAYS = 50 * 365
_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]


class OpcUaLink(LinkServer):
    def __init__(self, settings: OpcUaSettings, handshake: Handshake, folder: Path) -> None:
        super().__init__("OPC UA", settings.host, settings.port)
        self._settings, self._handshake, self._folder = settings, handshake, folder
        self._commands: dict[ua.NodeId, str] = {}
        self._shown: dict[str, tuple[ua.NodeId, str]] = {}
        logging.getLogger("asyncua").setLevel(logging.ERROR)

    async def listen(self) -> int:
        server = self._server = Server(user_manager=_OneUser(self._settings))
        await server.init()
        server.set_endpoint(f"opc.tcp://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}")
        server.set_server_name("Partsight")
        await self._secure(server)
        await self._add_nodes(server)
        server.subscribe_server_callback(CallbackType.PostWrite, self._take)
        await server.start()
        self._changed = asyncio.Event()
        self._pushing = asyncio.create_task(self._push())
        self._handshake.on_change = self._wake
        assert server.bserver
        return server.bserver.port

    async def close(self) -> None:
        self._pushing.cancel()
        await self._server.stop()

    async def _secure(self, server: Server) -> None:
        key, certificate = self._folder / "opcua-key.pem", self._folder / "opcua-certificate.der"
        host = socket.gethostname()
        await server.set_application_uri(uri := f"urn:{host}:partsight")
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        subject, before = {"organizationName": "Partsight"}, certificate.exists() and certificate.read_bytes()
        await cert_gen.setup_self_signed_certificate(key, certificate, uri, host, uses, subject)
        key.chmod(0o600)
        if certificate.read_bytes() != before:
            # The library's own lasts a year, after which the PLC would lose the station.
            secret: Any = await uacrypto.load_private_key(key)
            names = [x509.UniformResourceIdentifier(uri), x509.DNSName(host)]
            lasting = cert_gen.generate_self_signed_app_certificate(
                secret, uri, subject, names, uses, _CERTIFICATE_DAYS
            )
            replace_file(certificate, lasting.public_bytes(Encoding.DER), durable=True)
        await server.load_certificate(certificate)
        await server.load_private_key(key)
        server.set_security_policy(
            _ENCRYPTED + [ua.SecurityPolicyType.NoSecurity] * (not self._settings.encrypt)
        )
        server.set_identity_tokens([ua.UserNameIdentityToken])
        server.allow_remote_admin(False)

    async def _add_nodes(self, server: Server) -> None:
        space: Any = await server.register_namespace(NAMESPACE)

        def named(path: str) -> tuple[ua.NodeId, ua.QualifiedName]:
            identifier: Any = path
            return ua.NodeId(identifier, space), ua.QualifiedName(path.rpartition(".")[2], space)

        root = await server.nodes.objects.add_object(*named("Partsight"))
        commands, status = [await root.add_object(*named(each)) for each in ("Commands", "Status")]
        for field in fields(Commands):
            value = _variant(field.name, field.default)
            node = await commands.add_variable(*named(f"Commands.{_title(field.name)}"), value)
            await node.set_writable()
            self._commands[node.nodeid] = field.name
        for name, value in _variants(self._handshake.read()).items():
            node = await status.add_variable(*named(f"Status.{_title(name)}"), value)
            self._shown[name] = node.nodeid, ""
            if name == "result":
                await node.write_value_rank(ua.ValueRank.OneDimension)

    async def _take(self, event: Any, _: object) -> None:
        values = {
            self._commands[each.NodeId]: each.Value.Value.Value
            for each, outcome in zip(event.request_params.NodesToWrite, event.response_params, strict=True)
            if outcome.is_good()
            and each.NodeId in self._commands
            and each.AttributeId == ua.AttributeIds.Value
        }
        if event.is_external and (values := {k: v for k, v in values.items() if isinstance(v, int)}):
            self._handshake.write(**values)
            await self._show()  # before the reply, so that no read after an acknowledge sees the old result

    def _wake(self) -> None:
        with suppress(RuntimeError):  # the link has stopped
            self.events.call_soon_threadsafe(self._changed.set)

    async def _push(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_REFRESH):
                    await self._changed.wait()
            self._changed.clear()
            await self._show()

    async def _show(self) -> None:
        for name, value in _variants(self._handshake.read()).items():
            node, shown = self._shown[name]
            if (text := repr(value.Value)) != shown:  # as text, since NaN differs from itself
                self._shown[name] = node, text
                await self._server.write_attribute_value(node, ua.DataValue(value))


class _OneUser(UserManager):
    def __init__(self, settings: OpcUaSettings) -> None:
        self._user, self._password = settings.user, settings.password.get_secret_value().encode()

    def get_user(
        self, iserver: Any, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        known = username == self._user and hmac.compare_digest((password or "").encode(), self._password)
        return User(UserRole.User, username) if known else None


def _title(name: str) -> str:
    return name.title().replace("_", "")


def _variant(name: str, value: Any) -> ua.Variant:
    if isinstance(value, bool | float):
        return ua.Variant(value)
    return ua.Variant(int(value), ua.VariantType.UInt32 if name == "part_id" else ua.VariantType.UInt16)


def _variants(status: Status) -> dict[str, ua.Variant]:
    """The result is one array, so that it is read whole. `passed` is left out, as it could be read apart."""
    *head, measurements = astuple(status.report)
    result = ua.Variant([float(each) for each in (*head, *measurements)], ua.VariantType.Double)
    signals = {name: value for name, value in vars(status).items() if name not in ("report", "passed")}
    return {"result": result} | {name: _variant(name, value) for name, value in signals.items()}
