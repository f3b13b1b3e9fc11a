"""The panels in which one check or one landmark is set."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from nicegui import ui

from partsight.screen.measuring.canvas import MeasureCanvas
from partsight.screen.measuring.readings import spread_text, unit_of
from partsight.screen.measuring.tools import TOOLS, draw_landmark, quantity_name
from partsight.screen.widgets import ask_first, button, card, choice, field, group, text

Reader = Callable[[], dict[str, Any]]  # returns the keys as a form has them now

_POLARITIES = {
    "circle": ("Dark inside, as a hole is", "Bright inside"),
    "line": ("Brighter to the right of the arrow", "Brighter to the left of the arrow"),
    "caliper": ("Bright between the edges", "Dark between the edges"),
}
_ALIGNMENTS = {"rectangle": "Along the smallest rectangle", "axis": "Along the long axis, as for a screw"}


def number(label: str, value: float | None = None, unit: str = "") -> ui.number:
    return ui.number(label, value=value, suffix=unit).props("outlined step=any")


def check_form(name: str, canvas: MeasureCanvas) -> None:
    """Fill the panel with a check's name, nominal value and tolerance."""
    assert canvas.reading
    task, unit = canvas.reading.task, unit_of(canvas.reading.measurement(name))
    check = task.settings.checks[name]
    shared = getattr(task.settings, check.tolerance_key)
    with card(f"{quantity_name(check.quantity)} of {', '.join(check.landmarks)}") as form:
        text(spread_text(task, name), "quiet")
        new_name = field("Name", name)
        read = (_colour_fields if check.colour else _size_fields)(canvas, name, unit)
        if shared is not None:
            text(f"If the tolerance is blank, that of the task counts: {shared:g} {unit}.", "quiet")
        _buttons(
            canvas,
            form,
            lambda: {"new_name": new_name.value or ""} | read(),
            lambda new_name, **values: canvas.edit(
                lambda editor: editor.change_check(name, new_name, values)
            ),
            lambda: canvas.edit(lambda editor: editor.remove_check(name)),
        )
    canvas.marks = lambda reading: reading.check_marks(name)


def _size_fields(canvas: MeasureCanvas, name: str, unit: str) -> Reader:
    assert canvas.reading
    task = canvas.reading.task
    check, median = task.settings.checks[name], task.taught_value(name)
    nominal = number("Nominal value", check.nominal, unit)
    if median is not None:
        text(f"If it is blank, the middle value of the good examples counts: {median:z.3f}.", "quiet")
    both = number("Tolerance ±", check.tolerance, unit)
    with group("spread even") as pair:
        minus = number("Minus", check.tolerance if check.minus is None else check.minus, unit)
        plus = number("Plus", check.tolerance if check.plus is None else check.plus, unit)

    def swap() -> None:
        both.visible, pair.visible = not differ.value, bool(differ.value)

    differ = ui.checkbox(
        "Minus and plus differ", value=(check.minus, check.plus) != (None, None), on_change=swap
    )
    swap()
    # A drawing writes the lower deviation with its sign, such as -0.05.
    return lambda: {
        "nominal": nominal.value,
        "tolerance": None if differ.value else both.value,
        "minus": abs(minus.value) if differ.value and minus.value is not None else None,
        "plus": plus.value if differ.value else None,
    }


def _colour_fields(canvas: MeasureCanvas, name: str, unit: str) -> Reader:
    assert canvas.reading
    task = canvas.reading.task
    check, colour = task.settings.checks[name], task.reference_colour(name) or (50, 0, 0)
    most = number("Greatest difference", check.tolerance if check.plus is None else check.plus, unit)
    text("A person just sees a difference of 1. Choose more than the good examples have.", "quiet")
    fixed = ui.checkbox("Compare with a given colour", value=bool(check.lab))
    with group("spread even") as row:
        lab = [
            number(label, round(value, 2)) for label, value in zip(("L*", "a*", "b*"), colour, strict=True)
        ]
    row.visible = bool(check.lab)
    fixed.on_value_change(lambda event: row.set_visibility(bool(event.value)))
    return lambda: {
        "tolerance": most.value,
        "plus": None,
        "lab": [part.value for part in lab] if fixed.value else None,
    }


def landmark_form(name: str, canvas: MeasureCanvas) -> None:
    """Fill the panel with a landmark's name, and the way in which it is searched for."""
    assert canvas.reading
    settings = canvas.reading.task.settings
    landmark, fields = settings.landmarks[name], dict[str, ui.select | ui.number]()

    def read() -> dict[str, Any]:
        values = {key: None if entry.value == "" else entry.value for key, entry in fields.items()}
        if landmark.outermost is not None:
            values["outermost"] = values["outermost"] or 0
        return {"new_name": new_name.value or ""} | values

    async def remove() -> None:
        await canvas.edit(lambda editor: editor.remove_landmark(name))

    def ask_to_remove() -> None:
        details = f"These checks need it, and are removed too: {', '.join(settings.checks_of(name))}."
        ask_first(canvas.dialog, f"Remove {name}?", details, "Yes, remove it", remove)

    with card(TOOLS[landmark.shape].name) as form:
        new_name = field("Name", name)
        if words := _POLARITIES.get(landmark.shape):
            options = {
                "": "As on the good examples",
                "rising": words[0],
                "falling": words[1],
                "either": "Either",
            }
            is_set = "polarity" in landmark.model_fields_set
            fields["polarity"] = choice("Polarity", options, landmark.polarity if is_set else "")
        if landmark.circle or landmark.line:
            fields["reach"] = number("Reach", landmark.reach, "px")
            text(
                "It is searched for this far to each side, between the amber lines. Blank is automatic.",
                "quiet",
            )
        elif landmark.caliper:
            fields["thickness"] = number("Thickness", landmark.thickness, "px")
        elif landmark.outline:
            fields["outline"] = choice("Length and width", _ALIGNMENTS, landmark.outline)
        elif landmark.outermost is not None:
            fields["outermost"] = number("Direction", landmark.outermost, "°")
            text("0 is right, 90 is up, 180 is left and 270 is down.", "quiet")
        button(
            "Draw it again",
            partial(canvas.open_panel, partial(draw_landmark, landmark.shape, name), True),
            "edit",
        )
        _buttons(
            canvas,
            form,
            read,
            lambda new_name, **values: canvas.edit(
                lambda editor: editor.change_landmark(name, new_name, values)
            ),
            ask_to_remove if settings.checks_of(name) else remove,
        )
    canvas.marks = lambda reading: reading.search_marks(name)


def _buttons(
    canvas: MeasureCanvas,
    form: ui.element,
    read: Reader,
    on_save: Callable[..., Awaitable[None]],
    on_remove: Callable[[], object],
) -> None:
    async def save() -> None:
        await (canvas.close_panel() if read() == saved else on_save(**read()))

    saved = read()
    for entry in form.descendants():
        if isinstance(entry, ui.input | ui.number):
            entry.on("keydown.enter", save, [])
    with group("spread even"):
        button("Remove", on_remove, look="bad")
        button("Cancel", canvas.close_panel)
        button("Save", save, look="primary")
