"""Upgrading a store's format, tried with a copy of the package that has one more migration."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from engram import StoreError, backup, backups
from engram.db.schema import FORMAT_VERSION
from tests.support.checks import files_holding, refused, texts
from tests.support.next_release import MIGRATION, NEXT_FORMAT, next_release
from tests.support.postgres import execute, new_database

KILN, ADDRESS = "The kiln fires on Thursdays", "My home address is 14 Zeppelin Row"
KEYWORDS_ONLY = '[encoder]\nmodel = "none"\n'
LIST = "from engram import Engram\nwith Engram(project=None) as memory: print(*[each.text for each in memory.list()])"
KILLED_BEFORE_THE_COMMIT = f"""
import os
from engram.db import schema
migrate = schema.migrate
def dying(db, version, *rest):
    migrate(db, version, *rest)
    if version:
        os._exit(9)
schema.migrate = dying
{LIST}
"""
POSTGRES_SCHEMA = """
SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable, column_default, collation_name)
FROM information_schema.columns WHERE table_schema = 'public'
UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1
"""
pytestmark = pytest.mark.holds_store


@pytest.fixture
def store(request, engram_home):
    """A database of its own, since its schema changes."""
    is_postgres = getattr(request, "param", "sqlite") == "postgres"
    return request.getfixturevalue("postgres_url") if is_postgres else str(engram_home / "engram.db")


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    return next_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def old(write_settings, open_memory):
    """This release, with a memory in its store."""
    write_settings(KEYWORDS_ONLY)
    memory = open_memory()
    memory.remember(KILN)
    return memory


def sql(store, statement):
    if "://" in str(store):
        return execute(store, statement)
    with closing(sqlite3.connect(store)) as raw:
        return raw.execute(statement).fetchall()


def format_of(store):
    return sql(store, "SELECT version FROM engram_format" if "://" in str(store) else "PRAGMA user_version")[0][0]


def schema_of(store):
    return sql(store, POSTGRES_SCHEMA if "://" in store else "SELECT name, sql FROM sqlite_master ORDER BY name")


def test_racing_processes_back_up_and_migrate_once_and_the_older_one_stops(old, store, newer, engram_home, open_memory):
    environment = os.environ | newer | {"ENGRAM_STORE": store}
    options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", LIST], **options) for _ in range(4)]
    said, warned = zip(*[racer.communicate() for racer in racers], strict=True)
    assert set(said) == {f"{KILN}\n"}, warned
    (kept,) = (engram_home / "backups").iterdir()
    assert "".join(warned).count(str(kept)) == 1
    assert (format_of(store), sql(store, "SELECT letters FROM memories")) == (NEXT_FORMAT, [(len(KILN),)])
    assert (format_of(kept), texts(open_memory(store=kept).recall("kiln"))) == (FORMAT_VERSION, [KILN])
    for attempt in (lambda: old.remember(ADDRESS), lambda: old.log(ADDRESS, session="s"), old.list):
        with refused("newer.*upgrade.*restart", StoreError):
            attempt()


def test_no_backup_means_no_migration(old, store, newer, engram, engram_home):
    (engram_home / "backups").write_text("in the way")
    done = engram("list", env=newer)
    assert (done.returncode, "the backup that comes first failed" in done.stderr) == (1, True)
    assert (format_of(store), old.remember(ADDRESS).action) == (FORMAT_VERSION, "created")


def test_a_failed_or_killed_migration_leaves_the_store_whole(old, store, newer, python, tmp_path):
    before = schema_of(store)
    failed = python("-c", LIST, env=next_release(tmp_path, f"{MIGRATION}DROP TABLE no_such_table;\n"))
    assert f"still in format {FORMAT_VERSION}, and unchanged" in failed.stderr
    assert python("-c", KILLED_BEFORE_THE_COMMIT, env=newer).returncode == 9
    assert (format_of(store), schema_of(store), texts(old.recall("kiln"))) == (FORMAT_VERSION, before, [KILN])
    assert python("-c", LIST, env=newer).stdout == f"{KILN}\n"


def test_migrating_equals_creating_afresh(request, old, store, newer, python, tmp_path):
    def compare(fresh):
        for each in (store, fresh):
            assert python("-c", LIST, env=newer | {"ENGRAM_STORE": each}).returncode == 0
        assert schema_of(store) == schema_of(fresh)
        assert "memories_letters" in str(schema_of(store))

    if "://" in store:
        with new_database(request.getfixturevalue("postgres_server")) as url:
            compare(url)
    else:
        compare(str(tmp_path / "fresh.db"))


def test_an_older_backup_is_restored_through_the_migration(old, store, newer, engram, tmp_path):
    made = Path(backup(tmp_path / "old.db", store=store).path)
    before = made.read_bytes()
    old.remember(ADDRESS)
    assert engram("restore", made, "--yes", env=newer).returncode == 0
    assert (sql(store, "SELECT text, letters FROM memories"), made.read_bytes()) == ([(KILN, len(KILN))], before)


def test_an_older_export_is_imported_whole(store_file, old, newer, engram, tmp_path):
    old.remember("The kiln fires on Fridays", replaces=old.list()[0].id)
    old.log("We decided to fire the kiln twice a week.", session="s")
    old.curate()
    old.export(tmp_path / "old.jsonl")
    fresh = newer | {"ENGRAM_STORE": tmp_path / "fresh.db"}
    assert engram("import", tmp_path / "old.jsonl", env=fresh).returncode == 0
    engram("export", tmp_path / "imported.jsonl", env=fresh)
    before, after = (
        map(json.loads, (tmp_path / f"{name}.jsonl").read_bytes().splitlines()) for name in ("old", "imported")
    )
    (_, *rows, _), (header, *again, _) = before, after
    assert header["engram_export"] == NEXT_FORMAT
    assert again == [row | {"letters": None} if row["table"] == "memories" else row for row in rows]
    assert "session_progress" in {row["table"] for row in rows}


def test_the_backup_keeps_its_format_until_something_in_it_is_forgotten(store_file, old, newer, engram):
    old.remember(ADDRESS)
    old.close()
    assert engram("curate", "backup", env=newer).returncode == 0
    (kept,) = [each.path for each in backups() if each.path.endswith("-before-upgrade.db")]
    assert format_of(kept) == FORMAT_VERSION
    assert engram("forget", ADDRESS, "--yes", env=newer).returncode == 0
    assert files_holding(store_file.parent, ["zeppelin"]) == []
