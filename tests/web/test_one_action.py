"""An erasure takes its own confirmation, and one gesture is one action on what the user saw. In a browser."""

import pytest
from playwright.sync_api import expect

from engram import NotAllowed
from engram.features.review.topics import TOPICS
from tests.support.browser import PHONE, agent_of, click, go, press, settled

RULES = ["Keep ticket titles under sixty characters", "Never put a file path in a ticket title"]


def propose(memory, count):
    """An agent asks to replace so many of the user's rules."""
    rules = [{"text": f"Paint shelf {number} red", "kind": "feedback", "key": f"s{number}"} for number in range(count)]
    memory.remember_many(rules, embed=False, reconcile=False)
    blue = [each | {"text": each["text"].replace("red", "blue")} for each in rules]
    agent_of(memory).remember_many(blue, embed=False, reconcile=False)


def waiting(memory):
    return sum(each.topic == "replace" for each in memory.review(catch_up=False))


def test_an_erasure_shows_all_that_goes_and_only_its_own_button_erases(ui, memory):
    turn = memory.log(f"Good morning. {RULES[0]}.", session="s1")
    rules = [memory.remember(text, kind="feedback", reconcile=False).memory for text in RULES]
    principle = memory.consolidate(rules, "Write titles for a stranger").memory
    with pytest.raises(NotAllowed):
        agent_of(memory).forget(principle.id)
    page = ui("inbox")
    press(page, "y")
    expect(page.locator("h1")).to_have_text("Erase 3 memories for good?")
    assert sorted(page.locator(".erasure .claim").all_inner_texts()) == [*RULES, principle.text]
    expect(page.locator(".erasure li").last).to_contain_text(RULES[0])
    expect(page.locator(".erasure")).not_to_contain_text("Good morning")
    for key in ("y", "Enter", "Control+Enter"):
        page.keyboard.press(key)
    page.get_by_role("link", name="Keep them").focus()
    page.get_by_role("link", name="Keep them").dispatch_event("keydown", {"key": "Enter", "ctrlKey": True})
    press(page, "Escape")
    expect(page.locator(".item")).to_have_count(1)
    assert (len(memory.history(principle.id)), memory.turns()) == (3, [turn])

    go(page, f"memory?id={principle.id}")
    click(page.get_by_role("link", name="Forget"))
    memory.log(RULES[1], session="s2")
    page.get_by_role("button", name="Erase all 3").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was erased")
    page.reload()
    click(page.get_by_role("button", name="Erase all 3"))
    assert memory.list() == memory.review() == []
    assert [each.text for each in memory.turns()] == ["Good morning. [forgotten].", "[forgotten]."]


@pytest.mark.parametrize("has_touch", [False, True], ids=["mouse", "finger"])
def test_a_double_click_or_tap_answers_one_question(ui, memory, has_touch):
    propose(memory, 3)
    page = ui("inbox", has_touch=has_touch, **{"viewport": PHONE} if has_touch else {})
    # The second one comes as the next card appears, however slow this machine is.
    page.add_init_script(
        "addEventListener('DOMContentLoaded', () => document.getAnimations().forEach(it => it.pause()))"
    )
    box = page.get_by_role("button", name="Yes").first.bounding_box()
    point, hit = (box["x"] + 9, box["y"] + 9), page.touchscreen.tap if has_touch else page.mouse.click
    with page.expect_navigation():
        hit(*point)
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent))
    hit(*point)
    page.keyboard.press("y")
    page.evaluate("document.getAnimations().forEach(it => it.finish())")
    page.get_by_role("button", name="Yes").first.dispatch_event("click", {"detail": 2})
    page.reload()
    assert (posts, waiting(memory)) == ([], 2)


def test_keys_answer_once_and_only_a_card_in_sight_and_no_button_shifts(ui, memory):
    assert not {answer.key for topic in TOPICS.values() for answer in topic.answers} & set("jkzp")
    propose(memory, 8)
    page = ui("inbox")
    places = "all => all.map(it => [it.offsetLeft, it.offsetTop, it.offsetWidth])"
    before = page.locator(".item button").evaluate_all(places)
    page.keyboard.press("j")
    assert page.locator(".item button").evaluate_all(places) == before
    page.keyboard.press("k")
    page.locator("footer").scroll_into_view_if_needed()
    page.keyboard.press("n")
    expect(page.locator(".item.active h2")).to_be_in_viewport()
    assert waiting(memory) == 8
    with page.expect_navigation():
        page.keyboard.down("n")
    settled(page)
    page.keyboard.down("n")
    page.keyboard.up("n")
    click(page.locator(".item").nth(2).get_by_role("button", name="Yes"))
    assert [each.text for each in memory.list() if "blue" in each.text] == ["Paint shelf 3 blue"]
    assert waiting(memory) == 6


def test_an_old_page_changes_nothing(ui, memory):
    propose(memory, 1)
    port, task = (memory.remember(text, kind="task").memory for text in ("Open port 5433", "Oil the loom"))
    page = ui("inbox")

    def refused(button, change):
        change()
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("alert")).to_contain_text("changed since the page was loaded")

    refused("Yes", lambda: memory.archive("s0"))
    go(page, f"memory?id={port.id}")
    refused("Archive", lambda: memory.update(port.id, text="Open port 6000"))
    go(page, f"memory?id={task.id}")
    refused("Resolve", lambda: memory.archive(task.id))
    go(page, f"consolidate?id={port.id}")
    page.locator("[name=text]").fill("Open a port")
    refused("Replace them", lambda: memory.update(port.key, text="Open port 7000"))
    assert [each.text for each in memory.list()] == ["Open port 7000"]
