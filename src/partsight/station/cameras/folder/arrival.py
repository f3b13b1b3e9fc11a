"""One file of a watched folder, from the first sign of it until it is whole or given up."""

from dataclasses import dataclass
from typing import Literal

from partsight.station.cameras.folder.contents import Contents
from partsight.station.faults import PartFault
from partsight.station.history.files import SeenFile, Stamp
from partsight.station.history.text import storable


@dataclass(eq=False)
class Arrival:
    """What is known of the file so far. Times are by the monotonic clock."""

    path: str  # from the watched folder
    noticed: float
    earliest: float  # when it can have appeared, which is where its deadline starts
    part_name: str = ""  # which the files of a part's other views share
    was_waiting: bool = False  # it came while nobody watched, so its age is unknown
    is_successor: bool = False  # it was written over a file that had yet to be taken
    writer: Literal["unknown", "open", "closed"] = "unknown"
    was_written: bool = False  # an event has said so
    closes: int = 0
    stamp: Stamp | None = None
    changed: float = 0.0
    contents: Contents | None = None
    read_at: float = 0.0
    at_rest: Contents | None = None  # what it last held while nothing was writing to it
    rested: float = 0.0  # until when
    is_stalled: bool = False  # it counts as a part, though it is not whole yet
    is_taken: bool = False  # it has its place among the parts
    earlier: SeenFile | None = None  # what was known under its name before it was taken or done
    is_done: bool = False
    fault: PartFault | None = None

    @property
    def name(self) -> str:
        """Its path as the history stores it."""
        return storable(self.path)

    @property
    def as_seen(self) -> SeenFile:
        """The record by which the file is recognised later."""
        if contents := self.contents:
            return SeenFile(self.name, *contents.stamp, contents.length, contents.digest)
        return SeenFile(self.name, *(self.stamp or (0, 0)))
