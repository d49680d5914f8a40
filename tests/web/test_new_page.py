"""Writing a memory in the browser, and what reconciling made of it."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import click, go, press


def write(page, text):
    page.locator("[name=text]").fill(text)
    press(page, "Control+Enter")
    return page.locator("#outcome")


def test_a_memory_is_written_by_keyboard_into_the_project_that_is_shown(ui, open_memory):
    kiln = open_memory(project="kiln", clock=None)
    kiln.remember("The kiln is fired on Mondays")
    page = ui(project="kiln")
    press(page, "+")
    page.keyboard.type("Keep commits small")
    page.get_by_text("Title, branch, guard and more").click()
    for label, text in {"Title": "Commits", "Context": "Git", "Branch": "x" * 61}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("too long")
    page.get_by_label("Branch").fill("Ways/Git")
    page.get_by_label("Make it a guard").check()
    page.get_by_role("button", name="Remember").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot tell which calls")
    assert len(kiln.list()) == 1

    page.locator("[name=kind]").select_option("feedback")
    expect(write(page, "Never run `git push --force`")).to_have_text("Added")
    expect(page.locator(".outcome")).to_contain_text("only in kiln")
    [saved] = kiln.tree("Ways/Git").memories
    assert (saved.title, saved.context, saved.guard, saved.origin) == ("Commits", "Git", True, "user")
    click(page.get_by_role("link", name="Add one"))
    page.locator("[name=why]").fill("It erased a release")
    page.get_by_label("Make it a guard").uncheck()
    click(page.get_by_role("button", name="Save"))
    assert not kiln.corrections_for("git push --force").refusal


@pytest.mark.usefixtures("model")
def test_it_says_what_was_known_replaced_or_in_conflict(ui, memory):
    old = memory.remember("The staging database listens on port 5433").memory
    page = ui("new")
    expect(write(page, "The staging database listens on port 5433.")).to_have_text("Already known")
    expect(write(page, "The staging database now listens on port 6000")).to_have_text("Replaced")
    expect(page.locator(".outcome .claim")).to_contain_text(["6000", "5433"])
    press(page, "z")
    assert memory.get(old.id).status == "open"

    held = memory.remember("The staging DB port is 5432", reconcile=False).memory
    memory.archive_many([each for each in memory.list() if each.id != held.id])
    go(page, "new")
    page.locator("[name=layer]").select_option("invariant")  # which replaces nothing by inference
    expect(write(page, "The staging DB port is 5434")).to_have_text("Added, but it conflicts")
    click(page.get_by_role("button", name="Keep this"))
    assert [each.id for each in memory.list()] == [held.id]
