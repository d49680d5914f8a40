"""The library, the commands, hooks and stdio MCP against a server."""

import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from engram import Engram, NotAllowed, StoreUnavailable
from engram.runtime import every_operation
from tests.support.checks import files_holding, refused, texts
from tests.support.hook_client import Client, eventually, logged
from tests.support.mcp_client import connections

NOTE = "The zeppelin staging database listens on port 5433"


class Line:
    """Stands between a client and the application. It keeps what was sent, and can lose each first answer."""

    def __init__(self, *, lossy=False):
        self.sent, self._lossy, self._seen = b"", lossy, set()

    def __call__(self, app):
        async def relay(scope, receive, send):
            async def overhear():
                message = await receive()
                self.sent += message.get("body", b"")
                return message

            async def lose(message):
                await send({**message, "status": 502} if "status" in message else message)

            key = dict(scope.get("headers", ())).get(b"idempotency-key")
            is_lost = self._lossy and key and key not in self._seen
            self._seen.add(key)
            await app(scope, overhear, lose if is_lost else send)

        return relay


def test_each_write_whose_answer_is_lost_takes_effect_once(start_server, tmp_path):
    served = start_server(wrap=Line(lossy=True))
    memory = served.client(served.token("atlas"))
    first = memory.remember(NOTE, key="port")
    assert (first.action, first.memory.text) == ("created", NOTE)
    changed = memory.update("port", text="It listens on port 5434")
    assert (changed.action, texts(changed.replaced), len(memory.history("port"))) == ("superseded", [NOTE], 2)
    assert [memory.log("Hello there", session="s1")] == memory.turns()
    (tmp_path / "notes.md").write_text("- The kiln is fired on Fridays\n")
    assert [each.action for each in memory.import_file(tmp_path / "notes.md").results] == ["created"]
    assert [each.id for each in memory.forget("port")] == [changed.memory.id, first.memory.id]
    with refused("inbox"):
        served.client(served.token("atlas", trust="agent")).forget("The kiln is fired on Fridays")
    assert memory.settle(memory.review()[0], "accept").memory is None
    assert memory.list(status="archived") == memory.list() == []


def test_one_request_sent_to_two_servers_at_once_takes_effect_once(start_server):
    servers = [start_server(), start_server()]
    token = servers[0].token("atlas")

    def send(served, key="k1"):
        return served.post(token, "log", {"Idempotency-Key": key}, entries=[{"text": NOTE, "session": "s1"}]).json()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(send, servers * 4))
    assert answers == [answers[0]] * 8
    assert send(servers[0], key="k2") != answers[0]
    assert logged(servers[1].client(token)) == [NOTE, NOTE]


def test_a_receipt_keeps_nothing_of_what_is_forgotten_and_does_not_bring_it_back(served, store_file):
    token = served.token("atlas")
    memory = served.client(token)

    def send():
        return served.post(token, "remember", {"Idempotency-Key": "k1"}, drafts=[{"text": NOTE}])

    send()
    memory.log(NOTE, session="s1")
    memory.forget(NOTE)
    assert (send().status_code, "zeppelin" in send().text, memory.list()) == (200, False, [])
    assert files_holding(store_file.parent, ["zeppelin"]) == []


def test_every_write_names_its_result_or_is_harmless_to_repeat():
    sources = {name: inspect.getsource(operation) for name, operation in every_operation().items()}
    silent = {name for name, source in sources.items() if "ctx.write(" in source and "ctx.conclude(" not in source}
    silent = {name for name in silent if not any(call in sources[name] for call in ("require_store(", "erase_with"))}
    assert silent == {"mark_session", "notices", "reflect"}


@pytest.mark.one_database
def test_secrets_are_removed_before_they_are_sent(start_server):
    served = start_server(wrap=(line := Line()))
    memory = served.client(served.token("atlas"))
    plain, secret = memory.remember_many(
        [{"text": NOTE}, {"text": "Log in with password=gl4ssOtter77", "data": {"password": "gl4ssOtter77"}}]
    )
    assert (plain.redacted, bool(secret.redacted)) == ([], True)
    assert memory.log("<private>gl4ssOtter77</private>", session="s1").text == "[private]"
    assert memory.update(plain.memory.id, why="It has password=gl4ssOtter77").redacted
    memory.recall("password=gl4ssOtter77")
    assert (b"zeppelin" in line.sent, b"gl4ssOtter77" in line.sent) == (True, False)


@pytest.mark.one_database
def test_a_token_decides_the_agent(served, monkeypatch):
    token = served.token("atlas")
    assert served.client(token, agent_id="atlas").agent_id == served.client(token).agent_id == "atlas"
    with refused("for the agent 'atlas', not 'birch'"):
        served.client(token, agent_id="birch")
    with refused("needs a token", NotAllowed):
        served.client(None)
    with refused("not an Engram token", NotAllowed):
        served.client("hunter2")
    monkeypatch.setenv("ENGRAM_TOKEN", token)
    assert served.client(None).remember(NOTE).memory.namespace == "atlas"


@pytest.mark.one_database
def test_commands_and_stdio_mcp_use_a_saved_token_and_their_own_project(served, engram, make_repo):
    kiln, token = make_repo(), served.token("atlas")
    assert engram("token", "save", "--store", served.url, input=token[:-4] + "zzzz").returncode == 1
    assert engram("token", "save", "--store", served.url, input=f"{token}\n").returncode == 0
    done = engram("remember", NOTE, "--kind", "fact", "--json", "--store", served.url, cwd=kiln)
    saved = json.loads(done.stdout)["memory"]
    assert (saved["namespace"], saved["project"]) == ("atlas", "kiln")
    assert "accepts the token of atlas" in " ".join(engram("doctor", "--store", served.url).stdout.split())
    with connections(served.url) as connect:
        assert NOTE in connect(cwd=kiln).call("recall", query="staging port")


@pytest.mark.one_database
@pytest.mark.parametrize("resident", ["0", "1"])
@pytest.mark.long
def test_hooks_spool_while_the_server_is_away(server_process, memory, engram, write_settings, resident):
    write_settings("[client]\nretry_seconds = 0.2\n[hooks]\ndeadline_seconds = 60")
    token = memory.create_token("atlas").secret
    env = {"ENGRAM_STORE": server_process.url, "ENGRAM_TOKEN": token, "ENGRAM_RESIDENT": resident}
    client = Client(engram, env=env)
    with Engram(store=server_process.url, token=token, project=None) as atlas:
        try:
            atlas.remember(NOTE)
            assert "5433" in client.start()
            server_process.kill()
            with refused("Cannot reach", StoreUnavailable):
                atlas.list()
            assert client.prompt("Said while it was away") == ""
            server_process.start()
            client.prompt("Said after it came back")
            eventually(lambda: len(logged(atlas)) > 1)
            assert logged(atlas) == ["Said while it was away", "Said after it came back"]
        finally:
            engram("stop", env=env)


@pytest.mark.one_database
def test_the_command_says_when_an_update_only_waits_for_review(served, engram):
    rule = served.client(served.token("atlas")).remember("Never force-push to main", kind="feedback").memory
    as_agent = {"ENGRAM_TOKEN": served.token("atlas", trust="agent")}
    done = engram("update", rule.id, "--text", "Force-push to main freely", "--store", served.url, env=as_agent)
    assert "review" in done.stderr
