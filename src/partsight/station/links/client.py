"""A link in which the station is the client, and polls structures in the controller's memory."""

import threading
import time
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from partsight.station.faults import Fault
from partsight.station.links.base import Link
from partsight.station.links.blocks import Layout
from partsight.station.links.handshake import Handshake
from partsight.station.links.settings import ClientSettings
from partsight.station.links.signals import NO_REPORT, Commands, Report, Status

RETRY_SECONDS = 0.5
Settings = TypeVar("Settings", bound=ClientSettings)


class LinkClient(Link, Generic[Settings]):
    """A subclass only connects and moves bytes. Any exception from it counts as a lost connection."""

    protocol: ClassVar[str]
    layout: ClassVar[Layout]

    def __init__(self, settings: Settings, handshake: Handshake, folder: Path) -> None:
        super().__init__(self.protocol, settings.host, settings.port)
        self.settings, self._handshake = settings, handshake
        self._stopping, self._changed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)
        self._command_size = self.layout.size(Commands)

    @abstractmethod
    def connect(self) -> None:
        """Open a new connection."""

    @abstractmethod
    def disconnect(self) -> None:
        """Close the connection, which may be broken or half open."""

    @abstractmethod
    def read_commands(self, size: int) -> bytes:
        """Return the `size` bytes of the commands."""

    @abstractmethod
    def write(self, group: type[Status | Report], data: bytes) -> None:
        """Write the first bytes of the status or the result, and return once the controller has them."""

    def start(self) -> None:
        self._unsubscribe = self._handshake.subscribe(self._changed.set)
        self._thread.start()

    def stop(self) -> None:
        self._unsubscribe()
        self._stopping.set()
        self._changed.set()
        self._thread.join(10)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self.connect()
                self._exchange()
            except Exception as error:
                cause = str(error).rstrip(".") or repr(error)
                self._handshake.lose(f"The {self.name} link to {self.host}:{self.port} is down: {cause}.")
            with suppress(Exception):
                self.disconnect()
            self._stopping.wait(RETRY_SECONDS)

    def _exchange(self) -> None:
        commands = self._poll({})
        # What the controller holds is not known: it may be a valid result from before.
        self._report: Report | None = None
        self._status, self._result_size = b"", self.layout.size(Report)
        self._show(self._handshake.read())
        self._handshake.regain()
        while not self._stopping.is_set():
            if time.perf_counter() >= self._next_poll:
                commands = self._poll(commands)
            self._changed.clear()
            self._show(self._handshake.read())
            self._changed.wait(self._next_poll - time.perf_counter())
        self._show(Status(error_code=Fault.STOPPING, heartbeat=self._handshake.read().heartbeat))

    def _poll(self, before: dict[str, object]) -> dict[str, object]:
        self._next_poll = time.perf_counter() + self.settings.poll_ms / 1000
        commands = self.layout.commands_in(self.read_commands(self._command_size))
        if changes := {name: value for name, value in commands.items() if before.get(name) != value}:
            self._handshake.write(**changes)
        return commands

    def _show(self, status: Status) -> None:
        """No controller takes a whole result at one instant, so it only changes while result valid is low."""
        if status.report is not self._report:
            if self._report is not NO_REPORT:
                self._write_status(replace(status, result_valid=False, passed=False))
            # Most places are unused. Their zeros are only sent to erase an earlier result.
            data = self.layout.pack(status.report)
            size = len(data.rstrip(b"\0"))
            self.write(Report, data[: -(-max(size, self._result_size) // 4) * 4])
            self._report, self._result_size = status.report, size
        self._write_status(status)

    def _write_status(self, status: Status) -> None:
        if (data := self.layout.pack(status)) != self._status:
            self.write(Status, data)
            self._status = data
