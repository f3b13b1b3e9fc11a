"""Who is asking. It stands before every route and socket of the app, also those that are added later."""

from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from partsight.station.accounts.access import Accounts, Person
from partsight.station.station import Station

SIGN_IN = "/sign-in"
_PUBLIC = ("/health", SIGN_IN)
_HEADERS = {
    # Vue compiles its templates in the page. No page can load or send anything elsewhere.
    "Content-Security-Policy": "default-src 'self' data: 'unsafe-inline' 'unsafe-eval'; form-action 'self'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def cookie_name(connection: HTTPConnection) -> str:
    """Return the session cookie's name. It holds the port, since one PC may run several stations."""
    return f"partsight-{connection.scope['server'][1]}"


def credential(connection: HTTPConnection) -> str:
    """Return the bearer token, or else the session cookie."""
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return (
        token.strip() if scheme.lower() == "bearer" else connection.cookies.get(cookie_name(connection), "")
    )


class Guard:
    """Refuses requests without a credential, and leaves the `Person` of others in `request.state.person`."""

    def __init__(self, app: ASGIApp, accounts: Accounts) -> None:
        self._app, self._accounts = app, accounts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if not (refusal := self._refusal(HTTPConnection(scope))):
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(scope, receive, send_with_headers)

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        if _is_from_another_page(connection):
            return JSONResponse({"detail": "Requests from other web pages are refused."}, 403)
        path = connection.scope["path"]
        if path in _PUBLIC:
            return None
        connection.state.person = self._accounts.identify(credential(connection))
        if connection.state.person:
            return None
        if "text/html" in connection.headers.get("accept", "") and not path.startswith("/api/"):
            return RedirectResponse(SIGN_IN, 303)
        detail = "Send a token as `Authorization: Bearer TOKEN`, or sign in."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _is_from_another_page(connection: HTTPConnection) -> bool:
    """SameSite is not enough: to a browser, every port of this PC is the same site."""
    headers = connection.headers
    if "origin" in headers:
        return headers["origin"].partition("://")[2] != headers.get("host")
    follows_link = headers.get("sec-fetch-dest") == "document" and connection.scope.get("method") == "GET"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link


async def _person(request: Request) -> Person:
    return request.state.person


async def _station(request: Request) -> Station:
    return request.app.state.station


Caller = Annotated[Person, Depends(_person)]
TheStation = Annotated[Station, Depends(_station)]
