"""Roles, passwords and tokens, changed over HTTP."""

import pytest
from station.station_kit import ENGINEER, client_of

from partsight.station.faults import Forbidden


def test_roles_passwords_and_tokens_change_one_at_a_time(start):
    accounts, client = (station := start("", "")).accounts, client_of(station)
    accounts.save(ENGINEER, "eng", "engineer", "password of eng")
    accounts.save(ENGINEER, "op", "operator", "password of op")
    here, elsewhere = (accounts.sign_in("op", "password of op") for _ in range(2))
    token, own = accounts.issue(ENGINEER, "op"), {"Authorization": f"Bearer {here}"}

    assert client.patch("/api/accounts/op", json={"role": "engineer"}, headers=own).status_code == 403
    assert client.delete("/api/accounts/eng/token", headers=own).status_code == 403
    assert client.patch("/api/accounts/nobody", json={"role": "engineer"}).status_code == 404
    assert "only engineer" in client.patch("/api/accounts/eng", json={"role": "operator"}).text
    assert "only engineer" in client.delete("/api/accounts/eng").text

    for old, new, status in (("wrong", "a new password", 403), ("password of op", "short", 400)):
        assert (
            client.put("/api/me/password", json={"old": old, "new": new}, headers=own).status_code == status
        )
    client.put("/api/me/password", json={"old": "password of op", "new": "a new password"}, headers=own)
    assert accounts.identify(here) and accounts.identify(token) and not accounts.identify(elsewhere)
    with pytest.raises(Forbidden):
        accounts.sign_in("op", "password of op")

    client.patch("/api/accounts/op", json={"role": "engineer"})
    assert accounts.identify(token).is_engineer and accounts.sign_in("op", "a new password")
    client.delete("/api/accounts/op/token")
    assert accounts.identify(here) and not accounts.identify(token)
