"""Drawing boxes on a picture: defects with a name each, or every thing of a count."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from nicegui import ui

from partsight.jobs.items import Annotation
from partsight.jobs.snapshot import Contents
from partsight.result import Box
from partsight.screen.pictures import Mark, Picture, Shown, box_mark
from partsight.screen.session import PageSession
from partsight.screen.widgets import button, card, count, field, group, text
from partsight.tasks.labels import is_good

MOST_NAMES = 9  # one for each digit key
OnTeach = Callable[[str, list[Annotation]], Awaitable[object]]  # given the image's label and its regions


def known_labels(contents: Contents, task: str) -> list[str]:
    """Return the labels and region names that a task was taught, the newest first."""
    examples = reversed(contents.examples_of(task))
    return list(dict.fromkeys(name for example in examples for name in example.names))


class NamePicker:
    """Known names to tap, above a field for any other. Of many names, typing narrows those that show."""

    def __init__(
        self, words: str, known: Sequence[str], on_name: Callable[[str], object], value: str = ""
    ) -> None:
        self._known, self._on_name, self._first = known, on_name, value
        self._chips = group("chips names")
        with group("spread") as self.row:
            self.field = field(words, value).classes("grow").on("keydown.enter", self.submit, [])
        if len(known) > MOST_NAMES:
            self.field.on_value_change(self._show_chips)
        self._show_chips()

    @property
    def typed(self) -> str:
        return (self.field.value or "").strip()

    def submit(self) -> object:
        """Hand on what has been typed."""
        return self._on_name(self.typed)

    def _show_chips(self) -> None:
        typed = "" if self.typed == self._first else self.typed.casefold()
        matching = [name for name in self._known if typed in name.casefold()]
        with self._chips.clear():
            for name in matching[:MOST_NAMES]:
                button(name, partial(self._on_name, name))


class RegionEditor:
    """Boxes on a picture, whose owner passes its drags to `add` and its taps to `remove_at`."""

    def __init__(
        self, picture: Picture, image: Shown | None, regions: Sequence[Annotation], hint: str
    ) -> None:
        self._picture, self._image, self.regions = picture, image, list(regions)
        picture.allow_drawing(hint)

    def add(self, box: Box) -> None:
        self.regions.append(Annotation(box=box))
        self._show()

    def remove_at(self, x: int, y: int) -> None:
        """Remove the smallest box that holds a point."""
        under = [region for region in self.regions if _overlap(_box_of(region), (x, y, 1, 1))]
        if under:
            self.regions.remove(min(under, key=lambda region: _box_of(region)[2] * _box_of(region)[3]))
            self._show()

    def _show(self) -> None:
        marks = [self._mark(number, region) for number, region in enumerate(self.regions, 1)]
        self._picture.show(self._image, marks)

    def _mark(self, number: int, region: Annotation) -> Mark:
        return box_mark(_box_of(region), str(number), "guide")


class CountEditor(RegionEditor):
    """Asks for a box around every `thing`, starting from `boxes`, in a card in the current container."""

    def __init__(
        self,
        picture: Picture,
        image: Shown | None,
        thing: str,
        boxes: Sequence[Box],
        on_teach: OnTeach,
        on_cancel: Callable[[], object],
    ) -> None:
        hint = f"Drag a box around each{' that was missed' * bool(boxes)}. Tap a wrong box to remove it."
        super().__init__(picture, image, [Annotation(box=box) for box in boxes], hint)
        with card(f"Box every {thing}"), group("spread even"):
            button("Cancel", on_cancel)
            self._teach = button(
                "", lambda: on_teach(thing if self.regions else "none", list(self.regions)), look="primary"
            )
        self._show()

    def _show(self) -> None:
        super()._show()
        self._teach.text = f"Teach a count of {len(self.regions)}"


class DefectEditor(RegionEditor):
    """Asks for the box and the name of each defect. Its card goes into the current container.

    One box is taught as soon as it has a name. Once there are several, the Teach button ends the work.
    """

    def __init__(
        self,
        session: PageSession,
        picture: Picture,
        image: Shown | None,
        known: Sequence[str],
        on_teach: OnTeach,
        on_cancel: Callable[[], object],
        digit_keys: bool = False,
    ) -> None:
        """With `digit_keys`, a digit stands for the known name at that place."""
        super().__init__(picture, image, [], "Drag a box around the defect. Tap a wrong box to remove it.")
        self._session, self._on_teach = session, on_teach
        known = [name for name in known if not is_good(name)]
        self._by_digit = by_digit(known) if digit_keys else {}
        with card():
            self._title = text("", "title")
            self._names = NamePicker("Name of the defect", known, self.name)
            self._names.field.props("autofocus").on("keydown.escape", on_cancel, [])
            with self._names.row:
                self._teach = button("Teach", self._finish, look="primary")
            with group("spread even"):
                button("Cancel", on_cancel)
                self._several = ui.checkbox("Several defects", on_change=self._show)
        self._show()

    def add(self, box: Box) -> None:
        """Add a box. If it lies over one that has no name yet, it is a second try at that one."""
        self.regions = [old for old in self.regions if old.label or not _overlap(_box_of(old), box)]
        super().add(box)
        self._several.value = self._has_several
        self._names.field.run_method("focus")  # the drag has taken it, and the next keys are the name

    async def name(self, label: str) -> None:
        """Name the first box that has no name, or else the newest. An empty name means Teach."""
        if not (label and self._has_several):
            await self._finish(label)
        elif not self.regions:
            self._session.say("Drag a box around a defect first.", "warning")
        else:
            self._take_name(label)

    async def _finish(self, label: str = "") -> None:
        label = label or self._names.typed
        if label and not self._take_name(label):
            return
        if not self.regions and label:
            await self._on_teach(self._by_digit.get(label, label), [])
        elif not self.regions or self._unnamed is not None:
            self._session.say("Tap a name, or type one.", "warning")
        else:
            await self._on_teach(self.regions[0].label or "", list(self.regions))

    def _take_name(self, label: str) -> bool:
        if is_good(label := self._by_digit.get(label, label)):
            self._session.say(f"A defect cannot be called “{label}”.", "warning")
            return False
        if self.regions:
            index = -1 if self._unnamed is None else self._unnamed
            self.regions[index] = replace(self.regions[index], label=label)
            self._names.field.value = ""
            self._show()
        return True

    @property
    def _unnamed(self) -> int | None:
        return next((index for index, region in enumerate(self.regions) if not region.label), None)

    @property
    def _has_several(self) -> bool:
        return bool(self._several.value) or len(self.regions) > 1

    def _show(self) -> None:
        super()._show()
        if not self._has_several:
            self._title.text = "Drag a box around it, then name it"
        elif self._unnamed is None:
            self._title.text = "Drag a box around the next defect"
        else:
            self._title.text = f"Name defect {self._unnamed + 1}"
        self._teach.text = f"Teach {count(len(self.regions), 'defect')}" if self._has_several else "Teach"

    def _mark(self, number: int, region: Annotation) -> Mark:
        words = region.label or (f"defect {number}" if self._has_several else "defect")
        return box_mark(
            _box_of(region), words, "review" if self._has_several and not region.label else "fail"
        )


def by_digit(known: Sequence[str]) -> dict[str, str]:
    """Return the name that each digit key stands for. A digit that is itself a name stands for that."""
    names = enumerate(known[:MOST_NAMES], 1)
    return {str(digit): str(digit) if str(digit) in known else name for digit, name in names}


def _box_of(region: Annotation) -> Box:
    assert region.box
    return region.box


def _overlap(one: Box, other: Box) -> bool:
    return all(-other[axis + 2] < other[axis] - one[axis] < one[axis + 2] for axis in (0, 1))
