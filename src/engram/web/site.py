"""The application under /ui: its routes, and what every request to it passes through."""

import re
import secrets
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import cache
from importlib.resources import files

import uvicorn
from anyio import to_thread
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from engram.api import Engram
from engram.core import limits
from engram.core.caller import ProjectRef
from engram.core.errors import EngramError, InvalidInput, NotAllowed, NotFound, StoreError
from engram.core.kinds import Kind, Layer
from engram.core.times import zone_named
from engram.web import pages
from engram.web.access import Hosts, Refusal, as_json, body_of, response_to
from engram.web.actions import ACTIONS
from engram.web.listening import UVICORN, listening
from engram.web.logins import Door, LinkDoor, Login, Logins
from engram.web.pages import PAGES, Done, Page, Visit, url

# Templates, and the filters that they use. Everything is escaped, and nothing is ever marked as safe.

_MENTION = re.compile(r"\b([0-9a-z]{10})(?= \(\d{4}-)")
"""How a note names another memory: its id, then its date."""


def render(page: Page, visit: Visit | None) -> str:
    notice = None
    if visit and not page.template.startswith("_"):  # a fragment has no place for it
        notice, visit.login.notice = visit.login.notice, None
    zone = zone_named(visit.memory.caller.timezone) if visit else UTC
    return _templates().get_template(page.template).render(page.values, visit=visit, notice=notice, zone=zone)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.globals.update(url=url, draw=pages, kinds=list(Kind), layers=list(Layer))
    templates.filters.update(day=_day, clock=_clock, n="{:,}".format, counted=_counted, clip=pages.clipped)
    templates.filters.update(split_at_ids=_MENTION.split)
    return templates


def _local(context: Context, moment: datetime) -> datetime:
    zone: tzinfo = context["zone"]
    return moment.astimezone(zone)


@pass_context
def _day(context: Context, moment: datetime) -> str:
    local = _local(context, moment)
    return f"{local.day} {local:%b %Y}"


@pass_context
def _clock(context: Context, moment: datetime) -> str:
    return f"{_local(context, moment):%H:%M}"


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


# The application under /ui: its routes, and what every request to it passes through.

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self';"
    " base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types engram"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin would be null
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Site:
    """`after_change` runs after each action. `as_shown` words a fault of the store for whoever is logged in."""

    def __init__(
        self,
        memory: Engram,
        door: Door,
        *,
        after_change: Callable[[Engram], object] = lambda _: None,
        as_shown: Callable[[StoreError], StoreError] = lambda fault: fault,
    ) -> None:
        self._door, self._after_change, self._as_shown = door, after_change, as_shown
        self._logins, self._settings = Logins(memory.settings.web), memory.settings
        self._static = {f"static/{each.name}": each for each in (files(__package__) / "static").iterdir()}

    async def respond(self, request: Request) -> Response:
        try:
            response = await self._routed(request, request.scope["path"].removeprefix("/ui").lstrip("/"))
        except Refusal as refusal:
            response = self._refused(request, refusal.error, refusal.status)
        except EngramError as error:
            shown = self._as_shown(error) if isinstance(error, StoreError) else error
            response = self._refused(request, shown, response_to(error).status_code)
        response.headers.update(_HEADERS)
        return response

    async def _routed(self, request: Request, name: str) -> Response:
        is_post = request.method == "POST"
        if name in self._static and not is_post:
            return Response(self._static[name].read_bytes(), media_type=_TYPES[name[name.rindex(".") :]])
        fields = await self._form(request) if is_post else request.query_params
        # A token never travels in an address.
        if name == "enter" and request.method == ("POST" if self._door.takes_tokens else "GET"):
            return await self._enter(request, fields)
        visit = request.state.visit = await self._visit(request, fields)
        if is_post and not secrets.compare_digest(visit.text("csrf").encode(), visit.login.csrf.encode()):
            raise NotAllowed("This form belongs to another login. Reload the page, and try again.")
        if is_post and name == "leave":
            self._logins.end(request.cookies[_cookie_name(request)])
            return _onward(request, url())
        if name not in (ACTIONS if is_post else PAGES):
            raise NotFound("There is no such page. Start again from the search.")
        if is_post:
            done = await to_thread.run_sync(self._act, name, visit)
            visit.login.notice = done.notice
            return _onward(request, done.to)
        return HTMLResponse(await to_thread.run_sync(lambda: render(PAGES[name](visit), visit)))

    async def _enter(self, request: Request, fields: QueryParams) -> Response:
        try:
            cookie = self._logins.begin(await self._door.admit(fields))
        except NotAllowed as error:
            if not self._door.takes_tokens and self._login_of(request):
                return _onward(request, url())
            raise Refusal(401, error) from None
        response = _onward(request, url())
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(_cookie_name(request), cookie, path="/ui", httponly=True, secure=is_secure, samesite="lax")
        return response

    async def _visit(self, request: Request, fields: QueryParams) -> Visit:
        if not (login := self._login_of(request)):
            raise Refusal(401, NotAllowed("You are not logged in. Open the page in a new tab." * _is_script(request)))
        try:
            memory = await self._door.memory_for(login.credential)
        except NotAllowed as error:
            raise Refusal(401, error) from None
        return Visit(_in_project(memory, login.project), login, fields)

    def _login_of(self, request: Request) -> Login | None:
        return self._logins.find(request.cookies.get(_cookie_name(request), ""))

    def _act(self, name: str, visit: Visit) -> Done:
        done = ACTIONS[name](visit)
        self._after_change(visit.memory)
        return done

    async def _form(self, request: Request) -> QueryParams:
        most, seconds = self._settings.web.form_bytes, self._settings.server.upload_seconds
        body = await body_of(request, most, seconds, f"The form is over {most:,} bytes. Shorten the text.")
        if body.count(b"&") >= limits.FORM_FIELDS:
            raise Refusal(413, InvalidInput(f"The form has more than {limits.FORM_FIELDS:,} fields. Select fewer."))
        return QueryParams(body)

    def _refused(self, request: Request, error: EngramError, status: int) -> Response:
        if _is_script(request):
            return as_json({"error": str(error)}, status)
        values = {"error": str(error), "status": status, "takes_tokens": self._door.takes_tokens}
        page = Page("login.html" if status == 401 else "error.html", values)
        return HTMLResponse(render(page, getattr(request.state, "visit", None)), status)


def _in_project(memory: Engram, chosen: str | None) -> Engram:
    if chosen is None:
        return memory
    return memory.acting_as(replace(memory.caller, project=ProjectRef(chosen) if chosen else None, worktree=None))


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two pages may be open at once."""
    return f"engram-{request.url.port or 'web'}"


def _is_script(request: Request) -> bool:
    return request.headers.get("x-requested-with") == "fetch"


def _onward(request: Request, to: str) -> Response:
    return as_json({"to": to}) if _is_script(request) else RedirectResponse(to, 303)


# The process of `engram ui`: the site alone, on loopback.


def create_app(site: Site) -> Starlette:
    hosts = Hosts(())

    async def respond(request: Request) -> Response:
        try:
            hosts.check(request.headers)
        except NotAllowed as error:
            return response_to(error)
        return await site.respond(request) if request.scope["path"].startswith("/ui") else RedirectResponse("/ui/")

    return Starlette(routes=[Route("/{rest:path}", respond, methods=["GET", "POST"])])


def serve(
    memory: Engram, port: int, on_ready: Callable[[Callable[[], str]], None], after_change: Callable[[Engram], object]
) -> None:
    """Returns after SIGTERM or Ctrl-C. `on_ready` gets the function that makes one-time links."""
    door = LinkDoor(memory)
    app = create_app(Site(memory, door, after_change=after_change))
    server = uvicorn.Server(uvicorn.Config(app, **UVICORN))
    with listening("127.0.0.1", port, "--port") as listener:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        threading.Thread(target=_warm_up, args=[memory], daemon=True).start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        on_ready(lambda: door.new_link(address))
        server.run([listener])


def _warm_up(memory: Engram) -> None:
    """Loads the model and the index while the browser starts. The first page reports any fault."""
    with suppress(EngramError):
        memory.search("memory", limit=1)
