"""One real browser for the whole run, and the web page in it, through `engram ui` or `engram serve`.

The quick run serves the same applications from a thread. The full run starts the real commands.
"""

import asyncio
import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.serving import ServerProcess
from engram import Engram
from engram.core.kinds import Origin
from engram.server import app as server
from engram.web import site
from engram.web.logins import LinkLogin
from tests.support import isolation
from tests.support.forks import FRESH
from tests.support.servers import SHARED, in_thread

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
_QUIET = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_QUIET_FIREFOX = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}
expect.set_options(timeout=30_000)


def agent_of(memory):
    return memory.acting_as(replace(memory.caller, trust=Origin.AGENT))


def go(page, path):
    """To a page of the project that is shown."""
    page.goto(urljoin(page.url, f"./{path}"))


def press(page, key):
    """For a key that leads to another page."""
    settled(page)
    with page.expect_navigation():
        page.keyboard.press(key)


def settled(page):
    """After an action, the inbox's cards take no key for a moment."""
    page.evaluate("Promise.all(document.querySelector('.item')?.getAnimations().map(it => it.finished) ?? [])")


def click(locator):
    """For a link or button that leads to another page."""
    with locator.page.expect_navigation():
        locator.click()


@contextmanager
def _running(loop):
    """Playwright leaves its event loop marked as running, which would fail every other test that starts one."""
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture(scope="session")
def shared_browser():
    """Chromium, unless ENGRAM_TEST_BROWSER is the path of a Firefox, which is driven by WebDriver BiDi."""
    if not (program := os.environ["ENGRAM_TEST_BROWSER"]):
        pytest.skip("Chromium is not installed")
    options = {"executable_path": program, "env": {**os.environ, "PATH": os.defpath}}  # Debian's launchers are scripts
    with _running(None):
        playwright, loop = sync_playwright().start(), asyncio.get_running_loop()
        if "firefox" in Path(program).name:
            browser = playwright.firefox.launch(channel="moz-firefox", firefox_user_prefs=_QUIET_FIREFOX, **options)
        else:
            browser = playwright.chromium.launch(args=_QUIET, **options)
    yield browser, loop
    with _running(loop):
        playwright.stop()


@pytest.fixture
def new_tab(shared_browser):
    """Opens a tab in a new profile, with the options of Playwright's `new_context`.

    Any script error, dialog, blocked resource, fault of the server or request to elsewhere fails the test.
    """
    (browser, loop), faults = shared_browser, []

    def watch(page):
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("console", lambda said: "status of 4" in said.text or faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))

    with _running(loop), ExitStack() as opened:

        def new_tab(**options):
            profile = opened.enter_context(browser.new_context(**{"viewport": DESKTOP} | options))
            profile.on("page", watch)
            return profile.new_page()

        yield new_tab
    assert not faults, faults


@contextmanager
def _engram_ui(store, _):
    """Gives the address that logs in."""
    if isolation.IS_FULL:
        command = [*FRESH, "--store", store, "--no-project", "ui", "--no-open"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().strip()
            finally:
                process.terminate()
        assert process.returncode == 0
        return
    with Engram(store=store, project=None) as held:
        links = LinkLogin(held)
        with in_thread(lambda _: site.create_app(site.Site(held, links))) as (url, _):
            yield links.new_link(url)


@contextmanager
def _engram_serve(store, log):
    with ExitStack() as opened:
        if isolation.IS_FULL:
            url = opened.enter_context(ServerProcess(store, log)).url
        else:
            held = opened.enter_context(Engram(store=store, project=None))
            url, _ = opened.enter_context(in_thread(lambda _: server.create_app(held)))
        yield f"{url}/ui/"


@pytest.fixture
def way(request):
    """The command that serves the page. A test marked `holds_store` gets only `ui`, and `by_token` only `serve`."""
    return request.param


@pytest.fixture
def ui(way, store, new_tab, tmp_path):
    """Starts the site, logs in as the user, and opens `path` in the project with that name. Call it once.

    With `by_token`, each call may bring its own `token`. Other options go to `new_tab`.
    """
    with ExitStack() as opened:
        entrances = []

        def open_page(path="", *, project=None, token=None, **options):
            if not entrances:
                start = {"ui": _engram_ui, "serve": _engram_serve}[way]
                entrances.append(opened.enter_context(start(store, tmp_path / "server.log")))
            page = new_tab(**options)
            opened.callback(page.context.close)
            with Engram(store=store, project=None) as held:
                ids = {None: "global"} | {each.name: each.id for each in held.projects()}
                if way == "serve":
                    form = {"token": token or held.create_token(held.agent_id, write=SHARED).secret}
                    page.request.post(f"{entrances[0]}enter", form=form, max_redirects=0)
                else:
                    page.request.get(entrances[0], max_redirects=0)
            page.goto(urljoin(entrances[0], f"/ui/{ids[project]}/{path}"))
            return page

        yield open_page
