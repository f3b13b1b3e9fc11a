"""A job's camera settings as fields, with Save and Undo."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial

from nicegui import ui

from partsight.result import Box
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, group, note, text
from partsight.station.cameras.settings import CameraSetup
from partsight.station.faults import StationError
from partsight.station.jobs.camera_setup import CameraSetups, CameraValues

# For each key: its label, what it starts from if the camera does not tell, and its next value either way.
_NUMBERS: dict[str, tuple[str, float, Callable[[float, int], float]]] = {
    "exposure_us": ("Exposure, in µs", 10_000, lambda value, way: float(f"{value * 1.25**way:.3g}")),
    "gain": ("Gain", 0, lambda value, way: value + way),
}


class CameraForm:
    """It offers only what the camera of the chosen view can do. Nothing is written before Save."""

    def __init__(
        self,
        session: PageSession,
        job: str,
        on_draw: Callable[[], object],
        on_change: Callable[[], Awaitable[None]],
        on_saved: Callable[[], Awaitable[None]],
    ) -> None:
        assert session.station.feed
        self._session, self._job, self._on_change, self._on_saved = session, job, on_change, on_saved
        self._feed, self._setups = session.station.feed, CameraSetups(session.station)
        self.view = self._feed.views[0]
        self._fields: dict[str, ui.number] = {}
        with card(f"Settings of {job}", "camera-settings"):
            with group("stack") as self._light:
                for key, (label, *_) in _NUMBERS.items():
                    with group("spread"):
                        self._fields[key] = _number(label, "the camera's own", self._enter)
                        for way, icon, word in ((-1, "remove", "Less"), (1, "add", "More")):
                            step = button("", partial(self._step, key, way), icon)
                            step.props["aria-label"] = f"{word} {label.partition(',')[0].lower()}"
            self._no_light = text("This camera's exposure and gain are not set from here.", "quiet")
            with group("stack") as self._regions:
                self._region = text("", "region")
                with group("spread even"):
                    self.region_button = button("Draw a region", on_draw, "crop")
                    self._whole = button("Use all", partial(self.set_region, None), "crop_free")
            with group("spread") as self._turning:
                self._fields["search_arc"] = _number(
                    "Turn parts into place: degrees in view", "do not turn them", self._enter
                )
            with group("spread even"):
                self._cancel = button("Cancel the changes", self.load)
                self._save = button("Save", self._ask_to_save, look="primary")
            self._undo = button("Undo the last save", self._ask_to_undo, "undo")
        for number in self._fields.values():
            number.on_value_change(self._save.enable)  # or the tap that ends the typing would be lost
        self._dialog = ui.dialog()
        self._read()

    @property
    def setup(self) -> CameraSetup:
        """The values of the chosen view, saved or not."""
        return self._values.views[self.view]

    @property
    def is_saved(self) -> bool:
        return self._values == self._saved

    @property
    def offers_region(self) -> bool:
        """A line-scan sensor's region is that of one strip, which cannot be drawn on the joined picture."""
        camera = self._feed.cameras[self.view]
        return camera.strips == 1 or not camera.device.ranges

    async def load(self) -> None:
        """Show what is saved."""
        self._read()
        await self._on_change()

    def choose(self, view: str) -> None:
        self.view = view
        self._show()

    async def set_region(self, box: Box | None) -> None:
        try:
            await self._set(region=box and self._setups.region_within(self.view, box))
        except StationError as error:
            self._session.say(str(error), "negative")

    def _read(self) -> None:
        self._values = self._saved = self._setups.saved(self._job)
        self._undo.visible = self._setups.former(self._job) is not None
        self._show()

    def _show(self, keys: Iterable[str] = (*_NUMBERS, "search_arc")) -> None:
        """Only the fields of these `keys` are filled, as somebody may be typing in another."""
        camera, region = self._feed.cameras[self.view], self.setup.region
        self._light.visible, self._no_light.visible = (
            camera.device.sets_exposure,
            not camera.device.sets_exposure,
        )
        self._regions.visible = self.offers_region
        can_turn = self._session.station.handshake or self._feed.device.stage
        self._turning.visible = bool(
            self._saved.search_arc or (can_turn and not self._feed.has_hardware_trigger)
        )
        values = self.setup.given() | {"search_arc": self._values.search_arc}
        for key in self._fields.keys() & keys:
            self._fields[key].value = values.get(key)
        self._region.text = f"Region: {_region_words(region)}"
        self._whole.enabled = bool(region)
        self._save.enabled = self._cancel.enabled = not self.is_saved

    async def _set(self, **values: object) -> None:
        setup = CameraSetup.model_validate(self.setup.given() | values)
        self._values = replace(self._values, views={**self._values.views, self.view: setup})
        self._show(values)
        await self._on_change()

    async def _step(self, key: str, way: int) -> None:
        _, usual, stepped = _NUMBERS[key]
        known = self._feed.cameras[self.view].device.ranges.get(key)
        now = getattr(self.setup, key)
        value = stepped((known.own if known else usual) if now is None else now, way)
        await self._set(**{key: min(max(value, known.low), known.high) if known else value})

    async def _enter(self) -> bool:
        """Take on what has been typed, and return whether all of it could be."""
        light = {key: self._fields[key].value for key in _NUMBERS}
        arc = self._fields["search_arc"].value
        try:
            if light["exposure_us"] is not None and light["exposure_us"] <= 0:
                raise StationError("The exposure has to be above 0. Leave it empty for the camera's own.")
            if arc is not None and not 0 < arc <= 360:
                raise StationError(
                    "The arc in view is above 0 and at most 360°. Leave it empty to turn no part."
                )
            self._setups.require_possible(self.view, CameraSetup(**light))
        except StationError as error:
            self._session.say(str(error), "negative")
            self._show()
            return False
        self._values = replace(self._values, search_arc=arc)
        await self._set(**light)
        return True

    async def _ask_to_save(self) -> None:
        if await self._enter():  # a field tells that it has been left only after the tap
            self._ask(self._values, "Save")

    def _ask_to_undo(self) -> None:
        if former := self._setups.former(self._job):
            self._ask(former, "Undo")
        else:
            self._session.say("The settings have been changed elsewhere since.", "warning")
            self._read()

    def _ask(self, values: CameraValues, verb: str) -> None:
        station, saved = self._session.station, self._setups.saved(self._job)
        if values == saved:
            self._read()
            return
        with self._dialog.clear(), group("card sheet"):
            text(
                "Save the camera settings?" if verb == "Save" else "Go back to the former settings?",
                "headline",
            )
            with group("stack changes"):
                for line in _differences(saved, values):
                    text(line)
            if station.jobs.if_active(self._job):
                note("The line changes at once.", "info")
            if values.views != saved.views:
                is_released = station.releases.get(self._job)
                stops = " No part passes until then." * station.settings.needs_release
                loss = "This drops the job's release" if is_released else "The job is not released"
                note(f"{loss}. Release it under Setup.{stops}", "review")
                note("Images that were taught with other settings may have to be captured again.", "review")
            with group("spread even"):
                button("Cancel", self._dialog.close)
                button(f"{verb} now", partial(self._write, values), look="primary")
        self._dialog.open()

    async def _write(self, values: CameraValues) -> None:
        self._dialog.close()
        if await self._session.do(lambda by: self._setups.save(by, self._job, values)):
            self._session.say("The camera settings are saved.")
            self._read()
            await self._on_saved()


def _number(label: str, if_empty: str, on_entered: Callable[[], object]) -> ui.number:
    """A value counts once it is whole, so that no camera is given the digits on the way to it."""
    number = ui.number(label, placeholder=if_empty).props("outlined stack-label").classes("grow")
    return number.on("blur", on_entered, []).on("keydown.enter", on_entered, [])


def _region_words(region: Box | None) -> str:
    return f"{region[2]}×{region[3]} pixels at {region[0]}, {region[1]}" if region else "the whole picture"


def _differences(before: CameraValues, after: CameraValues) -> list[str]:
    """Return a sentence for each value that changes."""

    def in_words(values: CameraValues) -> dict[str, str]:
        words = {"Turning": f"{values.search_arc:g}° in view" if values.search_arc else "none"}
        for view, setup in values.views.items():
            of = f" of {view}" * (len(values.views) > 1)
            words[f"Exposure{of}"] = (
                f"{setup.exposure_us:,.8g} µs" if setup.exposure_us else "the camera's own"
            )
            words[f"Gain{of}"] = "the camera's own" if setup.gain is None else f"{setup.gain:g}"
            words[f"Region{of}"] = _region_words(setup.region)
        return words

    old = in_words(before)
    return [
        f"{name}: {new} instead of {old[name]}." for name, new in in_words(after).items() if new != old[name]
    ]
