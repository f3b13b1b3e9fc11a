"""What needs someone's attention now."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from partsight.station.accounts.access import Person
from partsight.station.faults import StorageError
from partsight.station.history.audit import STATION, Audit


@dataclass(frozen=True)
class Alarm:
    name: str
    text: str
    since: float


class Alarms:
    """The standing alarms by name. Each new one goes into the log and the audit trail."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._standing: dict[str, Alarm] = {}

    def standing(self) -> list[Alarm]:
        return list(self._standing.copy().values())

    def ring(self, name: str, text: str) -> bool:
        """Raise an alarm, or update its text. Return whether it is new."""
        if old := self._standing.get(name):
            self._standing[name] = replace(old, text=text)
            return False
        self._standing[name] = Alarm(name, text, time.time())
        logging.getLogger(__name__).warning("Alarm (%s): %s", name, text)
        with suppress(StorageError):  # a full disk is itself an alarm
            self._audit.add(STATION, "alarm", f"{name}: {text}")
        return True

    def clear(self, name: str) -> None:
        self._standing.pop(name, None)

    def set(self, name: str, text: str) -> None:
        """Ring an alarm, or clear it if the text is empty."""
        if text:
            self.ring(name, text)
        else:
            self.clear(name)

    def acknowledge(self, person: Person) -> None:
        """Clear all alarms. One whose cause remains rings again."""
        if names := list(self._standing):
            self._standing.clear()
            self._audit.add(person.name, "acknowledge", ", ".join(names))
