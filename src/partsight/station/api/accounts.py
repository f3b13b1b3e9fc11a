"""Signing in and out, and managing accounts."""

import html
from string import Template
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from partsight.station.accounts.access import SECONDS_VALID, Person, Role
from partsight.station.api.guard import SIGN_IN, Caller, TheStation, cookie_name, credential
from partsight.station.faults import Forbidden

router = APIRouter(tags=["accounts"])
_PAGE = Template("""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Sign in to Partsight</title><link rel="icon" href="data:,">
<style>
body { font: 20px system-ui, sans-serif; display: grid; place-content: center; min-height: 90vh }
body { background: #0d1117; color: #e9eef5; color-scheme: dark } h1 { margin: 0 }
form, label { display: grid; gap: 8px; width: 18em } form { gap: 20px } p { color: #ff6b6b; margin: 0 }
input, button { font: inherit; color: inherit; padding: 14px; border: 1px solid #46546a; border-radius: 6px }
input { background: #171d26 } button { background: #1f6feb; border: 0 }
</style>
<form method="post" action="sign-in"><h1>Partsight</h1><p role="alert">$problem</p>
<label>Name <input name="name" autocomplete="username" required autofocus></label>
<label>Password <input name="password" type="password" autocomplete="current-password" required></label>
<button>Sign in</button></form></html>""")


def _form(problem: str = "") -> HTMLResponse:
    return HTMLResponse(_PAGE.substitute(problem=html.escape(problem)), 403 if problem else 200)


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
    try:
        session = await run_in_threadpool(
            station.accounts.sign_in, form.get("name", ""), form.get("password", "")
        )
    except Forbidden as error:
        return _form(str(error))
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


@router.get("/api/accounts")
def accounts(station: TheStation, caller: Caller) -> list[Person]:
    caller.must_be_engineer("list the accounts")
    return station.accounts.people()


@router.put("/api/accounts/{name}", status_code=204)
def save_account(
    station: TheStation,
    caller: Caller,
    name: str,
    role: Annotated[Role, Body()],
    password: Annotated[str, Body(max_length=1000)],
) -> None:
    """Add an account, or reset one, which ends its sessions and tokens."""
    station.accounts.save(caller, name, role, password)


@router.delete("/api/accounts/{name}", status_code=204)
def remove_account(station: TheStation, caller: Caller, name: str) -> None:
    station.accounts.remove(caller, name)


@router.post("/api/accounts/{name}/token", status_code=201)
def new_token(station: TheStation, caller: Caller, name: str) -> dict[str, str]:
    return {"token": station.accounts.issue(caller, name)}
