"""The lossless export, and its import into empty stores and used ones."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engram import EngramError, InvalidInput, NotAllowed, Origin
from tests.support.checks import is_private

SECRET = "The vault's codeword is quixotic marmalade"


@pytest.fixture
def elsewhere(open_memory, tmp_path):
    """Opens a new, empty store."""
    numbers = count()
    return lambda agent=None, **options: open_memory(agent, store=tmp_path / f"other-{next(numbers)}.db", **options)


@pytest.fixture
def exported(tmp_path):
    numbers = count()

    def export(memory, **options):
        memory.export(path := tmp_path / f"export-{next(numbers)}.jsonl", **options)
        return path

    return export


def fill(memory, clock):
    memory.remember("Staging listens on port 5432", key="port")
    clock.advance(days=1)
    memory.remember("Staging listens on port 5433", key="port", why="The old one clashed")
    memory.remember("Deploys need a review by Mira Okafor", key="deploys", data={"größe": [1, 2.5, None]})
    memory.remember("The team ships on Tuesdays", namespace="shared")
    memory.link("deploys", "port", "depends_on")
    memory.update("deploys", branch="Releases/Reviews")
    memory.remember("Always answer in French", layer="invariant", origin="agent")
    memory.log("We decided to move the queue to Redis.", session="monday")
    memory.log(f"{SECRET}.", session="monday")
    memory.put_items("notes", [{"path": ["mira", "tea"], "data": {"likes": "sencha"}}])
    memory.remember(SECRET, key="codeword")
    memory.forget("codeword")


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def resealed(path, change):
    """The file with changed rows and a checksum that fits them."""
    header, *rows, _ = records(path)
    body = "".join(json.dumps(each) + "\n" for each in [header, *map(change, rows)]).encode()
    path.write_bytes(body + json.dumps({"end": len(rows), "sha256": hashlib.sha256(body).hexdigest()}).encode())


def test_an_export_restores_everything_and_gives_the_same_bytes(open_memory, elsewhere, exported, clock, tmp_path):
    memory, copy = open_memory(project="kiln"), elsewhere(project="kiln")
    fill(memory, clock)
    path = exported(memory)

    imported = copy.import_archive(path)

    assert exported(copy).read_bytes() == path.read_bytes()
    assert imported.added == imported.rows
    assert {"edges", "branches", "placements", "turns", "inbox", "journal", "fingerprints"} <= imported.rows.keys()
    assert copy.list() == memory.list()
    assert copy.history("port") == memory.history("port")
    assert [each.id for each in copy.review()] == [each.id for each in memory.review()] != []
    assert copy.recall("which port does staging use?")[0].text == "Staging listens on port 5433"
    assert "Redis" in copy.search_log("queue")[0].text
    assert copy.items("notes", query="sencha")[0].data == {"likes": "sencha"}
    assert b"marmalade" not in path.read_bytes()
    (tmp_path / "notes.md").write_text(SECRET)
    assert copy.import_file(tmp_path / "notes.md").forgotten == 1


@pytest.mark.holds_store
def test_a_curated_store_comes_into_either_database_and_works_on(open_memory, elsewhere, exported, clock):
    source, memory = elsewhere("atlas", project="kiln"), open_memory("atlas", project="another")
    fill(source, clock)
    source.acting_as(replace(source.caller, agent="boreas")).remember("Boreas keeps the weather log", scope="global")
    source.install_skills()
    source.mark_session("monday", "ended")
    clock.advance(days=1)
    source.curate()
    path = exported(source, all_agents=True)

    assert memory.import_archive(path, dry_run=True).added["memories"] > 5
    assert len(records(exported(memory, all_agents=True))) == 2
    assert "summary_points" in memory.import_archive(path, embed=False).added
    assert memory.import_archive(path, embed=False).added == {}

    assert exported(memory, all_agents=True).read_bytes() == path.read_bytes()
    assert [each.text for each in open_memory("boreas").list()] == ["Boreas keeps the weather log"]
    in_kiln = open_memory("atlas", project="kiln")
    assert in_kiln.summary("monday") == source.summary("monday")
    in_kiln.curate()
    assert not [job for job in in_kiln.jobs() if job.error]
    in_kiln.undo(next(each.id for each in in_kiln.activity() if each.action == "superseded"))
    assert in_kiln.get("port").text == "Staging listens on port 5432"


@pytest.mark.holds_store
def test_an_agents_export_has_no_token_and_nothing_of_another_agent(open_memory, exported):
    atlas, boreas = open_memory("atlas"), open_memory("boreas", project="hush")
    token = atlas.create_token("atlas")
    boreas.remember("Boreas dislikes anchovies")
    boreas.log("Boreas wrote a limerick", session="s")
    boreas.forget(boreas.remember(SECRET).memory.id)
    boreas.remember("Invoices go out monthly", namespace="shared/finance", scope="global")
    atlas.forget(atlas.remember("Atlas maps rivers").memory.id)
    limited = atlas.acting_as(replace(atlas.caller, reads=frozenset({"shared"}), writes=frozenset()))

    assert {each["namespace"] for each in records(exported(atlas))[1:-1]} == {"atlas", "shared/finance"}
    assert {each["namespace"] for each in records(exported(limited))[1:-1]} == {"atlas"}
    everything = exported(atlas, all_agents=True)
    assert token.id not in everything.read_text()
    assert len({each["key"] for each in records(everything) if each.get("table") == "fingerprint_keys"}) == 2
    with pytest.raises(NotAllowed):
        exported(limited, all_agents=True)
    for caller in (limited, atlas.acting_as(replace(atlas.caller, trust=Origin.AGENT))):
        with pytest.raises(NotAllowed):
            caller.import_archive(everything)


@pytest.mark.parametrize("store", ["http"], indirect=True)
@pytest.mark.one_database
def test_a_server_exports_only_the_tokens_agent_and_takes_no_import(memory, exported):
    with pytest.raises(NotAllowed, match="where the store is"):
        exported(memory, all_agents=True)
    with pytest.raises(NotAllowed, match="the server's machine"):
        memory.import_archive(exported(memory))


@pytest.mark.holds_store
def test_an_old_export_brings_back_nothing_that_was_changed_or_forgotten(memory, exported, clock):
    fill(memory, clock)
    memory.curate()
    old = exported(memory)
    memory.forget("deploys")
    memory.remember("Staging listens on port 6000", key="port")
    before = exported(memory).read_bytes()

    imported = memory.import_archive(old)

    assert (imported.added, imported.forgotten) == ({}, 1)
    assert exported(memory).read_bytes() == before


@pytest.mark.holds_store
def test_two_used_stores_merge_and_lose_nothing(memory, elsewhere, exported, clock):
    other = elsewhere()
    for each, editor in ((memory, "Vim"), (other, "Emacs")):
        each.remember(f"The team's editor is {editor}", key="editor")
        each.remember("Backups run at midnight", key="backups")
        each.update("editor", branch="Tools")
        each.log_many([{"text": "One event, logged twice", "session": "s", "event": "e1"}])
    other.remember("Staging listens on port 5432", key="port")

    first = memory.import_archive(exported(other))
    clock.advance(days=1)
    other.remember("Staging listens on port 5433", key="port")
    second = memory.import_archive(exported(other))

    assert "editor" in first.notices[0]
    assert (second.superseded, second.notices) == (1, [])
    assert [each.text[-4:] for each in memory.history("port")] == ["5432", "5433"]
    assert sorted(each.text.split()[-1] for each in memory.list()) == ["5433", "Emacs", "Vim", "midnight"]
    assert memory.get("editor").text.endswith("Vim")
    assert len(memory.turns()) == 1
    assert [each["name"] for each in records(exported(memory)) if each.get("table") == "branches"].count("Tools") == 1
    (conflict,) = memory.review()
    memory.settle(conflict.id, "new")
    assert memory.import_archive(exported(other)).added == {}
    assert len(memory.list()) == 3


def test_what_either_store_forgot_is_respected(store_file, memory, elsewhere, exported, tmp_path):
    other = elsewhere()
    memory.forget(memory.remember(SECRET).memory.id)
    kept = memory.remember("Lunch is at noon").memory
    other.remember(SECRET, key="codeword")
    other.log(f"Listen. {SECRET}.", session="s")
    other.put_items("notes", [{"path": ["n"], "data": {"said": SECRET}}])
    other.forget(other.remember("Lunch is at noon").memory.id)
    path = exported(other)

    imported = memory.import_archive(path)

    assert imported.forgotten == 1
    assert kept.id in imported.notices[0]
    assert memory.list() == [kept]
    assert not [file for file in store_file.parent.glob("engram.db*") if b"marmalade" in file.read_bytes()]
    assert memory.import_archive(path).added == {}


@pytest.mark.one_database
def test_an_export_becomes_the_importing_agents_but_never_takes_anothers_rows(open_memory, elsewhere, exported):
    atlas, heir = open_memory("atlas"), elsewhere("heir")
    atlas.remember("Rivers are mapped in blue", key="rivers")
    path = exported(atlas)

    assert "'atlas'" in heir.import_archive(path).notices[0]
    assert heir.get("rivers").namespace == "heir"
    with pytest.raises(InvalidInput, match="as that agent"):
        open_memory("boreas").import_archive(path)


def _in(table, **changes):
    return lambda path: resealed(path, lambda row: row | changes if row["table"] == table else row)


def _bytes(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGE = [
    (_bytes(lambda data: data[:-20]), r"jsonl:\d+: the line is cut off"),
    (_bytes(lambda data: data[: data.rindex(b'{"end"')]), "file is cut off"),
    (_bytes(lambda data: data.replace(b"5433", b"5434")), "checksum"),
    (_bytes(lambda data: data.replace(b"5433", b"\xff")), "Unicode"),
    (_bytes(lambda data: data + data), "after the export's last line"),
    (_bytes(lambda data: data.replace(b'_export": ', b'_export": 9')), "newer Engram"),
    (_bytes(lambda data: data.partition(b"\n")[2]), "header is missing"),
    (_bytes(lambda data: b"// saved\n" + data), r"jsonl:1: .*not a JSON object"),
    (_bytes(lambda data: b""), "not an export"),
    (_in("memories", kind="rumour"), r"jsonl:2: .*rumour"),
    (_in("memories", importance="high"), "importance"),
    (_in("memories", text="\0"), "text"),
    (_in("memories", id="loop", superseded_by="loop"), "back to itself"),
    (_in("turns", at="yesterday"), "its at "),
    (_in("turns", namespace="boreas"), "does not belong"),
    (_in("turns", mood="calm"), "no field 'mood'"),
    (lambda path: resealed(path, lambda row: row | {"table": "tokens"}), "no table 'tokens'"),
    (_in("journal", effects={"memories": {"a": [{"no column": 1}, {}]}}), "effects"),
]


@pytest.mark.one_database
def test_a_damaged_file_is_refused_and_a_resaved_one_is_not(memory, elsewhere, exported, clock):
    fill(memory, clock)
    copy = elsewhere()
    for damage, message in DAMAGE:
        damage(path := exported(memory))
        with pytest.raises(InvalidInput, match=message):
            copy.import_archive(path)
    assert len(records(exported(copy))) == 2

    original = exported(memory).read_bytes()
    for encoding in ("utf-16", "utf-8-sig", "utf-16-be"):
        path.write_text(original.decode() + "\n", encoding, newline="\r\n")
        copy.import_archive(path, embed=False)
        assert exported(copy).read_bytes() == original


def test_the_command_replaces_no_file_unasked(store_file, memory, engram, tmp_path):
    memory.remember("Rivers are mapped in blue")
    (path := tmp_path / "mine.jsonl").write_text("mine")

    refused = engram("export", path)
    assert (refused.returncode, path.read_text()) == (1, "mine")
    assert "--overwrite" in refused.stderr
    assert json.loads(engram("export", path, "--overwrite", "--json").stdout)["memories"] == 1
    assert memory.export(path).memories == 1
    assert [each.name for each in tmp_path.iterdir()] == ["mine.jsonl"]
    assert is_private(path)
    with pytest.raises(InvalidInput, match="store itself"):
        memory.export(store_file, format="jsonl", overwrite=True)


TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=30)
KEYS = st.sampled_from(["a", "b", "../c"])
STEPS = st.one_of(
    st.tuples(st.just("remember"), st.fixed_dictionaries({"text": TEXT, "key": KEYS, "why": st.none() | TEXT})),
    st.tuples(
        st.just("remember"),
        st.fixed_dictionaries(
            {
                "text": TEXT,
                "importance": st.floats(0, 1),
                "data": st.dictionaries(TEXT, TEXT | st.integers() | st.floats(allow_nan=False), max_size=2),
                "at": st.datetimes().map(lambda at: f"{at.isoformat()}+00:00"),
            }
        ),
    ),
    st.tuples(st.just("log"), st.fixed_dictionaries({"text": TEXT, "session": KEYS})),
    st.tuples(st.sampled_from(["forget", "archive"]), KEYS),
)


@pytest.mark.one_database
@settings(max_examples=20, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(steps=st.lists(STEPS, min_size=3, max_size=8))
def test_any_history_survives_the_round_trip(elsewhere, exported, write_settings, steps):
    write_settings('[encoder]\nmodel = "none"\n')
    with elsewhere() as source, elsewhere() as copy:
        for name, given_ in steps:
            with suppress(EngramError):
                getattr(source, name)(**given_) if isinstance(given_, dict) else getattr(source, name)(given_)
        path = exported(source)
        copy.import_archive(path)

        assert exported(copy).read_bytes() == path.read_bytes()
        assert (copy.list(), copy.turns()) == (source.list(), source.turns())
        assert copy.import_archive(path).added == {}
