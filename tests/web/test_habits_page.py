"""The user's word on habits, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import click, press

pytestmark = pytest.mark.usefixtures("model")

HABIT = ["commit and update the changelog", "please update the changelog as well", "did you update the changelog?"]
CANDIDATE = ["run the linter before you finish", "please run the linter"]


@pytest.fixture
def shop(open_memory):
    shop = open_memory(project="shop", clock=None)
    for number, prompt in enumerate([*HABIT, *CANDIDATE]):
        shop.log(prompt, session=f"s{number}")
    assert not shop.curate(only=["capture"]).failed
    return shop


def states(shop):
    return [(each.sessions, bool(each.memory), each.is_settled) for each in shop.habits()]


def test_habits_show_their_quotes_and_are_kept_or_dropped_by_keyboard(ui, shop):
    page = ui("habits", project="shop")
    expect(page.locator("main h2")).to_have_text(["In the briefing", "Candidates"])
    assert set(page.locator(".habit").first.locator("q").all_text_contents()) == set(shop.habits()[0].quotes)
    for key in "dj":  # with no card marked, a key does nothing
        page.keyboard.press(key)
    press(page, "y")
    assert states(shop) == [(3, True, True), (2, False, False)]
    page.keyboard.press("j")
    press(page, "d")
    expect(page.locator("main")).not_to_contain_text("linter")
    press(page, "z")
    assert states(shop) == [(3, True, True), (2, False, False)]


def test_a_candidate_is_reworded_and_one_undo_takes_all_of_it_back(ui, shop):
    page = ui("habits", project="shop")
    card = page.locator(".habit", has_text="linter")
    card.get_by_role("button", name="Reword").click()
    page.locator(":focus").fill("Run the linter before finishing")
    press(page, "Control+Enter")
    expect(card.locator("h3")).to_have_text("Run the linter before finishing")
    assert "Run the linter before finishing" in shop.boot().text
    press(page, "z")
    assert states(shop) == [(3, True, False), (2, False, False)] and "linter" not in shop.boot().text


def test_a_guard_is_made_only_of_a_rule_that_can_stop_something(ui, shop):
    page = ui("habits", project="shop")
    card = page.locator(".habit", has_text="linter")
    card.get_by_role("button", name="Make a guard").click()
    page.locator(":focus").fill("Keep the code tidy")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot tell which calls")
    assert states(shop)[1] == (2, False, False)
    page.locator(":focus").fill("Never skip the linter")
    card.get_by_label("Commands and files to stop").fill("git commit --no-verify")
    press(page, "Control+Enter")
    expect(card.locator(".guard")).to_be_visible()
    assert "Never skip the linter" in shop.corrections_for("git commit --no-verify -m x").refusal
    assert not shop.corrections_for("git commit -m x").refusal


def test_a_habit_moves_to_every_project_and_an_old_page_cannot_drop_it(ui, shop, memory):
    page = ui("habits", project="shop")
    stale = page.context.new_page()
    stale.goto(page.url)
    page.locator(".habit").first.get_by_role("button", name="Move", exact=False).first.click()
    click(page.get_by_role("button", name="Keep and move it"))
    assert "changelog" in memory.boot().text
    stale.get_by_role("button", name="Drop").first.click()
    expect(stale.get_by_role("alert")).to_contain_text("has changed")
    assert states(shop)[0] == (3, True, True)


@pytest.mark.by_token
def test_an_agents_token_sees_habits_and_settles_none(ui, shop):
    page = ui("habits", project="shop", token=shop.create_token(shop.agent_id, trust="agent").secret)
    expect(page.locator(".habit")).to_have_count(2)
    expect(page.locator("main button")).to_have_count(0)
