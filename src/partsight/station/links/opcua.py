"""The handshake over OPC UA."""

import asyncio
import hmac
import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.user_managers import UserManager

from partsight.station.links.certificate import CERTIFICATE_FILE, KEY_FILE, ensure_certificate
from partsight.station.links.handshake import Handshake
from partsight.station.links.server import LinkServer
from partsight.station.links.settings import OpcUaSettings
from partsight.station.links.signals import Commands, Report, Status, signals_of

NAMESPACE = "urn:partsight"
_REFRESH = 0.02  # seconds; a result is pushed at once
_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]


class OpcUaLink(LinkServer):
    """An OPC UA server with one user, who can write only the commands."""

    def __init__(self, settings: OpcUaSettings, handshake: Handshake, folder: Path) -> None:
        super().__init__("OPC UA", settings.host, settings.port)
        self._settings, self._handshake, self._folder = settings, handshake, folder
        self._commands: dict[ua.NodeId, str] = {}
        self._nodes: dict[str, ua.NodeId] = {}
        self._shown: dict[str, Any] = {}
        self._report: Report | None = None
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
        self._unsubscribe = self._handshake.subscribe(self._wake)
        assert server.bserver
        return server.bserver.port

    async def close(self) -> None:
        self._unsubscribe()
        self._pushing.cancel()
        await self._server.stop()

    async def _secure(self, server: Server) -> None:
        await server.set_application_uri(ensure_certificate(self._folder, self.host))
        await server.load_certificate(self._folder / CERTIFICATE_FILE)
        await server.load_private_key(self._folder / KEY_FILE)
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
        commands, status = [await root.add_object(*named(name)) for name in ("Commands", "Status")]
        for signal in signals_of(Commands):
            value = _variant(signal.name, signal.default)
            node = await commands.add_variable(*named(f"Commands.{signal.title}"), value)
            await node.set_writable()
            self._commands[node.nodeid] = signal.name
        for title, value in (_result_values(Report()) | _status_values(Status())).items():
            node = await status.add_variable(*named(f"Status.{title}"), _variant(title, value))
            self._nodes[title] = node.nodeid
            if isinstance(value, list):
                await node.write_value_rank(ua.ValueRank.OneDimension)
        await self._show()

    async def _take(self, event: Any, _: object) -> None:
        values = {}
        for write, outcome in zip(event.request_params.NodesToWrite, event.response_params, strict=True):
            if write.AttributeId == ua.AttributeIds.Value and (name := self._commands.get(write.NodeId)):
                value = write.Value.Value.Value
                # A serial of the wrong type is passed on, so that its part does not get the last one's.
                if name == "serial" or (outcome.is_good() and isinstance(value, int)):
                    values[name] = value
        if event.is_external and values:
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
        status, now = self._handshake.read(), datetime.now(UTC)
        values = _status_values(status)
        if status.report is not self._report:
            # The result is whole before ResultValid rises, and stays until it has fallen.
            result, self._report = _result_values(status.report), status.report
            values = result | values if status.result_valid else values | result
        for title, value in values.items():
            if self._shown.get(title) != value:
                self._shown[title] = value
                stamped: Any = {"SourceTimestamp": now, "ServerTimestamp": now}
                await self._server.write_attribute_value(
                    self._nodes[title], ua.DataValue(_variant(title, value), **stamped)
                )


class _OneUser(UserManager):
    def __init__(self, settings: OpcUaSettings) -> None:
        self._user, self._password = settings.user, settings.password.get_secret_value().encode()

    def get_user(
        self, iserver: Any, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        known = username == self._user and hmac.compare_digest((password or "").encode(), self._password)
        return User(UserRole.User, username) if known else None


def _variant(name: str, value: Any) -> ua.Variant:
    if isinstance(value, list):
        return ua.Variant(value, ua.VariantType.Double if name == "Result" else ua.VariantType.UInt32)
    if isinstance(value, bool | float | str):
        return ua.Variant(value)
    return ua.Variant(int(value), ua.VariantType.UInt32 if name == "part_id" else ua.VariantType.UInt16)


def _status_values(status: Status) -> dict[str, Any]:
    """Return the status nodes' values. `Passed` is left out, as it could be read without its part ID."""
    return {
        signal.title: getattr(status, signal.name) for signal in signals_of(Status) if signal.name != "passed"
    }


def _result_values(report: Report) -> dict[str, Any]:
    """Return the values of the result's nodes. Each array is read whole, and begins with the part ID."""
    numbers = report.part_id, report.verdict, report.bin, report.fault, report.job_number, report.revision
    head = report.part_id, report.parts_found, report.place_count
    return {
        "Result": [*map(float, (*numbers, report.x, report.y, report.angle, *report.measurements))],
        "Serial": report.serial,
        "PlaceVerdicts": [*head, *report.place_verdicts[1:]],
        "PlaceBins": [*head, *report.place_bins[1:]],
    }
