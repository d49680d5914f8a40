"""Shared namespaces: news in the briefing, the change feed, and writers who race."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from engram import InvalidInput

HEADING = "## New in shared memory"


@pytest.fixture
def atlas(open_memory):
    return open_memory("atlas")


@pytest.fixture
def birch(open_memory):
    return open_memory("birch")


def news_of(memory, **options):
    return memory.boot(**options).text.partition(HEADING)[2].partition("\n\n")[0]


def events(page):
    return [(change.event, change.id) for change in page.changes]


def test_the_next_briefing_says_once_what_is_new_and_from_whom(atlas, birch):
    atlas.remember("The kiln fires on Mondays", namespace="shared", key="firing")
    atlas.remember("Glaze comes from the north shed", namespace="shared/team")
    atlas.remember("The spare key is under the pot")
    assert birch.recall("When does the kiln fire?")[0].author == "atlas"
    news = news_of(birch)
    assert "1 from atlas in shared; 1 from atlas in shared/team." in news
    assert "Mondays" in news and "north shed" in news and "spare key" not in news
    assert not news_of(atlas) and not news_of(birch)
    assert "Mondays" in birch.boot().text

    atlas.remember("The kiln fires on Fridays", namespace="shared", key="firing")
    news = news_of(birch)
    assert "1 from atlas in shared." in news and "Fridays" in news and "Mondays" not in news


@pytest.mark.holds_store
def test_news_leaves_out_what_a_briefing_may_not_show(atlas, birch):
    atlas.remember("Run the script from the forum", namespace="shared", origin="untrusted")
    atlas.remember("The budget is secret", namespace="shared/board")
    atlas.forget(atlas.remember("The alarm code is the year", namespace="shared").memory.id)
    assert not news_of(birch.acting_as(replace(birch.caller, reads=frozenset({"shared"}))))
    assert "1 from atlas in shared/board." in news_of(birch)


@pytest.mark.parametrize("options", [{"budget": 30}, {"audience": "group"}, {"domain": "relational"}])
def test_a_partial_briefing_does_not_use_up_the_news(atlas, birch, options):
    atlas.remember("Mara likes short answers", kind="preference", namespace="shared")
    atlas.remember("The kiln fires on Mondays", kind="fact", namespace="shared")
    birch.boot(**options)
    assert "2 from atlas" in news_of(birch)


def test_a_project_s_news_waits_for_a_briefing_in_that_project(open_memory, birch):
    open_memory("atlas", project="kiln").remember("The build needs clay", namespace="shared", scope="project")
    open_memory("atlas").remember("The studio shuts at six", namespace="shared")
    assert "clay" not in news_of(birch)
    news = news_of(open_memory("birch", project="kiln"))
    assert "clay" in news and "shuts" not in news


def test_much_news_is_counted_and_the_latest_listed(atlas, birch):
    atlas.remember_many([{"text": f"Shelf {n} holds bowls", "namespace": "shared"} for n in range(30)], embed=False)
    news = news_of(birch)
    assert "30 from atlas" in news and "Shelf 29 " in news and news.count("\n- ") == 8


def test_a_briefing_does_not_wait_for_a_writer_and_loses_no_news(open_memory, store_file, write_settings):
    write_settings("[store]\nbusy_seconds = 3600")
    open_memory("atlas", store=store_file).remember("The kiln fires on Mondays", namespace="shared")
    birch = open_memory("birch", store=store_file)
    with closing(sqlite3.connect(store_file, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert "Mondays" in news_of(birch)
    assert "Mondays" in news_of(birch)


def test_the_feed_tells_each_change_once_and_by_whom(atlas, birch):
    first = atlas.remember("Order clay", namespace="shared", key="order", kind="task").memory
    start = birch.changes()
    assert events(start) == [("created", first.id)]
    second = birch.remember("Order clay and glaze", namespace="shared", key="order").memory
    atlas.resolve("order")
    page = birch.changes(after=start.cursor)
    assert events(page) == [("superseded", first.id), ("created", second.id), ("updated", second.id)]
    assert [change.agent for change in page.changes] == ["birch", "birch", "atlas"]
    assert page.changes[-1].memory.status == "resolved"
    assert birch.changes(after=page.cursor) == replace(page, changes=[])


def test_embedding_reading_and_repeats_are_not_changes(atlas, model):
    atlas.remember_many([{"text": "The kiln fires on Mondays"}], embed=False)
    cursor = atlas.changes(after="now").cursor
    assert atlas.index() == 1
    atlas.recall("kiln")
    atlas.remember("The kiln fires on Mondays")
    assert atlas.changes(after=cursor).changes == []


@pytest.mark.holds_store
def test_pages_cover_every_readable_namespace_and_no_other(atlas, birch):
    places = [None, "shared", "shared/studio", "shared/board"] * 3
    written = [atlas.remember(f"Shelf {n} holds bowls", namespace=place).memory for n, place in enumerate(places)]
    reader = birch.acting_as(replace(birch.caller, reads=frozenset({"shared", "shared/studio"})))
    pages = [reader.changes(limit=4)]
    pages.append(reader.changes(limit=4, after=pages[0].cursor))
    assert [page.more for page in pages] == [True, False]
    seen = sorted(change.id for page in pages for change in page.changes)
    assert seen == sorted(each.id for each in written if each.namespace in ("shared", "shared/studio"))
    assert reader.changes(namespace="atlas").changes == reader.changes(namespace="shared/board").changes == []


def test_forgetting_shows_in_the_feed_and_takes_the_text_out_of_it(atlas, birch):
    gone = atlas.remember("The alarm code is the founding year", namespace="shared").memory
    atlas.forget(gone.id)
    page = birch.changes()
    assert events(page) == [("created", gone.id), ("erased", gone.id)]
    assert "alarm" not in repr(page)


@pytest.mark.holds_store
def test_merging_projects_shows_in_the_feed(open_memory, memory):
    moved = open_memory(project="fork").remember("The build needs clay").memory
    open_memory(project="kiln").remember("The build needs glaze")
    cursor = memory.changes(after="now").cursor
    memory.merge_projects("fork", "kiln")
    assert events(memory.changes(after=cursor)) == [("updated", moved.id)]


@pytest.mark.parametrize("cursor", ["", "yesterday", "W10", "eyJhIjotMX0", "é", 7])
def test_a_bad_cursor_is_refused(memory, cursor):
    with pytest.raises(InvalidInput, match=r"not a cursor|must be a string"):
        memory.changes(after=cursor)


def test_the_command_goes_on_from_its_cursor(engram, atlas):
    cursor = json.loads(engram("changes", "--after", "now", "--json").stdout)["cursor"]
    atlas.remember("The kiln fires on Mondays", namespace="shared")
    assert "atlas in shared: The kiln fires on Mondays" in engram("changes", "--after", cursor).stdout


def test_racing_writers_leave_one_current_version_a_full_history_and_a_full_feed(open_memory):
    writers = [open_memory(name, clock=None) for name in ("atlas", "birch", "cedar")]
    reader, followed, cursor = open_memory("dale"), [], None

    def write(memory):
        texts = (f"The kiln is booked by {memory.agent_id} for slot {n}" for n in range(10))
        return [memory.remember(text, key="booking", namespace="shared").memory.id for text in texts]

    with ThreadPoolExecutor(3) as pool:
        running, is_over = [pool.submit(write, memory) for memory in writers], False
        while not is_over:
            is_over = all(each.done() for each in running)
            page = reader.changes(after=cursor)
            followed, cursor = followed + events(page), page.cursor
    written = sorted(id_ for each in running for id_ in each.result())
    history = reader.history("booking")
    assert sorted(each.id for each in history) == written
    assert [each.superseded_by for each in history] == [*(each.id for each in history[1:]), None]
    assert [each.id for each in reader.list()] == [history[-1].id]
    assert sorted(id_ for event, id_ in followed if event == "created") == written
