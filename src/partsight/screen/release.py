"""What is proven about a job's draft, and its release."""

from collections.abc import Awaitable, Callable
from functools import partial

from nicegui import ui

from partsight.jobs.advice.readiness import findings
from partsight.jobs.snapshot import Snapshot
from partsight.screen.pending_images import PendingImages
from partsight.screen.session import PageSession, sentence
from partsight.screen.widgets import ask_first, button, card, group, note, text
from partsight.station.accounts.access import Person
from partsight.station.release.evidence import Evidence
from partsight.tasks.base import Advice

_TONES = {"missing": "fail", "proven": "pass", "advice": "review"}  # in the order in which they are listed


class ReleaseCard:
    """The last step of Setup. It also fills `readiness` with the evidence."""

    def __init__(
        self,
        session: PageSession,
        job: str,
        readiness: ui.element,
        pending: PendingImages,
        on_change: Callable[[], Awaitable[None]],
    ) -> None:
        self._session, self._jobs, self._job = session, session.station.jobs, job
        self._readiness, self._pending, self.load = readiness, pending, on_change
        self._release, self._dialog = card(), ui.dialog()

    def show(self, snapshot: Snapshot) -> None:
        """Follow a change of the draft. The evidence comes a little later."""
        self._snapshot = snapshot
        with self._release.clear():
            text("4  Release", "title")
            text("Checking it on the known parts…", "quiet")
        with self._dialog.parent_slot or self._release:
            ui.timer(0, self._assess, once=True)

    async def _assess(self) -> None:
        snapshot = self._snapshot
        found = await self._session.ask(lambda _: (findings(snapshot), self._jobs.evidence(self._job)))
        if found and snapshot is self._snapshot:
            self._show_readiness(*found)

    def _show_readiness(self, found: list[Advice], evidence: Evidence) -> None:
        with self._readiness.clear():
            text("What is proven, and what to show it next", "title")
            with group("findings"):
                for advice in sorted(found, key=lambda advice: list(_TONES).index(advice.state)):
                    note(advice.text, _TONES[advice.state])
                for line in evidence.summary if evidence.checks else ():
                    note(line, "info")
        release = self._session.station.releases.get(self._job)
        with self._release.clear():
            text(
                f"4  Release (revision {release.revision} is released)" if release else "4  Release", "title"
            )
            if evidence.checks and evidence.objection:
                note(sentence(evidence.objection), "fail")
            go = button("Release and run", partial(self._confirm, evidence), "play_arrow", "good")
            go.enabled = not evidence.objection

    async def _confirm(self, evidence: Evidence) -> None:
        if evidence.has_met_bad_part:
            await self._run(evidence.revision)
            return
        ask_first(
            self._dialog,
            "This job has never met a bad part",
            "Nothing shows that it would stop one. To check that, capture one and press “Defective…”. "
            "If you release it as it is, the audit trail will name you.",
            "Release without bad parts",
            partial(self._run, evidence.revision, True),
        )

    async def _run(self, revision: int, without_bad_parts: bool = False) -> None:
        self._dialog.close()

        def release(by: Person) -> None:
            self._jobs.release(by, self._job, revision, without_bad_parts=without_bad_parts)
            if not self._jobs.if_active(self._job):
                self._jobs.switch(by, self._job)

        if await self._session.do(release):
            self._session.go("/")
        else:
            await self.load()
