"""Accounts, roles and credentials. Only hashes of passwords and tokens are stored."""

import hashlib
import hmac
import re
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from partsight.permissions import make_private_file
from partsight.station.faults import Forbidden, NotFound, StationError
from partsight.station.history.audit import STATION, Audit
from partsight.station.history.database import Database

Role = Literal["operator", "engineer"]
TokenKind = Literal["api", "session", "link"]

TOKEN_VARIABLE = "PARTSIGHT_TOKEN"
FIRST_ACCOUNT = "engineer"
CREDENTIALS_FILE = "first-sign-in.txt"
SECONDS_VALID: dict[TokenKind, float] = {"api": float("inf"), "session": 14 * 86400, "link": 600}
SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1000
_TRIES, _LOCKOUT = 5, 60
_SCHEMA = """
CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, role TEXT NOT NULL, salt BLOB NOT NULL,
    hash BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS tokens (hash BLOB PRIMARY KEY, name TEXT NOT NULL, kind TEXT NOT NULL,
    expires REAL NOT NULL);
"""


@dataclass(frozen=True)
class Person:
    """Whoever does something at the station."""

    name: str
    role: Role

    @property
    def is_engineer(self) -> bool:
        return self.role == "engineer"

    def must_be_engineer(self, to: str) -> None:
        """Raise `Forbidden` for an operator. `to` names the action in the message."""
        if not self.is_engineer:
            raise Forbidden(f"Only an engineer can {to}.")


class Accounts:
    """The station's accounts and their tokens. A `master_token` counts as an engineer's."""

    def __init__(self, database: Database, audit: Audit, master_token: str | None = None) -> None:
        self._database, self._audit = database, audit
        self._master = _digest(master_token) if master_token else None
        self._signing_in = threading.Lock()  # scrypt takes 16 MB and a core, which the line needs
        self._failures: dict[str, list[float]] = {}
        self._note: Path | None = None
        self._token_in_note = b""
        database.define(_SCHEMA)

    def people(self) -> list[Person]:
        return [Person(*row) for row in self._database.read("SELECT name, role FROM accounts ORDER BY name")]

    def get(self, name: str) -> Person:
        """Return an account, or raise `NotFound`."""
        if not (rows := self._database.read("SELECT name, role FROM accounts WHERE name = ?", name)):
            raise NotFound(f"There is no account {name!r}.")
        return Person(*rows[0])

    def token_counts(self) -> dict[str, int]:
        """Return how many tokens for programs each account has, if it has any."""
        return dict(self._database.read("SELECT name, count(*) FROM tokens WHERE kind = 'api' GROUP BY name"))

    def create_first(self, note: Path) -> None:
        """If there is no engineer, make that account. Its credentials stay in `note` until they are used."""
        if not any(person.is_engineer for person in self.people()):
            password = new_password()
            with self._database.writing():
                self.save(Person(STATION, "engineer"), FIRST_ACCOUNT, "engineer", password)
                token = self._issue(FIRST_ACCOUNT, "api")
                make_private_file(note)
                note.write_text(f"name: {FIRST_ACCOUNT}\npassword: {password}\ntoken: {token}\n", "utf-8")
        with suppress(OSError):
            written = note.read_text("utf-8", errors="replace").rpartition("token:")[2].strip()
            self._note, self._token_in_note = note, _digest(written)
            if not self._database.read("SELECT 1 FROM tokens WHERE hash = ?", self._token_in_note):
                self._delete_note(FIRST_ACCOUNT)  # the account was reset from the command line

    def save(self, by: Person, name: str, role: Role, password: str, is_new: bool = False) -> None:
        """Add an account, or unless it `is_new` reset one, which ends its sessions and tokens."""
        if by != Person(name, role):
            by.must_be_engineer("manage accounts")
        if not re.fullmatch(r"\w[\w .@'-]{0,63}", name) or name != name.strip():
            raise StationError("An account's name has up to 64 letters, digits, spaces and . @ ' -")
        salt, stretched = _salted(password)
        with self._database.writing():
            if is_new and name.casefold() in (person.name.casefold() for person in self.people()):
                raise StationError(f"There is an account called {name} already.")
            self._allow_role(name, role)
            self._database.write(
                "INSERT OR REPLACE INTO accounts VALUES (?,?,?,?)", name, role, salt, stretched
            )
            self._database.write("DELETE FROM tokens WHERE name = ?", name)
            self._audit.add(by.name, "account", f"set {name} as {role}")
        self._delete_note(name)

    def set_role(self, by: Person, name: str, role: Role) -> None:
        """Change an account's role, which holds at once for its sessions and tokens."""
        by.must_be_engineer("manage accounts")
        with self._database.writing():
            self.get(name)
            self._allow_role(name, role)
            self._database.write("UPDATE accounts SET role = ? WHERE name = ?", role, name)
            self._audit.add(by.name, "account", f"made {name} an {role}")

    def change_password(self, by: Person, old: str, new: str, session: str) -> None:
        """Change one's own password. All sessions but this one end, and tokens for programs stay."""
        salt, stretched = _salted(new)
        self._check_password(by.name, old, "Your present password is wrong.")
        with self._database.writing():
            self._database.write(
                "UPDATE accounts SET salt = ?, hash = ? WHERE name = ?", salt, stretched, by.name
            )
            self._database.write(
                "DELETE FROM tokens WHERE name = ? AND kind != 'api' AND hash != ?", by.name, _digest(session)
            )
            self._audit.add(by.name, "account", "changed their own password")

    def remove(self, by: Person, name: str) -> None:
        by.must_be_engineer("manage accounts")
        with self._database.writing():
            self.get(name)
            self._spare_last_engineer(name)
            self._database.write("DELETE FROM accounts WHERE name = ?", name)
            self._database.write("DELETE FROM tokens WHERE name = ?", name)
            self._audit.add(by.name, "account", f"removed {name}")
        self._delete_note(name)

    def issue(self, by: Person, name: str, kind: Literal["api", "link"] = "api") -> str:
        """Return a token for programs, or the secret of a link that signs a browser in once."""
        if by.name != name:
            by.must_be_engineer("make credentials for others")
        self.get(name)
        self._audit.add(by.name, "account", f"made a {'token' if kind == 'api' else 'link'} for {name}")
        return self._issue(name, kind)

    def revoke_tokens(self, by: Person, name: str) -> None:
        """End all of an account's tokens for programs."""
        if by.name != name:
            by.must_be_engineer("revoke others' tokens")
        with self._database.writing():
            self.get(name)
            self._database.write("DELETE FROM tokens WHERE name = ? AND kind = 'api'", name)
            self._audit.add(by.name, "account", f"revoked the tokens of {name}")

    def sign_in(self, name: str, password: str) -> str:
        """Check a password, and return the token of a new session."""
        self._check_password(name, password, "The name or the password is wrong.")
        session = self._open_session(name)
        self._delete_note(name)
        return session

    def redeem(self, link: str) -> str:
        """Use up a link's secret, and return the token of a new session."""
        rows = self._database.write(
            "DELETE FROM tokens WHERE hash = ? AND kind = 'link' AND expires > ? RETURNING name",
            _digest(link),
            time.time(),
        )
        if not rows:
            raise Forbidden("This link has been used or has expired.")
        return self._open_session(rows[0][0])

    def sign_out(self, session: str) -> None:
        self._database.write("DELETE FROM tokens WHERE hash = ? AND kind = 'session'", _digest(session))

    def identify(self, token: str) -> Person | None:
        """Return whose token or session this is, if it is valid."""
        digest = _digest(token)
        if self._master and hmac.compare_digest(digest, self._master):
            return Person(f"({TOKEN_VARIABLE})", "engineer")
        rows = self._database.read(
            """SELECT name, role FROM tokens JOIN accounts USING (name)
               WHERE tokens.hash = ? AND kind != 'link' AND expires > ?""",
            digest,
            time.time(),
        )
        if rows and digest == self._token_in_note:
            self._delete_note(rows[0][0])
        return Person(*rows[0]) if rows else None

    def _check_password(self, name: str, password: str, refusal: str) -> None:
        with self._signing_in:
            since = time.perf_counter() - _LOCKOUT
            self._failures = {who: times for who, times in self._failures.items() if times[-1] > since}
            if len(self._failures.get(name, ())) >= _TRIES:
                raise Forbidden("Too many wrong passwords. Try again in a minute.")
            rows = self._database.read("SELECT salt, hash FROM accounts WHERE name = ?", name)
            salt, expected = rows[0] if rows else (b"nobody", b"")
            if not hmac.compare_digest(_stretch(password, salt), expected):
                self._failures.setdefault(name, []).append(time.perf_counter())
                raise Forbidden(refusal)
            self._failures.pop(name, None)

    def _delete_note(self, name: str) -> None:
        """The first account's credentials have been used or replaced, so they must not lie around."""
        if name == FIRST_ACCOUNT and (note := self._note):
            with suppress(OSError):  # Windows refuses while it is open; the next use tries again
                note.unlink(missing_ok=True)
                self._note = None

    def _open_session(self, name: str) -> str:
        self._audit.add(name, "sign in", "")
        return self._issue(name, "session")

    def _issue(self, name: str, kind: TokenKind) -> str:
        token, now = secrets.token_urlsafe(32), time.time()
        self._database.write("DELETE FROM tokens WHERE expires < ?", now)
        self._database.write(
            "INSERT INTO tokens VALUES (?, ?, ?, ?)", _digest(token), name, kind, now + SECONDS_VALID[kind]
        )
        return token

    def _allow_role(self, name: str, role: Role) -> None:
        if role not in get_args(Role):
            raise StationError(f"A role is operator or engineer, not {role!r}.")
        if role != "engineer":
            self._spare_last_engineer(name)

    def _spare_last_engineer(self, name: str) -> None:
        """Call it while writing, or two engineers could remove each other at once."""
        if [person.name for person in self.people() if person.is_engineer] == [name]:
            raise StationError(f"{name} is the only engineer; add another first.")


def new_password() -> str:
    return secrets.token_urlsafe(12)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _salted(password: str) -> tuple[bytes, bytes]:
    """Return a salt, and the hash of a new password with it."""
    if len(password) < SHORTEST_PASSWORD:
        raise StationError(f"A password has at least {SHORTEST_PASSWORD} characters.")
    if len(password) > LONGEST_PASSWORD:
        raise StationError(f"A password has at most {LONGEST_PASSWORD:,} characters.")
    return (salt := secrets.token_bytes(16)), _stretch(password, salt)


def _stretch(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(errors="replace"), salt=salt, n=2**14, r=8, p=1)
