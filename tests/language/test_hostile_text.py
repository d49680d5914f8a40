"""What the readers give up, and what they keep, in order to stay linear."""

import json
from datetime import UTC, datetime

import pytest

from engram.clients.common.jsonc import Dialect, Source
from engram.features.importing.jsonl import read_jsonl
from engram.features.importing.markdown import read_markdown
from engram.features.importing.transcripts.records import records_in
from engram.language.conditions import Awaits, stored_condition, understand
from engram.language.rules.shell import commands_in
from engram.language.secrets import redact


def test_long_front_matter_is_kept_once_and_its_globs_with_every_claim():
    claims = read_markdown(f"---\nglobs: src/**\nlong: {'a' * 5000}\n---\nUse tabs.\n\nUse pnpm.").claims
    assert [len(each.fields["data"]["frontmatter"].get("long", "")) for each in claims] == [5000, 0]
    assert {each.fields["trigger"] for each in claims} == {"working on src/**"}


def test_a_wide_table_with_short_rows_keeps_every_row():
    text = "|a" * 300 + "\n" + "|-" * 300 + "\n" + "".join(f"|{number}|\n" for number in range(300))
    assert [each.fields["text"] for each in read_markdown(text).claims] == [f"a: {number}" for number in range(300)]


def test_a_quotation_may_go_on_without_marks_for_many_lines():
    lines = [f"line {number}" for number in range(60)]
    assert [each.fields["text"] for each in read_markdown("> " + "\n".join(lines)).claims] == ["\n".join(lines)]


@pytest.mark.parametrize("field", ["name", "entityType"])
def test_an_entity_with_an_endless_name_is_reported_and_the_next_is_read(field):
    entity = {"name": "kiln", "entityType": "repo", "observations": ["uses uv"]}
    reading = read_jsonl(f"{json.dumps(entity | {field: 'a' * 501})}\n{json.dumps(entity)}")
    assert [each.fields["text"] for each in reading.claims] == ["kiln: uses uv"]
    assert [(each.line, "longer than 500" in each.message) for each in reading.problems] == [(1, True)]


def test_a_transcript_that_is_broken_everywhere_says_where_reading_stopped(tmp_path):
    (path := tmp_path / "session.json").write_text('{\n"a": 1}' + "\n{x" * 100)
    complaints = []
    assert list(records_in(path, lambda *said: complaints.append(said))) == [(1, {"a": 1})]
    assert complaints[-1][0] == 53 and "reading stops here" in complaints[-1][1]


def test_json_with_many_comments_is_read_whole():
    text = '{"a": [' + "[1, /* b */], " * 100 + '{"c": [2]}]}'
    assert Source(text, Dialect.TRAILING_COMMAS).root() == {"a": [*[[1]] * 100, {"c": [2]}]}


def test_an_escaped_quote_hides_no_command():
    assert [words[0] for words in commands_in('echo \\"; rm a; echo \\"')] == ["echo", "rm", "echo"]


def test_no_number_of_keys_glued_together_leaves_one():
    key = "ruby" + "gems_" + "0a1b" * 10
    assert redact(f"Use {key * 20} here") == ("Use [REDACTED] here", ["RubyGems key"])


def test_a_file_with_an_odd_first_character_is_still_awaited_once_stored():
    condition = understand("file ./[id].tsx exists", datetime(2026, 3, 18, tzinfo=UTC))
    assert stored_condition(str(condition)).awaits is Awaits.FILE


@pytest.mark.one_database
def test_an_accent_without_a_letter_does_not_stop_capture(write_settings, open_memory):
    write_settings('[encoder]\nmodel = "none"\n')
    memory = open_memory()
    memory.remember("The staging database runs in Frankfurt.")
    memory.log("Remember that the staging database \u0301 runs in Dublin on Fridays.", session="s")
    assert not memory.curate(only=["capture"]).failed
