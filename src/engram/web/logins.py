"""Who is logged in, and the two ways to get there: a one-time link, and a token.

A cookie is random, and only its hash is kept. A login that has ended is kept a while, so that the next can carry on.
"""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Protocol

from anyio import to_thread

from engram.api import Engram
from engram.core.errors import NotAllowed
from engram.db.database import Database
from engram.features import tokens
from engram.features.tokens import Token
from engram.remote import headers
from engram.web.access import Admission, Refusal

_MOST_LOGINS_EACH = 20


@dataclass(frozen=True)
class Login:
    token: str
    """Its id. Empty after a link."""
    timezone: str
    ends: float
    csrf: str = field(repr=False)


class LoginMethod(Protocol):
    takes_tokens: bool

    async def admit(self, form: Mapping[str, str]) -> str:
        """The id of the form's token, or `NotAllowed`."""

    async def memory_for(self, login: Login) -> Engram:
        """Asked at every request. Raises `NotAllowed` once the token is revoked."""

    def keep(self, key: str, login: Login) -> None: ...

    def find(self, key: str) -> Login | None: ...

    def end(self, key: str) -> None: ...


class LinkLogin:
    """For `engram ui`, which is one process, and whose store may be a server."""

    takes_tokens = False

    def __init__(self, memory: Engram) -> None:
        self._memory = memory
        self._codes: dict[str, float] = {}
        self._logins: dict[str, Login] = {}

    def new_link(self, url: str) -> str:
        code = secrets.token_urlsafe()
        self._codes[code] = time.time() + self._memory.settings.web.link_minutes * 60
        return f"{url}/ui/enter?code={code}"

    async def admit(self, form: Mapping[str, str]) -> str:
        if self._codes.pop(form.get("code", ""), 0) <= time.time():
            raise NotAllowed("This link was used already, or is too old.")
        return ""

    async def memory_for(self, login: Login) -> Engram:
        return self._memory

    def keep(self, key: str, login: Login) -> None:
        self._logins[key] = login

    def find(self, key: str) -> Login | None:
        return self._logins.get(key)

    def end(self, key: str) -> None:
        self._logins.pop(key, None)


class TokenLogin:
    """For `engram serve`. Logins are in the store, so that any process of any server can answer.

    Each is a receipt that is dated at its end: no backup or export holds one, and the old ones are tidied away.
    """

    takes_tokens = True
    _NAMESPACE = "/logins"  # which cannot name an agent

    def __init__(self, memory: Engram, database: Database, admission: Admission) -> None:
        self._memory, self._database, self._admission = memory, database, admission

    async def admit(self, form: Mapping[str, str]) -> str:
        try:
            token = await self._admission.token(form.get("token", "").strip())
        except Refusal as refusal:
            raise (refusal.error if isinstance(refusal.error, NotAllowed) else refusal) from None
        headers.caller_from({headers.TIMEZONE: form.get("timezone", "")}, token)
        return token.id

    async def memory_for(self, login: Login) -> Engram:
        token = await to_thread.run_sync(self._token, login.token)
        if not token or token.revoked_at:
            raise NotAllowed("The token that you logged in with was revoked.")
        self._admission.count(token)
        return self._memory.acting_as(headers.caller_from({headers.TIMEZONE: login.timezone}, token))

    def keep(self, key: str, login: Login) -> None:
        row = [self._NAMESPACE, key, int(login.ends * 1_000_000), json.dumps(asdict(login))]
        newest = "SELECT id FROM receipts WHERE namespace = ? AND answer LIKE ? ORDER BY at DESC"
        with self._database.write([self._NAMESPACE]) as db:
            db.run("INSERT INTO receipts (namespace, id, at, answer) VALUES (?, ?, ?, ?)", row)
            surplus = db.column(newest, [self._NAMESPACE, f'%"token": "{login.token}"%'])[_MOST_LOGINS_EACH:]
        for each in surplus:
            self.end(each)

    def find(self, key: str) -> Login | None:
        with self._database.read() as db:
            found = db.column("SELECT answer FROM receipts WHERE namespace = ? AND id = ?", [self._NAMESPACE, key])
        return Login(**json.loads(found[0])) if found else None

    def end(self, key: str) -> None:
        with self._database.write([self._NAMESPACE]) as db:
            db.run("DELETE FROM receipts WHERE namespace = ? AND id = ?", [self._NAMESPACE, key])

    def _token(self, id_: str) -> Token | None:
        with self._database.read() as db:
            return tokens.with_id(db, id_)


def begin(method: LoginMethod, token: str, timezone: str, hours: float, earlier_cookie: str) -> str:
    """Returns the cookie's value. Forms that were typed under an earlier login of the same token stay good."""
    earlier, cookie = find(method, earlier_cookie), secrets.token_urlsafe()
    csrf = earlier.csrf if earlier and earlier.token == token else secrets.token_urlsafe()
    method.keep(tokens.hashed(cookie), Login(token, timezone, time.time() + hours * 3600, csrf))
    if earlier:
        end(method, earlier_cookie)
    return cookie


def find(method: LoginMethod, cookie: str) -> Login | None:
    """Also one that has ended."""
    return method.find(tokens.hashed(cookie)) if cookie else None


def end(method: LoginMethod, cookie: str) -> None:
    method.end(tokens.hashed(cookie))
