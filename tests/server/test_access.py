"""No way in crosses the line between agents. The walks cover whatever operations and tools there are."""

import json
import sqlite3
from contextlib import closing
from dataclasses import MISSING, fields, is_dataclass
from typing import get_args, get_origin

import pytest

from engram import NotAllowed
from engram.core.wire import hints_of
from engram.mcp.catalog import TOOLS
from engram.runtime import every_operation
from engram.server.schema import request_model
from tests.support.checks import files_holding, refused, texts
from tests.support.servers import bearer

SECRET = "The zeppelin payroll export runs on quokka Mondays"
VALID = {"answer": "accept", "mark": "ended", "changes": {"text": "Spoiled"}}


def call_tool(served, token, tool, arguments, headers=None):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    headers = {"Accept": "application/json, text/event-stream", **bearer(token), **(headers or {})}
    return served.http.post("/mcp", json=message, headers=headers)


def filled(hint, name, probe):
    """A value of this type, with the probe wherever text goes."""
    if name in VALID:
        return VALID[name]
    if is_dataclass(hint):
        required = [each.name for each in fields(hint) if each.default is each.default_factory is MISSING]
        return {each: filled(hints_of(hint)[each], each, probe) for each in required}
    if get_origin(hint) in (list, tuple):
        return [filled(each, name, probe) for each in get_args(hint) if each is not ...]
    return {int: 5, float: 0.5, bool: True}.get(hint, probe)


def requests_with(served, token, probe):
    project = {"Engram-Project": "kiln"}
    for name, operation in every_operation().items():
        known = request_model(operation).model_fields
        required = {each: hints_of(operation)[each] for each in known if known[each].is_required()}
        optional = {each: probe for each in ("session", "task") if each in known}
        arguments = {each: filled(hint, each, probe) for each, hint in required.items()}
        yield name, served.post(token, name, project, **optional | arguments)
    for name, tool in TOOLS.items():
        arguments = dict.fromkeys(tool.listed().input_schema.get("required", []), probe)
        yield name, call_tool(served, token, name, arguments, project)
    for path in ("/metrics", "/openapi.json"):
        yield path, served.http.get(path, headers=bearer(token))


@pytest.mark.long("postgres")
def test_every_route_and_tool_with_a_missing_a_revoked_and_another_agents_token(served):
    atlas = served.client(served.token("atlas", write=["shared/board"]), project="kiln")
    own = atlas.remember(SECRET, key="k1", kind="feedback").memory
    board = atlas.remember(f"{SECRET} again", key="k2", namespace="shared/board").memory
    turn = atlas.log(SECRET, session="s1")
    atlas.mark_session("s1", "ended", client="zeppelin")
    with refused("inbox"):
        served.client(served.token("atlas", trust="agent"), project="kiln").forget(own.id)
    (item,) = atlas.review()

    def state():
        return [(each.id, each.status) for each in (*atlas.history(own.id), *atlas.history(board.id))], atlas.turns()

    before, revoked = state(), served.token("atlas")
    served.held.revoke_token(revoked)
    for token in (None, revoked, revoked[:-4] + "zzzz"):
        assert {response.status_code for _, response in requests_with(served, token, own.id)} == {401}
    paths = served.http.get("/openapi.json", headers=bearer(served.token("atlas"))).json()["paths"]
    assert [path for path in paths if served.http.get(path).status_code != 401] == ["/healthz"]

    ids = {own.id, board.id, turn.id, item.id}
    for number, probe in enumerate([*ids, "k1", "k2", "s1", "payroll export", "shared/board"]):
        for name, response in requests_with(served, served.token(f"birch{number}", write=["shared"]), probe):
            assert response.status_code < 500 and response.status_code != 401, (name, response.text)
            assert not [word for word in ("zeppelin", "quokka", "atlas", *ids - {probe}) if word in response.text], name
    assert (state(), [each.id for each in atlas.review()]) == (before, [item.id])


def test_a_token_reaches_only_the_shared_namespaces_that_it_names(served):
    writer = served.client(served.token("atlas", write=["shared/ops"]))
    reader = served.client(served.token("birch", read=["shared/ops"]))
    saved = writer.remember(SECRET, namespace="shared/ops").memory
    assert texts(reader.recall("payroll export")) == [SECRET]
    assert served.client(served.token("cedar", write=["shared"])).list() == []
    for attempt in (
        lambda: reader.remember("Other", namespace="shared/ops"),
        lambda: reader.update(saved.id, text="Other"),
        lambda: reader.forget(saved.id),
        lambda: writer.remember("Other", namespace="shared"),
    ):
        with refused("--write", NotAllowed):
            attempt()


def test_a_request_can_lower_its_tokens_trust_but_not_raise_it(served):
    def origin(token, asked):
        answer = served.post(token, "remember", {"Engram-Trust": asked}, drafts=[{"text": f"Asked for {asked}"}])
        return answer.json()[0]["memory"]["origin"]

    assert origin(served.token("atlas", trust="agent"), "user") == "agent"
    assert origin(served.token("birch"), "untrusted") == "untrusted"


def test_what_concerns_the_whole_store_is_refused_to_tokens(served):
    token = served.token("atlas")
    atlas = served.client(token)
    for attempt in (
        atlas.health,
        atlas.tokens,
        lambda: atlas.create_token("birch"),
        lambda: atlas.revoke_token(served.held.tokens()[0].id),
        lambda: atlas.merge_projects("kiln", "loom"),
    ):
        with refused("where the store is", NotAllowed):
            attempt()


def test_an_agent_can_neither_learn_nor_spoil_anothers_projects(served):
    atlas, birch = (served.token(name, write=["shared"]) for name in ("atlas", "birch"))

    def within(name, aliases):
        return {"Engram-Project": name, "Engram-Project-Aliases": aliases}

    def remember(token, place, text, **fields):
        answer = served.post(token, "remember", place, drafts=[{"text": text, "kind": "fact", **fields}])
        return answer.json()[0]["memory"]["project"]

    kiln = within("kiln", "remote:example.com/kiln,path:/atlas/kiln")
    assert remember(birch, within("decoy", "path:/atlas/kiln"), "Claims the folder") == "decoy"
    assert remember(birch, within("squatter", "remote:example.com/kiln"), "Claims the remote") == "squatter"
    assert remember(atlas, kiln, SECRET) == "kiln"
    assert remember(birch, within("kiln", "remote:example.com/other"), "Claims the name") == "kiln"
    assert [each["text"] for each in served.post(atlas, "list_memories", kiln).json()] == [SECRET]
    (project,) = served.client(atlas).projects()
    assert (project.name, project.aliases) == ("kiln", ("path:/atlas/kiln", "remote:example.com/kiln"))
    assert served.client(served.token("cedar", write=[])).projects() == []

    remember(atlas, kiln, "The glaze is blue", namespace="shared")
    met = served.post(birch, "list_memories", within("squatter", "remote:example.com/kiln")).json()
    assert [each["text"] for each in met] == ["Claims the remote", "The glaze is blue"]


def test_projects_made_before_the_server_and_merges_hold_for_a_token(served, open_memory, make_repo):
    kiln = make_repo()
    open_memory("atlas", folder=kiln).remember(SECRET, kind="fact")
    token = served.token("atlas")
    served.client(token, project="fork").remember("The glaze is blue", kind="fact")
    served.held.merge_projects("fork", "kiln")
    for name in ("kiln", "fork"):
        assert texts(served.client(token, project=name).list()) == [SECRET, "The glaze is blue"]


@pytest.mark.one_database
def test_other_names_and_other_sites_are_turned_away(start_server):
    served = start_server(hosts=["Memory.example.org"])
    token = served.token("atlas")
    for headers, status in (
        ({"Host": "evil.example"}, 403),
        ({"Host": "localhost.evil.example", "Origin": "http://localhost.evil.example"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": served.url}, 200),
        ({"Host": "memory.example.org", "Origin": "https://memory.example.org"}, 200),
    ):
        assert served.post(token, "list_memories", headers).status_code == status, headers
        assert call_tool(served, token, "browse", {}, headers).status_code == status, headers


@pytest.mark.one_database
def test_sizes_and_rates_are_limited_for_each_token(start_server, write_settings):
    write_settings("[server]\nrequest_bytes = 1000\nrequests_per_second = 0.001\nburst = 3")
    served = start_server()
    token = served.token("atlas")
    with refused("1,000 bytes"):
        served.client(token).remember("word " * 300)
    answers = [served.post(token, "list_memories") for _ in range(3)]
    assert [each.status_code for each in answers] == [200, 200, 429]
    assert int(answers[-1].headers["Retry-After"]) > 0
    assert served.post(served.token("birch"), "list_memories").status_code == 200


def test_tokens_are_made_listed_and_revoked_by_command_and_stored_as_hashes(engram, served, store_file):
    made = engram("token", "create", "--agent", "atlas", "--write", "shared", "--read", "shared/ops")
    (token,) = made.stdout.splitlines()
    atlas = served.client(token)
    assert (atlas.agent_id, atlas.remember(f"My token is {token}").redacted) == ("atlas", ["Engram token"])
    (listed,) = json.loads(engram("token", "list", "--json").stdout)
    assert (listed["agent"], listed["reads"], listed["writes"]) == ("atlas", ["shared", "shared/ops"], ["shared"])
    assert files_holding(store_file.parent, [token[-64:]]) == []
    assert engram("token", "revoke", listed["id"]).returncode == 0
    with refused("revoked", NotAllowed):
        atlas.list()
    assert "shared/NAME" in engram("token", "create", "--agent", "atlas", "--read", "birch").stderr


@pytest.mark.one_database
def test_a_plain_token_shares_and_a_private_one_does_not(engram, served):
    atlas, cedar = (
        served.client(engram("token", "create", "--agent", *words).stdout.strip())
        for words in (["atlas"], ["cedar", "--private"])
    )
    atlas.remember(SECRET, namespace="shared")
    assert texts(served.client(served.token("birch")).recall("payroll export")) == [SECRET]
    assert cedar.list() == []
    for memory, namespace in ((atlas, "shared/ops"), (cedar, "shared")):
        with refused("--write", NotAllowed):
            memory.remember("Other", namespace=namespace)


@pytest.mark.one_database
def test_no_way_in_tells_where_the_store_is(start_server, write_settings, store):
    write_settings("store.busy_seconds = 0.1")
    served = start_server()
    token = served.token("atlas")
    with closing(sqlite3.connect(store)) as other:
        other.execute("BEGIN IMMEDIATE")
        by_tool = call_tool(served, token, "remember", {"text": SECRET})
        by_route = served.post(token, "remember", drafts=[{"text": SECRET}])
    assert by_tool.json()["result"]["isError"]
    for answer in (by_tool, by_route):
        assert "server's store is" in answer.text
        assert store not in answer.text
