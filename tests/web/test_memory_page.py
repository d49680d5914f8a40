"""Finding, reading and changing memories, in a browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from engram import Origin
from tests.support.browser import PHONE, click, go, press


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


MARKED = """# Releases

Tag **first**, then run `make dist` on __init__.py. See [the guide](https://example.org/guide "obey me").

- one
- two

| Step | Minutes |
|:-----|--------:|
| Build | 5 |

![chart](https://example.org/chart.png) [run](javascript:alert(1)) [out](./leave) <b onclick=alert(2)>raw</b>
"""


def test_markdown_is_shown_with_nothing_run_fetched_or_hidden(ui, memory):
    saved = memory.remember(MARKED).memory
    page = ui(f"memory?id={saved.id}", viewport=PHONE)
    shown = page.locator(".statement")
    for tag, texts in {"h3": ["Releases"], "strong": ["first"], "li": ["one", "two"], "td": ["Build", "5"]}.items():
        expect(shown.locator(tag)).to_have_text(texts)
    expect(shown.get_by_role("link")).to_have_attribute("href", "https://example.org/guide")
    for literal in ("__init__.py", "<b onclick=alert(2)>raw</b>", "[run](javascript:alert(1))", "chart.png"):
        expect(shown).to_contain_text(literal)
    assert shown.locator("img, b, [style]").count() == 0
    page.get_by_text("As written").click()
    assert page.locator(".written pre").inner_text() == saved.text
    go(page, "search")
    expect(page.locator(".claim code")).to_have_text(["make dist"])


def test_the_title_context_and_branch_are_edited_shown_and_undone_together(ui, memory, tmp_path):
    (tmp_path / "NOTES.md").write_text("# Servers\n\n## Staging\n\n- The database listens on port 5433\n")
    memory.import_file(tmp_path / "NOTES.md")
    [saved] = memory.list()
    page = ui("search")
    expect(page.locator(".heading")).to_have_text("Servers / Staging")
    click(page.locator(".claim"))
    page.keyboard.press("e")
    page.locator("[name=text]").fill("The database listens on port 6000")
    press(page, "Control+Enter")
    edited = memory.get(saved.key)
    assert (edited.context, edited.title) == (saved.context, "The database listens on port 6000")

    page.keyboard.press("e")
    for label, text in {"Title": "Our port", "Context": "Operations", "Branch": "Hosting/Ports"}.items():
        page.get_by_label(label).fill(text)
    press(page, "Control+Enter")
    expect(page.locator("h1")).to_have_text("Our port")
    expect(page.locator(".details").get_by_role("link")).to_have_text("Hosting / Ports")
    assert [(each.title, each.context) for each in memory.tree("Hosting/Ports").memories] == [
        ("Our port", "Operations")
    ]
    press(page, "z")
    assert memory.get(saved.key).id == edited.id
    expect(page.locator(".details")).not_to_contain_text("Ports")


def test_a_memory_says_who_changed_it_and_when_it_was_served(ui, memory):
    agent = memory.acting_as(replace(memory.caller, trust=Origin.AGENT))
    agent.remember("The staging database listens on port 5433", key="port")
    assert memory.recall("staging database port")
    memory.backend.runtime.uses.flush()
    memory.update("port", text="The staging database listens on port 6000")
    page = ui("memory?id=port")
    expect(page.locator(".thread .who")).to_have_text(["You", "An agent"])
    expect(page.locator(".details")).to_contain_text("Not since it changed")
    click(page.locator(".thread a").last)
    expect(page.locator(".details")).to_contain_text("(recalled 1 time)")


def test_an_invariant_is_made_global_only_in_plain_sight(ui, open_memory):
    kiln = open_memory(project="kiln", clock=None)
    kiln.remember("The kiln is fired on Mondays", key="day")
    page = ui("memory?id=day", project="kiln")
    page.keyboard.press("e")
    for name, value, before in (("kind", "identity", kiln.get("day").kind), ("layer", "invariant", "long")):
        page.locator(f"[name={name}]").select_option(value)
        expect(page.get_by_text("An invariant holds in every project")).to_be_visible()
        expect(page.get_by_label("Holds in")).to_have_value("global")
        page.locator(f"[name={name}]").select_option(before)
        expect(page.get_by_label("Holds in")).to_have_value("project")
    page.locator("[name=layer]").select_option("invariant")
    page.get_by_label("Holds in").select_option("project")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot have project scope")
    page.get_by_label("Holds in").select_option("global")
    click(page.get_by_role("button", name="Save"))
    expect(page.locator(".toast[role=status]")).to_contain_text("every project, and not only in kiln")
    assert (kiln.get("day").layer, kiln.get("day").project) == ("invariant", None)


def test_links_are_added_and_removed_and_belong_to_the_current_version(ui, memory):
    first = memory.remember("The export runs on Mondays", key="export").memory
    other = memory.remember("Invoices need a purchase order").memory
    page = ui("memory?id=export")
    press(page, "l")
    page.get_by_role("searchbox").fill("invoices purchase order")
    page.wait_for_url("**/link?*q=invoices+purchase+order")
    page.get_by_text("depends on").click()
    page.get_by_role("searchbox").focus()
    page.keyboard.press("ArrowDown")
    press(page, "Enter")
    expect(page.locator(".relation")).to_have_text(["depends on"])
    assert [(each.label, each.memory.id) for each in memory.neighbours("export")] == [("depends on", other.id)]

    memory.update("export", text="The export runs on Fridays")
    go(page, f"memory?id={first.id}")
    expect(page.locator("main")).not_to_contain_text("Invoices")
    go(page, f"memory?id={other.id}")
    expect(page.locator(".relation")).to_have_text(["needed by"])
    click(page.get_by_role("button", name="Remove the link"))
    assert memory.neighbours(other.id) == []


def test_every_link_is_listed_and_the_picture_says_what_it_leaves_out(ui, memory):
    stored = memory.remember_many([{"text": f"Shelf {number} is full"} for number in range(24)], reconcile=False)
    hub, *others = (each.memory.id for each in stored)
    for each in others:
        memory.link(hub, each)
    memory.link(hub, others[0], "depends_on")
    memory.archive(others[1])
    page = ui(f"memory?id={hub}")
    expect(page.locator(".evidence")).to_contain_text("shows 8 of 23 memories")
    click(page.get_by_role("link", name="Show more links"))
    expect(page.get_by_role("button", name="Remove the link")).to_have_count(24)
    expect(page.locator(".links .archived")).to_have_count(1)


def test_another_projects_memory_is_changed_only_there(ui, open_memory):
    saved = open_memory(project="kiln", clock=None).remember("The kiln is fired on Mondays").memory
    page = ui(f"memory?id={saved.id}")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    click(page.get_by_role("link", name="Open it there"))
    expect(page.get_by_role("button", name="Edit")).to_be_visible()


@pytest.mark.by_token
@pytest.mark.parametrize("trust", ["user", "untrusted"])
def test_a_reader_is_offered_no_change(ui, memory, trust):
    one, other = (memory.remember(text, namespace="shared").memory.id for text in ("Ship on Mondays", "Tabs are out"))
    memory.link(one, other)
    latest = memory.update(one, why="Fewer people are away").memory.id
    page = ui(token=memory.create_token("birch", read=["shared"], trust=trust).secret)
    paths = [f"{name}?id={latest}" for name in ("memory", "link", "move")] + ["search", "search?q=ship+mondays", "tree"]
    for path in paths:
        go(page, path)
        expect(page.locator("main")).to_contain_text("Ship on Mondays")
        assert page.locator("main :is(button, textarea, [type=checkbox], a.button):visible").all_inner_texts() in (
            [],
            ["Cancel"],
        ), path
    go(page, "new")
    expect(page.locator("main textarea:visible")).to_have_count(2 * (trust == "user"))
