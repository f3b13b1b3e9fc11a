"""Sorting the frames of hardware-triggered cameras by the pulse that took them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from partsight.pipeline.capture import about
from partsight.station.cameras.device import Grab


@dataclass
class Pulse:
    """One pulse on the cameras' trigger inputs. Times are by the monotonic clock."""

    noticed: float  # when its first frame came
    frames: dict[str, np.ndarray] = field(default_factory=dict)
    heard: set[str] = field(default_factory=set)  # the views that sent a frame, whole or not
    lost_before: int = 0  # pulses since the last one that a camera has counted, but of which nothing came
    problem: str = ""


class Pulses:
    """Each camera's counter tells of its dropped frames, and the time tells which frames go together.

    Counters alone cannot do that: one camera may ignore a pulse, or be reopened, while the others count on.
    """

    def __init__(self, views: Sequence[str], skew: float) -> None:
        """The frames of one pulse come within `skew` seconds of one another."""
        self.views, self._skew = list(views), skew
        self._open: Pulse | None = None
        self._last_noticed = -math.inf
        self._missed: Counter[str] = Counter()  # pulses that were given up since each view's last frame

    @property
    def is_open(self) -> bool:
        """Whether a pulse is waiting for the frame of a further view."""
        return self._open is not None

    def add(self, view: str, grab: Grab, noticed: float) -> list[Pulse]:
        """Take a frame, and return the pulses that it ends."""
        ended = self.expire(math.inf if self._open and view in self._open.heard else noticed)
        if not (pulse := self._open):
            pulse = self._open = Pulse(noticed)
            if len(self.views) > 1 and noticed - self._last_noticed < 2 * self._skew:
                pulse.problem = "the part came within twice skew_ms of the last, so its views may be mixed up"
            self._last_noticed = noticed
        lost = grab.dropped - self._missed.pop(view, 0)  # below 0, this may be an earlier pulse's late frame
        if lost < 0 or (pulse.heard and lost != pulse.lost_before):
            pulse.problem = "the cameras' counters disagree, so the part's views may be mixed up"
        pulse.heard.add(view)
        pulse.lost_before = max(pulse.lost_before, lost)
        if grab.pixels is None:
            pulse.problem = f"{about(view, self.views)}the frame came damaged"
        else:
            pulse.frames[view] = grab.pixels
        return ended + self.expire(math.inf if len(pulse.heard) == len(self.views) else noticed)

    def expire(self, now: float) -> list[Pulse]:
        """Return the pulse that is under way, if its time is over."""
        if not (pulse := self._open) or now - pulse.noticed <= self._skew:
            return []
        self._open = None
        if missing := [view for view in self.views if view not in pulse.heard]:
            self._missed.update(dict.fromkeys(missing, 1 + pulse.lost_before))
            pulse.problem = f"the view {missing[0]} is missing: its frame did not come within skew_ms"
        pulse.frames = {view: pulse.frames[view] for view in self.views if view in pulse.frames}
        return [pulse]
