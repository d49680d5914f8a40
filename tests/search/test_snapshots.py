"""A large catalog is kept beside the store. It spares a new process the rows, and never changes an answer."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import engram
from engram import Engram
from engram.search import catalog, passages

NOTES = [
    "Stripe amounts are integers in the smallest currency unit.",
    "Commit messages follow Conventional Commits.",
    "The payments service times out after 30 seconds.",
    "Authentication goes through Keycloak with short-lived tokens.",
    "Database backups run nightly and are kept for a month.",
]
KILN, QUEUE = "The kiln is fired on Thursdays.", "Invoices are queued in RabbitMQ."
QUERIES = ["payments timeout", "authentication tokens", "kiln", "RabbitMQ", "nightly backups"]


@pytest.fixture
def opened(store_file, clock, monkeypatch):
    monkeypatch.setattr(catalog, "_ROWS_FOR_SNAPSHOT", len(NOTES) - 1)
    return lambda **options: Engram(store=store_file, project=None, clock=clock, **options)


@pytest.fixture
def snapshot(opened, store_file):
    with opened() as memory:
        memory.remember_many(({"text": text, "key": f"n{n}"} for n, text in enumerate(NOTES)), reconcile=False)
        memory.recall("kiln")
    (file,) = Path(f"{store_file}-search").iterdir()
    return file


@pytest.fixture
def asked(opened, monkeypatch):
    """What a new process finds, and how many rows it read for that."""
    read, changed = [], passages.changed
    monkeypatch.setattr(passages, "changed", lambda *given: (read.extend(rows) or rows for rows in changed(*given)))

    def ask():
        read.clear()
        with opened() as memory:
            return [[hit.text for hit in memory.recall(query, limit=1)] for query in QUERIES], len(read)

    return ask


def found(*texts):
    """The answers to the queries, in a store that also has these texts."""
    return [[NOTES[2]], [NOTES[3]], [KILN] * (KILN in texts), [QUEUE] * (QUEUE in texts), [NOTES[4]]]


def test_a_new_process_reads_only_what_changed(opened, snapshot, asked):
    assert asked() == (found(), 0)
    with opened() as memory:
        memory.remember(KILN)
        memory.archive("n4")
    assert asked() == ([*found(KILN)[:-1], []], 2)


def test_it_is_private_and_holds_no_words(snapshot):
    assert b"eycloak" not in snapshot.read_bytes()
    if os.name != "nt":
        assert [each.stat().st_mode & 0o777 for each in (snapshot.parent, snapshot)] == [0o700, 0o600]


@pytest.mark.parametrize(
    "damaged",
    [
        lambda whole: b"",
        lambda whole: whole[:-1],
        lambda whole: whole[:-50] + bytes(50),
        lambda whole: whole.replace(b'"size": 5', b'"size": 4'),
    ],
)
def test_a_damaged_one_is_made_again(snapshot, asked, damaged):
    snapshot.write_bytes(damaged(snapshot.read_bytes()))
    assert [asked(), asked()] == [(found(), len(NOTES)), (found(), 0)]


def test_forgetting_deletes_it_and_what_a_crash_left(opened, snapshot, asked):
    shutil.copy(snapshot, f"{snapshot}.1-1.partial")
    with opened() as memory:
        memory.forget("n4")
    assert not list(snapshot.parent.iterdir())
    assert asked() == ([*found()[:-1], []], len(NOTES) - 1)


def test_a_search_that_a_forget_overtakes_saves_nothing(opened, snapshot, monkeypatch):
    snapshot.unlink()
    save_if_due = catalog.Catalog.save_if_due

    def overtaken(self, ctx):
        with opened() as other:
            other.forget("n4")
        save_if_due(self, ctx)

    monkeypatch.setattr(catalog.Catalog, "save_if_due", overtaken)
    with opened() as memory:
        assert memory.recall("nightly backups")
    assert not snapshot.exists()


def test_it_is_not_used_after_a_restore(opened, snapshot, asked, store_file, tmp_path):
    engram.backup(tmp_path / "before.db", store=store_file)
    with opened() as memory:
        memory.remember(KILN)
    snapshot.unlink()
    assert asked()[0] == found(KILN)
    engram.restore(tmp_path / "before.db", store=store_file)
    assert asked() == (found(), len(NOTES))


def test_it_is_not_used_for_a_file_that_was_copied_back_and_went_on(opened, snapshot, asked, store_file, tmp_path):
    """The two histories have the same epoch, revision and row numbers."""
    shutil.copy(store_file, tmp_path / "before.db")
    with opened() as memory:
        memory.remember(KILN, kind="event")
    snapshot.unlink()
    assert asked()[0] == found(KILN)
    of_other_history = snapshot.read_bytes()
    shutil.copy(tmp_path / "before.db", store_file)
    with opened() as memory:
        memory.remember(QUEUE, kind="fact", reconcile=False)
    snapshot.write_bytes(of_other_history)
    assert asked() == (found(QUEUE), len(NOTES) + 1)


def test_a_search_neither_waits_nor_fails_if_it_cannot_be_saved(snapshot, asked, store_file):
    snapshot.unlink()
    with closing(sqlite3.connect(store_file)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert asked() == (found(), len(NOTES))
    snapshot.parent.rmdir()
    snapshot.parent.write_text("not a folder")
    assert asked() == (found(), len(NOTES))


def test_each_agent_has_its_own(opened, snapshot, asked):
    with opened(agent_id="other") as other:
        other.remember_many(({"text": f"{KILN} Batch {n}."} for n in range(5)), reconcile=False)
        assert not other.recall("payments timeout")
    assert len(list(snapshot.parent.iterdir())) == 2
    assert asked() == (found(), 0)
