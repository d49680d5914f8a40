"""Backups, and restoring them."""

import json
from pathlib import Path

import pytest

from engram import Engram, InvalidInput, NotAllowed, StoreError, backup, backups, restore
from engram.db.backup_files import scratch_file
from engram.features.forgetting import copies
from tests.support.checks import files_holding, is_private

pytestmark = pytest.mark.holds_store
ADDRESS = "My home address is 14 Zeppelin Row"
KILN, WHEEL, GLAZE = "The kiln fires on Thursdays", "The wheel needs a new belt", "Glaze is kept in the cellar"


@pytest.fixture(autouse=True)
def _keywords_only(write_settings):
    write_settings('[encoder]\nmodel = "none"\n')


def texts(memory):
    return [each.text for each in memory.list()]


def test_a_restore_can_itself_be_taken_back(memory, store):
    memory.remember(KILN)
    memory.log("is the kiln hot?", session="s")
    made = backup(store=store)
    assert (made.memories, made.turns) == (1, 1)
    wheel = memory.remember(WHEEL).memory
    assert memory.recall("wheel belt")
    cursor = memory.changes().cursor
    restored = restore(made.path, store=store)
    assert (texts(memory), memory.recall("wheel belt"), len(memory.search_log("kiln"))) == ([KILN], [], 1)
    assert [(each.event, each.id) for each in memory.changes(after=cursor).changes] == [("erased", wheel.id)]
    restore(restored.kept, store=store)
    assert texts(memory) == [KILN, WHEEL]


def test_a_save_through_a_server_that_had_the_store_open_is_seen_by_others(served, store):
    """Field case 3."""
    revoked = served.token("atlas")
    served.client(revoked).remember(KILN)
    made = backup(store=store)
    served.held.revoke_token(revoked)
    client = served.client(served.token("atlas"))
    client.remember(WHEEL)
    assert client.recall("wheel belt")
    restore(made.path, store=store)
    client.remember(GLAZE)
    with Engram("atlas", store=store, project=None) as other:
        assert texts(other) == texts(client) == [KILN, GLAZE]
    assert (client.recall("wheel belt"), len(client.recall("glaze cellar"))) == ([], 1)
    with pytest.raises(NotAllowed):
        served.client(revoked).list()


def test_what_was_forgotten_since_stays_forgotten(memory, store, tmp_path):
    memory.remember(KILN)
    memory.remember(ADDRESS)
    memory.log(f"{ADDRESS}. Is the kiln hot?", session="s")
    memory.log("My dentist is Doctor Quillfeather in Oakline.", session="s")
    made = backup(tmp_path / "elsewhere.db", store=store)
    untouched = Path(made.path).read_bytes()
    memory.forget(ADDRESS)
    memory.forget(memory.remember("My dentist is Doctor Quillfeather in Oakline").memory.id)
    for _ in range(2):
        assert restore(made.path, store=store).still_forgotten == 1
        assert texts(memory) == [KILN]
        assert [each.text for each in memory.turns()] == ["[forgotten]. Is the kiln hot?", "[forgotten]."]
    assert Path(made.path).read_bytes() == untouched
    assert ADDRESS not in memory.log(ADDRESS, session="s").text


def test_words_forgotten_in_one_project_are_restored_in_another(open_memory, store):
    kiln, wheel = open_memory(project="kiln"), open_memory(project="wheel")
    for each in (kiln, wheel):
        each.remember(GLAZE)
    made = backup(store=store)
    kiln.forget(GLAZE)
    restore(made.path, store=store)
    assert (texts(kiln), texts(wheel)) == ([], [GLAZE])


@pytest.mark.parametrize("at_once", [40, 0])
def test_forgetting_reaches_the_bytes_of_the_rotating_backups(
    store_file, open_memory, write_settings, monkeypatch, at_once
):
    write_settings('[encoder]\nmodel = "none"')
    monkeypatch.setattr(copies, "_ERASE_AT_ONCE_MB", at_once)
    memory = open_memory()
    memory.remember_many([{"text": ADDRESS}, {"text": KILN}])
    memory.curate()
    memory.forget(ADDRESS)
    if not at_once:
        assert files_holding(store_file.parent / "backups", ["zeppelin"])
        memory.curate(due_only=True)
    assert files_holding(store_file.parent / "backups", ["zeppelin"]) == []
    assert [each.memories for each in backups()] == [1]


def test_the_job_backs_up_weekly_what_has_changed_and_keeps_four(store_file, memory, clock):
    made = []
    for week in range(7):
        if week != 2:
            memory.log(f"how was week {week}?", session="s")
        made.append(memory.curate(only="backup").counts("backup").get("made", 0))
        clock.advance(days=7)
    assert made == [1, 1, 0, 1, 1, 1, 1]
    assert [each.turns for each in backups()] == [3, 4, 5, 6]
    assert set(map(is_private, (store_file.parent / "backups").iterdir())) == {True}


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: b"notes", lambda data: data[: len(data) // 2]])
def test_a_damaged_backup_is_refused_and_nothing_changes(store_file, memory, spoil):
    memory.remember(KILN)
    path = Path(backup().path)
    path.write_bytes(spoil(path.read_bytes()))
    memory.remember(WHEEL)
    with pytest.raises(InvalidInput, match="not a sound backup"):
        restore(path)
    assert texts(memory) == [KILN, WHEEL]


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_damaged_or_lost_store_is_restored(store_file, open_memory, is_lost):
    with open_memory() as memory:
        memory.remember(KILN)
    backup()
    store_file.write_bytes(store_file.read_bytes()[:5000])
    if is_lost:
        store_file.unlink()
    restored = restore(backups()[-1].path)
    assert texts(open_memory()) == [KILN]
    assert restored.kept is None if is_lost else Path(restored.kept).stat().st_size == 5000


def test_bad_paths_are_refused(store_file, memory, tmp_path):
    memory.remember(KILN)
    (taken := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InvalidInput, match="exists already"):
        backup(taken)
    with pytest.raises(StoreError, match="Cannot use"):
        backup(taken / "below.db")
    with pytest.raises(InvalidInput, match="the store itself"):
        restore(store_file)
    with pytest.raises(InvalidInput, match="no backup at"):
        restore(tmp_path / "missing.db")
    assert (taken.read_text(), Path(backup(tmp_path).path).parent) == ("mine", tmp_path)


@pytest.mark.one_database
def test_the_commands(memory, engram):
    memory.remember(KILN)
    assert "Saved and verified" in engram("backup").stdout
    memory.remember(WHEEL)
    (listed,) = json.loads(engram("backup", "--list", "--json").stdout)
    assert "1 memory, 0 turns.\nWhat it replaced is in" in engram("restore", listed["path"]).stdout
    assert texts(memory) == [KILN]


@pytest.mark.one_database
def test_forgetting_reaches_the_copy_of_a_killed_backup_and_spares_one_in_the_making(memory, python, engram_home):
    memory.remember(ADDRESS, key="address")
    python("-c", "import os, engram; os.fsync = lambda _: os._exit(9); engram.backup()")
    assert files_holding(engram_home / "backups", ["zeppelin"])
    with scratch_file(engram_home / "backups") as busy:
        memory.forget("address")
        assert busy.exists()
    assert list((engram_home / "backups").iterdir()) == []
