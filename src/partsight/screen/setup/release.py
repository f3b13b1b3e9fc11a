"""What is proven about a job's draft, its known parts, and its release."""

from collections.abc import Awaitable, Callable
from functools import partial

from nicegui import ui

from partsight.jobs.advice.readiness import findings
from partsight.jobs.snapshot import Snapshot
from partsight.screen.session import PageSession, sentence
from partsight.screen.setup.draft_bar import DraftBar
from partsight.screen.setup.known_parts import KnownPartsSheet
from partsight.screen.widgets import ask_first, button, card, group, note, text
from partsight.station.accounts.access import Person
from partsight.station.jobs.drafts import Assessment
from partsight.tasks.base import Advice

_TONES = {"missing": "fail", "proven": "pass", "advice": "review"}  # in the order in which they are listed


class ReleaseCard:
    """The last step of Setup. It also fills `readiness` with the evidence."""

    def __init__(
        self,
        session: PageSession,
        job: str,
        readiness: ui.element,
        on_change: Callable[[], Awaitable[None]],
    ) -> None:
        self._session, self._station, self._job = session, session.station, job
        self._readiness, self._on_change, self._turn = readiness, on_change, 0
        DraftBar(session, job, on_change)
        self._card, self._dialog, self._timers = card(), ui.dialog(), group("hidden")

    def show(self, snapshot: Snapshot) -> None:
        """Follow a change of the draft. The evidence comes a little later."""
        self._turn += 1
        with self._card.clear():
            text("4  Release", "title")
            text("Checking it on the known parts…", "quiet")
        with self._timers:
            ui.timer(0, partial(self._assess, snapshot, self._turn), once=True)

    async def _assess(self, snapshot: Snapshot, turn: int) -> None:
        found = await self._session.ask(
            lambda _: (findings(snapshot), self._station.drafts.assess(self._job))
        )
        if found and turn == self._turn:
            self._show_readiness(*found)
            self._offer(found[1])

    def _show_readiness(self, found: list[Advice], seen: Assessment) -> None:
        with self._readiness.clear():
            text("What is proven, and what to show it next", "title")
            with group("findings"):
                for advice in sorted(found, key=lambda advice: list(_TONES).index(advice.state)):
                    note(advice.text, _TONES[advice.state])
                for line in seen.evidence.summary if seen.evidence.checks else ():
                    note(line, "info")

    def _offer(self, seen: Assessment) -> None:
        evidence, release = seen.evidence, self._station.releases.get(self._job)
        active = self._station.jobs.active
        with self._card.clear():
            text(
                f"4  Release (revision {release.revision} is released)" if release else "4  Release", "title"
            )
            if evidence.checks and evidence.objection:
                note(sentence(evidence.objection), "fail")
            with group("spread"):
                go = button("Release and run", partial(self._confirm, seen, True), "play_arrow", "good grow")
                go.enabled = not evidence.objection
                if evidence.checks:
                    sheet = KnownPartsSheet(self._session, self._job, self._dialog, seen, self._on_change)
                    button("Known parts", sheet.open)
            if active and active.name != self._job and not evidence.objection:
                button(
                    f"Release, but stay with {active.name}", partial(self._confirm, seen, False), look="job"
                )

    async def _confirm(self, seen: Assessment, run: bool) -> None:
        if seen.evidence.has_met_bad_part:
            await self._release(seen, run)
            return
        ask_first(
            self._dialog,
            "This job has never met a bad part",
            "Nothing shows that it would stop one. To check that, capture one and keep it as a known part. "
            "If you release it as it is, the audit trail will name you.",
            "Release without bad parts",
            partial(self._release, seen, run, True),
        )

    async def _release(self, seen: Assessment, run: bool, without_bad_parts: bool = False) -> None:
        self._dialog.close()
        jobs = self._station.jobs

        def release(by: Person) -> None:
            self._station.drafts.release(by, self._job, seen, without_bad_parts)
            if run and not jobs.if_active(self._job):
                jobs.switch(by, self._job)

        if await self._session.edit_with(release) and run:
            self._session.go("/")
        else:
            await self._on_change()
