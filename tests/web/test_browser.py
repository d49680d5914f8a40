"""The web page in real Chromium, served by a real `engram ui`."""

import os
import subprocess
import sys

import pytest

sync_api = pytest.importorskip("playwright.sync_api")
expect, sync_playwright = sync_api.expect, sync_api.sync_playwright
pytestmark = pytest.mark.one_database

QUIET = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
HOSTILE = "</textarea></title></text>\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{ 7*7 }} zeppelin"
RULES = ["Keep ticket titles under sixty characters", "Never put a file path in a ticket title"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := os.environ["ENGRAM_TEST_BROWSER"]):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # Debian's launcher is a script, which needs the usual tools.
        yield playwright.chromium.launch(executable_path=program, args=QUIET, env={**os.environ, "PATH": os.defpath})


@pytest.fixture
def memory(open_memory):
    return open_memory(clock=None)


@pytest.fixture
def ui(browser, store, memory):
    """Opens the page. Any script error, dialog, blocked resource or request to elsewhere fails the test."""
    command = [sys.executable, "-m", "engram", "--store", store, "--no-project", "ui", "--no-open"]
    faults = []
    with (
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process,
        browser.new_context() as context,
    ):

        def open_page():
            link, page = process.stdout.readline().strip(), context.new_page()
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("console", lambda said: "status of 400" in said.text or faults.append(said.text))
            page.on("request", lambda sent: sent.url.startswith(link.partition("/ui")[0]) or faults.append(sent.url))
            page.goto(link)
            return page

        try:
            yield open_page
        finally:
            process.terminate()
    assert (faults, process.returncode) == ([], 0)


def go(page, path):
    page.goto(f"{page.url.partition('/ui')[0]}/ui/{path}")


def press(page, key):
    """For a key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def test_searching_as_you_type_then_editing_and_undoing_by_keyboard(ui, memory):
    saved = memory.remember("The staging database listens on port 5433", key="port").memory
    memory.remember("Invoices are sent on the first Monday")
    page = ui()
    expect(page.locator(".claim")).to_have_count(2)
    page.get_by_role("searchbox").press_sequentially("staging port")
    page.wait_for_url("**/?q=staging+port")
    expect(page.locator(".hits .claim")).to_have_text([saved.text])
    expect(page.locator(".reasons")).to_contain_text("keywords")

    page.keyboard.press("ArrowDown")
    press(page, "Enter")
    assert memory.get("port").uses == 0
    page.keyboard.press("e")
    page.locator("[name=text]").fill("   ")
    page.locator("[name=why]").fill("It moved")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("text")
    expect(page.locator("[name=why]")).to_have_value("It moved")

    page.locator("[name=text]").fill("The staging database listens on port 6000")
    press(page, "Control+Enter")
    expect(page.locator(".thread a")).to_contain_text(["6000", "5433"])
    assert memory.get("port").why == "It moved"
    press(page, "z")
    expect(page.locator(".statement")).to_have_text(saved.text)
    assert memory.get("port").id == saved.id


def test_answering_the_inbox_consolidating_and_undoing_from_the_timeline(ui, memory):
    old = memory.remember("Always squash commits before merging", kind="feedback").memory
    new = memory.remember("Never squash commits before merging", kind="feedback", origin="import").memory
    rules = [memory.remember(text, kind="feedback", reconcile=False).memory for text in RULES]
    page = ui()
    page.keyboard.press("Escape")
    press(page, "3")
    expect(page.locator(".badge")).to_have_text("1")
    expect(page.locator(".exhibits .claim")).to_have_count(2)
    press(page, "n")
    expect(page.locator(".empty")).to_contain_text("Nothing needs your word")
    assert memory.get(old.id).status == "superseded"
    press(page, "z")
    expect(page.locator(".item")).to_contain_text(new.text)
    press(page, "o")
    assert [memory.get(each.id).status == "open" for each in (old, new)] == [True, False]
    memory.archive(old.id)

    go(page, f"consolidate?id={rules[0].id}")
    page.locator("[name=text]").fill("Write titles for a stranger")
    page.get_by_role("searchbox").fill("file path")
    page.wait_for_url("**q=file+path")
    page.get_by_label(RULES[1]).check()
    page.get_by_role("searchbox").fill("zeppelin")
    expect(page.locator("#live")).to_contain_text("No other memory")
    expect(page.locator("#chosen .claim")).to_have_text(RULES)
    page.locator("[name=text]").focus()
    expect(page.locator("output")).to_contain_text("saves about")
    press(page, "Control+Enter")
    assert [each.text for each in memory.list(kind="feedback")] == ["Write titles for a stranger"]

    press(page, "4")
    page.locator(".moment", has_text="Consolidated").get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_have_text("Undone.")
    assert [each.text for each in memory.list(kind="feedback")] == RULES


def test_hostile_text_is_only_text_on_every_page_and_fits_a_phone(ui, memory):
    turn = memory.log(HOSTILE, session=HOSTILE[:60], speaker=HOSTILE[:60])
    first = memory.remember(HOSTILE, why=HOSTILE, trigger=HOSTILE, source=f"turn:{turn.id}").memory
    other = memory.remember(f"{HOSTILE} {'w' * 200}", reconcile=False).memory
    memory.update(other.id, branch="<img src=x> zeppelin")
    memory.link(first.id, other.id, "contradicts")
    memory.remember(f"{HOSTILE} rule", kind="feedback", key="rule", concerns=[HOSTILE], reconcile=False)
    memory.remember(f"{HOSTILE} changed", kind="feedback", key="rule", origin="agent")
    memory.save_skill("risky", f"{HOSTILE} skill", trigger=HOSTILE, steps=[HOSTILE], tools=[HOSTILE], script=HOSTILE)
    page = ui()
    page.set_viewport_size({"width": 375, "height": 700})

    def check():
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("main img[src=x], body script").count() == 0
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 375, page.url

    page.get_by_role("searchbox").fill("zeppelin")
    expect(page.locator(".hits")).to_be_visible()
    check()
    for path in ("tree", "inbox", "briefing", "stats", f"consolidate?id={first.id}", "?in=log&q=zeppelin", "timeline"):
        go(page, path)
        check()
    with page.expect_navigation():
        page.locator(".session a").click()
    check()
    for name in ("rule", "risky", first.id):
        go(page, f"memory?id={name}")
        check()
    expect(page.locator(".statement")).to_have_text(HOSTILE)
    expect(page.locator(".marked .said")).to_have_text(HOSTILE)
    expect(page.locator("[name=text]")).to_have_value(HOSTILE)
    expect(page.locator(f".graph a[href$='{other.id}']")).to_contain_text("<img src=x")
    with page.expect_navigation():
        page.locator(f".note a[href$='{other.id}']").click()
    expect(page.locator(".statement")).to_have_text(other.text)


def test_logging_in_to_a_server_with_a_token_and_out_again(browser, served):
    served.client(token := served.token("atlas")).remember("Invoices are sent on the first Monday")
    with browser.new_context(color_scheme="dark") as context:
        page = context.new_page()
        page.goto(f"{served.url}/ui")
        page.get_by_label("Token").fill("mistyped")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("token")
        page.get_by_label("Token").fill(token)
        press(page, "Enter")
        expect(page.locator(".claim")).to_contain_text("Invoices")
        page.get_by_role("button", name="Light or dark").click()
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        expect(page.locator("html")).to_have_attribute("data-theme", "light")
