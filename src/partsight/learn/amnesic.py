"""The amnesic average: an ordinary mean at first, which later favours recent samples."""

import numpy as np

PLAIN_UNTIL = 20
RAMP_UNTIL = 200
RAMP_HEIGHT = 3.0
MEMORY = 2000


def amnesic_weight(count: int) -> float:
    """Return the share of the mean that its `count`-th sample gets; it tends to 1 / MEMORY."""
    if count < 1:
        raise ValueError(f"Samples are counted from 1, not {count}.")
    ramp = min(max(count - PLAIN_UNTIL, 0) / (RAMP_UNTIL - PLAIN_UNTIL), 1.0)
    return (1 + RAMP_HEIGHT * ramp + max(count - RAMP_UNTIL, 0) / MEMORY) / count


def amnesic_mean(mean: np.ndarray, sample: np.ndarray, count: int) -> np.ndarray:
    """Return a new mean that includes `sample`, its `count`-th."""
    return mean + amnesic_weight(int(count)) * (sample - mean)
