"""The Limit page: how strict a surface check is, and what another limit would reject and let through."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from fastapi import Request
from nicegui import run, ui

from partsight.jobs.snapshot import Snapshot
from partsight.screen import charts
from partsight.screen.correcting.last_change import LastChange
from partsight.screen.limit_chart import limit_chart
from partsight.screen.parts import windows_around
from partsight.screen.pictures import SMALL, Shown, album, thumbnail
from partsight.screen.session import PageSession, sentence
from partsight.screen.widgets import (
    WORDS,
    address_of,
    ask_first,
    badge,
    button,
    card,
    count,
    group,
    link,
    link_button,
    no_job,
    note,
    nothing_here,
    text,
)
from partsight.station.accounts.access import Person
from partsight.station.faults import StationError
from partsight.station.history.parts import Filter
from partsight.station.jobs.active import ActiveJob, InUse
from partsight.station.jobs.lessons import Taught
from partsight.station.jobs.limits import Groups, Outlook, groups_of, outlook_of
from partsight.station.jobs.trays import centre_of
from partsight.station.release.known_parts import KnownPart
from partsight.tasks.base import Task

_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
_MOST_PAST = 200
# In the order of `Groups`: a row's name in the chart, and in the table.
_ROWS = (
    ("Good examples,\neach left out", "Good examples rejected"),
    ("Taught defects,\neach left out", "Taught defects passed"),
    ("Known good,\nnot taught", "Known good parts rejected"),
    ("Known bad,\nnot taught", "Known bad parts passed"),
)


@dataclass(frozen=True)
class _Standing:
    """A task in the job's newest revision, and in the one that judges parts."""

    newest: Snapshot
    task: Task
    groups: Groups
    in_use: InUse
    in_force: tuple[float, Groups] | None  # None if that revision lacks the task

    @property
    def is_held_back(self) -> bool:
        return self.in_use.snapshot.revision != self.newest.revision


async def show(session: PageSession, request: Request) -> None:
    """Build the page for the `task` in the address, or else for the first that has a limit."""
    if not (active := session.station.jobs.active):
        no_job(session.person())
        return
    session.stay_with(active.name)
    if not (ready := [name for name in active.newest.tasks if _has_limit(active.newest, name)]):
        nothing_here(
            "tune", "No limit to set yet", "It needs a surface check that has been taught good parts."
        )
        return
    name = asked if (asked := request.query_params.get("task", "")) in ready else ready[0]
    await _Limit(session, active.name, name, ready).load(request.query_params.get("rate"))


def _has_limit(snapshot: Snapshot, name: str) -> bool:
    return bool((step := snapshot.tasks.get(name)) and step.settings.has_limit and step.task.ready)


def _taught_by_people(snapshot: Snapshot) -> tuple[str, list[int]]:
    """A job that teaches itself may get new revisions faster than anyone could look at them."""
    contents = snapshot.contents
    return contents.revision.settings, [
        example.id for example in contents.examples if not example.self_taught
    ]


def _saved(task: Task) -> tuple[float | None, str]:
    """Return a task's false reject rate, or None if its limit is set another way, and how it is set."""
    if limit := task.settings.limit:
        return None, f"Set by hand to {limit:.2f}"
    if escapes := task.settings.escapes:
        return None, f"Set to pass about 1 bad part in {1 / escapes:,.0f}"
    return task.settings.false_rejects, f"Set {_aim(task.settings.false_rejects)}"


def _aim(rate: float) -> str:
    return f"to reject about 1 good part in {1 / rate:,.0f}"


class _Limit:
    def __init__(self, session: PageSession, job: str, name: str, names: Sequence[str]) -> None:
        self._session, self._station, self._job, self._name = session, session.station, job, name
        self._standing: _Standing
        self._notches: list[float | None] = []  # false reject rates; None is the saved setting
        self._previewed: tuple[float, list[str]] | None = None  # a rate, and the warnings about it
        self._is_previewing = self._has_moved = False
        with group("split limit"):
            with group("column-fill"):
                with group("chips"):
                    for task in names if len(names) > 1 else ():
                        link_button(task, address_of("/limit", task=task), look="chosen" * (task == name))
                self._notes = group("stack")
                self._plot = card(classes="rest")
                with card():
                    self._meaning = text("", "headline")
                    self._slider = ui.slider(min=0, max=len(_RATES), value=0)
                    self._slider.props("markers snap track-size=10px thumb-size=38px aria-label=Sensitivity")
                    with group("figures"):
                        text("Lenient: misses more", "quiet")
                        text("Strict: rejects more", "quiet")
            with group("column-fill"):
                self._table = card(classes="errors")
                self._changes = card(classes="rest")
                self._last_change = LastChange(session, "limit", job)
                self._apply = button("Apply", self._ask_or_keep, "done", "primary tall")
        self._dialog = ui.dialog()

    @property
    def _rate(self) -> float | None:
        return self._notches[max(0, min(int(self._slider.value or 0), len(self._notches) - 1))]

    async def load(self, asked_rate: str | None) -> None:
        """Draw what is known at once, and then what takes inspections."""
        past = await run.io_bound(self._station.history.search, Filter(self._job), _MOST_PAST)
        tasks = [task for record in past for task in record.result["tasks"] if task["name"] == self._name]
        self._past = [task["score"] for task in tasks if task["score"] is not None]
        self._take_up(self._read(()), next((rate for rate in _RATES if str(rate) == asked_rate), None))
        self._slider.on_value_change(self._move)
        ui.timer(0, lambda: self._refresh(self._rate), once=True)
        ui.timer(1, self._follow)

    def _active(self) -> ActiveJob:
        self._session.require_on_line(self._job)
        return self._station.jobs.current()

    def _read(self, known: Sequence[KnownPart]) -> _Standing:
        active, name = self._active(), self._name
        in_use, newest = active.in_use, active.newest
        if not _has_limit(newest, name):
            raise StationError(f"{name} has no limit any more.")
        groups, old, in_force = groups_of(newest, name, known), in_use.snapshot, None
        if _has_limit(old, name):
            in_force = (
                old.tasks[name].task.limit_at(),
                groups if old is newest else groups_of(old, name, known),
            )
        return _Standing(newest, newest.tasks[name].task, groups, in_use, in_force)

    async def _follow(self) -> None:
        """Take up a setting or a release that was changed elsewhere, or undone. Lessons wait for Apply."""
        if active := self._station.jobs.if_active(self._job):
            step, shown = active.newest.tasks.get(self._name), self._standing
            if not _has_limit(active.newest, self._name):
                ui.navigate.reload()
            elif step and step.settings != shown.newest.tasks[self._name].settings:
                await self._refresh(None)
            elif active.in_use.notice != shown.in_use.notice:
                await self._refresh(self._rate)

    async def _refresh(self, rate: float | None) -> None:
        known = partial(self._station.releases.known_parts, self._job)
        at = self._slider.value
        if standing := await self._session.ask(lambda _: self._read(known())):
            self._take_up(standing, rate if self._slider.value == at else self._rate)
            await self._move()

    def _take_up(self, standing: _Standing, rate: float | None) -> None:
        self._standing, task, in_use = standing, standing.task, standing.in_use
        saved, limit = _saved(task)[0], task.limit_at()
        others = [other for other in _RATES if other != saved]
        at = sum(other < saved if saved else task.limit_at(other) > limit for other in others)
        self._notches = [*others[:at], None, *others[at:]]
        self._slider.props["max"] = len(others)
        self._slider.value = self._notches.index(rate if rate in others else None)
        with self._notes.clear():
            if not in_use.may_judge:
                note(f"No limit is in force, and no part passes: {in_use.notice}.", "fail")
            elif standing.is_held_back:
                kept = f" The limit in force is {standing.in_force[0]:.2f}." if standing.in_force else ""
                note(f"The release holds the last change back.{kept} {sentence(in_use.notice)}", "review")
            if (route := standing.newest.tasks[self._name].route) and route.route == "rule":
                note("A fixed rule judges the parts for now, so this limit does not decide.", "review")
            for advice in task.advice():
                if advice.state == "missing":
                    note(f"No part passes yet: {advice.text}", "fail")
        self._draw()

    def _draw(self) -> None:
        """Show the slider's position in all that needs no inspection."""
        standing, rate, columns = self._standing, self._rate, {}
        if standing.in_force:
            columns["In force" if standing.in_use.may_judge else "Saved"] = standing.in_force
        if rate or standing.is_held_back:
            columns["New" if rate else "Held back"] = standing.task.limit_at(rate), standing.groups
        words = f"Would be set {_aim(rate)}" if rate else _saved(standing.task)[1]
        self._meaning.text = words + ", but held back" * (standing.is_held_back and not rate)
        self._apply.enabled, self._previewed = False, None
        rows = {
            name: (parts.scores.tolist(), charts.GREEN if parts.is_good else charts.RED)
            for (name, _), parts in zip(_ROWS, standing.groups, strict=True)
        } | {"Recent parts": (self._past, charts.BLUE)}
        good, bad = (
            np.concatenate([parts.scores for parts in standing.groups if parts.is_good == side])
            for side in (True, False)
        )
        with self._plot.clear():
            text(f"Scores of {self._name}: a part to the right of the limit is rejected", "title")
            charts.chart(limit_chart(rows, good, bad, {name: limit for name, (limit, _) in columns.items()}))
        with self._table.clear():
            _row("", list(columns), "quiet")
            _row("Limit", [f"{limit:.2f}" for limit, _ in columns.values()])
            for index, (_, name) in enumerate(_ROWS):
                rates = [groups[index].errors(limit) for limit, groups in columns.values()]
                if any(errors.total for errors in rates):
                    _row(name, [f"{errors.count} of {errors.total}" for errors in rates])
            unseen = "Each example is judged as if it had never been taught."
            text(unseen if len(bad) else f"{unseen} Without a bad part, escapes are unknown.", "quiet")

    async def _move(self) -> None:
        self._session.remember("/limit", task=self._name, rate=self._rate)
        self._draw()
        with self._changes.clear():
            text("Judging parts again…", "quiet")
        self._has_moved = True
        if self._is_previewing:  # that call goes on to the newest position when it is done
            return
        self._is_previewing, outlook = True, None
        try:
            while self._has_moved:
                self._has_moved, differs = False, self._rate or self._standing.is_held_back
                outlook = await self._session.ask(partial(self._try, self._rate)) if differs else None
        finally:
            self._is_previewing = False
        with self._changes.clear():
            text("What would change", "title")
            if outlook:
                self._list_changes(*outlook)
            else:
                text("Move the slider to see which parts would get another verdict.", "quiet")

    def _try(self, rate: float | None, _: Person) -> tuple[Outlook, list[Shown | None]]:
        outlook = outlook_of(self._station, self._active(), self._name, rate)
        return outlook, [self._picture(change.id) for change in outlook.recent.changed]

    def _picture(self, id: int) -> Shown | None:
        snapshot, record = self._standing.newest, self._station.history.get(id)
        view = snapshot.contents.view_of(self._name)
        window = windows_around(snapshot, centre_of(record.to_result().parts[0])).get(view)
        return album.get((id, view), SMALL, partial(self._station.recorder.image, id, view), window)

    def _warnings(self, outlook: Outlook) -> list[str]:
        task, defects, warnings = self._standing.task, self._standing.groups.defects, []
        if escapes := outlook.escapes:
            names = ", ".join(escapes[:3]) + " and others" * (len(escapes) > 3)
            warnings.append(f"{count(len(escapes), 'known bad part')} would pass: {names}.")
        if (
            more := defects.errors(task.limit_at(self._rate)).count - defects.errors(task.limit_at()).count
        ) > 0:
            warnings.append(f"A new part like {more} more of the taught defects would pass.")
        if outlook.objection and self._rate:
            why = "" if outlook.objection.endswith(tuple(escapes)) else f": {outlook.objection}"
            warnings.append(f"The release would hold this change back{why}.")
        return warnings

    def _list_changes(self, outlook: Outlook, pictures: Sequence[Shown | None]) -> None:
        rate, task, changed = self._rate, self._standing.task, outlook.recent.changed
        for warning in (warnings := self._warnings(outlook)):
            note(warning, "fail")
        if rate:
            self._apply.enabled, self._previewed = True, (rate, warnings)
            if task.limit_at(rate) == task.limit_at():
                note("With the parts that it has been taught so far, this gives the same limit.", "info")
            if not _saved(task)[0]:
                note(f"This replaces the present setting. {_saved(task)[1]}.", "info")
        text(f"{len(changed)} of the last {count(outlook.recent.checked, 'part')} with an image", "headline")
        if passing := sum(change.becomes == "pass" for change in changed):
            note(f"{count(passing, 'stopped part')} would pass. Look at each before you apply it.", "review")
        with group("gallery"):
            for change, picture in zip(changed, pictures, strict=True):
                with link(address_of("/part", id=change.id), "tile"):
                    thumbnail(picture)
                    place = f", place {change.place}" if change.place else ""
                    text(f"from {WORDS[change.was]}{place}", "label")
                    badge(change.becomes)

    async def _ask_or_keep(self) -> None:
        if not self._previewed:
            return
        rate, warnings = self._previewed
        keep = partial(self._keep, rate, self._standing.newest)
        if warnings:
            ask_first(self._dialog, "Apply this limit?", " ".join(warnings), "Apply anyway", keep)
        else:
            await keep()

    async def _keep(self, rate: float, seen: Snapshot) -> None:
        def keep(by: Person) -> Taught:
            if _taught_by_people(self._active().newest) != _taught_by_people(seen):
                raise StationError("The job has changed meanwhile. Look at the new figures, and apply again.")
            teaching = self._station.teaching.from_page("limit")
            return teaching.configure(by, self._name, {"false_rejects": rate}, self._job)

        self._dialog.close()
        await self._session.teach(keep)
        self._last_change.refresh()
        if (active := self._station.jobs.if_active(self._job)) and active.newest is not seen:
            await self._refresh(rate)


def _row(name: str, cells: Sequence[str], classes: str = "") -> None:
    with group(f"spread {classes}"):
        text(name, "grow")
        for cell in cells:
            text(cell, "cell")
