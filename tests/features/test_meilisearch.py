"""Meilisearch beside the database, on a real one."""

import http.client
import json
import socket
import time
from contextlib import closing
from dataclasses import replace

import pytest

from engram import EngramError, NotAllowed, NotFound, SettingsError
from engram.db import meilisearch
from scripts import test_servers, test_tools

pytestmark = pytest.mark.holds_store

CLUSTER = "Kubernetes upgrades happen on Tuesdays"
# Cut short and misspelt, which the database's own correction cannot mend.
TYPED = "kubirnet"


@pytest.fixture(scope="module")
def server():
    if not test_tools.find("meilisearch"):
        pytest.skip("Meilisearch is not installed. Run: python3 scripts/test_tools.py meilisearch")
    with test_servers.running("meilisearch") as running:
        yield running


@pytest.fixture
def configure(write_settings, monkeypatch):
    def configure(url, patience=60):
        monkeypatch.setattr(meilisearch, "_CATCH_UP_SECONDS", patience)
        waits = f"search_seconds = {patience}\nrequest_seconds = 600"
        write_settings(f'[encoder]\nmodel = "none"\n[meilisearch]\nurl = "{url}"\n{waits}')

    return configure


@pytest.fixture
def held(server, configure, monkeypatch):
    """Configures Meilisearch. Calling it gives the texts that it holds."""
    configure(server.url)
    monkeypatch.setenv("ENGRAM_MEILISEARCH_KEY", server.secret)

    def call(method, path):
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request(method, path, headers={"Authorization": f"Bearer {server.secret}"})
            return json.load(connection.getresponse())

    def indexes():
        return [f"/indexes/{index['uid']}" for index in call("GET", "/indexes")["results"]]

    for index in indexes():
        call("DELETE", index)
    while call("GET", "/tasks?statuses=enqueued,processing")["results"]:
        time.sleep(0.01)
    return lambda: sorted(each["text"] for index in indexes() for each in call("GET", f"{index}/documents")["results"])


def found(memory, query=TYPED):
    return [hit.text for hit in memory.recall(query)]


def finding(engram):
    findings = json.loads(engram("doctor", "--json").stdout)
    return next(each for each in findings if each["check"] == "meilisearch")


def test_it_takes_in_older_memories_and_finds_what_the_database_misses(held, configure, server, open_memory):
    configure("")
    alone = open_memory()
    alone.remember(CLUSTER)
    assert found(alone) == []
    with pytest.raises(SettingsError, match="not configured"):
        alone.sync_meilisearch()
    configure(server.url)
    assert open_memory().meilisearch_state().waiting == 0
    with open_memory() as memory:
        memory.remember("The kiln fires on Mondays")
    assert held() == [CLUSTER, "The kiln fires on Mondays"]
    assert found(open_memory()) == [CLUSTER]


def test_it_helps_the_model_too(held, server, write_settings, open_memory, model):
    write_settings(f'[meilisearch]\nurl = "{server.url}"\nsearch_seconds = 60')
    memory = open_memory()
    memory.remember_many({"text": text} for text in (CLUSTER, "The kiln fires on Mondays", "Glaze is in the shed"))
    memory.sync_meilisearch()
    assert found(memory) == [CLUSTER]


def test_a_search_stays_within_the_caller_s_namespaces_and_project(held, open_memory):
    atlas = open_memory("atlas")
    # More than the candidates that are asked for, in a namespace that differs only by case.
    open_memory("Atlas").remember_many({"text": f"Kubernetes {n}"} for n in range(120))
    open_memory("atlas", project="kiln").remember("Kubernetes runs the kiln", scope="project")
    atlas.remember("Kubernetes costs too much", namespace="shared/board")
    atlas.remember(CLUSTER)
    atlas.sync_meilisearch()
    with_token = atlas.acting_as(replace(atlas.caller, reads=frozenset(), writes=frozenset()))
    assert found(with_token) == [CLUSTER]
    assert found(open_memory("birch")) == ["Kubernetes costs too much"]
    for manage in (with_token.sync_meilisearch, with_token.meilisearch_state):
        with pytest.raises(NotAllowed):
            manage()


def test_forget_reaches_it_with_every_version(held, memory):
    memory.remember(CLUSTER, key="upgrades")
    memory.remember("Kubernetes upgrades happen on Fridays", key="upgrades")
    memory.sync_meilisearch()
    assert len(held()) == 2
    memory.forget("upgrades")
    assert held() == []


def test_a_failed_write_sends_nothing(held, memory):
    with pytest.raises(NotFound):
        memory.remember_many([{"text": CLUSTER}, {"text": "The kiln is cold", "replaces": "nothing"}])
    assert memory.meilisearch_state().waiting == memory.sync_meilisearch().indexed == 0


@pytest.mark.long("postgres")
def test_all_goes_on_while_it_is_down_and_it_catches_up(held, server, open_memory, engram, caplog):
    with open_memory() as memory:
        memory.remember(CLUSTER)
    server.stop()
    try:
        with open_memory() as memory:
            memory.remember("The kiln fires on Mondays")
            memory.forget(CLUSTER)
            assert "has not yet dropped" in caplog.text
            assert found(memory, "kiln mondsys") == ["The kiln fires on Mondays"]
        assert "does not answer" in finding(engram)["message"]
    finally:
        server.start()
    assert held() == [CLUSTER]
    assert found(open_memory()) == []
    assert finding(engram)["fix"] == "Run `engram meilisearch`."
    assert "holds 1 memory" in engram("meilisearch").stdout
    assert held() == ["The kiln fires on Mondays"]


@pytest.mark.long("postgres")
def test_a_rebuild_mends_what_was_written_behind_its_back(held, configure, server, open_memory, engram):
    with open_memory() as memory:
        memory.remember(CLUSTER)
    configure("")
    open_memory().forget(CLUSTER)
    configure(server.url)
    assert "--rebuild" in finding(engram)["fix"]
    assert engram("meilisearch", "--rebuild").returncode == 0
    assert (held(), finding(engram)["level"]) == ([], "ok")


@pytest.mark.long("postgres")
def test_engram_serve_sends_what_waits_when_it_starts(held, configure, server, open_memory, request):
    configure("")
    open_memory().remember(CLUSTER)
    configure(server.url)
    request.getfixturevalue("server_process")
    deadline = time.monotonic() + 60
    while not held() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert held() == [CLUSTER]


def test_a_server_that_hangs_holds_up_neither_writes_nor_recall(configure, open_memory, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        configure(f"http://127.0.0.1:{silent.getsockname()[1]}", patience=0.05)
        with open_memory() as memory:
            memory.remember(CLUSTER)
            assert found(memory, "kubernetis upgrades") == found(memory, "kubernetis upgrades") == [CLUSTER]
    assert caplog.text.count("was too slow") == 1


def test_a_wrong_key_is_named_and_not_shown(held, open_memory, monkeypatch):
    monkeypatch.setenv("ENGRAM_MEILISEARCH_KEY", "not-the-key")
    with pytest.raises(EngramError, match="refused the key") as raised:
        open_memory().sync_meilisearch()
    assert "not-the-key" not in str(raised.value)


@pytest.mark.parametrize("url", ["127.0.0.1:7700", "ftp://127.0.0.1", "http://127.0.0.1:port", "http://a:b@127.0.0.1"])
def test_a_bad_url_is_refused(configure, open_memory, url):
    configure(url)
    with pytest.raises(SettingsError, match=r"meilisearch\.url"):
        open_memory()
