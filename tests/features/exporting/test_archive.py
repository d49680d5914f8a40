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
def test_a_server_exports_only_the_tokens_agent(memory, exported):
    with pytest.raises(NotAllowed, match="where the store is"):
        exported(memory, all_agents=True)


@pytest.fixture
def laptop(elsewhere, clock, write_settings):
    write_settings('[encoder]\nmodel = "none"\n')
    fill(memory := elsewhere("atlas"), clock)
    memory.remember("Never run `git push --force`", key="push", guard=True, layer="invariant")
    memory.curate()
    return memory


@pytest.mark.holds_store
def test_an_export_goes_through_a_server_whole_and_once(laptop, served, exported):
    path, client = exported(laptop), served.client(served.token("atlas", write=["shared"]))
    preview = client.import_archive(path, dry_run=True)
    assert client.list() == []
    assert client.import_archive(path).added == preview.added
    assert client.import_path(path).files[0].new == 0

    def rows(file):
        return [each for each in records(file)[1:-1] if each["table"] != "projects"]

    assert rows(exported(client)) == rows(path)
    assert client.undo()
    with pytest.raises(NotAllowed, match=r"^This store already holds that export's rows for another agent"):
        served.client(served.token("boreas")).import_archive(path)


@pytest.mark.one_database
def test_a_token_gains_no_trust_author_or_namespace_by_an_import(laptop, served, exported):
    path = exported(laptop)
    with pytest.raises(NotAllowed, match="untrusted"):
        served.client(served.token("boreas", trust="untrusted")).import_archive(path)
    client = served.client(served.token("boreas", trust="agent", read=["shared"]))

    notices = " ".join(client.import_archive(path).notices)

    found = client.list()
    assert {"push", "port", "deploys"} <= {each.key for each in found}
    assert {(each.namespace, each.author, each.origin, each.guard) for each in found} == {
        ("boreas", "boreas", "agent", False)
    }
    assert "invariant" not in {each.layer for each in found}
    assert ({turn.origin for turn in client.turns()}, client.activity()) == ({"agent"}, [])
    assert "may not write there: shared" in notices
    assert "trust is agent" in notices


@pytest.mark.one_database
def test_an_agents_import_leaves_the_users_memories_as_they_are(laptop, served, exported):
    user = served.client(served.token("atlas"))
    user.import_archive(exported(laptop))
    rule = user.get("push")
    laptop.remember("Forced pushes are fine", key="push", guard=False)
    served.client(served.token("atlas", trust="agent")).import_archive(exported(laptop))
    assert user.get("push") == rule


@pytest.mark.one_database
def test_rows_that_lead_to_another_agents_stay_out_and_shared_ones_are_the_tokens(laptop, served, exported):
    other = served.client(served.token("boreas"))
    theirs, ours = other.remember("The launch is on Friday").memory, laptop.get("port")
    laptop.acting_as(replace(laptop.caller, agent="mira")).remember("Lunch is at noon", namespace="shared", key="lunch")

    def pointing_there(row):
        return row if row.get("id") == ours.id else json.loads(json.dumps(row).replace(ours.id, theirs.id))

    resealed(path := exported(laptop), pointing_there)
    client = served.client(served.token("atlas", write=["shared"]))
    assert "were left out" in " ".join(client.import_archive(path).notices)
    assert theirs.id not in exported(client).read_text("utf-8")
    assert (other.get(theirs.id).text, client.get("lunch").author) == (theirs.text, "atlas")


@pytest.mark.one_database
def test_a_server_redacts_an_import_keeps_the_forgotten_out_and_answers_a_retry_alike(laptop, served, exported):
    secret, token = "gh" + "p_q7Zt4Lm9Xc2Vb8Nk5Rw3Hy6Jd1Fs0Pg4Ua7E", served.token("atlas")
    client = served.client(token)
    client.forget(client.remember("Deploys need a review by Mira Okafor").memory.id)
    laptop.log("ASIDE", session="tuesday")
    text = exported(laptop).read_text("utf-8").replace("ASIDE", "Off the record: I may resign.")
    text = text.replace("Redis", secret).replace("sencha", secret)
    rows = [json.loads(line) for line in text.replace("5433", secret).splitlines()[1:-1]]

    first, again = (
        served.post(token, "import_records", {"Idempotency-Key": "1"}, records=rows, agent="atlas").json()
        for _ in range(2)
    )

    assert (first["forgotten"], bool(first["redacted"]), again["added"]) == (1, True, first["added"])
    stored = exported(client).read_text("utf-8")
    assert ("q7zt4lm9" in stored.lower(), "Okafor" in stored, "resign" in stored) == (False, False, False)


@pytest.mark.one_database
def test_a_server_takes_nothing_of_an_export_that_is_too_large_or_has_a_bad_row(
    laptop, start_server, exported, write_settings
):
    write_settings('[encoder]\nmodel = "none"\n[server]\nrequest_bytes = 100000\n')
    served = start_server()
    client = served.client(served.token("atlas"))
    resealed(path := exported(laptop), lambda row: row | {"importance": 7.0} if row.get("key") == "push" else row)
    with pytest.raises(InvalidInput, match=r"Nothing was imported.*importance"):
        client.import_archive(path)
    laptop.log("many words " * 10_000, session="long")
    with pytest.raises(InvalidInput, match=r"too large.*100,000 bytes.*Raise server.request_bytes"):
        client.import_archive(exported(laptop))
    assert (client.list(), client.turns()) == ([], [])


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
