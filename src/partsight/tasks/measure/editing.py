"""Changing a task's landmarks and checks one at a time, with errors that name no key."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np
from pydantic import ValidationError

from partsight.errors import JobError
from partsight.result import Box
from partsight.sense.resampling import corners
from partsight.tasks.base import Frame
from partsight.tasks.labels import clean_name, is_good
from partsight.tasks.measure.proposals import Tables, propose, taught_box, with_room
from partsight.tasks.measure.settings import QUANTITIES, Check, MeasureSettings
from partsight.tasks.measure.sketches import Table, moved

_SHAPE_NAMES = {"box": "patch", "outermost": "tip"}
_KEY_WORDS = {
    "minus": "The tolerance below",
    "plus": "The tolerance above",
    "lab": "Each L*a*b* value",
    "outermost": "The direction",
}


class Editor:
    """A task's tables while they are being changed. `keys` gives the outcome."""

    def __init__(self, settings: MeasureSettings) -> None:
        self._settings = settings
        self._before, self._tables = _tables_of(settings), _tables_of(settings)

    def add_proposed(self, frame: Frame, box: Box | None, wanted: Sequence[str]) -> None:
        """Add the `wanted` checks of the part in a located frame, or of what a box holds."""
        landmarks, checks = self._proposal(frame, box, wanted)
        names = {name: self._add("landmarks", name, table) for name, table in landmarks.items()}
        for name, table in checks.items():
            check = Check.model_validate(table)
            self.add_check(check.quantity, [names[landmark] for landmark in check.landmarks], name)

    def add_outline(self, frame: Frame, box: Box | None, replaces: str = "") -> None:
        """Add the outline of the part in a located frame, or of what a box holds."""
        self._place(self._proposal(frame, box, ["area"])[0]["outline"], "outline", replaces)

    def add_drawn(self, frame: Frame, table: Table, replaces: str = "") -> None:
        """Add a landmark that is given in a located frame's pixels. A caliper or a patch gets its check."""
        follows, shape = self._settings.follows, next(iter(table))
        table = moved(table, np.linalg.inv(frame.placed[follows]) if follows else np.eye(3))
        name = self._place(table, f"{_SHAPE_NAMES.get(shape, shape)}1", replaces)
        if not replaces and shape in ("caliper", "box"):
            self.add_check("width" if shape == "caliper" else "colour", [name])

    def add_check(self, quantity: str, landmarks: Sequence[str], name: str = "") -> None:
        """Add a check of these landmarks, unless there is such a one."""
        for landmark in set(landmarks).difference(self._settings.leaders):
            self._existing("landmarks", landmark)
        self._add("checks", name or quantity, _check_table(quantity, landmarks))

    def change_check(self, name: str, new_name: str, values: Table) -> None:
        """Rename a check and set its keys. None removes a key."""
        if is_good(clean_name(new_name, "name")):
            raise JobError("A part is labelled with the name of the check that stops it, so choose another.")
        new_name = self._change("checks", name, new_name, values)
        self._tables["bins"] = _renamed(self._tables["bins"], name, new_name)

    def change_landmark(self, name: str, new_name: str, values: Table) -> None:
        """Rename a landmark, also in its checks, and set its keys. None removes a key."""
        new_name = self._change("landmarks", name, new_name, values)
        for table in self._tables["checks"].values():
            check = Check.model_validate(table)
            table |= _check_table(
                check.quantity, [new_name if own == name else own for own in check.landmarks]
            )

    def remove_check(self, name: str) -> None:
        self._existing("checks", name)
        del self._tables["checks"][name]
        self._tables["bins"].pop(name, None)

    def remove_landmark(self, name: str) -> None:
        """Remove a landmark, and the checks that need it."""
        self._existing("landmarks", name)
        del self._tables["landmarks"][name]
        for check in self._settings.checks_of(name):
            self.remove_check(check)

    def move_all(self, matrix: np.ndarray) -> None:
        """Write all the landmarks in other coordinates, to which the 3×3 matrix leads."""
        landmarks = self._tables["landmarks"]
        self._tables["landmarks"] = {name: moved(table, matrix) for name, table in landmarks.items()}

    def confine_outlines(self, part: Box) -> None:
        """Let the landmarks that search the whole image look only around the box of a part."""
        for name, landmark in self._settings.landmarks.items():
            if not landmark.centre:
                self._tables["landmarks"][name]["box"] = taught_box(
                    with_room(corners(part)), np.eye(3), False
                )

    def keys(self) -> dict[str, Any]:
        """Return the arguments of `Job.configure` that make the changes."""
        try:
            MeasureSettings.model_validate(self._tables)
        except ValidationError as errors:
            error = errors.errors()[0]
            key = str(error["loc"][2]) if len(error["loc"]) > 2 else "value"
            problem = error["msg"].removeprefix("Value error, ")
            problem = problem.replace("Input", _KEY_WORDS.get(key, f"The {key}"))
            raise JobError(f"{problem[:1].upper()}{problem[1:]}.") from None
        return {
            key: value
            for group, new in self._tables.items()
            for key, value in _differences(group, self._before[group], new).items()
        }

    def _proposal(self, frame: Frame, box: Box | None, wanted: Sequence[str]) -> tuple[Tables, Tables]:
        if not wanted:
            raise JobError("Tick what it should measure.")
        settings = self._settings.model_copy(update={"propose": tuple(wanted)})
        landmarks, checks, problem = propose(settings, frame, box)
        if not checks:
            raise JobError(
                f"Nothing to measure was found: {problem or 'there is no clear circle'}. "
                "Drag a box around one part with some background, or draw a caliper."
            )
        return landmarks, checks

    def _place(self, table: Table, name: str, replaces: str) -> str:
        if not replaces:
            return self._add("landmarks", name, table)
        return self._change("landmarks", replaces, replaces, {"box": None} | table)

    def _add(self, group: str, name: str, table: Table) -> str:
        """Return the name of the table that says the same already, or else add it under a free name."""
        tables = self._tables[group]
        for own, other in tables.items():
            if table.items() <= other.items() and table.get("box") == other.get("box"):
                return own
        stem = name.rstrip("0123456789")
        names = chain([name], (f"{stem}{number}" for number in count(2)))
        tables[name := next(name for name in names if name not in self._taken(group))] = table
        return name

    def _change(self, group: str, name: str, new_name: str, values: Table) -> str:
        table = self._existing(group, name) | values
        if (new_name := clean_name(new_name, "name")) != name and new_name in self._taken(group):
            raise JobError(f"The name {new_name} is in use already. Choose another.")
        self._tables[group][name] = {key: value for key, value in table.items() if value is not None}
        self._tables[group] = _renamed(self._tables[group], name, new_name)
        return new_name

    def _taken(self, group: str) -> Collection[str]:
        """A locate task's name serves as a landmark too."""
        return {*self._tables[group], *(self._settings.leaders if group == "landmarks" else ())}

    def _existing(self, group: str, name: str) -> Table:
        if name not in self._tables[group]:
            raise JobError(f"{name} has been removed or renamed on another screen. Load the page again.")
        return self._tables[group][name]


def fitting_quantities(settings: MeasureSettings, landmarks: Sequence[str]) -> list[str]:
    """Return the quantities that can be taken of these landmarks, in this order."""
    fitting, tables = [], _tables_of(settings)
    for quantity in QUANTITIES:
        with suppress(ValidationError):
            MeasureSettings.model_validate(tables | {"checks": {"new": _check_table(quantity, landmarks)}})
            fitting.append(quantity)
    return fitting


def _tables_of(settings: MeasureSettings) -> dict[str, dict[str, Any]]:
    written = settings.model_dump(mode="json", exclude_unset=True)
    return {group: written.get(group, {}) for group in ("landmarks", "checks", "bins")}


def _check_table(quantity: str, landmarks: Sequence[str]) -> Table:
    return {quantity: landmarks[0] if len(landmarks) == 1 else list(landmarks)}


def _renamed(tables: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """The order stays, since it is that of the values which the PLC gets."""
    return {new if name == old else name: table for name, table in tables.items()}


def _differences(group: str, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Return a dotted key for each changed line, which spares the comments on the others, if that can be."""
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    keeps_order = list(new) == [name for name in old | new if name in new]
    if changed and (not old or not keeps_order or any("." in name for name in changed)):
        return {group: new}
    return {f"{group}.{name}": new.get(name) for name in changed}
