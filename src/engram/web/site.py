"""The application under /ui: its routes, and what every request to it passes through."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files

from anyio import to_thread
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from engram.api import Engram
from engram.core import limits
from engram.core.errors import EngramError, InvalidInput, NotAllowed, NotFound
from engram.features.projects import projects
from engram.web.access import Hosts, Refusal, as_json, body_of, response_to, status_of
from engram.web.logins import LinkLogin, Login, LoginMethod, Logins
from engram.web.pages import ACTIONS, PAGES
from engram.web.process import run
from engram.web.render import render
from engram.web.visit import NO_PROJECT, Done, Visit, url_in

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
    """`after_change` runs after each action. `as_shown` words an error for whoever is logged in."""

    def __init__(
        self,
        memory: Engram,
        method: LoginMethod,
        *,
        after_change: Callable[[Engram], object] = lambda _: None,
        as_shown: Callable[[EngramError], EngramError] = lambda fault: fault,
    ) -> None:
        self._method, self._after_change, self._as_shown = method, after_change, as_shown
        self._logins, self._settings = Logins(memory.settings.web), memory.settings
        self._static = {f"static/{each.name}": each for each in (files(__package__) / "static").iterdir()}

    async def respond(self, request: Request) -> Response:
        try:
            response = await self._routed(request, request.scope["path"].removeprefix("/ui").lstrip("/"))
        except Refusal as refusal:
            response = self._refused(request, refusal.error, refusal.status)
        except EngramError as error:
            response = self._refused(request, self._as_shown(error), status_of(error))
        response.headers.update(_HEADERS)
        return response

    async def _routed(self, request: Request, path: str) -> Response:
        is_post = request.method == "POST"
        if path in self._static and not is_post:
            return Response(self._static[path].read_bytes(), media_type=_TYPES[path[path.rindex(".") :]])
        fields = await self._form(request) if is_post else request.query_params
        # A token never travels in an address.
        if path == "enter" and request.method == ("POST" if self._method.takes_tokens else "GET"):
            return await self._enter(request, fields)
        login, memory = await self._logged_in(request)
        if is_post and not secrets.compare_digest(fields.get("csrf", "").encode(), login.csrf.encode()):
            raise NotAllowed("This form belongs to another login. Reload the page, and try again.")
        project, slash, name = path.partition("/")
        if is_post and name == "leave":
            self._logins.end(request.cookies[_cookie_name(request)])
            return _onward(request, "/ui/")
        if not slash and not is_post and path in PAGES:
            start = await to_thread.run_sync(_first_project, memory)
            return RedirectResponse(f"{url_in(start, path)}?{request.url.query}".removesuffix("?"), 303)
        if not slash or name not in (ACTIONS if is_post else PAGES):
            raise NotFound("There is no such page. Start again from the first one.")
        project = "" if project == NO_PROJECT else project
        there = await to_thread.run_sync(_in_project, memory, project)
        visit = request.state.visit = Visit(there, project, fields, login.csrf)
        if is_post:
            done = await to_thread.run_sync(self._act, name, visit)
            login.notice = done.notice
            return _onward(request, done.to)
        template, values = PAGES[name]
        notice = None
        if not template.startswith("_"):  # a part of a page has no place for it
            notice, login.notice = login.notice, None
        return HTMLResponse(await to_thread.run_sync(lambda: render(template, values(visit), visit, notice)))

    async def _enter(self, request: Request, fields: QueryParams) -> Response:
        try:
            cookie = self._logins.begin(await self._method.admit(fields))
        except NotAllowed as error:
            if not self._method.takes_tokens and self._login_of(request):
                return _onward(request, "/ui/")
            raise Refusal(401, error) from None
        response = _onward(request, "/ui/")
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(_cookie_name(request), cookie, path="/ui", httponly=True, secure=is_secure, samesite="lax")
        return response

    async def _logged_in(self, request: Request) -> tuple[Login, Engram]:
        if not (login := self._login_of(request)):
            raise Refusal(401, NotAllowed("You are not logged in. Open the page in a new tab." * _is_script(request)))
        try:
            memory = await self._method.memory_for(login.credential)
        except NotAllowed as error:
            raise Refusal(401, error) from None
        return login, memory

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
        values = {"error": str(error), "status": status, "takes_tokens": self._method.takes_tokens}
        template = "login.html" if status == 401 else "error.html"
        return HTMLResponse(render(template, values, getattr(request.state, "visit", None)), status)


def _first_project(memory: Engram) -> str:
    """For an address that names none."""
    return memory.run(projects.place).id


def _in_project(memory: Engram, project: str) -> Engram:
    if not project:
        return (
            memory.acting_as(replace(memory.caller, project=None, worktree=None)) if memory.caller.project else memory
        )
    place = memory.run(projects.place, project)
    return memory.acting_as(replace(memory.caller, project=place.ref, worktree=place.worktree))


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two pages may be open at once."""
    return f"engram-{request.url.port or 'web'}"


def _is_script(request: Request) -> bool:
    return request.headers.get("x-requested-with") == "fetch"


def _onward(request: Request, to: str) -> Response:
    return as_json({"to": to}) if _is_script(request) else RedirectResponse(to, 303)


def create_app(site: Site) -> Starlette:
    """The site alone, as `engram ui` serves it."""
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
    links = LinkLogin(memory)

    def started(address: str, port: int) -> None:
        threading.Thread(target=_warm_up, args=[memory], daemon=True).start()
        on_ready(lambda: links.new_link(f"http://{address}:{port}"))

    run(create_app(Site(memory, links, after_change=after_change)), "127.0.0.1", port, started, "--port")


def _warm_up(memory: Engram) -> None:
    """Loads the model and the index while the browser starts. The first page reports any fault."""
    with suppress(EngramError):
        memory.search("memory", limit=1)
