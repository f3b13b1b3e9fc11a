"""The cycle time against the time that a part may take."""

import statistics
from collections.abc import Sequence

from partsight.station.doctor.diagnosis import Diagnosis
from partsight.station.settings import StationSettings

_SAFE_SHARE = 0.8
_GO_FASTER = 'close other programs, give the job a smaller ROI or `preset = "fast"`, or use a faster PC'


def check_cycle(settings: StationSettings, times_ms: Sequence[float], source: str) -> Diagnosis:
    """Compare cycle times with the deadline, or else with the timer. `source` says what was timed."""
    text = f"The median is {statistics.median(times_ms):.0f} ms and the longest {max(times_ms):.0f} ms"
    text += f" {source}"
    key = "deadline_ms" if settings.line.deadline_ms or settings.trigger != "timer" else "interval_ms"
    if not (allowed := getattr(settings.line, key)):
        return Diagnosis("ok", "cycle time", f"{text}. There is no deadline")
    text += f". `{key}` is {allowed:g}"
    if max(times_ms) <= _SAFE_SHARE * allowed:
        return Diagnosis("ok", "cycle time", text)
    remedy = f"Raise `{key}` to {max(times_ms) / _SAFE_SHARE:.0f} if the line allows it. Else {_GO_FASTER}."
    if late := sum(ms >= allowed for ms in times_ms):
        return Diagnosis("problem", "cycle time", f"{text}, which {late} of {len(times_ms)} miss", remedy)
    return Diagnosis("warning", "cycle time", f"{text}, which leaves little to spare", remedy)
