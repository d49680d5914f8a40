"""The application under /ui: its routes, and what every request to it passes through."""

import gc
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlencode, urljoin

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
from engram.web import cookies, logins
from engram.web.access import Hosts, Refusal, as_json, body_of, response_to, status_of
from engram.web.logins import LinkLogin, Login, LoginMethod
from engram.web.pages import ACTIONS, PAGES
from engram.web.pages.settings import follow_settings
from engram.web.process import run
from engram.web.render import render, static_files
from engram.web.visit import NO_PROJECT, Visit, url_in

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self';"
    " base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types engram"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin would be null
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_FOR_GOOD = {"Cache-Control": "max-age=31536000, immutable"}  # a static file's address changes with its content
_START = "/ui/"
_SECONDS_BETWEEN_LINKS = 2


class Site:
    """`after_change` runs after each action. `as_shown` words an error for whoever is logged in.

    `offer_link` gives the owner a new link to an address. It is told whether that browser was logged in before.
    """

    def __init__(
        self,
        memory: Engram,
        method: LoginMethod,
        *,
        after_change: Callable[[Engram], object] = lambda _: None,
        as_shown: Callable[[EngramError], EngramError] = lambda fault: fault,
        offer_link: Callable[[str, bool], None] = lambda *_: None,
    ) -> None:
        self._method, self._after_change, self._as_shown = method, after_change, as_shown
        self._settings, self._offer_link, self._next_link_at = memory.settings, offer_link, 0.0

    async def respond(self, request: Request) -> Response:
        try:
            response = await self._routed(request, request.scope["path"].removeprefix("/ui").lstrip("/"))
        except Refusal as refusal:
            response = self._refused(request, refusal.error, refusal.status)
        except EngramError as error:
            response = self._refused(request, self._as_shown(error), status_of(error))
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    async def _routed(self, request: Request, path: str) -> Response:
        is_post = request.method == "POST"
        if not is_post and path.startswith("static/") and (file := static_files().get(path.removeprefix("static/"))):
            is_current = request.url.query == file.version
            return Response(file.content, media_type=file.type, headers=_FOR_GOOD if is_current else None)
        fields = await self._form(request) if is_post else request.query_params
        login = await to_thread.run_sync(logins.find, self._method, cookies.login_in(request))
        # A token never travels in an address.
        if path == "enter" and request.method == ("POST" if self._method.takes_tokens else "GET"):
            return await self._enter(request, fields, login)
        if path == "enter" and is_post:
            return await self._new_link(fields, login)
        login, memory = await self._logged_in(login)
        if is_post and not secrets.compare_digest(fields.get("csrf", "").encode(), login.csrf.encode()):
            raise NotAllowed("This form belongs to another login. Copy anything you typed, and reload.")
        return await to_thread.run_sync(self._answer, request, path, Visit(memory, "", fields, login.csrf))

    def _answer(self, request: Request, path: str, visit: Visit) -> Response:
        is_post, (project, slash, name) = request.method == "POST", path.partition("/")
        if is_post and name == "leave":
            logins.end(self._method, cookies.login_in(request))
            return _onward(request, _START)
        if not (slash or is_post):
            return RedirectResponse(_with_project(visit.memory, path, request.url.query), 303)
        follow_settings(visit.memory)
        visit = request.state.visit = _in_project(visit, "" if project == NO_PROJECT else project)
        if not slash or name not in (ACTIONS if is_post else PAGES):
            raise NotFound("There is no such page. Start again from the first one.")
        return self._act(request, name, visit) if is_post else _page(request, name, visit)

    def _act(self, request: Request, name: str, visit: Visit) -> Response:
        done = ACTIONS[name](visit)
        self._after_change(visit.memory)
        response = _onward(request, done.to)
        if done.notice:
            there = urljoin(url_in(visit.project), done.to)
            cookies.leave_notice(request, response, done.notice, urljoin(there, "."))
        return response

    async def _enter(self, request: Request, fields: QueryParams, earlier: Login | None) -> Response:
        response = _onward(request, _within_site(fields.get("to", "")))
        try:
            token = await self._method.admit(fields)
        except NotAllowed as error:
            if not self._method.takes_tokens and earlier and earlier.ends > time.time():
                return response
            raise Refusal(401, error) from None
        login = token, fields.get("timezone", ""), self._settings.web.login_hours, cookies.login_in(request)
        cookies.set_login(request, response, await to_thread.run_sync(logins.begin, self._method, *login))
        return response

    async def _new_link(self, fields: QueryParams, earlier: Login | None) -> Response:
        """Anyone may ask, since the link goes to the terminal and never into the answer."""
        if time.monotonic() >= self._next_link_at:
            self._next_link_at = time.monotonic() + _SECONDS_BETWEEN_LINKS
            await to_thread.run_sync(self._offer_link, _within_site(fields.get("to", "")), earlier is not None)
        return as_json({"said": "A new link is in the terminal where engram ui runs."})

    async def _logged_in(self, login: Login | None) -> tuple[Login, Engram]:
        try:
            if not login or login.ends <= time.time():
                raise NotAllowed("Your login has ended." if login else "")
            return login, await self._method.memory_for(login)
        except NotAllowed as error:
            raise Refusal(401, error) from None

    async def _form(self, request: Request) -> QueryParams:
        most, seconds = self._settings.web.form_bytes, self._settings.server.upload_seconds
        body = await body_of(request, most, seconds, f"The form is over {most:,} bytes. Shorten the text.")
        if body.count(b"&") >= limits.FORM_FIELDS:
            raise Refusal(413, InvalidInput(f"The form has more than {limits.FORM_FIELDS:,} fields. Select fewer."))
        return QueryParams(body)

    def _refused(self, request: Request, error: EngramError, status: int) -> Response:
        if _is_script(request):
            return as_json({"error": str(error) or "You are not logged in."}, status)
        values = {"error": str(error), "status": status, "takes_tokens": self._method.takes_tokens}
        if status == 401:
            here = request.query_params.get("to") or f"{request.url.path}?{request.url.query}".removesuffix("?")
            to = _within_site(here if request.method == "GET" else "")
            return HTMLResponse(render("login.html", values | {"to": to}, None), status)
        return HTMLResponse(render("error.html", values, getattr(request.state, "visit", None)), status)


def _page(request: Request, name: str, visit: Visit) -> Response:
    template, values = PAGES[name]
    notice = None if template.startswith("_") else cookies.notice_in(request)  # a part of a page has no place for it
    response = HTMLResponse(render(template, values(visit), visit, notice))
    if notice:
        cookies.drop_notice(request, response, url_in(visit.project))
    return response


def _with_project(memory: Engram, path: str, query: str) -> str:
    """For an address that lacks the project or the page. A token has no folder, so it starts in its only project."""
    if path not in (*PAGES, "enter"):
        return url_in(path)
    known = [] if memory.caller.holds_store else memory.projects()
    project = known[0].id if len(known) == 1 else memory.run(projects.place).id
    return url_in(project) if path == "enter" else f"{url_in(project, path)}?{query}".removesuffix("?")


def _in_project(visit: Visit, project: str) -> Visit:
    place = visit.memory.run(projects.place, project)
    caller = replace(visit.memory.caller, project=place.ref, worktree=next(iter(place.worktrees), None))
    there = visit.memory.acting_as(caller)
    if place.ref != visit.memory.caller.project:
        there.folder = None  # the files there say nothing about this project
    return replace(visit, memory=there, project=project)


def _within_site(address: str) -> str:
    """Where to go once logged in. Anyone can make up a link, so it never leads elsewhere."""
    return address if address.startswith(_START) and not address.startswith(f"{_START}enter") else _START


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
    memory: Engram,
    port: int,
    on_ready: Callable[[Callable[[], str]], None],
    on_asked: Callable[[str, bool], None],
    after_change: Callable[[Engram], object],
) -> None:
    """Returns after SIGTERM or Ctrl-C. `on_ready` gets the function that makes one-time links.

    `on_asked` gets the link that a browser asked for, and whether that browser was logged in before.
    """
    links, url = LinkLogin(memory), ""

    def started(address: str, port: int) -> None:
        nonlocal url
        url = f"http://{address}:{port}"
        threading.Thread(target=_warm_up, args=[memory], daemon=True).start()
        on_ready(lambda: links.new_link(url))

    def offer_link(to: str, was_logged_in: bool) -> None:
        on_asked(links.new_link(url) + f"&{urlencode({'to': to})}" * (to != _START), was_logged_in)

    site = Site(memory, links, after_change=after_change, offer_link=offer_link)
    run(create_app(site), "127.0.0.1", port, started, "--port")


def _warm_up(memory: Engram) -> None:
    """Loads the model and the index while the browser starts. The first page reports any fault."""
    with suppress(EngramError):
        memory.search("memory", limit=1)
    gc.freeze()  # or a large page waits while a collection walks through all that was loaded
