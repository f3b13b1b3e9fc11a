"""Who may use the station. An engineer also finds the backup and the audit trail here."""

from collections.abc import Callable
from functools import partial

from fastapi import Request
from nicegui import ui

from partsight.screen.forms import Form
from partsight.screen.session import PageSession
from partsight.screen.transfer import Transfer
from partsight.screen.widgets import ask_first, button, card, group, nothing_here, text, when
from partsight.station.accounts.access import SHORTEST_PASSWORD, Person, Role
from partsight.station.api.guard import credential
from partsight.station.faults import StationError
from partsight.station.history.backup import backup_name

_ENTRIES = 20  # of the audit trail at a time
_ROLES: dict[Role, str] = {
    "operator": "An operator watches the line, changes the job and corrects parts.",
    "engineer": "An engineer may do everything, such as releasing jobs and managing accounts.",
}


async def show(session: PageSession, request: Request) -> None:
    """Build the page. An operator can only change their own password."""
    person, dialog = session.person(), ui.dialog()
    change_own = partial(_ask_own_password, session, dialog, credential(request))
    if not person.is_engineer:
        with nothing_here("account_circle", person.name, _ROLES[person.role]):
            button("Change my password", change_own, "key", "primary")
        return
    with group("split"):
        with group("column-fill"):
            people, trail = card(classes="list people"), _AuditTrail(session)
        with group("side"):
            _Accounts(session, dialog, people, change_own, trail.show)
            _offer_backup(session)


def _new_password(form: Form) -> Callable[[], str]:
    """Add two fields, and return a function that gives the password if they agree."""
    first = form.password(f"New password, of {SHORTEST_PASSWORD} characters or more")
    second = form.password("The same again")

    def agreed() -> str:
        if first.value != second.value:
            raise StationError("The two passwords differ. Type them again.")
        return first.value

    return agreed


def _ask_own_password(session: PageSession, dialog: ui.dialog, own_session: str) -> None:
    async def save() -> None:
        accounts = session.station.accounts
        if await session.do(lambda by: accounts.change_password(by, old.value, new(), own_session)):
            dialog.close()
            session.say("Your password is changed.")

    form = Form(dialog, "Change my password", "You will be signed out on all other screens.", "Save", save)
    old, new = form.password("Present password", is_new=False), _new_password(form)


def _offer_backup(session: PageSession) -> None:
    def download(images: str) -> None:
        transfer.download(f"/api/backup?images={images}", backup_name())

    transfer = Transfer(session)
    with card("Backup of the whole station"):
        text("It holds the jobs, the history, the accounts and the station's keys, so keep it safe.", "quiet")
        with group("actions"):
            button("Download", partial(download, "true"), "download")
            button("Without images", partial(download, "false"), "download")


class _AuditTrail:
    def __init__(self, session: PageSession) -> None:
        self._session, self._card = session, card(classes="list rest")

    def show(self, before: int | None = None) -> None:
        if not self._session.person().is_engineer:
            return
        entries = self._session.station.audit.entries(_ENTRIES + 1, before)
        with self._card.clear():
            text("Audit trail: who did what", "title")
            for entry in entries[:_ENTRIES]:
                with group("entry audit"):
                    text(when(entry.time), "quiet")
                    text(entry.action.capitalize() + (f" · {entry.job}" if entry.job else ""), "one-line")
                    text(entry.author, "one-line")
                    text(entry.detail, "quiet wraps")
            with group("spread even more"):
                button("Newest", lambda: self.show()).enabled = before is not None
                older = button("Older", lambda: self.show(entries[-2].id))
                older.enabled = len(entries) > _ENTRIES


class _Accounts:
    def __init__(
        self,
        session: PageSession,
        dialog: ui.dialog,
        people: ui.element,
        change_own: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        self._session, self._accounts, self._dialog = session, session.station.accounts, dialog
        self._list, self._change_own, self._on_change = people, change_own, on_change
        button("Add an account", self._ask_new, "person_add", "primary")
        self._details = card()
        self._show(session.person().name)

    def _show(self, name: str) -> None:
        if not (me := self._session.person()).is_engineer:
            return
        people = self._accounts.people()
        chosen = next((person for person in people if person.name == name), people[0])
        with self._list.clear():
            for person in people:
                with ui.element("button").classes(f"entry pick {'chosen' * (person == chosen)}") as row:
                    text(person.name, "grow one-line")
                    if person == me:
                        text("You", "tag info")
                    text(person.role.title(), "tag")
                row.on("click", partial(self._show, person.name), [])
        with self._details.clear():
            self._describe(
                chosen, chosen == me, [person for person in people if person.is_engineer] == [chosen]
            )
        self._on_change()

    def _describe(self, person: Person, is_me: bool, is_last_engineer: bool) -> None:
        name, tokens = person.name, self._accounts.token_counts().get(person.name, 0)
        other: Role = "operator" if person.is_engineer else "engineer"
        text(name, "headline")
        text(_ROLES[person.role], "quiet")
        if is_last_engineer:
            text("The only engineer cannot be removed or made an operator.", "quiet")
        with group("actions"):
            if is_me:
                button("Change my password", self._change_own, "key", "whole")
            else:
                button("Set a new password", partial(self._ask_password, name), "key", "whole")
            button(
                f"Make {other}", partial(self._ask_role, name, other), "badge"
            ).enabled = not is_last_engineer
            button("Remove", partial(self._ask_removal, name), "delete").enabled = not is_last_engineer
            button("Make a token", partial(self._make_token, name), "token")
            button(f"End tokens ({tokens})", partial(self._ask_revoke, name), "block").enabled = bool(tokens)

    async def _apply(self, action: Callable[[Person], object], message: str, name: str) -> None:
        if await self._session.do(action) and self._session.is_signed_in():
            self._dialog.close()
            self._session.say(message)
            self._show(name)

    def _ask_new(self) -> None:
        async def add() -> None:
            new = name.value.strip()
            await self._apply(
                lambda by: self._accounts.save(by, new, role.value, password(), is_new=True),
                f"Added {new}.",
                new,
            )

        form = Form(self._dialog, "Add an account", " ".join(_ROLES.values()), "Add", add)
        name = form.field("Name", props="autocomplete=off autocapitalize=none")
        with form.body:
            role = ui.toggle({role: role.title() for role in _ROLES}, value="operator")
            role.props("no-caps unelevated spread")
        password = _new_password(form)

    def _ask_password(self, name: str) -> None:
        def save(by: Person) -> None:
            by.must_be_engineer("manage accounts")
            self._accounts.save(by, name, self._accounts.get(name).role, password())

        details = "This signs them out everywhere, and ends their tokens."
        submit = partial(self._apply, save, "The password is set.", name)
        password = _new_password(Form(self._dialog, f"A new password for {name}", details, "Save", submit))

    def _ask_role(self, name: str, role: Role) -> None:
        change = partial(
            self._apply, lambda by: self._accounts.set_role(by, name, role), f"{name} is now an {role}.", name
        )
        ask_first(self._dialog, f"Make {name} an {role}?", _ROLES[role], "Change the role", change)

    def _ask_removal(self, name: str) -> None:
        details = "They are signed out, and their tokens end. What they did stays in the audit trail."
        remove = partial(self._apply, lambda by: self._accounts.remove(by, name), f"Removed {name}.", name)
        ask_first(self._dialog, f"Remove {name}?", details, "Remove the account", remove)

    def _ask_revoke(self, name: str) -> None:
        revoke = partial(
            self._apply, lambda by: self._accounts.revoke_tokens(by, name), "The tokens have ended.", name
        )
        details = "Programs that use them can no longer reach the station."
        ask_first(self._dialog, f"End the tokens of {name}?", details, "End them", revoke)

    async def _make_token(self, name: str) -> None:
        if not isinstance(token := await self._session.do(lambda by: self._accounts.issue(by, name)), str):
            return
        self._show(name)
        with self._dialog.clear(), group("card sheet"):
            text(f"A token for {name}", "headline")
            text("A program that sends it acts as this account. It is shown only once, so copy it.")
            text(token, "token")
            button("Close", self._dialog.close)
        self._dialog.open()
