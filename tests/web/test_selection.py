"""Archiving, moving and forgetting many memories at once, in a browser."""

import pytest
from playwright.sync_api import expect

from engram import InvalidInput, NotAllowed
from engram.features.moving import move_many
from tests.support.browser import PHONE, click, go, press
from tests.support.checks import texts

SHELVES = [f"Shelf {number} is full" for number in range(5)]


@pytest.fixture
def kiln(open_memory):
    kiln = open_memory(project="kiln", clock=None)
    kiln.remember_many([{"text": text} for text in SHELVES], reconcile=False)
    return kiln


def tick(page, *numbers):
    for number in numbers:
        page.get_by_label(f"Select: Shelf {number}").check()


def test_a_range_is_selected_by_keyboard_archived_and_brought_back(ui, kiln):
    kiln.remember("The shared shelf is empty", namespace="shared", reconcile=False)
    page = ui("search", project="kiln")
    expect(page.get_by_role("searchbox")).to_be_focused()
    for key in ("Escape", "a", "j", "x", "j", "j", "Shift+X"):
        page.keyboard.press(key)
    expect(page.locator("#selection output")).to_have_text("3 selected")
    press(page, "a")
    expect(page.get_by_role("status")).to_contain_text("Archived 3 memories")
    assert texts(kiln.list()) == SHELVES[:3]
    press(page, "z")
    expect(page.locator(".claim")).to_have_count(6)


def test_nothing_is_done_to_a_selection_that_has_changed(ui, kiln):
    page = ui("search?q=shelf+full", project="kiln")
    tick(page, 0, 1)
    kiln.update(kiln.list()[1].id, text="Shelf 1 is empty")
    page.get_by_role("button", name="Archive").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    assert len(kiln.list()) == 5


def test_many_move_to_a_branch_and_to_every_project_in_one_step(ui, kiln, memory):
    page = ui("tree", project="kiln", viewport=PHONE, has_touch=True)
    tick(page, 1, 3)
    click(page.get_by_role("button", name="Move"))
    expect(page.locator(".claim")).to_have_text([SHELVES[3], SHELVES[1]])
    page.get_by_role("button", name="Move").click()
    expect(page.get_by_role("alert")).to_contain_text("Choose a project")
    page.get_by_label("Holds in").select_option(label="Every project")
    page.get_by_label("Branch").fill("Store/Shelves")
    click(page.get_by_role("button", name="Move"))
    expect(page.get_by_role("status")).to_contain_text("to every project and to the branch Store/Shelves")
    assert sorted(texts(memory.tree("Store/Shelves").memories)) == [SHELVES[1], SHELVES[3]]
    click(page.get_by_role("button", name="Undo"))
    assert (memory.list(), texts(kiln.list(scope="project"))) == ([], SHELVES)


@pytest.mark.holds_store
def test_rules_move_from_the_first_page_to_another_project(ui, kiln, open_memory):
    loom = open_memory(project="loom", clock=None)
    loom.remember("The loom is oiled on Fridays")
    rule = kiln.remember("Never skip the linter", kind="feedback").memory
    page = ui(project="kiln")
    page.get_by_label("Select: Never skip").check()
    press(page, "m")
    page.get_by_label("Holds in").select_option(label="Only loom")
    click(page.get_by_role("button", name="Move"))
    expect(page.get_by_role("status")).to_contain_text("Moved 1 memory to loom")
    assert (rule.id in loom.boot().shown, rule.id in kiln.boot().shown) == (True, False)


def test_forgetting_many_shows_them_first(ui, kiln):
    page = ui("search", project="kiln")
    tick(page, 0)
    page.get_by_role("button", name="All").click()
    page.get_by_label("Select: Shelf 2").uncheck()
    click(page.get_by_role("button", name="Forget"))
    expect(page.locator(".erasure .claim")).to_have_count(4)
    assert len(kiln.list()) == 5
    click(page.get_by_role("button", name="Erase all 4"))
    expect(page.locator(".claim")).to_have_text([SHELVES[2]])
    go(page, "search?in=archived")
    expect(page.locator(".claim")).to_have_count(0)


def test_a_move_is_whole_and_within_the_callers_rights(served):
    token = served.token("atlas")
    kiln, loom = (served.client(token, project=name) for name in ("kiln", "loom"))
    loom.remember("The loom is oiled on Fridays")
    ids = [kiln.remember("Be brief", layer="invariant").memory.id, kiln.remember("Tabs", scope="global").memory.id]
    here, there = (each.id for each in kiln.projects())
    with pytest.raises(InvalidInput, match="invariant"):
        kiln.run(move_many, ids, here)
    with pytest.raises(NotAllowed, match="no token"):
        kiln.run(move_many, ids[1:], there)
    with pytest.raises(NotAllowed, match="Only the user"):
        served.client(served.token("atlas", trust="agent"), project="kiln").run(move_many, ids[1:], here)
    assert kiln.get(ids[1]).project is None
    assert len(kiln.run(move_many, ids[1:], here)) == 1 and kiln.get(ids[1]).project == "kiln"
