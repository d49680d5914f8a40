"""What holds for every page, in a browser."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, click, go, press

HOSTILE = "</textarea></title></text>\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{ 7*7 }} zeppelin"


def test_hostile_text_is_only_text_on_every_page_and_fits_a_phone(ui, memory):
    turn = memory.log(HOSTILE, session=HOSTILE[:60], speaker=HOSTILE[:60])
    first = memory.remember(
        HOSTILE, why=HOSTILE, trigger=HOSTILE, source=f"turn:{turn.id}", title=f"{HOSTILE}!", data={"context": HOSTILE}
    ).memory
    other = memory.remember(f"{HOSTILE} {'w' * 200}", reconcile=False).memory
    memory.update(other.id, branch="<img src=x> zeppelin")
    memory.link(first.id, other.id, "contradicts")
    memory.remember(f"{HOSTILE} rule", kind="feedback", key="rule", concerns=[HOSTILE], reconcile=False)
    memory.remember(f"{HOSTILE} changed", kind="feedback", key="rule", origin="agent")
    memory.save_skill("risky", f"{HOSTILE} skill", trigger=HOSTILE, steps=[HOSTILE], tools=[HOSTILE], script=HOSTILE)
    page = ui("search", viewport=PHONE)

    def check():
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("main img[src=x], body script").count() == 0
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 375, page.url

    page.get_by_role("searchbox").fill("zeppelin")
    expect(page.locator(".hits")).to_be_visible()
    check()
    for path in (
        "",
        "tree",
        "inbox",
        "inbox?pile=weak",
        f"erase?id={first.id}",
        "briefing",
        "stats",
        f"consolidate?id={first.id}",
        "search?in=log&q=zeppelin",
        f"link?id={first.id}",
        f"move?id={first.id}&id={other.id}",
        f"new?id={first.id}&did=created&conflicts={other.id}",
        "timeline",
    ):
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


def test_each_tab_acts_on_the_project_that_it_shows(ui, open_memory):
    kiln, loom = (open_memory(project=name, clock=None) for name in ("kiln", "loom"))
    kiln.remember("The kiln is fired on Mondays", key="day")
    loom.remember("The loom is oiled on Fridays", key="day")
    first = ui("memory?id=day", project="kiln")
    second = first.context.new_page()
    second.goto(first.url)
    press(second, "p")
    click(second.get_by_role("link", name="loom"))
    expect(second.locator("main")).to_contain_text("Fridays")

    first.keyboard.press("e")
    first.locator("[name=text]").fill("The kiln is fired on Tuesdays")
    press(first, "Control+Enter")
    assert ["Tuesdays" in each.get("day").text for each in (kiln, loom)] == [True, False]
    press(first, "/")
    first.get_by_role("searchbox").fill("fired or oiled on")
    expect(first.locator("#live")).not_to_contain_text("Fridays")
    second.go_back()
    second.go_back()
    expect(second.locator(".project")).to_have_text("kiln")
    press(second, "2")
    expect(second.locator(".claim")).to_have_text(["The kiln is fired on Tuesdays"])
