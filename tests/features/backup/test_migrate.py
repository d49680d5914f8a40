"""`engram migrate`, between a real SQLite file and a real PostgreSQL."""

import json
import sqlite3
from contextlib import closing

import pytest

from engram import InvalidInput, StoreError, migrate
from tests.support.postgres import execute

pytestmark = pytest.mark.holds_store


@pytest.fixture
def source(open_memory, tmp_path):
    path = tmp_path / "source.db"
    with open_memory("atlas", store=path, project="kiln") as atlas, open_memory("birch", store=path) as birch:
        atlas.remember("The kiln fires on Mondays", key="firing", namespace="shared", scope="global")
        atlas.remember("The kiln fires on Fridays", key="firing", namespace="shared", scope="global")
        atlas.remember("釉薬は北の小屋にある 🏺 'so' \\ 100% ?", importance=0.1 + 0.2, data={"steps": [1, None]})
        atlas.remember("?!")
        atlas.remember("Never fire at night", layer="invariant", scope="global", origin="agent")
        atlas.forget(atlas.remember("The alarm code is the founding year").memory.id)
        atlas.log_many({"text": f"Shelf {n} of pre-fired bowls", "session": "s"} for n in range(120))
        atlas.mark_session("s", "ended")
        birch.boot()
    return path


def dump(path):
    """Every table as SQLite itself lists them, but for the keyword index's inner parts and the counters."""
    with closing(sqlite3.connect(path)) as db:
        names = db.execute("SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual')").fetchall()
        tables = (name for (name,) in names if not name.startswith("sqlite_"))
        return {name: sorted(db.execute(f"SELECT * FROM {name}"), key=repr) for name in tables}


def test_there_and_back_changes_nothing(source, postgres_url, tmp_path):
    there, back = migrate(source, postgres_url), migrate(postgres_url, tmp_path / "back.db")
    assert dump(tmp_path / "back.db") == dump(source)
    assert there.rows == back.rows == {name: len(rows) for name, rows in dump(source).items()}
    assert not there.source_changed


def test_the_copy_answers_alike_and_takes_new_writes(source, postgres_url, open_memory, model):
    indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1"
    expected = execute(postgres_url, indexes)
    migrate(source, postgres_url)
    assert execute(postgres_url, indexes) == expected
    old, new = (open_memory("atlas", store=store, project="kiln") for store in (source, postgres_url))
    assert new.health().unembedded == 0
    assert new.recall("When is the oven lit for firing?") == old.recall("When is the oven lit for firing?") != []
    assert new.search_log("shelf 17")[0] == old.search_log("shelf 17")[0]
    assert (new.review(), new.changes()) == (old.review(), old.changes())
    new.remember("The kiln fires on Sundays", key="firing", namespace="shared", scope="global")
    new.log("One more shelf", session="s")
    assert (len(new.history("firing")), new.turns()[-1].text) == (3, "One more shelf")


def test_writes_during_the_copy_are_left_out_whole_and_reported(source, postgres_url, open_memory, tmp_path):
    before, writer = dump(source), open_memory(store=source)
    migrated = migrate(source, postgres_url, progress=lambda done, _: writer.remember(f"Row {done} was copied"))
    assert migrated.source_changed
    writer = open_memory(store=postgres_url)
    back = migrate(postgres_url, tmp_path / "back.db", progress=lambda done, _: writer.remember(f"Row {done}"))
    assert back.source_changed
    assert dump(tmp_path / "back.db") == before


def test_a_target_that_is_not_empty_is_left_alone(source, store, memory):
    kept = memory.log("Only a turn", session="s")
    for target in (store, source):
        with pytest.raises(InvalidInput, match="not empty"):
            migrate(source, target)
    assert (memory.turns(), memory.list()) == ([kept], [])


def test_an_interrupted_copy_leaves_nothing_and_can_be_repeated(source, postgres_url, tmp_path):
    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    for old, new in ((source, postgres_url), (postgres_url, tmp_path / "back.db")):
        with pytest.raises(KeyboardInterrupt):
            migrate(old, new, progress=interrupt)
        assert not list(tmp_path.glob("back*"))
        assert migrate(old, new).rows["turns"] == 120


def test_a_copy_that_differs_is_not_kept(source, postgres_url):
    execute(postgres_url, "ALTER TABLE memories ALTER importance TYPE real")
    with pytest.raises(StoreError, match="table memories differs"):
        migrate(source, postgres_url)
    assert execute(postgres_url, "SELECT count(*) FROM turns") == [(0,)]


def test_a_missing_or_empty_source_makes_no_store(postgres_url, tmp_path):
    for old, cause in ((tmp_path / "typo.db", "no store at"), (postgres_url, "is empty"), ("", "is empty")):
        with pytest.raises(InvalidInput, match=cause):
            migrate(old, tmp_path / "new.db")
    assert not list(tmp_path.iterdir())


def test_the_command_reports_without_the_password(engram, source, postgres_url, postgres_server, tmp_path):
    there = engram("migrate", postgres_url, "--store", source)
    assert "120 turns" in there.stdout
    again = engram("migrate", source, postgres_url)
    assert again.returncode == 1 and "not empty" in again.stderr
    back = engram("migrate", postgres_url, tmp_path / "back.db", "--json")
    assert json.loads(back.stdout)["rows"]["turns"] == 120
    assert postgres_server.secret not in repr([(each.stdout, each.stderr) for each in (there, again, back)])
