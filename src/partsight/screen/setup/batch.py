"""Saying what the waiting captures show."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from nicegui import ui

from partsight.jobs.default_task import likely_tasks
from partsight.jobs.snapshot import Contents
from partsight.jobs.teaching.batches import PartType, PlannedLesson, plan_batch, teach_batch
from partsight.jobs.teaching.drawing import first_task, tasks_with
from partsight.screen.correcting.regions import NamePicker, known_labels
from partsight.screen.setup.canvas import Drawing, SetupCanvas
from partsight.screen.setup.labelling import start_marking_defects, start_recounting
from partsight.screen.setup.pending_images import Capture
from partsight.screen.widgets import ask_first, button, count, group, text


class BatchForm:
    """The buttons that teach the waiting captures, or keep them as known parts."""

    def __init__(self, canvas: SetupCanvas) -> None:
        self._canvas, self._pending, self._dialog = canvas, canvas.pending, canvas.dialog
        with group("chips quiet view-ticks") as row:
            text("Teach the views")
            self._ticks = {view: ui.checkbox(view, value=True) for view in self._pending.views}
        row.visible = len(self._ticks) > 1
        self._good = button("", self._teach_good, "thumb_up", "primary")
        self._plan = text("", "quiet plan")
        self._count = button("Box the things to count…", self._recount, "select_all", "primary")
        with group("spread"):
            self._defective = button("Defective…", self._ask_defect)
            self._known = button("Keep as a known part…", self._ask_known, look="grow")
        for tick in self._ticks.values():
            tick.on_value_change(self.follow_captures)

    @property
    def _contents(self) -> Contents:
        return self._canvas.snapshot.contents

    @property
    def _views(self) -> list[str]:
        """The ticked views, but for those that no waiting capture has."""
        present = {view for capture in self._pending.captures for view in capture.images} or self._ticks
        return [view for view, tick in self._ticks.items() if tick.value and view in present]

    @property
    def _sorters(self) -> list[str]:
        return [task for view in self._views for task in tasks_with(self._contents, "sorts", view)]

    def show(self) -> None:
        """Follow a change of the draft."""
        contents = self._contents
        # A camera that the job has done without so far is not taught unasked.
        is_taught = any(contents.examples_of(task) for task in likely_tasks(contents))
        for view, tick in self._ticks.items():
            tick.value = not is_taught or view in contents.settings.views or len(self._ticks) == 1

    def follow_captures(self) -> None:
        """Make the buttons say what they would teach."""
        waiting, chosen, view = len(self._pending.captures), self._pending.chosen, self._pending.view
        images = f" {count(waiting, 'image')}" * bool(waiting)
        plan = plan_batch(self._contents, self._views, {})
        if sorters := self._sorters:
            self._good.text, self._plan.text = (
                f"Teach{images}…",
                f"It asks their type for {_listed(sorters)}.",
            )
        else:
            self._good.text, self._plan.text = f"Teach{images} as good", _in_words(plan)
        self._count.visible = bool(first_task(self._contents, "counts", view))
        self._good.visible = self._plan.visible = bool(plan or sorters) or not self._count.visible
        self._good.enabled = bool(waiting and (plan or sorters))
        self._count.enabled = self._defective.enabled = bool(chosen and view in set(chosen.images))
        self._known.enabled = bool(chosen)

    async def _teach_good(self) -> None:
        if self._sorters:
            self._ask_types()
        else:
            await self._teach(self._pending.captures, {})

    async def _teach(self, captures: list[Capture], types: Mapping[str, PartType]) -> None:
        views = self._views
        captures = [capture for capture in captures if set(views) & set(capture.images)]
        parts = [(capture.name, capture.images) for capture in captures]
        await self._canvas.apply(
            lambda job, by: teach_batch(job, parts, plan_batch(job.contents, views, types), by), captures
        )

    def _ask_types(self) -> None:
        def answers() -> dict[str, PartType]:
            return {task: type for task, question in questions.items() if (type := question.answer)}

        def follow() -> None:
            types = answers()
            # A task with a condition is only for some parts, so it may be left blank.
            teach.enabled = bool(types) and all(
                task in types or (contents.settings.tasks[task].when and not question.name)
                for task, question in questions.items()
            )
            if not teach.enabled:
                teach.text, plan.text = "Teach", "Name the type, and say whether it passes."
                return
            teach.text = f"Teach as {'passing' if all(type.passes for type in types.values()) else 'stopped'}"
            plan.text = _in_words(plan_batch(contents, self._views, types))

        contents, captures = self._contents, self._pending.captures
        with self._dialog.clear(), group("card sheet"):
            text(f"Name the type of {count(len(captures), 'image')}", "headline")
            questions = {task: _TypeQuestion(contents, task, follow) for task in self._sorters}
            with group("stack sheet-foot"):
                plan = text("", "quiet plan")
                with group("spread even"):
                    button("Cancel", self._dialog.close)
                    teach = button("", lambda: self._teach(captures, answers()), look="primary")
        follow()
        self._dialog.open()

    async def _recount(self) -> None:
        if task := first_task(self._contents, "counts", view := self._pending.view):
            await self._canvas.begin(Drawing(partial(start_recounting, self._canvas, task), view))

    async def _ask_defect(self) -> None:
        contents, view = self._contents, self._pending.view
        begin = partial(self._canvas.begin, Drawing(partial(start_marking_defects, self._canvas), view))
        is_judged = any(not task.gives_pose for task in contents.settings.tasks.values())
        if first_task(contents, "has_limit", view) or not is_judged:
            await begin()
            return
        details = "Defects are taught to a surface check, and no part passes until that knows good parts."
        if first_task(contents, "sorts", view):
            details += " For a wrong type, cancel, press Teach, and say that the type is stopped."
        ask_first(self._dialog, "Add a surface check?", details, "Yes, add one", begin)

    def _ask_known(self) -> None:
        async def keep(good: bool) -> None:
            if await self._pending.keep_as_known(waiting if for_all.value else chosen, good):
                await self._canvas.finish()

        waiting, chosen = self._pending.captures, [self._pending.chosen] if self._pending.chosen else []
        with self._dialog.clear(), group("card sheet"):
            text("Keep this image as a known part", "headline")
            text("It is not taught. Every release is checked on it.")
            for_all = ui.checkbox(f"Keep all {len(waiting)} waiting images")
            for_all.visible = len(waiting) > 1
            with group("spread even"):
                button("Must be stopped", partial(keep, False), look="bad")
                button("Must pass", partial(keep, True), look="good")
            button("Cancel", self._dialog.close)
        self._dialog.open()


class _TypeQuestion:
    """Asks for one task's type. A new type has no default verdict, and a known one shows its own."""

    def __init__(self, contents: Contents, task: str, on_change: Callable[[], None]) -> None:
        known, settings = known_labels(contents, task), contents.settings.tasks[task]
        self._passing = {label.casefold(): settings.passes(label) for label in known}
        self._was_known, self._on_change = False, on_change
        with group("stack type-question"):
            text(task, "title")
            self._picker = NamePicker(
                "Type of these parts", known, lambda name: self._picker.field.set_value(name)
            )
            with self._picker.row:
                self._passes = ui.toggle({True: "Passes", False: "Is stopped"}, on_change=on_change)
        self._passes.props("no-caps unelevated")
        self._picker.field.on_value_change(self._follow_name)

    @property
    def name(self) -> str:
        return self._picker.typed

    @property
    def answer(self) -> PartType | None:
        return (
            PartType(self.name, self._passes.value) if self.name and self._passes.value is not None else None
        )

    def _follow_name(self) -> None:
        passes = self._passing.get(self.name.casefold())
        if passes is not None or self._was_known:
            self._passes.value = passes
        self._was_known = passes is not None
        self._on_change()


def _in_words(plan: Sequence[PlannedLesson]) -> str:
    old = [lesson.task for lesson in plan if "kind" not in lesson.arguments]
    new = [lesson.task for lesson in plan if "kind" in lesson.arguments]
    doings = [f"teaches {_listed(old)}"] if old else []
    if new:
        doings.append("adds a surface check" if len(new) == 1 else "adds a surface check for each view")
    return f"It {', and '.join(doings)}." if doings else "Tick a view that these images show."


def _listed(names: Sequence[str]) -> str:
    *others, last = (f"“{name}”" for name in names)
    return f"{', '.join(others)} and {last}" if others else last
