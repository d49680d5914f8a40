"""The first page, the briefing, the stats and the settings, in a browser."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from engram.core import switch
from engram.core.settings_file import load_settings
from tests.support.browser import click, go, press

RULE = "Never force a push to the main branch"
SETTINGS = """# Mine
review.per_week = 4

[hooks]
reminders = 2  # three are too many
never_log = [
    "~/diary",  # private
    "~/clients",
]
"""


def test_the_briefing_is_what_boot_prints_in_each_checkout(ui, open_memory, engram, make_repo, git, write_settings):
    write_settings("hooks.briefing_tokens = 400")
    git(main := make_repo("kiln"), "worktree", "add", side := main.with_name("glaze"))
    for folder in (side, main):
        there = open_memory(folder=folder, clock=None)
        there.handoff(f"Half of the work in {folder.name} is done")
    there.remember_many(
        [{"text": f"Shelf {number} holds the bowls of order {number}"} for number in range(30)], reconcile=False
    )
    page = ui("briefing", project="kiln")
    for folder in (main, side):
        expect(page.locator(".briefing")).to_contain_text(f"Half of the work in {folder.name} is done")
        assert page.locator(".briefing").text_content().strip() == engram("boot", cwd=folder).stdout.strip()
        page.get_by_label("Checkout").select_option(label="glaze")


def test_the_first_page_helps_at_first_and_then_tells_what_is_known_and_whether_it_works(ui, open_memory, memory):
    page = ui()
    expect(page.locator("main")).to_contain_text("engram setup")
    expect(page.locator(".signs")).to_contain_text("No session has been logged")

    earlier = open_memory(project="kiln", clock=lambda: datetime.now(UTC) - timedelta(weeks=2))
    earlier.remember(RULE, kind="feedback", scope="project")
    memory.remember("The user answers in British English", kind="preference")
    kiln = open_memory(project="kiln", clock=None)
    kiln.log("Hello", session="s")
    kiln.remember(RULE, kind="feedback", scope="project")
    kiln.remember("The kiln fires at cone six", kind="fact")
    page.reload()
    expect(page.locator(".told .claim")).to_have_text(["The user answers in British English"])
    click(page.get_by_role("link", name="kiln"))
    expect(page.locator(".told .claim")).to_have_text([RULE, "The user answers in British English"])
    expect(page.locator(".lately a").first).to_have_text("The kiln fires at cone six")
    expect(page.locator(".weeks b")).to_have_text([*"–––––––", "1"])
    expect(page.locator(".signs")).to_contain_text("No agent has been given")
    kiln.boot()
    kiln.stats()  # which writes down the uses
    page.reload()
    expect(page.locator(".signs .on")).to_have_count(2)


def test_every_count_is_of_the_memories_that_the_lists_show(ui, open_memory, memory):
    kiln = open_memory(project="kiln", clock=None)
    memory.remember("The port is 5432", key="port")
    memory.remember("Invoices go out on Mondays")
    kiln.remember("This project listens on 6000", key="port", reconcile=False)
    kiln.archive(kiln.remember("The old shed has a leak").memory.id)
    kiln.remember("Sweep the yard", kind="task", until="2020-01-01")
    kiln.remember("A delivery of clay came", at=datetime.now(UTC) - timedelta(days=29))
    assert len(kiln.list()) == 3
    page = ui("stats", project="kiln")
    expect(page.locator(".figures b").first).to_have_text("3")
    expect(page.locator(".figures")).to_contain_text("and 3 never")
    expect(page.locator(".charts")).to_contain_text("From 0 to 3 memories")
    go(page, "../global/projects")
    expect(page.get_by_role("link", name="kiln")).to_contain_text("2 memories")


@pytest.mark.holds_store
@pytest.mark.one_database
def test_settings_are_checked_and_saved_among_the_users_comments(ui, write_settings):
    file = write_settings(SETTINGS)
    page = ui("settings")
    file.write_text(SETTINGS.replace("per_week = 4", "per_week = 9").replace('clients",', 'clients",\n    "~/tax",'))
    page.get_by_label("never logged").fill('~/diary\n"~/work"')
    page.get_by_label("Tokens in the briefing").fill("9000")
    page.get_by_label("Memories at a prompt").fill("0")
    page.get_by_label("Learn from").uncheck()
    for fault, label, mended in [
        ("without quotes", "never logged", "~/diary\n~/work"),
        ("to 2500", "Tokens in", "700"),
    ]:
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#fault")).to_contain_text(fault)
        page.get_by_label(label).fill(mended)
    press(page, "Enter")
    saved = load_settings()
    assert (saved.hooks.never_log, saved.hooks.reminders) == (("~/diary", "~/tax", "~/work"), 0)
    assert (saved.capture.enabled, saved.review.per_week) == (False, 9)
    assert all(comment in file.read_text() for comment in ("# Mine", "0  # three are too many", '",  # private'))
    go(page, "briefing")
    expect(page.locator(".gauge")).to_contain_text("of 700 tokens")

    file.write_text("[hooks\n")
    go(page, "settings")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("Cannot read")
    click(page.get_by_role("button", name="Pause"))
    assert switch.is_paused()
    press(page, "1")
    click(page.locator(".banner a"))
    click(page.get_by_role("button", name="Resume"))
    assert not switch.is_paused() and file.read_text() == "[hooks\n"
