"""Large files between the browser and the HTTP API, which do not fit through a page's socket."""

from collections.abc import Callable
from typing import Any

from nicegui import ui

from partsight.screen.session import PageSession
from partsight.screen.widgets import button


class Transfer(ui.element, component="static/transfer.js"):
    """Shows progress while a file is under way, and the station's reason if it is refused."""

    def __init__(self, session: PageSession) -> None:
        super().__init__()
        self.on("failed", lambda event: session.say(str(event.args), "negative"))

    def download(self, url: str, name: str) -> None:
        self.run_method("download", url, name)

    def offer_upload(self, words: str, url: str, on_reply: Callable[[Any], Any]) -> None:
        """Add a button that posts a file to `url`. A browser opens its file dialog only at a tap."""
        self.props["upload-url"] = url
        self.on("sent", lambda event: on_reply(event.args))
        button(words, icon="upload_file").on("click", js_handler=f"() => getElement({self.id}).choose()")
