"""Logging in and out, and what a token is offered, in a browser."""

import json

import pytest
from playwright.sync_api import expect

from engram.web import site
from engram.web.logins import LinkLogin
from tests.support.browser import click, go, press
from tests.support.servers import in_thread


@pytest.mark.by_token
def test_a_reader_starts_in_the_project_that_is_shared_and_reaches_no_other(ui, open_memory):
    kiln = open_memory("atlas", project="kiln", clock=None)
    shared = kiln.remember(
        "Never fire the kiln on Sundays", kind="feedback", scope="project", namespace="shared"
    ).memory
    kiln.remember("The zeppelin is moored on the roof")
    open_memory("atlas", project="loom", clock=None).remember("The loom is oiled on Fridays")
    page = ui(token=kiln.create_token("birch", read=["shared"]).secret)
    expect(page.locator("h1")).to_have_text("Choose a project")
    expect(page.locator(".choice b")).to_have_text(["kiln"])
    page.goto(page.url.replace("global/", ""))
    expect(page.locator(".project")).to_have_text("kiln")
    expect(page.locator("main")).not_to_contain_text("zeppelin")
    click(page.locator(".told").get_by_role("link", name=shared.text))
    expect(page.locator("main")).to_contain_text(shared.text)
    go(page, "search?q=fire the kiln")
    expect(page.locator("#live")).to_contain_text(shared.text)

    loom = next(each.id for each in kiln.projects() if each.name == "loom")
    assert page.goto(page.url.replace(kiln.projects()[0].id, loom)).status == 404
    expect(page.locator("body")).not_to_contain_text("loom")


@pytest.mark.by_token
@pytest.mark.one_database
def test_no_page_offers_a_reader_a_change(ui, open_memory):
    atlas = open_memory("atlas", project="kiln", clock=None)
    rule = {"kind": "feedback", "scope": "project", "namespace": "shared"}
    old = atlas.remember("Always squash commits before merging", **rule).memory
    new = atlas.remember("Never squash commits before merging", origin="import", **rule).memory
    atlas.link(old.id, atlas.remember("The kiln fires at cone six", namespace="shared").memory.id)
    page = ui(project="kiln", token=atlas.create_token("birch", read=["shared"]).secret)
    changes = "main :is(form[method=post] button, [type=checkbox], [data-opens], a[href*=erase], a[href*=consolidate])"
    about = (f"{name}?id={new.id}" for name in ("memory", "link", "move"))
    for path in ("", "search", "tree", "inbox", "timeline", "habits", "settings", f"memory?id={old.id}", *about):
        go(page, path)
        assert page.locator(changes).filter(visible=True).all_inner_texts() == [], path


@pytest.mark.by_token
@pytest.mark.one_database
def test_after_a_login_has_ended_the_page_and_what_was_typed_carry_on(ui, memory):
    saved, token = memory.remember("Invoices are sent on Mondays", key="day").memory, memory.create_token("default")
    page = ui(f"memory?id={saved.id}", token=token.secret)
    page.keyboard.press("e")
    page.locator("[name=text]").fill("Invoices are sent on Fridays")
    with memory.backend.runtime.database.write() as db:
        [answer] = db.column("SELECT answer FROM receipts")
        db.run("UPDATE receipts SET answer = ?", [json.dumps(json.loads(answer) | {"ends": 0})])
    page.keyboard.press("Control+Enter")
    expect(page.locator("#fault")).to_have_text("Your login has ended.")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Log in again").click()
    other = opened.value
    other.wait_for_load_state()
    go(other, "timeline?only=sessions")
    other.get_by_label("Token").fill(token.secret)
    press(other, "Enter")
    assert other.url.endswith("/ui/global/timeline?only=sessions")
    page.locator("[name=text]").focus()
    press(page, "Control+Enter")
    assert memory.get("day").text == "Invoices are sent on Fridays"


@pytest.mark.one_database
def test_a_used_link_leads_to_a_new_one_which_only_the_terminal_gets(new_tab, memory):
    links, offered = LinkLogin(memory), []
    app = site.create_app(site.Site(memory, links, offer_link=lambda *asked: offered.append(asked)))
    with in_thread(lambda _: app) as (url, _):
        page = new_tab()
        new_tab().goto(link := links.new_link(url))
        page.goto(link)
        expect(page.get_by_role("alert")).to_contain_text("used already")
        page.goto(f"{url}/ui/global/stats")
        page.get_by_role("button", name="Make a new link").click()
        expect(page.locator("output")).to_contain_text("in the terminal")
        assert offered == [("/ui/global/stats", False)]
        page.context.new_page().goto(links.new_link(url))
        page.locator("body").dispatch_event("focus")
        expect(page.locator("h1")).to_have_text("Stats")
        page.context.close()


@pytest.mark.one_database
def test_logging_in_to_a_server_with_a_token_and_out_again(new_tab, served):
    served.client(token := served.token("atlas")).remember("Invoices are sent on the first Monday")
    page = new_tab()
    page.goto(f"{served.url}/ui")
    page.get_by_label("Token").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("token")
    page.get_by_label("Token").fill(token)
    press(page, "Enter")
    expect(page.locator(".lately")).to_contain_text("Invoices")
    page.get_by_role("button", name="Light or dark").click()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
