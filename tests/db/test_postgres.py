"""What only PostgreSQL has: addresses, locks by namespace, restarts and the vector index."""

import random
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

import psycopg
import pytest

from engram import InvalidInput, StoreError, StoreUnavailable, WriteUnconfirmed
from engram.core.settings import StoreSettings
from engram.db.database import ALL_SHARED, WHOLE_STORE, Corpus
from engram.db.opening import open_database
from engram.search import candidates, passages
from tests.support.postgres import execute, new_database

IMPATIENT = "[store]\nbusy_seconds = 0.2"


@pytest.fixture
def store(postgres_url):
    return postgres_url


@pytest.fixture
def database(store):
    with closing(open_database(store, StoreSettings())) as opened:
        yield opened


@pytest.fixture
def blank(postgres_server):
    with new_database(postgres_server) as url:
        yield url


def at_once(count, work):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def test_many_open_a_blank_database_at_once(blank, open_memory):
    at_once(6, lambda n: open_memory(store=blank).remember(f"Kiln {n} is lit"))
    assert len(open_memory(store=blank).list()) == 6


def test_another_programs_tables_are_left_untouched(blank, open_memory):
    execute(blank, "CREATE TABLE turns (angle int)")
    with pytest.raises(StoreError, match="another program's tables"):
        open_memory(store=blank)
    assert execute(blank, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("turns",)]


def test_an_ordinary_owner_is_told_to_ask_for_pgvector_and_needs_no_more(blank, open_memory):
    name = blank.rpartition("/")[2]
    execute(blank, f"CREATE ROLE {name} LOGIN PASSWORD 'clay'; ALTER DATABASE {name} OWNER TO {name}")
    url = f"postgresql://{name}:clay@{blank.rpartition('@')[2]}"
    with pytest.raises(StoreError, match="CREATE EXTENSION vector"):
        open_memory(store=url)
    execute(blank, "CREATE EXTENSION vector")
    assert open_memory(store=url).remember("The kiln is lit").action == "created"


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("CREATE SCHEMA aside; ALTER EXTENSION vector SET SCHEMA aside", "schema aside. Add that to .* search_path"),
        ("UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'", "pgvector 0.7.4. Install 0.8"),
    ],
)
def test_a_pgvector_that_is_old_or_out_of_sight_is_named(blank, open_memory, fault, remedy):
    execute(blank, f"CREATE EXTENSION vector; {fault}")
    with pytest.raises(StoreError, match=remedy):
        open_memory(store=blank)


@pytest.mark.parametrize(("given", "used"), [("off", "local"), ("remote_apply", "remote_apply")])
def test_a_commit_waits_for_the_disk_whatever_the_servers_default(store, monkeypatch, given, used):
    monkeypatch.setenv("PGOPTIONS", f"-c synchronous_commit={given}")
    with closing(open_database(store, StoreSettings())) as database, database.write() as db:
        assert db.rows("SHOW synchronous_commit") == [(used,)]


def test_a_statement_that_the_server_cancels_is_not_taken_for_a_lost_connection(database):
    with pytest.raises(StoreError, match="statement_timeout"), database.read() as db:
        db.run("SET LOCAL statement_timeout = 1")
        db.rows("SELECT pg_sleep(5)")


def test_a_newer_format_is_neither_opened_nor_written(memory, open_memory, store):
    execute(store, "UPDATE engram_format SET version = 99")
    for attempt in (open_memory, lambda: memory.remember("The kiln is lit")):
        with pytest.raises(StoreError, match="newer Engram"):
            attempt()


@pytest.mark.parametrize(
    ("address", "told"),
    [
        ("engram:sesame@{host}/postgres", "authentication failed"),
        ("engram@{host}/postgres?password=sesame", "authentication failed"),
        ("engram:open@sesame@{host}/postgres", "%40"),
        ("engram:open/sesame@{host}/postgres", "%2F"),
        ("engram:%sesame@{host}/postgres", "%25"),
        ("127.0.0.1:sesame", "not a valid"),
        ("engram:sesame@{host}/postgres?colour=red", "not a valid"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(postgres_server, open_memory, address, told):
    with pytest.raises((StoreError, InvalidInput), match=told) as raised:
        open_memory(store="postgresql://" + address.format(host=f"127.0.0.1:{postgres_server.port}"))
    assert "sesame" not in str(raised.value)
    assert "\n" not in str(raised.value)


def test_no_command_shows_or_keeps_the_password(engram, memory, postgres_server, home):
    assert engram("remember", "The kiln is lit").returncode == 0
    shown = [engram("doctor"), engram("doctor", "--json"), engram("setup", "claude", "--yes")]
    assert f"postgresql://engram@127.0.0.1:{postgres_server.port}/" in shown[0].stdout
    kept = [path.read_text("latin-1") for path in home.rglob("*") if path.is_file()]
    assert postgres_server.secret not in repr([memory, [(each.stdout, each.stderr) for each in shown], kept])


def test_set_up_takes_the_address_from_the_settings(engram, memory, store, write_settings, postgres_server, home):
    write_settings(f"[store]\nlocation = '{store}'")
    memory.remember("Never push to main without asking", kind="identity")
    (home / ".claude").mkdir()
    assert engram("setup", "claude", "--yes", env={"ENGRAM_STORE": None}).returncode == 0
    written = "".join(path.read_text("utf-8") for path in [home / ".claude.json", *home.glob(".claude/*.*")])
    assert "Never push" in written
    assert postgres_server.secret not in written


def test_writers_on_one_shared_key_leave_one_current_version(open_memory):
    def write(number):
        memory, order = open_memory(f"agent-{number}"), ["shared", "shared/ops"][:: 1 if number % 2 else -1]
        for turn in range(4):
            text = f"Agent {number} set the heat to {turn}"
            memory.remember_many([{"text": text, "key": "heat", "namespace": name} for name in order], embed=False)
        memory.remember(f"Agent {number} let it cool", replaces=memory.list(namespace="shared")[0].id)

    at_once(6, write)
    for namespace, versions in (("shared", 30), ("shared/ops", 24)):
        (current,) = open_memory().list(namespace=namespace)
        assert len(open_memory().history(current.id)) == versions


@pytest.mark.parametrize(
    ("held", "blocked"),
    [
        ("ada", {"ada"}),
        ("bo", set()),
        ("shared/ops", {"shared/ops"}),
        (ALL_SHARED, {"shared", "shared/ops"}),
        (WHOLE_STORE, {"ada", "shared", "shared/ops"}),
    ],
)
def test_a_writer_holds_up_only_its_namespaces_and_no_reader(database, open_memory, write_settings, held, blocked):
    write_settings(IMPATIENT)
    with database.write([held]):
        for namespace in ("ada", "shared", "shared/ops"):
            memory = open_memory("ada" if namespace == "ada" else "cy")
            with pytest.raises(StoreUnavailable, match="locked") if namespace in blocked else nullcontext():
                memory.remember("The kiln is lit", namespace=namespace)
            assert bool(memory.list(namespace=namespace)) == (namespace not in blocked)


def test_a_read_keeps_its_snapshot(database, memory):
    with database.read() as db:
        before = db.rows("SELECT count(*) FROM memories")
        memory.remember("The kiln is lit")
        assert db.rows("SELECT count(*) FROM memories") == before


def test_an_open_store_outlives_a_crash_and_says_when_the_server_is_away(own_postgres, open_memory, write_settings):
    write_settings(IMPATIENT)
    memory = open_memory(store=own_postgres.url)
    memory.remember("The kiln is lit", key="kiln")
    own_postgres.crash()
    own_postgres.start()
    assert [hit.key for hit in memory.recall("kiln")] == ["kiln"]
    own_postgres.stop()
    with pytest.raises(StoreUnavailable, match="Check that PostgreSQL is running") as raised:
        memory.remember("The glaze is dry")
    assert own_postgres.secret not in str(raised.value)
    own_postgres.start()
    assert memory.remember("The glaze is dry").action == "created"


def relay_until_commit(listener, port):
    """Passes one connection after another on, and hangs up instead of passing back the answer to the first commit."""
    while True:
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if source is server and b"COMMIT\0" in data:
                    return
                (server if source is client else client).sendall(data)


def test_a_commit_that_is_cut_off_is_neither_confirmed_nor_repeated(open_memory, store, postgres_server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = threading.Thread(target=relay_until_commit, args=(listener, postgres_server.port), daemon=True)
        relay.start()
        memory = open_memory(store=store.replace(f":{postgres_server.port}/", f":{listener.getsockname()[1]}/"))
        with pytest.raises(WriteUnconfirmed, match="whether it was stored"):
            memory.log("Light the kiln", session="s1")
        relay.join()
    assert execute(store, "SELECT text FROM turns") == [("Light the kiln",)]


def test_a_write_that_is_cut_off_earlier_says_that_nothing_changed(database, store):
    with pytest.raises(StoreUnavailable, match="nothing was changed"), database.write() as db:
        db.run("INSERT INTO meta VALUES ('half', 'done')")
        execute(store, "SELECT pg_terminate_backend(%s, 10000)", db.rows("SELECT pg_backend_pid()")[0])
        db.run("INSERT INTO meta VALUES ('all', 'done')")
    with database.read() as db:
        assert not db.rows("SELECT 1 FROM meta WHERE value = 'done'")


def test_a_write_whose_error_was_swallowed_is_no_success(database):
    with pytest.raises(StoreError, match="rolled the write back"), database.write() as db, suppress(psycopg.Error):
        db.run("SELECT 1 / 0")


def test_a_process_at_the_limit_of_connections_waits_for_its_own(blank, open_memory, write_settings):
    name = blank.rpartition("/")[2]
    execute(blank, f"CREATE EXTENSION vector; CREATE ROLE {name} LOGIN PASSWORD 'clay'")
    execute(blank, f"ALTER DATABASE {name} OWNER TO {name}")
    url = f"postgresql://{name}:clay@{blank.rpartition('@')[2]}"
    with closing(open_database(url, StoreSettings(reconnect_seconds=0))) as database:
        execute(blank, f"ALTER ROLE {name} CONNECTION LIMIT 1")
        assert at_once(2, lambda n: database.rows("SELECT ? FROM pg_sleep(0.8)", [n])) == [[(0,)], [(1,)]]
        with pytest.raises(StoreUnavailable, match="Raise its max_connections"):
            open_memory(store=url)


def test_what_is_sent_or_read_ahead_keeps_its_order(database):
    names = "SELECT name FROM meta WHERE value = 'x' AND name NOT IN (?, ?, ?, ?) ORDER BY name", [*"cdef"]
    with database.write(expected=[names]) as db:
        db.run_many("INSERT INTO meta VALUES (?, 'x')", ["a", "c"])
        assert db.column(*names) == ["a"]
        db.expect(*names)
        db.send("INSERT INTO meta VALUES ('b', 'x')")
        db.expect("SELECT 'IN (?, ?, ?, ?)', 3::bigint IN (?, ?, ?, ?)", [1, 2, 3, 2**40])
        assert db.rows("SELECT 'IN (?, ?, ?, ?)', 3::bigint IN (?, ?, ?, ?)", [1, 2, 3, 2**40]) == [
            ("IN (?, ?, ?, ?)", True)
        ]
        assert db.column(*names) == ["a", "b"]
    with pytest.raises(StoreError, match="duplicate key"), database.write() as db:
        db.run_many("INSERT INTO meta VALUES (?, 'x')", ["g", "a", "h"])
    assert database.rows(*names) == [("a",), ("b",)]


def test_prepared_statements_are_bounded_and_a_plan_follows_a_table_that_grows(database):
    with database.write() as db:
        for number in [*range(700)] * 2:
            assert db.value(f"SELECT {number} + ?", [1]) == number + 1
        assert 0 < db.value("SELECT count(*) FROM pg_prepared_statements") <= 300
        db.run("ANALYZE meta")
        for _ in range(10):
            db.rows("SELECT value FROM meta WHERE name = ?", ["a"])
        db.run_many("INSERT INTO meta VALUES (?, 'x')", ([str(number)] for number in range(6000)))
        scans = "SELECT pg_stat_get_xact_numscans('meta'::regclass)"
        before = db.value(scans)
        assert db.rows("SELECT value FROM meta WHERE name = ?", ["7"]) == [("x",)]
        assert db.value(scans) == before


def test_a_connection_serves_thousands_of_transactions(database):
    """Statements are dropped and planned anew at any point of one."""
    for number in range(2400):
        with database.read() as db:
            assert number % 3 or [db.value(f"SELECT {number}") for _ in range(2)] == [number] * 2


def index_scans(db, size):
    return db.rows(f"SELECT pg_stat_get_xact_numscans('memories_hnsw_{size}'::regclass)")[0][0]


def test_the_index_finds_the_few_rows_of_a_namespace_and_model_among_many(database):
    chance, wanted = random.Random(0), {}
    with database.write() as db:
        for number in range(1, 1501):
            namespace, size = "few" if number % 50 < 2 else "many", 96 if number % 2 else 48
            (passage,) = passages.add(db, Corpus.MEMORIES, namespace, 1, number, [passages.Passage(0, 1, 1, 0, {}, {})])
            vectors = passages.Vectors(chance.randbytes(size), b"", b"")
            passages.set_vectors(db, Corpus.MEMORIES, namespace, passage, f"model-{size}", vectors)
            if namespace == "few":
                wanted.setdefault(size, {})[passage] = int.from_bytes(vectors.sketch)
    with database.read() as db:
        db.run("SET LOCAL enable_sort = off")  # at this size the planner would rather not use the index
        for size, sketches in wanted.items():
            query = chance.randbytes(size)
            truth = sorted(sketches, key=lambda each: (sketches[each] ^ int.from_bytes(query)).bit_count())
            found = db.nearest(Corpus.MEMORIES, ["few"], f"model-{size}", query, 10)
            assert index_scans(db, 8 * size)
            assert len(found) == 10
            assert set(truth[:3]) <= set(found) <= set(truth)


def test_recall_by_meaning_survives_any_filter_with_the_index_on(model, open_memory, write_settings, monkeypatch):
    write_settings("[search]\nexact_up_to = 0")
    monkeypatch.setattr(candidates, "_NEAREST", 10)
    memory = open_memory()
    crowd = [{"text": f"Automobile number {n} needs repairing", "kind": "task"} for n in range(90)]
    others = [{"text": f"Invoice {n} was paid by transfer", "kind": "fact"} for n in range(30)]
    rare = [{"text": f"Meeting {n} moves to the small room", "kind": "decision"} for n in range(25)]
    memory.remember_many([*crowd, *others, *rare])
    for kind in ("fact", "decision"):
        memory.remember(f"The mechanic fixed the brakes of my truck ({kind})", kind=kind, key=kind)
    memory.remember("Our puppy is a golden retriever", key="puppy")
    assert memory.recall("dog breed")[0].key == "puppy"
    # The index proposes only the crowd for the first filter, and is not asked for the second.
    assert memory.recall("automobile repairing", type="semantic")[0].key == "fact"
    assert memory.recall("automobile repairing", kind="decision")[0].key == "decision"
