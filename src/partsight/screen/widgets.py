"""The few pieces that all pages are made of. Text given to them stays text."""

from collections.abc import Callable, Container, Iterable
from datetime import date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from nicegui import ui

from partsight.result import Verdict
from partsight.station.accounts.access import Person
from partsight.station.history.text import storable

WORDS: dict[str, str] = {"pass": "PASS", "fail": "REJECT", "review": "UNSURE", "error": "ERROR"}
SHAPES: dict[str, str] = {"pass": "check_circle", "fail": "dangerous", "review": "help", "error": "warning"}


def group(classes: str = "") -> ui.element:
    """Return a container with these CSS classes."""
    return ui.element().classes(classes)


def set_class(element: ui.element, name: str, wanted: bool) -> None:
    """Add a CSS class or remove it, sending nothing to the browser if it is so already."""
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
    """Return a button. `look` holds CSS classes such as `primary`, `good` and `bad`."""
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
    """Return a page's address, leaving out the parameters that are empty."""
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}".rstrip("?")


def field(label: str, value: str = "") -> ui.input:
    return ui.input(label, value=value).props("outlined")


def choice(label: str, options: Any, value: Any, on_change: Callable[[], Any] | None = None) -> ui.select:
    return ui.select(options, label=label, value=value, on_change=on_change).props("outlined")


def toggle(words: str, options: list[str], value: str, on_change: Callable[[str], Any]) -> None:
    """Add a row of alternatives, unless there is nothing to choose from."""
    if len(options) > 1:
        with group("spread quiet"):
            text(words, "legend")
            ui.toggle(options, value=value, on_change=lambda event: on_change(event.value)).props(
                "no-caps unelevated"
            )


def ticks(title: str, options: Iterable[tuple[str, Any]], chosen: Container[Any]) -> Callable[[], list[Any]]:
    """Add a checkbox for each option's words and value. Return the function that gives the ticked values."""
    text(title, "title")
    with group("chips"):
        boxes = [(value, ui.checkbox(words, value=value in chosen)) for words, value in options]
    return lambda: [value for value, box in boxes if box.value]


def ask_first(dialog: ui.dialog, question: str, details: str, yes: str, on_yes: Callable[[], Any]) -> None:
    """Open a dialog that has to be confirmed before something is done."""
    with dialog.clear(), group("card sheet"):
        text(question, "headline")
        text(details)
        with group("spread even"):
            button("Cancel", dialog.close)
            button(yes, on_yes, look="primary")
    dialog.open()


def badge(verdict: Verdict) -> None:
    with group(f"badge {verdict}"):
        ui.icon(SHAPES[verdict])
        text(WORDS[verdict])


def figure(value: str, meaning: str) -> ui.label:
    """Add a large number with its meaning below it, and return the number's label."""
    with group("figure"):
        number = text(value, "value")
        text(meaning, "quiet")
    return number


def note(words: str, tone: str) -> None:
    """Add a sentence with an icon. `tone` is a verdict or `info`."""
    with group(f"note {tone}"):
        ui.icon({"pass": "check_circle", "review": "error_outline", "fail": "block"}.get(tone, "info"))
        text(words)


def nothing_here(icon: str, title: str, advice: str) -> ui.element:
    """Fill the page with the reason why it has nothing to show."""
    with group("nothing") as element:
        ui.icon(icon)
        text(title, "headline")
        text(advice, "quiet")
    return element


def no_job(person: Person) -> None:
    """Fill the page with the way to a first job."""
    advice = "Choose a job at the top, or ask an engineer to set one up."
    if person.is_engineer:
        advice = "Choose a job at the top, or show the station a few good parts."
    with nothing_here("precision_manufacturing", "No job is on the line", advice):
        if person.is_engineer:
            link_button("Set up a product", "/new", "add", "primary")


def when(stamp: float | str) -> str:
    """Return seconds since 1970, or ISO 8601 text, as a short time in the station's own time zone."""
    is_text = isinstance(stamp, str)
    moment = (
        datetime.fromisoformat(str(stamp)).astimezone() if is_text else datetime.fromtimestamp(float(stamp))
    )
    return moment.strftime("%H:%M:%S" if moment.date() == date.today() else "%Y-%m-%d %H:%M")


def midnight(days_ago: int = 0) -> float:
    """Return when a day began in the station's own time zone, in seconds since 1970."""
    return datetime.combine(date.today() - timedelta(days_ago), time()).timestamp()


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as `2 parts`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
