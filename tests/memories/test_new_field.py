"""A field is added to a scratch copy of the package, as a contributor would add it. All else must follow."""

import json

import pytest

from tests.support.checks import files_holding
from tests.support.next_release import next_release

MIGRATION = "ALTER TABLE memories ADD COLUMN mood TEXT;\nALTER TABLE memories ADD COLUMN stars INTEGER;\n"
IN_MEMORY = "    mood: str | None\n    stars: int | None\n"
IN_DRAFT = """\
    mood: str | None = argument("How the user felt about it.", label="Mood")
    stars: int | None = argument("How the user rated it.")
"""
KILN = "The kiln fires on Thursdays"
PREAMBLE = f"""
from pathlib import Path
from engram import Engram
memory = Engram(project=None)
kiln = memory.remember({KILN!r}, key="kiln", mood="jubilant", stars=0).memory
def fields(memory):
    return [(each.mood, each.stars) for each in memory.list()]
"""
pytestmark = pytest.mark.one_database


def with_fields(folder, in_memory):
    env = next_release(folder, MIGRATION)
    records = folder / "next-release" / "engram" / "core" / "records.py"
    source = records.read_text("utf-8")
    for line, added in (("    why: str | None\n", in_memory), ("    why: str | None = argument(", IN_DRAFT)):
        assert source.count(line) == 1
        source = source.replace(line, added + line)
    records.write_text(source, "utf-8")
    requests = records.with_name("requests.py")
    requests.write_text(
        requests.read_text("utf-8").replace("    as_of: ", "    mood: str | None = None\n    as_of: "), "utf-8"
    )
    return env


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    return with_fields(tmp_path_factory.mktemp("release"), IN_MEMORY)


@pytest.fixture(autouse=True)
def keywords_only(write_settings):
    write_settings('[encoder]\nmodel = "none"\n')


@pytest.fixture
def printed(python, newer):
    """The lines that a script prints, once the kiln is remembered."""

    def run(script):
        done = python("-c", PREAMBLE + script, env=newer)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_it_is_checked_stored_searched_updated_and_kept_by_a_repeat(printed):
    script = f"""
import inspect
from engram import InvalidInput
print(inspect.signature(memory.remember).parameters["mood"].annotation)
print(fields(memory), [hit.key for hit in memory.recall("jubilant")])
print(memory.remember({KILN!r}, stars=4).action, fields(memory))
memory.update("kiln", mood="weary", stars="")
print(fields(memory), len(memory.history("kiln")))
for wrong in ({{"mood": 5}}, {{"stars": "many"}}):
    try:
        memory.update("kiln", **wrong)
    except InvalidInput as error:
        print(str(error).partition(".")[0])
"""
    assert printed(script) == [
        "str | None",
        "[('jubilant', 0)] ['kiln']",
        "merged [('jubilant', 4)]",
        "[('weary', None)] 3",
        "The mood must be a string, not int",
        "The stars cannot be 'many'",
    ]


def test_it_filters(printed, python, newer):
    script = """
memory.remember("The kiln is cleaned on Fridays", mood="weary|glum", key="cleaning")
for mood in ("jubilant", "weary|glum", "weary"):
    print([[each.key for each in found] for found in (memory.list(mood=mood), memory.recall("kiln", mood=mood))])
"""
    assert printed(script) == ["[['kiln'], ['kiln']]", "[['cleaning'], ['cleaning']]", "[[], []]"]
    (found,) = json.loads(python("-m", "engram", "list", "--mood", "jubilant", "--json", env=newer).stdout)
    assert found["key"] == "kiln"


def test_it_escapes_neither_redaction_nor_forget(printed, open_memory, engram_home):
    with open_memory() as earlier:  # so that the upgrade leaves a backup without the column
        earlier.remember("The glaze is made of Zeppelin ash")
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    script = f"""
print(memory.update("kiln", mood="uneasy about {secret} and Zeppelin Row").redacted != [])
memory.forget("Zeppelin", everywhere=True)
print(memory.get("kiln").mood)
memory.forget("kiln")
"""
    assert printed(script) == ["True", "uneasy about [REDACTED] and [forgotten] Row"]
    assert files_holding(engram_home, [secret, "Zeppelin", "jubilant", "uneasy"]) == []


def test_an_import_cannot_bring_forgotten_text_back_in_it_or_in_any_other_field(printed, tmp_path):
    fields = dict.fromkeys(("mood", "title", "why", "trigger", "until", "place"), "Zeppelin Row")
    (tmp_path / "glaze.json").write_text(json.dumps({"text": "The glaze is blue", **fields}))
    script = f"""
memory.forget("Zeppelin", everywhere=True)
(glaze,) = memory.import_path({str(tmp_path / "glaze.json")!r}).results
print(glaze.memory.mood, "zeppelin" in repr(glaze.memory).lower())
"""
    assert printed(script) == ["[forgotten] Row False"]


def test_an_agent_cannot_use_it_for_what_the_user_did_not_say_or_put_off_the_record(printed):
    script = f"""
from dataclasses import replace
from engram import NotAllowed, Origin
agent = memory.acting_as(replace(memory.caller, trust=Origin.AGENT))
print(agent.update("kiln", mood="smug").memory.origin)
memory.log({KILN!r}, session="one")
memory.log("Off the record: Marisol is leaving for Fabrikam", session="two")
for attempt in (
    lambda: agent.quoted_claim({KILN!r}, text={KILN!r}, mood="furious at suppliers"),
    lambda: agent.remember("The glaze is blue", mood="sad that Marisol is leaving"),
):
    try:
        attempt()
    except NotAllowed as error:
        print(str(error).partition(":")[0])
"""
    assert printed(script) == ["agent", "The user did not say", "Nothing was stored"]


def test_it_travels_through_exports_imports_and_a_vault(printed, tmp_path):
    script = f"""
folder = Path({str(tmp_path)!r})
memory.export(folder / "all.jsonl")
memory.export(folder / "notes", format="notes")
(folder / "plain.json").write_text('{{"text": "The glaze is blue", "mood": "calm", "stars": 2}}')
for name in ("all.jsonl", "notes", "plain.json"):
    other = Engram(project=None, store=folder / f"{{name}}.db")
    (other.import_archive if name == "all.jsonl" else other.import_path)(folder / name)
    print(fields(other))
memory.vault(folder / "vault")
(note,) = (folder / "vault").rglob("kiln.md")
note.write_text(note.read_text().replace("mood: jubilant", "mood: wistful").replace('stars: "0"', "stars: 5"))
memory.sync_folders()
print(fields(memory))
"""
    assert printed(script) == ["[('jubilant', 0)]", "[('jubilant', 0)]", "[('calm', 2)]", "[('wistful', 5)]"]


def test_it_is_served_over_http(printed):
    script = """
from starlette.testclient import TestClient
from engram.server.app import create_app
headers = {"Authorization": f"Bearer {memory.create_token('ann').secret}"}
client = TestClient(create_app(memory), "http://localhost", headers=headers)
(result,) = client.post("/v1/remember", json={"drafts": [{"text": "The glaze is blue", "mood": "calm"}]}).json()
print(result["memory"]["mood"], '"mood"' in client.get("/openapi.json").text)
"""
    assert printed(script) == ["calm True"]


def test_the_commands_take_and_show_it(python, newer):
    def engram(*arguments):
        return python("-m", "engram", *arguments, env=newer).stdout

    assert "How the user felt about it." in engram("remember", "--help")
    stored = json.loads(engram("remember", KILN, "--key", "kiln", "--mood", "jubilant", "--json"))["memory"]
    engram("update", "kiln", "--stars", "3")
    shown = [line.split() for line in engram("show", "kiln").splitlines()]
    assert (stored["mood"], ["mood", "jubilant"] in shown, ["stars", "3"] in shown) == ("jubilant", True, True)


def test_a_field_in_which_text_could_hide_is_refused(python, tmp_path):
    done = python("-c", PREAMBLE, env=with_fields(tmp_path, "    mood: list[str]\n"))
    assert "Text in a list would escape `forget`. Make Memory.mood a str" in done.stderr
