"""What Partsight asks of hardware. The simulated line fits these, as does a thin wrapper of a driver."""

from typing import Protocol, runtime_checkable

import numpy as np


@runtime_checkable
class Camera(Protocol):
    """A source of frames."""

    def capture(self) -> np.ndarray:
        """Return a grey or RGB frame that was exposed after this call began, never one from a buffer."""


@runtime_checkable
class Stage(Protocol):
    """A rotary stage that turns the part in front of the camera."""

    def turn(self, degrees: float) -> None:
        """Turn the part by this much, anticlockwise as the camera sees it, and return once it is at rest."""
