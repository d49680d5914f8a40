"""The inbox and the timeline, in a browser."""

from playwright.sync_api import expect

from tests.support.browser import go, press

RULES = ["Keep ticket titles under sixty characters", "Never put a file path in a ticket title"]


def test_answering_the_inbox_consolidating_and_undoing_from_the_timeline(ui, memory):
    old = memory.remember("Always squash commits before merging", kind="feedback").memory
    new = memory.remember("Never squash commits before merging", kind="feedback", origin="import").memory
    rules = [memory.remember(text, kind="feedback", reconcile=False).memory for text in RULES]
    page = ui()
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
