"""The panels that add to a measuring task: drawing a landmark, a proposal, and a new check."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
from nicegui import ui

from partsight.result import Box
from partsight.screen.measuring.canvas import MeasureCanvas
from partsight.screen.pictures import XY
from partsight.screen.widgets import button, card, group, text
from partsight.tasks.base import Frame
from partsight.tasks.measure.editing import Editor, fitting_quantities
from partsight.tasks.measure.sketches import Stroke, from_stroke, outermost_in


class Tool(NamedTuple):
    """The words for drawing one shape of landmark."""

    name: str
    icon: str
    hint: str
    advice: str


TOOLS = {
    "circle": Tool(
        "Circle",
        "radio_button_unchecked",
        "Drag across a hole or a boss, from rim to rim",
        "The circle settles on the nearest round edge.",
    ),
    "line": Tool(
        "Edge line",
        "horizontal_rule",
        "Drag along a straight edge",
        "The line settles on the nearest edge. For the angle of a corner, draw both lines away from it.",
    ),
    "caliper": Tool(
        "Caliper",
        "height",
        "Drag squarely across two edges, from outside to outside",
        "It measures between the first clear edge from each end.",
    ),
    "outline": Tool(
        "Outline",
        "pentagon",
        "Drag a box around the part",
        "An outline has a length, a width, an area and a colour. It needs a plain background.",
    ),
    "outermost": Tool(
        "Outermost",
        "last_page",
        "Drag a box around one end of the part",
        "It finds the point of that end that lies farthest out. Leave some background in the box.",
    ),
    "box": Tool(
        "Colour",
        "palette",
        "Drag a box on the area whose colour counts",
        "Keep it clear of edges and glints. Its mean colour is compared with that of the good examples.",
    ),
}
QUANTITY_NAMES = {"x": "Position across", "y": "Position down"}  # the others are called as they are
_PROPOSED = {"circles": "Circles", "length": "Length", "width": "Width", "area": "Area", "colour": "Colour"}


def draw_landmark(shape: str, replaces: str, canvas: MeasureCanvas) -> None:
    """Fill the panel for drawing a landmark, which may take the place of an old one."""

    async def take_stroke(start: XY, end: XY) -> None:
        def sketch(editor: Editor, frame: Frame) -> None:
            editor.add_drawn(frame, from_stroke(shape, frame, start, end), replaces)  # type: ignore[arg-type]

        await canvas.draw(sketch, np.mean([start, end], axis=0).tolist())

    async def take_box(box: Box | None) -> None:
        def sketch(editor: Editor, frame: Frame) -> None:
            if shape == "outline" or not box:
                editor.add_outline(frame, box, replaces)
            else:
                editor.add_drawn(
                    frame, {"box": box} if shape == "box" else outermost_in(frame, box), replaces
                )

        await canvas.draw(sketch, _middle(box))

    tool = TOOLS[shape]
    with card(f"Draw {replaces} again" if replaces else tool.name):
        text(f"{tool.hint}.")
        text(tool.advice, "quiet")
        _last_rows(canvas, partial(take_box, None) if shape == "outline" else None)
    canvas.on_line, canvas.on_box = take_stroke, take_box
    drag = "circle" if shape == "circle" else "line" if shape in get_args(Stroke) else "box"
    canvas.picture.allow_drawing(tool.hint, drag)  # type: ignore[arg-type]


def propose_checks(canvas: MeasureCanvas) -> None:
    """Fill the panel that lets the task find its own checks."""

    async def take(box: Box | None) -> None:
        wanted = [key for key, tick in ticks.items() if tick.value]
        await canvas.draw(lambda editor, frame: editor.add_proposed(frame, box, wanted), _middle(box))

    with card("Propose checks"):
        text("It adds a check for each of these that it finds, on the whole part or in a box that you drag.")
        with group("chips"):
            ticks = {
                key: ui.checkbox(words, value=key not in ("area", "colour"))
                for key, words in _PROPOSED.items()
            }
        _last_rows(canvas, partial(take, None))
    canvas.on_box = take
    canvas.picture.allow_drawing("Drag a box, or use the whole part")


def pick_check(canvas: MeasureCanvas) -> None:
    """Fill the panel in which landmarks are picked, and then what to measure of them."""
    assert canvas.reading
    settings, picked = canvas.reading.task.settings, list[str]()
    names = [*settings.landmarks, *settings.leaders]

    def pick(name: str | None) -> None:
        if name in picked:
            picked.remove(name)
        elif name:
            picked.append(name)
        with chips.clear():
            for own in names:
                chip = button(own, partial(pick, own), look="small chosen" if own in picked else "small")
                if own in picked and len(picked) > 1:
                    with chip:
                        ui.badge(str(picked.index(own) + 1), color="dark").props("floating aria-hidden=true")
        with offers.clear():
            for quantity in (fitting := fitting_quantities(settings, picked)):
                button(quantity_name(quantity), partial(add, quantity), look="primary")
            if picked and not fitting:
                text("No check fits these landmarks together.", "quiet")
        canvas.show_marks()

    async def add(quantity: str) -> None:
        await canvas.edit(lambda editor: editor.add_check(quantity, picked))

    with card("New check"):
        text(
            "Pick one landmark for its size, two for a distance or an angle, "
            "or three for the angle at the second."
        )
        chips, offers = group("chips"), group("chips offers")
        button("Cancel", canvas.close_panel)
    canvas.marks = lambda reading: reading.landmark_marks(names, picked)
    canvas.on_tap = lambda x, y: pick(canvas.reading.nearest_landmark(x, y) if canvas.reading else None)
    canvas.picture.allow_drawing("Tap the landmarks")
    pick(None)


def quantity_name(quantity: str) -> str:
    return QUANTITY_NAMES.get(quantity, quantity.title())


def _last_rows(canvas: MeasureCanvas, on_whole: Callable[[], object] | None) -> None:
    if not (canvas.reading and canvas.reading.task.examples):
        text("This image has to show a good part, as it becomes the task's first example.", "quiet")
    with group("spread even"):
        button("Cancel", canvas.close_panel)
        if on_whole:
            button("Use the whole part", on_whole, look="primary")


def _middle(box: Box | None) -> XY | None:
    return (box[0] + box[2] / 2, box[1] + box[3] / 2) if box else None
