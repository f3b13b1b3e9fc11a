"""The few pieces that all pages are made of. Text given to them stays text."""

from collections.abc import Callable
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from nicegui import ui

from partsight.result import Verdict
from partsight.station.history.text import storable

WORDS: dict[str, str] = {"pass": "PASS", "fail": "REJECT", "review": "UNSURE", "error": "ERROR"}
SHAPES: dict[str, str] = {"pass": "check_circle", "fail": "dangerous", "review": "help", "error": "warning"}


def group(classes: str = "") -> ui.element:
    return ui.element().classes(classes)


def set_class(element: ui.element, name: str, wanted: bool) -> None:
    if wanted != (name in element.classes):
        element.classes(toggle=name)


def text(words: str, classes: str = "") -> ui.label:
    return ui.label(storable(words)).classes(classes)


def card(title: str = "", classes: str = "") -> ui.element:
    with group(f"card {classes}") as element:
        if title:
            text(title, "title")
    return element


def button(
    words: str, on_click: Callable[[], Any] | None = None, icon: str | None = None, look: str = ""
) -> ui.button:
    made = ui.button(words, on_click=on_click, icon=icon, color=None)
    return made.classes(look).props("no-caps unelevated :ripple=false")


def link_button(words: str, address: str, icon: str | None = None, look: str = "") -> ui.button:
    made = button(words, None, icon, look)
    made.props["href"] = address
    return made


def link(address: str, classes: str = "") -> ui.element:
    element = ui.element("a").classes(classes)
    element.props["href"] = address
    return element


def address_of(path: str, **query: object) -> str:
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}".rstrip("?")


def field(label: str, value: str = "") -> ui.input:
    return ui.input(label, value=value).props("outlined")


def choice(label: str, options: Any, value: Any, on_change: Callable[[], Any] | None = None) -> ui.select:
    return ui.select(options, label=label, value=value, on_change=on_change).props("outlined")


def badge(verdict: Verdict) -> None:
    with group(f"badge {verdict}"):
        ui.icon(SHAPES[verdict])
        text(WORDS[verdict])


def figure(value: str, meaning: str) -> ui.label:
    with group("figure"):
        number = text(value, "value")
        text(meaning, "quiet")
    return number


def note(words: str, tone: str) -> None:
    with group(f"note {tone}"):
        ui.icon({"pass": "check_circle", "review": "error_outline", "fail": "block"}.get(tone, "info"))
        text(words)


def nothing_here(icon: str, title: str, advice: str) -> ui.element:
    with group("nothing") as element:
        ui.icon(icon)
        text(title, "headline")
        text(advice, "quiet")
    return element


def no_job() -> None:
    with nothing_here(
        "precision_manufacturing", "No job is on the line", "Show the station a few good parts."
    ):
        link_button("Set up a product", "/new", "add", "primary")


def when(time: float | str) -> str:
    """In the station's own time zone."""
    moment = (
        datetime.fromisoformat(time).astimezone() if isinstance(time, str) else datetime.fromtimestamp(time)
    )
    return moment.strftime("%H:%M:%S" if moment.date() == datetime.now().date() else "%Y-%m-%d %H:%M")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
