"""Signing in and out, and managing accounts."""

import html
from pathlib import Path
from string import Template
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from partsight.station.accounts.access import LONGEST_PASSWORD, SECONDS_VALID, Person, Role
from partsight.station.api.guard import SIGN_IN, Caller, TheStation, cookie_name, credential
from partsight.station.faults import Forbidden

router = APIRouter(tags=["accounts"])
_PAGE = Template(Path(__file__).with_name("sign_in.html").read_text("utf-8"))
Password = Annotated[str, Body(max_length=LONGEST_PASSWORD)]


def _form(problem: str = "", name: str = "") -> HTMLResponse:
    focus = {"on_name": "" if name else "autofocus", "on_password": "autofocus" if name else ""}
    page = _PAGE.substitute(focus, problem=html.escape(problem), name=html.escape(name))
    return HTMLResponse(page, 403 if problem else 200)


def _signed_in(request: Request, session: str) -> Response:
    response = RedirectResponse("/", 303)
    response.set_cookie(
        cookie_name(request),
        session,
        max_age=int(SECONDS_VALID["session"]),
        secure=request.scope["scheme"] == "https",
        httponly=True,
        samesite="strict",
    )
    return response


@router.get(SIGN_IN, include_in_schema=False)
def sign_in_page(request: Request, station: TheStation, link: str | None = None) -> Response:
    try:
        return _signed_in(request, station.accounts.redeem(link)) if link else _form()
    except Forbidden as error:
        return _form(str(error))


@router.post(SIGN_IN, include_in_schema=False, max_body_size=4096)
async def sign_in(request: Request, station: TheStation) -> Response:
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    name = form.get("name", "").strip()  # a touch keyboard ends a word with a space
    try:
        session = await run_in_threadpool(station.accounts.sign_in, name, form.get("password", ""))
    except Forbidden as error:
        return _form(str(error), name)
    return _signed_in(request, session)


@router.post("/sign-out", include_in_schema=False)
def sign_out(request: Request, station: TheStation) -> Response:
    station.accounts.sign_out(credential(request))
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(cookie_name(request))
    return response


@router.get("/api/me")
def me(caller: Caller) -> Person:
    return caller


@router.put("/api/me/password", status_code=204)
def change_password(
    request: Request, station: TheStation, caller: Caller, old: Password, new: Password
) -> None:
    """Change your own password. Your other sessions end, and your tokens stay."""
    station.accounts.change_password(caller, old, new, credential(request))


@router.get("/api/accounts")
def accounts(station: TheStation, caller: Caller) -> list[Person]:
    caller.must_be_engineer("list the accounts")
    return station.accounts.people()


@router.put("/api/accounts/{name}", status_code=204)
def save_account(
    station: TheStation, caller: Caller, name: str, role: Annotated[Role, Body()], password: Password
) -> None:
    """Add an account, or reset one, which ends its sessions and tokens."""
    station.accounts.save(caller, name, role, password)


@router.patch("/api/accounts/{name}", status_code=204)
def set_role(station: TheStation, caller: Caller, name: str, role: Annotated[Role, Body(embed=True)]) -> None:
    """Change an account's role. Its password, sessions and tokens stay."""
    station.accounts.set_role(caller, name, role)


@router.delete("/api/accounts/{name}", status_code=204)
def remove_account(station: TheStation, caller: Caller, name: str) -> None:
    station.accounts.remove(caller, name)


@router.post("/api/accounts/{name}/token", status_code=201)
def new_token(station: TheStation, caller: Caller, name: str) -> dict[str, str]:
    return {"token": station.accounts.issue(caller, name)}


@router.delete("/api/accounts/{name}/token", status_code=204)
def revoke_tokens(station: TheStation, caller: Caller, name: str) -> None:
    """End all of an account's tokens for programs."""
    station.accounts.revoke_tokens(caller, name)
