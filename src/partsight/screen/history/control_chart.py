"""History's view of one measurement: its control chart, and how well the process keeps the tolerance."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

import numpy as np
from nicegui.events import EChartPointClickEventArguments

from partsight.evaluation.capability import capability, measured_values
from partsight.evaluation.control_limits import ControlLimits
from partsight.screen import charts
from partsight.screen.history.part_list import clock
from partsight.screen.session import PageSession
from partsight.screen.widgets import address_of, card, choice, count, figure, group, note, nothing_here, text
from partsight.station.history.measurements import Check, Reading, Sample, sample_of
from partsight.station.history.periods import Period

_ENOUGH_POINTS = 20
_CAPABLE = 1.33  # the Cpk that most plants ask for


class ControlChart:
    """The chart of the chosen check. `on_change` is called when `query` has changed."""

    def __init__(self, session: PageSession, asked: Mapping[str, str], on_change: Callable[[], None]) -> None:
        self._session, self._on_change = session, on_change
        self.query = {key: asked.get(key, "") for key in ("check", "place")}
        self._body, self._turn = group("column-fill rest"), 0

    async def load(self, job: str | None, period: Period) -> None:
        """Show the measurements of a job."""
        self._turn = turn = self._turn + 1
        station = self._session.station
        self._on_change()
        sample = await self._session.ask(
            lambda _: sample_of(station.history, job, period, station.recorder.is_on_line) if job else None
        )
        if turn != self._turn:
            return
        if sample and sample.checks:
            self._show(sample)
            return
        with self._body.clear():
            if job:
                advice = "Try a longer period. A job measures its parts once Measure is added under Setup."
                nothing_here("straighten", "Nothing was measured", advice)
            else:
                nothing_here("straighten", "Choose a job", "Each job has its own measurements.")

    def _show(self, sample: Sample) -> None:
        def pick(key: str, label: str, options: dict[str, str]) -> str:
            def choose() -> None:
                self.query[key] = picker.value
                self._on_change()
                self._show(sample)

            value = self.query[key] if self.query[key] in options else next(iter(options))
            if key == "check" or len(options) > 1:
                picker = choice(label, options, value, choose)
            return value

        checks = {str(check): check for check in sample.checks}
        places = sorted({record.place for records in sample.subgroups for record in records if record.place})
        with self._body.clear():
            with group("filters"):
                check = checks[pick("check", "Measurement", {name: name for name in checks})]
                place = pick(
                    "place", "Place in the tray", {"": "All"} | {str(one): str(one) for one in places}
                )
            if subgroups := sample.readings(check, int(place) if place else None):
                self._draw(check, subgroups, sample.is_whole)
            else:
                nothing_here("straighten", "No value was found", "The parts' own pages say why.")

    def _draw(self, check: Check, subgroups: Sequence[Sequence[Reading]], is_whole: bool) -> None:
        def open_part(event: EChartPointClickEventArguments) -> None:
            self._session.go(address_of("/part", id=cast(dict, event.data)["part"]))

        readings = [reading for readings in subgroups for reading in readings]
        values = measured_values(reading.measurement for reading in readings)
        grouped = np.split(values, np.cumsum([len(readings) for readings in subgroups])[:-1])
        limits, newest = ControlLimits.of(grouped), readings[-1].measurement
        cp, cpk = capability(newest, float(values.mean()), limits.deviation if limits else None)
        strays = sum(limits.excludes(values.mean()) for values in grouped) if limits else 0
        with card(classes="rest"):
            text(_coverage(subgroups, is_whole), "title")
            charts.chart(charts.control(subgroups, grouped, limits)).on_point_click(open_part)
        with card(classes="capability"):
            with group("figures"):
                figure(f"{values.mean():.3f} {check.unit}", "mean")
                figure("–" if cp is None else f"{cp:.2f}", "Cp")
                figure("–" if cpk is None else f"{cpk:.2f}", "Cpk")
                figure(f"{strays} of {len(grouped)}", "points out of control")
                outside = sum(reading.is_out_of_tolerance for reading in readings)
                figure(f"{outside:,} of {len(readings):,}", "parts out of tolerance")
            note(*_finding(len(grouped), strays, cpk))
            if len({(reading.measurement.low, reading.measurement.high) for reading in readings}) > 1:
                note("The tolerance changed in this period. Cp and Cpk are for the newest.", "info")


def _coverage(subgroups: Sequence[Sequence[Reading]], is_whole: bool) -> str:
    first, last, parts = subgroups[0][0].record, subgroups[-1][-1].record, sum(map(len, subgroups))
    point = "one part"
    if parts > len(subgroups):
        point = (
            "the mean of a tray" if last.place else f"the mean of {max(map(len, subgroups))} parts in a row"
        )
    covered = count(parts, "part") if is_whole else f"A sample of {count(parts, 'part')}"
    return (
        f"{covered}, from {clock(first.time)} to {clock(last.time)}. Each point is {point}; tap it to see it."
    )


def _finding(points: int, strays: int, cpk: float | None) -> tuple[str, str]:
    """Return what the figures mean in a sentence, and its tone."""
    if points < _ENOUGH_POINTS:
        return f"The limits, Cp and Cpk are rough until there are {_ENOUGH_POINTS} points.", "info"
    if strays:
        return (
            "Points beyond the control limits suggest a change. Cp and Cpk assume a steady process.",
            "review",
        )
    if cpk is None:
        return "The process is steady. Cpk needs a tolerance, and values that vary.", "info"
    if cpk < _CAPABLE:
        return (
            f"The process is steady, but has little room in its tolerance: Cpk is under {_CAPABLE}.",
            "review",
        )
    return f"The process is steady, and has room in its tolerance: Cpk is {_CAPABLE} or more.", "pass"
