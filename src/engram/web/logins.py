"""Who is logged in, and the two ways to get there: a one-time link, and a token."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from engram.api import Engram
from engram.core.errors import NotAllowed
from engram.core.settings import WebSettings
from engram.db.database import Database
from engram.remote import headers
from engram.web.access import Admission, Refusal
from engram.web.visit import Notice

_MOST_LOGINS_EACH = 20


@dataclass
class Login:
    credential: Mapping[str, str] = field(repr=False)
    ends: float
    csrf: str = field(default_factory=secrets.token_urlsafe, repr=False)
    notice: Notice | None = None


class LoginMethod(Protocol):
    takes_tokens: bool

    async def admit(self, form: Mapping[str, str]) -> Mapping[str, str]:
        """What to keep of a login form, or `NotAllowed`."""

    async def memory_for(self, credential: Mapping[str, str]) -> Engram:
        """Asked at every request. Raises `NotAllowed` once the credential no longer holds."""


class LinkLogin:
    takes_tokens = False

    def __init__(self, memory: Engram) -> None:
        self._memory = memory
        self._codes: dict[str, float] = {}

    def new_link(self, url: str) -> str:
        code = secrets.token_urlsafe()
        self._codes[code] = time.time() + self._memory.settings.web.link_minutes * 60
        return f"{url}/ui/enter?code={code}"

    async def admit(self, form: Mapping[str, str]) -> Mapping[str, str]:
        if self._codes.pop(form.get("code", ""), 0) <= time.time():
            raise NotAllowed("This link was used already, or is too old.")
        return {}

    async def memory_for(self, credential: Mapping[str, str]) -> Engram:
        return self._memory


class TokenLogin:
    takes_tokens = True

    def __init__(self, memory: Engram, database: Database) -> None:
        self._memory, self._admission = memory, Admission(database, memory.settings.server)

    async def admit(self, form: Mapping[str, str]) -> Mapping[str, str]:
        credential = {"token": form.get("token", "").strip(), headers.TIMEZONE: form.get("timezone", "")}
        await self.memory_for(credential)
        return credential

    async def memory_for(self, credential: Mapping[str, str]) -> Engram:
        try:
            token = await self._admission.token(credential["token"])
        except Refusal as refusal:
            raise (refusal.error if isinstance(refusal.error, NotAllowed) else refusal) from None
        return self._memory.acting_as(headers.caller_from(credential, token))


class Logins:
    """Kept in this process only, so that no cookie holds a token. Only the event loop's thread uses it."""

    def __init__(self, settings: WebSettings) -> None:
        self._seconds = settings.login_hours * 3600
        self._open: dict[str, Login] = {}

    def begin(self, credential: Mapping[str, str]) -> str:
        """Returns the cookie's value."""
        same = [key for key, each in self._open.items() if each.credential.get("token") == credential.get("token")]
        for key in same[: 1 - _MOST_LOGINS_EACH]:
            self.end(key)
        cookie = secrets.token_urlsafe()
        self._open[cookie] = Login(credential, time.time() + self._seconds)
        return cookie

    def find(self, cookie: str) -> Login | None:
        login = self._open.get(cookie)
        return login if login and login.ends > time.time() else None

    def end(self, cookie: str) -> None:
        self._open.pop(cookie, None)
