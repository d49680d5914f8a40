"""The two promises: programs written against a release keep working, and what it stored opens whole."""

import json
import lzma
import shutil

import pytest

import engram
from engram.db.schema import FORMAT_VERSION
from scripts import make_samples, pin_interface
from scripts.make_samples import FORGOTTEN, RELEASED, answers, opened
from tests.support.checks import texts
from tests.support.postgres import execute, new_database


@pytest.fixture(scope="module")
def interface():
    return pin_interface.current()


def test_every_released_name_still_works(interface):
    assert pin_interface.breaks(pin_interface.pinned(), interface) == []


def test_what_the_docs_show_is_pinned(interface):
    pinned = pin_interface.pinned()
    assert pin_interface.to_pin(interface, pinned, pin_interface.manual()) == pinned, (
        "Run: python -m scripts.pin_interface"
    )


@pytest.mark.parametrize(
    ("after", "faults"),
    [
        ("text limit? * kind? key?", []),
        ("text? limit? kind? *", []),
        ("text limit?", ["f lost kind?"]),
        ("limit? text * kind?", ["f takes its arguments in another order"]),
        ("text * limit? kind?", ["f takes its arguments in another order"]),
        ("text limit? * kind", ["f now requires kind"]),
        ("text limit? * kind? key", ["f now requires key"]),
    ],
)
def test_the_pin_tells_an_addition_from_a_break(after, faults):
    assert pin_interface.breaks({"f": ["text", "limit?", "*", "kind?"]}, {"f": after.split()}) == faults


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), ids="format-{}".format)
def samples(request):
    return RELEASED / f"format-{request.param}"


@pytest.fixture
def expected(samples):
    return json.loads((samples / "expected.json").read_text("utf-8"))


@pytest.fixture
def old_file(samples, tmp_path):
    (path := tmp_path / "old.db").write_bytes(lzma.decompress((samples / "sqlite.db.xz").read_bytes()))
    return path


@pytest.fixture(params=["sqlite", "postgres"])
def old_store(request, samples):
    if request.param == "sqlite":
        yield str(request.getfixturevalue("old_file"))
    else:
        with new_database(request.getfixturevalue("postgres_server")) as url:
            execute(url, lzma.decompress((samples / "postgres.sql.xz").read_bytes()).decode())
            yield url


def cut_to(shape, value):
    """`value` without the fields that later releases added."""
    if isinstance(shape, dict) and isinstance(value, dict):
        return {name: cut_to(shape[name], value[name]) for name in shape if name in value}
    if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
        return list(map(cut_to, shape, value))
    return value


def rows_of(export):
    return [json.loads(line) for line in export.read_text("utf-8").splitlines()[1:-1]]


def assert_whole(store, samples, expected, tmp_path):
    assert cut_to(expected["answers"], answers(store)) == expected["answers"]
    with opened(store) as memory:
        memory.export(tmp_path / "again.jsonl", all_agents=True)
        released = rows_of(samples / "export.jsonl")
        tables = {row["table"] for row in released}
        again = [row for row in rows_of(tmp_path / "again.jsonl") if row["table"] in tables]
        assert cut_to(released, again) == released
        assert memory.recall("Which port does staging use?")[0].text == "Staging listens on port 5433"
        assert "Redis" in memory.search_log("Why did we move the firing queue?")[0].text
        assert "British English" in memory.boot().text
        assert not memory.health().damage
        (tmp_path / "notes.md").write_text(f"- {FORGOTTEN}\n")
        assert memory.import_file(tmp_path / "notes.md").forgotten == 1
        assert texts(memory.remember("Staging listens on port 5434", key="staging-port").replaced) == [
            "Staging listens on port 5433"
        ]


def test_a_released_migration_is_never_edited(expected):
    assert cut_to(expected["migrations"], make_samples.migration_hashes()) == expected["migrations"]


def test_a_released_store_opens_whole(old_store, samples, expected, tmp_path):
    assert_whole(old_store, samples, expected, tmp_path)


@pytest.mark.holds_store
def test_a_released_export_imports_whole(store, samples, expected, tmp_path):
    with opened(store) as memory:
        memory.import_archive(samples / "export.jsonl")
    assert_whole(store, samples, expected, tmp_path)


def test_a_released_backup_restores_whole(store, old_file, samples, expected, tmp_path):
    engram.restore(old_file, store=store)
    assert_whole(store, samples, expected, tmp_path)


def test_a_released_decision_can_be_undone(old_store):
    with opened(old_store) as memory:
        memory.undo(memory.activity("staging-port")[0])
        assert memory.get("staging-port").text == "Staging listens on port 5432"


def test_a_released_token_is_still_known(old_store, expected):
    with opened(old_store) as memory:
        assert memory.revoke_token(expected["token"]).agent == "atlas"


def test_an_edit_in_a_released_vault_comes_back(old_file, samples, tmp_path):
    vault = shutil.copytree(samples / "vault", tmp_path / "vault")
    (note,) = vault.rglob("staging-port.md")
    note.write_text(note.read_text("utf-8").replace("port 5433", "port 6543"), "utf-8")
    with opened(old_file) as memory:
        before = set(texts(memory.list()))
        (report,) = memory.sync_folders(vault)
        assert not report.problems
        assert set(texts(memory.list())) ^ before == {"Staging listens on port 5433", "Staging listens on port 6543"}
