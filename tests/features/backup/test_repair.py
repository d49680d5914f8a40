"""`engram doctor --fix` mends a damaged store, keeps the damaged file, and says what is missing."""

import os
import random
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from engram import Engram, StoreError, backup, backups, restore
from engram.features.forgetting import copies
from engram.language.shape import canonical
from tests.support.checks import files_holding, refused, texts
from tests.support.damage import (
    ADDRESS,
    PAGE,
    contents,
    doctor,
    fill,
    note,
    overwrite,
    page_holding,
    root_of,
    sql,
    use,
    wipe_pages,
)
from tests.support.isolation import IS_FULL

KEYWORDS_ONLY = '[encoder]\nmodel = "none"\n'
ROUNDS = 150 if IS_FULL else 3


@pytest.fixture(scope="session")
def filled():
    return {}


@pytest.fixture
def file(filled, store_file, write_settings, tmp_path_factory):
    """The default store, filled, with one backup."""
    write_settings(KEYWORDS_ONLY)
    if not filled:
        fill(store_file)
        filled["folder"] = shutil.copytree(store_file.parent, tmp_path_factory.mktemp("filled") / "engram")
    shutil.copytree(filled["folder"], store_file.parent, dirs_exist_ok=True)
    return store_file


def mended(file):
    """What --fix said, once it is shown that it was asked for, kept the file and left a sound store."""
    damaged = file.read_bytes()
    code, told = doctor()
    assert code == 1 and "engram doctor --fix" in told
    code, told = doctor("--fix")
    assert code == 0, told
    (kept,) = (each for each in file.parent.glob("*.damaged-*") if not each.name.endswith(("-wal", "-shm")))
    assert kept.read_bytes() == damaged and str(kept) in told
    assert doctor() == (0, "")
    assert file.stat().st_mode & 0o777 == 0o600 or os.name != "posix"
    assert files_holding(file.parent, ["Zeppelin"]) == []
    return told


HARMLESS = {
    "header": lambda file: overwrite(file, 0, bytes(100)),
    "page size": lambda file: overwrite(file, 16, b"\x03\x07"),
    "schema format": lambda file: overwrite(file, 47, b"\xff"),
    "application id": lambda file: overwrite(file, 68, b"\xff"),
    "first page": lambda file: wipe_pages(file, 1),
    "an index": lambda file: wipe_pages(file, root_of(file, "memories_digest")),
    "passages": lambda file: wipe_pages(file, root_of(file, "memories_passages")),
    "keyword pages": lambda file: wipe_pages(file, root_of(file, "memories_terms_data")),
    "keyword segments": lambda file: sql(file, "UPDATE memories_terms_data SET block = zeroblob(40) WHERE id > 10"),
    "the memories' root": lambda file: wipe_pages(file, root_of(file, "memories")),
    "the erasures": lambda file: wipe_pages(file, root_of(file, "fingerprints")),
}


@pytest.mark.parametrize("damage", HARMLESS)
def test_damage_that_spares_the_rows_costs_nothing_even_without_a_backup(file, damage):
    before = contents(file)
    shutil.rmtree(file.parent / "backups")
    HARMLESS[damage](file)
    told = mended(file)
    assert contents(file) == before
    assert "Lost" not in told and "may be missing" not in told
    with Engram(project="pottery") as memory:
        assert texts(memory.recall("Potter33"))[0] == note(33)


def test_an_error_on_damage_names_the_remedy(file):
    wipe_pages(file, root_of(file, "memories"))
    with Engram(project="pottery") as memory:
        for call in (memory.list, memory.boot, lambda: memory.remember("More clay"), backup):
            with refused("engram doctor --fix", StoreError):
                call()
    overwrite(file, 0, bytes(100))
    with refused("engram doctor --fix", StoreError):
        Engram()


def test_an_old_page_comes_from_the_backup_and_newer_rows_stay(file):
    before = contents(file)
    wipe_pages(file, page_holding(file, "The kiln fires on Thursdays"))
    assert "Taken from" in mended(file)
    assert contents(file) == before
    with Engram(project="pottery") as memory:
        assert [each.status for each in memory.history("kiln")].count("open") == 1
        assert memory.get("kiln").text == "The kiln fires on Fridays"


def test_what_is_in_no_backup_is_named(file):
    before, _ = contents(file)
    wipe_pages(file, page_holding(file, note(30)))
    told = mended(file)
    lost = set(before) - set(contents(file)[0])
    assert f"memories {len(lost)}." in told and "note-30" in told and 0 < len(lost) < 10
    assert use(file) == []


def test_a_lost_latest_version_is_told_of(file):
    wipe_pages(file, page_holding(file, "The kiln fires on Fridays"))
    assert "the latest is lost: kiln" in mended(file)
    with Engram(project="pottery") as memory:
        assert memory.get("kiln").text == "The kiln fires on Thursdays"


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_truncated_store_keeps_at_least_its_backup(file, share):
    backed_up = contents(backups()[0].path)
    os.truncate(file, int(file.stat().st_size * share))
    mended(file)
    assert all(set(old) <= set(new) for old, new in zip(backed_up, contents(file), strict=True))
    assert use(file) == []


@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_bytes(b"")], ids=["deleted", "emptied"])
def test_a_store_that_is_gone_comes_back_from_its_backup(file, lose):
    lose(file)
    assert "engram doctor --fix" in doctor()[1]
    assert "Anything written after" in doctor("--fix")[1]
    assert contents(file) == contents(backups()[0].path)


def test_a_store_that_was_started_afresh_is_not_replaced(file):
    file.unlink()
    with Engram(project=None) as memory:
        memory.remember("A new beginning")
        assert "engram restore" in doctor("--fix")[1]
        assert texts(memory.list()) == ["A new beginning"]


def test_garbled_text_comes_from_the_backup_or_is_named(file):
    before, _ = contents(file)
    file.write_bytes(file.read_bytes().replace(b"barrel 21.", b"bbrrel 21.").replace(b"barrel 210.", b"bbrrel 210."))
    told = mended(file)
    (changed,) = (id_ for id_, text in contents(file)[0].items() if text != before[id_])
    assert f"garbled in: {changed}." in told and "barrel 210." in before[changed]


@pytest.mark.parametrize("wiped", [(), ("fingerprints",), ("fingerprint_keys", "meta")])
@pytest.mark.parametrize("mend", ["fix", "restore"])
def test_what_was_forgotten_stays_so_though_the_backup_still_holds_it(
    store_file, write_settings, monkeypatch, wiped, mend
):
    write_settings(KEYWORDS_ONLY)
    monkeypatch.setattr(copies, "_ERASE_AT_ONCE_MB", 0)
    with Engram(project=None) as memory:
        memory.remember(ADDRESS, key="address")
        memory.remember("The kiln fires on Thursdays")
        memory.log(ADDRESS, session="monday", role="user")
        made = backup().path
        memory.forget("address")
    tables = ("memories", "turns", "sqlite_autoindex_memories_1", *(wiped if mend == "fix" else wiped[:1]))
    wipe_pages(store_file, 1, *(root_of(store_file, name) for name in tables))
    assert b"Zeppelin" in Path(made).read_bytes()
    doctor("--fix") if mend == "fix" else restore(made)
    assert list(contents(store_file)[0].values()) == ["The kiln fires on Thursdays"]
    assert b"zeppelin" not in store_file.read_bytes().lower()


def test_a_restore_goes_through_whichever_page_is_damaged(file):
    wipe_pages(file, root_of(file, "summary_points"))
    made = backups()[0].path
    assert ".damaged-" in restore(made).kept
    assert contents(file) == contents(made)


def test_a_damaged_backup_is_passed_over(file):
    before, newest = contents(file), Path(backup().path)
    os.truncate(newest, 3 * PAGE)
    wipe_pages(file, page_holding(file, note(3)))
    assert str(newest) not in mended(file)
    assert contents(file) == before


def test_writes_in_the_log_survive_and_whoever_had_the_store_open_stops_writing(file):
    with Engram(project="pottery") as memory:
        memory.remember("Only in the log so far", key="fresh")
        wipe_pages(file, root_of(file, "entity_aliases"))
        if os.name == "nt":
            assert "another program has it open" in doctor("--fix")[1]
        else:
            assert doctor("--fix")[0] == 0
            with refused("replaced", StoreError):
                memory.remember("This would go to the damaged file")
    assert doctor("--fix")[0] == 0
    assert "Only in the log so far" in contents(file)[0].values()
    assert doctor() == (0, "")


@pytest.mark.parametrize("place", [0.0, 0.6])
def test_a_log_that_is_damaged_after_a_crash_costs_only_the_writes_from_there_on(file, python, place):
    before = contents(file)
    writes = "m = engram.Engram(project=None); [m.remember(f'Late {n}', key=f'k{n}') for n in range(10)]"
    without_checkpoint = "from engram.db import sqlite; sqlite._WAL_BYTES = 2**30"
    python("-c", f"import engram, os; {without_checkpoint}; {writes}; os._exit(0)")
    log = Path(f"{file}-wal")
    overwrite(log, int(log.stat().st_size * place), b"\xff" * 64)
    assert doctor() == (0, "")
    late = sorted(text for id_, text in contents(file)[0].items() if id_ not in before[0])
    assert late == [f"Late {n}" for n in range(len(late))] and bool(late) == bool(place)
    assert before[0].items() <= contents(file)[0].items()


def test_writes_in_the_log_survive_the_loss_of_the_first_page(file, python):
    late = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute(sys.argv[2]); db.commit(); os._exit(0)"
    )
    python("-c", late, str(file), "UPDATE turns SET text = replace(text, 'stoneware', 'porcelain') WHERE role = 'user'")
    wipe_pages(file, 1)
    assert "Nothing was lost" in doctor("--fix")[1]
    assert "We decided to use porcelain for all mugs." in contents(file)[1].values()


def test_a_decision_that_lost_one_memory_to_forget_outlasts_a_repair(file):
    with Engram(project="pottery") as memory:
        entry = memory.archive_many([memory.get(f"note-{number}") for number in range(3)])
        memory.forget("note-1")
    wipe_pages(file, root_of(file, "memories_digest"))
    mended(file)
    with Engram(project="pottery") as memory:
        assert [each.status for each in memory.undo(entry.id).memories] == ["open", "open"]


def test_a_store_that_is_being_written_is_not_mended(file, write_settings):
    write_settings(f"{KEYWORDS_ONLY}[store]\nbusy_seconds = 0.05")
    wipe_pages(file, root_of(file, "edges"))
    with closing(sqlite3.connect(file)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert "was not mended" in doctor("--fix")[1]
    assert not list(file.parent.glob("*damaged*"))


def test_a_sound_store_and_a_file_that_is_no_store_are_left_alone(file, tmp_path):
    before = file.read_bytes()
    assert doctor("--fix") == (0, "")
    assert file.read_bytes() == before
    (tmp_path / "notes").write_text("# My notes\n" * 500)
    code, told = doctor("--fix", "--store", tmp_path / "notes")
    assert code == 1 and "left untouched" in told
    assert [each.read_text() for each in tmp_path.iterdir()] == ["# My notes\n" * 500]


@pytest.mark.holds_store
@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM memories_terms",
        "DELETE FROM memories_passages",
        "UPDATE memories_vectors SET vector = substr(vector, 1, 100)",
        "UPDATE memories_vectors SET vector = (SELECT vector FROM memories_vectors ORDER BY passage LIMIT 1)",
    ],
)
def test_a_wrong_search_index_is_rebuilt_in_place(model, memory, store, damage):
    memory.remember("The kiln fires on Thursdays")
    memory.remember("Glaze is kept in the cellar")
    with memory.backend.runtime.database.write() as db:
        db.run(damage)
    assert "search index is damaged" in doctor("--store", store)[1]
    assert "Nothing was lost" in doctor("--fix", "--store", store)[1]
    assert doctor("--store", store) == (0, "")
    assert texts(memory.recall("pottery oven day"))[0] == "The kiln fires on Thursdays"
    assert (texts(memory.recall("cellar"))[0], memory.health().unembedded) == ("Glaze is kept in the cellar", 0)


def test_a_rebuilt_store_keeps_its_vectors(model, store_file):
    with Engram(project=None) as memory:
        memory.remember("The kiln fires on Thursdays")
    wipe_pages(store_file, 1)
    assert "embedded" not in doctor("--fix")[1]
    assert sql(store_file, "SELECT count(*) FROM memories_vectors") == [(1,)]


@pytest.mark.parametrize("seed", range(17, 17 + ROUNDS))
def test_random_damage_leaves_a_working_store_and_no_loss_untold(file, seed):
    chance, before, backed_up = random.Random(seed), contents(file), contents(backups()[0].path)
    for _ in range(chance.choice([1, 3, 20])):
        size = chance.choice([1, 16, 512, PAGE, 4 * PAGE])
        start = chance.randrange(file.stat().st_size // size) * size
        overwrite(file, start, chance.choice([bytes, chance.randbytes])(size))
    with suppress(StoreError), Engram(project="pottery") as memory:
        memory.list()
    code, told = doctor("--fix")
    assert code == 0, told
    assert doctor() == (0, "")
    for old, saved, new in zip(before, backed_up, contents(file), strict=True):
        assert len(saved) <= len(new) <= len(old)
        assert len(new) == len(old) or "Lost" in told or "may be missing:" in told
    known = set(map(canonical, before[0].values()))
    assert [text for id_, text in contents(file)[0].items() if canonical(text) not in known and id_ not in told] == []
    assert use(file) == []


@pytest.mark.holds_store
@pytest.mark.parametrize(
    "damage", ["DELETE FROM turns_vectors", "UPDATE turns_passages SET sketch = substr(sketch, 1, 9) WHERE seq = 2"]
)
def test_the_logs_vectors_are_checked_though_a_tool_call_has_only_a_sketch(model, memory, store, damage):
    memory.log("The kiln fires on Thursdays", session="a")
    memory.log("Bash: make glaze", session="b", role="tool")
    with memory.backend.runtime.database.write() as db:
        db.run(damage)
    assert "search index is damaged" in doctor("--store", store)[1]
    assert "Nothing was lost" in doctor("--fix", "--store", store)[1]
    assert doctor("--store", store) == (0, "")
    assert (texts(memory.search_log("glaze"))[0], memory.health().unembedded) == ("Bash: make glaze", 0)
