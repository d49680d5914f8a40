"""The inbox and the timeline, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, agent_of, click, go, press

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
    page.locator(".moment", has_text="You wrote a principle").get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_have_text("Undone.")
    assert [each.text for each in memory.list(kind="feedback")] == RULES


def pair(memory, link, number=0):
    """Two memories, of which the later one is so linked to the earlier."""
    texts = [{"text": f"Shelf {number} is {colour}"} for colour in ("red", "blue")]
    old, new = (each.memory for each in memory.remember_many(texts, embed=False, reconcile=False))
    memory.link(new.id, old.id, link)
    return old, new


def test_the_inbox_hides_no_held_question_no_weak_conflict_and_no_other_project(ui, open_memory, write_settings):
    write_settings("[review]\nper_week = 0\n[jobs]\noff = ['review']")
    kiln, loom = (open_memory(project=name, clock=None) for name in ("kiln", "loom"))
    for rule, origin in [("Always", "user"), ("Never", "import")]:
        said = [
            {"text": f"{rule} restart service{number}", "origin": origin, "kind": "feedback"} for number in range(23)
        ]
        kiln.remember_many(said)
    assert [each.is_held for each in kiln.review(held=True)] == [True] * 23
    loom.remember("Oil the loom on Fridays", kind="feedback", scope="project", key="oil")
    agent_of(loom).remember("Oil the loom on Mondays", kind="feedback", scope="project", key="oil")
    weak = [pair(loom, link, number) for number, link in enumerate(["contradicts", "amends", "follows"])]
    page = ui("inbox", project="kiln")
    expect(page.locator(".empty")).to_contain_text("Still open: 23 questions held for later")
    click(page.get_by_role("link", name="23 questions"))
    expect(page.locator(".item")).to_have_count(20)
    click(page.get_by_role("link", name="Next"))
    expect(page.locator(".item")).to_have_count(3)
    press(page, "b")
    expect(page.locator("main")).to_contain_text("21 to 22 of 22")
    press(page, "z")
    expect(page.locator("main")).to_contain_text("21 to 23 of 23")

    click(page.get_by_role("link", name="loom (1)"))
    expect(page.locator(".item")).to_contain_text("Mondays")
    click(page.get_by_role("link", name="Weak conflicts 3"))
    expect(page.locator(".exhibits .claim")).to_have_text([each.text for both in weak for each in both])
    for key in "bno":
        press(page, key)
    expect(page.locator(".empty")).to_contain_text("No weak conflicts")
    holding = [loom.get(each.id).status == "open" for both in weak for each in both]
    assert holding == [True, True, False, True, True, False]
    press(page, "z")
    expect(page.locator(".item")).to_contain_text("may replace")


def test_a_replacements_card_shows_all_that_changes_and_its_buttons_cover_none_of_it(ui, memory):
    text = "Never deploy on a Friday. " + "The people who could mend it are away. " * 60
    memory.remember(f"{text}Wait.", kind="feedback", key="day", why="An outage", trigger="a deploy")
    agent_of(memory).update("day", text=f"{text}Ask.", why="", until="2099-01-01", concerns=["make deploy"])
    page = ui("inbox", viewport=PHONE, has_touch=True)
    old, new = (" | ".join(each.locator("mark").all_inner_texts()) for each in page.locator(".exhibits > li").all())
    assert old.startswith("Wait. | An outage") and new.startswith("Ask. | none")
    assert "2099" in new and "make deploy" in new and "a deploy" not in old
    for scrolled in (0, 600):
        page.evaluate("y => scrollTo(0, y)", scrolled)
        shown, buttons = (page.locator(each).bounding_box() for each in (".exhibits", ".item form"))
        assert buttons["y"] >= shown["y"] + shown["height"]


def test_the_inbox_finds_new_questions_once_it_is_shown(ui, memory):
    rule = "Keep titles short"
    for more in ("", ", and leave out the ticket's number", ", and never name a file or a branch in them"):
        memory.remember(rule := rule + more, kind="feedback", key="titles")
    expect(ui("inbox").locator(".item")).to_contain_text("keeps growing")


def test_the_timeline_says_who_acted_and_has_the_additions(ui, memory, tmp_path):
    agent = agent_of(memory)
    (notes := tmp_path / "CLAUDE.md").write_text("".join(f"- Shelf {name} holds the {name} jars\n" for name in "ABCDE"))
    memory.import_path(notes)
    memory.remember("The kiln is fired on Mondays", key="kiln")
    agent.remember("The loom is oiled on Fridays", key="loom")
    agent.update("kiln", importance=0.9)
    memory.update("loom", kind="decision")
    agent.archive("loom")
    memory.reopen("loom")
    memory.log("From now on, always run the linter before you commit", session="s1")
    memory.curate(only=["capture"])
    told = [
        "The capture job learned something",
        "Session",
        "You marked it open",
        "An agent marked it archived",
        "You edited it",
        "An agent edited it",
        "An agent added a memory",
        "You added a memory",
        "An import added 5 memories",
    ]
    page = ui("timeline")
    expect(page.locator(".moment p:first-child")).to_have_text([re.compile(f"^{each}") for each in told])
    go(page, "memory?id=kiln")
    expect(page.locator(".thread .who")).to_have_text(["An agent", "You"])


def test_an_undo_keeps_the_place_and_a_refused_one_says_why_in_words(ui, memory):
    for number in range(45):
        memory.remember_many([{"text": f"The port is {5000 + number}", "key": "port"}], embed=False)
    for number in range(12):
        memory.remember_many([{"text": f"Shelf {number} is full"}], embed=False, reconcile=False)
    page = ui("timeline")
    undos = page.get_by_role("button", name="Undo")
    undos.nth(3).scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    undos.nth(1).dispatch_event("click")  # a driver's own click may scroll
    refusal = page.get_by_role("alert")
    expect(refusal).to_contain_text(re.compile("First undo “replaced a memory” of .* about .The port is 5044"))
    assert not [each for each in memory.activity(limit=50) if each.id in refusal.inner_text()]
    assert page.evaluate("scrollY") == place > 0
    with page.expect_navigation():
        undos.first.dispatch_event("click")
    assert memory.get("port").text == "The port is 5043"
    page.wait_for_function("y => Math.abs(scrollY - y) < 1", arg=place)
    click(page.get_by_role("link", name="Earlier"))
    expect(page.locator(".moment")).to_have_count(17)


@pytest.mark.by_token
def test_a_token_without_the_users_trust_is_offered_no_answer_and_no_undo(ui, memory):
    for text in RULES:
        memory.remember(text, kind="feedback", key="titles")
    agent_of(memory).update("titles", text="Write any title")
    page = ui("inbox", token=memory.create_token(memory.agent_id, trust="agent").secret)
    for path, shown in [("inbox", "Only the user"), ("timeline", "An agent proposed a memory")]:
        go(page, path)
        expect(page.locator("main")).to_contain_text(shown)
        expect(page.locator("main button, main .button")).to_have_count(0)
