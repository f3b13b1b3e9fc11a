"""The tasks of a draft on the Setup page: adding one with a tool, and changing it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from nicegui import ui

from partsight.jobs.teaching.drawing import (
    Tool,
    add_ignored_area,
    add_task,
    first_task,
    new_task,
    set_area,
)
from partsight.result import Box
from partsight.screen.setup.canvas import Drawing, SetupCanvas, ShownImage
from partsight.screen.setup.labelling import start_counting
from partsight.screen.setup.task_settings import SettingsSheet
from partsight.screen.widgets import address_of, button, card, field, group, link_button, text


class _Words(NamedTuple):
    icon: str
    purpose: str
    hint: str = ""


_TOOLS: dict[Tool, _Words] = {
    "locate": _Words(
        "my_location",
        "Finds a part that moves, or each part in a tray. Add it first.",
        "Drag a box around one part, or a feature that fixes its place",
    ),
    "surface": _Words(
        "texture",
        "Stops whatever differs from good parts.",
        "Drag a box around the area to check for defects",
    ),
    "classify": _Words(
        "category",
        "Tells types apart, or whether something is present at one place.",
        "Drag a box around what differs, and leave some room",
    ),
    "count": _Words("scatter_plot", "Counts like things, wherever they lie."),
    "code": _Words(
        "qr_code_2", "Reads a barcode or a matrix code.", "Drag a box around where the code may lie"
    ),
    "measure": _Words("straighten", "Checks lengths, holes, angles and colours."),
}


class TaskList:
    """A button for each task, in the current container."""

    def __init__(self, canvas: SetupCanvas) -> None:
        self._canvas, self._chips = canvas, group("chips task-list")

    def show(self) -> None:
        """Follow a change of the draft."""
        with self._chips.clear():
            for name, step in self._canvas.snapshot.tasks.items():
                if step.settings.measures:
                    link_button(
                        name, self._measure_page(name, step.settings.view_name), "straighten", "small"
                    )
                else:
                    button(name, partial(self._open, name), "settings", "small")

    def offer_tools(self) -> None:
        """Open the list of tools."""
        canvas, view = self._canvas, self._canvas.pending.view
        is_located = first_task(canvas.snapshot.contents, "gives_pose", view)
        with canvas.dialog.clear(), group("card sheet tool-list"):
            text("Add a task" + f" to the view {view}" * (len(canvas.pending.views) > 1), "headline")
            for tool, (icon, purpose, _) in _TOOLS.items():
                with group("spread"):
                    if tool == "measure":
                        link_button("Measure", self._measure_page("", view), icon)
                    else:
                        drawing = Drawing(partial(self._start, tool), view, on_master=tool != "count")
                        choose = button(tool.title(), partial(canvas.begin, drawing), icon)
                        if tool == "locate" and is_located:
                            choose.enabled, purpose = False, "The part is located already."
                    text(purpose, "grow quiet")
            button("Close", canvas.dialog.close)
        canvas.dialog.open()

    def _measure_page(self, task: str, view: str) -> str:
        return address_of("/measure", job=self._canvas.job, task=task, view=view)

    def _start(self, tool: Tool, image: ShownImage) -> None:
        async def add(box: Box | None, **settings: Any) -> None:
            wanted = name.value or ""
            if await canvas.apply(
                lambda job, by: add_task(job, tool, image.data, box, by, image.view, wanted, **settings)
            ):
                self._open_newest(tool)

        canvas = self._canvas
        with card(f"Add a task: {tool.title()}"):
            name = field("Name of the task", new_task(canvas.snapshot.contents, tool, image.view)["task"])
            if tool != "count":
                on_box = partial(self._ask_how_many, add) if tool == "locate" else add
                self._ask_for_box(_TOOLS[tool].hint, on_box, partial(on_box, None))
        if tool == "count":
            start_counting(canvas, image, lambda: name.value or "", partial(self._open_newest, tool))

    def _ask_for_box(
        self, hint: str, on_box: Callable[[Box], object], on_whole: Callable[[], object] | None
    ) -> None:
        self._canvas.on_box = on_box
        self._canvas.picture.allow_drawing(hint)
        text(f"{hint}.")
        with group("spread even"):
            button("Cancel", self._canvas.cancel)
            if on_whole:
                button("Use the whole part", on_whole)

    def _ask_how_many(self, add: Callable[..., Awaitable[None]], box: Box | None) -> None:
        async def add_tray() -> None:
            if (number.value or 0) < 2:
                self._canvas.session.say("Type how many parts a full tray holds.", "warning")
            else:
                await add(box, count=int(number.value))

        dialog = self._canvas.dialog
        with dialog.clear(), group("card sheet"):
            text("How many parts does an image show?", "headline")
            button("One part", partial(add, box), look="primary")
            with group("spread even"):
                number = ui.number("Parts in a full tray", precision=0).props("outlined")
                number.on("keydown.enter", add_tray, [])
                button("A tray", add_tray)
            text("This image has to show a full tray. An empty place is then stopped and named.", "quiet")
            with group("spread even"):
                button("Cancel", dialog.close)
                button("The number varies", partial(add, box, count="any"))
        dialog.open()

    def _open_newest(self, tool: Tool) -> None:
        """These tasks would judge nothing, or pass any text, until their settings are filled in."""
        if tool in ("count", "code"):
            self._open(list(self._canvas.snapshot.tasks)[-1])

    def _open(self, name: str) -> None:
        canvas, step = self._canvas, self._canvas.snapshot.tasks[name]

        def drawing(start: Callable[[str, ShownImage], None]) -> Callable[[], Awaitable[None]]:
            return partial(canvas.begin, Drawing(partial(start, name), step.settings.view_name, True))

        actions = {"Draw its area again": drawing(self._start_area)} if step.settings.is_cropped else {}
        if hasattr(step.settings, "ignore"):
            actions["Ignore an area"] = drawing(self._start_ignoring)
        SettingsSheet(canvas.dialog, canvas.snapshot.tasks, name, actions, canvas.apply)

    def _start_area(self, task: str, image: ShownImage) -> None:
        async def take(box: Box | None) -> None:
            await self._canvas.apply(lambda job, by: set_area(job, task, image.data, box, by))

        with card(f"The area of {task}"):
            self._ask_for_box("Drag a box around the area to judge", take, partial(take, None))

    def _start_ignoring(self, task: str, image: ShownImage) -> None:
        async def take(box: Box) -> None:
            await self._canvas.apply(lambda job, by: add_ignored_area(job, task, image.data, box, by))

        with card(f"An area for {task} to ignore"):
            self._ask_for_box("Drag a box around an area that may look any way", take, None)
