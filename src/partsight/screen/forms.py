"""A dialog that asks for a few values, and stays open until they are accepted."""

from collections.abc import Awaitable, Callable

from nicegui import ui

from partsight.screen.widgets import button, field, group, text


class Form:
    """Add fields inside `with form.body`. Enter in any of them submits it."""

    def __init__(
        self, dialog: ui.dialog, title: str, details: str, yes: str, submit: Callable[[], Awaitable[object]]
    ) -> None:
        self._submit, self._is_first = submit, True
        with dialog.clear(), group("card sheet"):
            text(title, "headline")
            text(details, "quiet wraps")
            self.body = group("stack")
            with group("spread even"):
                button("Cancel", dialog.close)
                button(yes, submit, look="primary")
        dialog.open()

    def field(self, label: str, value: str = "", props: str = "") -> ui.input:
        with self.body:
            made = field(label, value).props(f"{props} {'autofocus' * self._is_first}")
        self._is_first = False
        return made.on("keydown.enter", self._submit, [])

    def password(self, label: str, is_new: bool = True) -> ui.input:
        return self.field(
            label, props=f"type=password autocomplete={'new' if is_new else 'current'}-password"
        )
