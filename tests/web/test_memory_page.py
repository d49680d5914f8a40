"""Finding, reading and changing memories, in a browser."""

from playwright.sync_api import expect

from tests.support.browser import press


def test_searching_as_you_type_then_editing_and_undoing_by_keyboard(ui, memory):
    saved = memory.remember("The staging database listens on port 5433", key="port").memory
    memory.remember("Invoices are sent on the first Monday")
    page = ui("search")
    expect(page.locator(".claim")).to_have_count(2)
    page.get_by_role("searchbox").press_sequentially("staging port")
    page.wait_for_url("**/search?q=staging+port")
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
