import json
import re
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engram.core import limits
from engram.core.decode import read_text
from engram.core.errors import InvalidInput
from engram.features.importing.jsonl import read_jsonl
from engram.features.importing.markdown import read_markdown
from engram.features.importing.reader import read_file
from engram.language.secrets import redact


def fields_of(markdown):
    return [claim.fields for claim in read_markdown(markdown).claims]


def texts_of(markdown):
    return [fields["text"] for fields in fields_of(markdown)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"]
)
def test_every_way_of_saving_gives_the_same_text(tmp_path, encoding, line_end):
    text = "# Café\n- Zoë’s rate is 90 €\n"
    (tmp_path / "a.md").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "a.md") == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "binary"),
        (b"plain text with one \0 in it.", "NUL character on line 1"),
        ("notes".encode("utf-16")[:-1], "cut short"),
        ("Привет, коллеги".encode("cp1251"), "unknown encoding"),
    ],
)
def test_what_is_not_text_is_refused(tmp_path, content, cause):
    (tmp_path / "a.md").write_bytes(content)
    with pytest.raises(InvalidInput, match=rf"a\.md .*{cause}"):
        read_text(tmp_path / "a.md")


def test_a_missing_file_a_folder_and_a_huge_file_are_refused(tmp_path):
    with (tmp_path / "huge.md").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    for name, cause in [("gone.md", "does not exist"), (".", "folder"), ("huge.md", "64 MB"), ("huge.md/a", "path")]:
        with pytest.raises(InvalidInput, match=cause):
            read_text(tmp_path / name)


def test_a_claim_has_its_headings_its_lead_in_and_its_lines():
    markdown = "# CLAUDE.md\n## Testing\n### E2E\nOn a laptop:\n- Use one worker\n  - two in CI\n- Never skip login\n"
    claims = read_markdown(markdown).claims
    assert [(claim.fields["text"], claim.first_line, claim.last_line) for claim in claims] == [
        ("Use one worker\n- two in CI", 5, 6),
        ("Never skip login", 7, 7),
    ]
    assert all(claim.fields["data"] == {"context": "Testing > E2E > On a laptop"} for claim in claims)
    assert all("kind" not in claim.fields for claim in claims)


@pytest.mark.parametrize(
    "markdown",
    [
        "Start it with:\n\n```sh\n# no heading\nmake up\n```",
        "To release:\n1. Tag the commit\n2. Push the tag",
        "1. Build it\n```\nmake\n```\n2. Ship it",
        "Supported browsers:\n- Firefox\n- Safari",
        "Never do any of this:\n- Push straight to the main branch on a Friday\n- Use the admin account for a test",
        "**Ports:**\n- 80\n- 443",
        "Before merging:\n- [ ] Run the tests\n- [ ] Update the docs",
        "Pin each dependency.\n\n**Exception:** tools that only run in CI.",
        "[wiki]: https://example.com/wiki",
    ],
)
def test_what_belongs_together_is_one_claim(markdown):
    assert texts_of(markdown) == [markdown]


def test_a_heading_joins_text_that_would_mislead_or_say_nothing_without_it():
    assert texts_of("## Lint\n```\nmake lint\n```") == ["Lint:\n```\nmake lint\n```"]
    assert texts_of("## Don't\n- Use tabs\n- Use globals") == ["Don't:\n- Use tabs\n- Use globals"]
    assert texts_of("## Web\n- Use yarn\n## Docs\n- Use yarn") == ["Web: Use yarn", "Docs: Use yarn"]
    assert texts_of("## Never deploy on Fridays\n## Ideas\n<!-- none -->\n") == ["Never deploy on Fridays"]


def test_table_rows_stand_alone():
    table = "| Job | Command |\n|---|---|\n| Count | `ls | wc` | slow |\n\n| Name | Value |\n|-|-|\n| Port | 81 |"
    assert texts_of(table) == ["Job: Count; Command: `ls | wc`; slow", "Port: 81"]


@pytest.mark.parametrize(
    ("heading", "kind"),
    [
        ("User Preferences", "preference"),
        ("Key decisions", "decision"),
        ("🎯 NEXT ACTIONS", "task"),
        ("Blocked on", "blocker"),
        ("People", "person"),
        ("Decision tree", None),
    ],
)
def test_a_plain_heading_tells_the_kind(heading, kind):
    assert [fields.get("kind") for fields in fields_of(f"## {heading}\n- Use tea\n- Use milk")] == [kind, kind]


def test_checkboxes_and_reasons():
    assert fields_of("- [ ] Renew TLS\n  **Why:** it ends in May\n- [x] Move DNS") == [
        {"text": "Renew TLS", "kind": "task", "why": "it ends in May"},
        {"text": "Done: Move DNS", "kind": "event"},
    ]


@pytest.mark.parametrize("description", ["Mocks hide faults", "Mocks: they [hide faults", "*mocks, see #12"])
def test_a_frontmatter_note_is_one_memory_even_with_invalid_yaml(description):
    header = f"---\nname: Real database\ndescription: {description}\ntype: feedback\n---\n"
    (note,) = fields_of(header + "Use a real database.\n\n**Why:** a mock hid a fault.\n\nStart it first.\n")
    assert (note["text"], note["why"]) == ("Use a real database.\n\nStart it first.", "a mock hid a fault.")
    assert (note["title"], note["kind"], note["data"]["context"]) == ("Real database", "feedback", description)


def test_one_invalid_property_spoils_no_other():
    (note,) = fields_of("---\nname: db\ndescription: Mocks: they hide\nmetadata:\n  type: feedback\n---\nMock nothing.")
    assert (note["kind"], note["data"]["context"]) == ("feedback", "Mocks: they hide")


def test_other_frontmatter_applies_to_each_claim():
    (claim,) = read_markdown("---\nglobs: *.rs\ndate: 2026-03-01\n---\nAvoid unwrap.").claims
    assert (claim.fields["trigger"], claim.fields["at"]) == ("working on *.rs", "2026-03-01T00:00:00")
    assert claim.first_line == 5


def test_private_text_that_crosses_claims_reaches_none():
    reading = read_markdown("One.\n\n<private>\n\n# Hidden\n\nTwo.\n\n</private>\n\nThree.\n\n<private>\n\nFour.")
    assert [(claim.fields, claim.first_line) for claim in reading.claims] == [
        ({"text": "One."}, 1),
        ({"text": "Three."}, 11),
    ]
    assert reading.redacted == ["private text"]
    assert [problem.line for problem in reading.problems] == [13]


MARKUP = ["# ", "- ", "1. ", "> ", "|", "-|-", "---", "```", "\n", "\n\n", "  ", ":", "**", "[ ] ", "Why", "name", "a"]


@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=2), max_size=40).map("".join))
def test_any_text_can_be_read(text):
    for claim in read_markdown(text).claims + read_jsonl(text).claims:
        assert claim.fields["text"].strip()
        assert 1 <= claim.first_line <= claim.last_line


def test_no_line_of_a_real_instruction_file_is_lost_unreported(shared_dir):
    with tarfile.open(shared_dir / "data/memory-files.tar.xz") as archive:
        members = [member for member in archive if member.name.endswith(("CLAUDE.md", "AGENTS.md", ".mdc"))]
        sources = [archive.extractfile(member).read().decode() for member in members]
    assert sources
    for source in sources:
        kept = set(re.findall(r"\w+", " ".join(map(str, leaves(fields_of(source)))).lower())) | {"why"}
        skipped = {each.line for each in read_markdown(source).skipped}
        rest = "\n".join(line for number, line in enumerate(source.split("\n"), 1) if number not in skipped)
        body = re.sub(r"(?s)<!--.*?-->|\A---.*?\n---", "", rest)
        for line in redact(body)[0].lower().split("\n"):
            assert line.startswith("#") or set(re.findall(r"\b[a-z]{3,}\b", line)) <= kept, line


def leaves(value):
    if not isinstance(value, dict | list):
        return [value]
    return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)]


def test_json_keys_become_arguments_and_the_rest_is_kept():
    line = {"Content": "a\u2028b", "topic": "T", "createdAt": 1767225600000, "why": None, "id": 7, "data": {"x": 1}}
    (claim,) = read_jsonl(json.dumps(line, ensure_ascii=False)).claims
    assert claim.fields == {
        "text": "a\u2028b",
        "title": "T",
        "at": "2026-01-01T00:00:00+00:00",
        "data": {"id": 7, "x": 1},
    }


@pytest.mark.parametrize(
    "bad", ['{"text": "cut', "[1]", '{"id": 1}', '{"text": 5}', '{"text": "a", "at": 1e30}', "[" * 9999]
)
def test_a_bad_line_is_reported_and_the_rest_is_read(bad):
    reading = read_jsonl(f'{{"text": "a"}}\n\n{bad}\n{{"text": "b"}}\n')
    assert [(claim.fields["text"], claim.first_line) for claim in reading.claims] == [("a", 1), ("b", 4)]
    assert [problem.line for problem in reading.problems] == [3]


def test_an_array_keeps_each_objects_lines_and_reports_where_it_was_cut():
    array = json.dumps([{"text": "a"}, 5, {"text": "b"}], indent=2)
    reading = read_jsonl(array)
    assert [(claim.first_line, claim.last_line) for claim in reading.claims] == [(2, 4), (6, 8)]
    assert [problem.line for problem in reading.problems] == [5]
    assert [problem.line for problem in read_jsonl(array[:-8]).problems] == [5, 7]
    assert "never closed" in read_jsonl(array[:-1]).problems[-1].message


def test_fenced_lines_with_quoted_numbers_are_read():
    reading = read_jsonl('```json\n{"text": "a", "importance": "0.5", "at": "20260301"}\n```')
    assert [claim.fields for claim in reading.claims] == [{"text": "a", "importance": 0.5, "at": "20260301"}]
    assert reading.problems == []


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.JSONL", '{"text": "Use tea"}'), ("a", '[{"text": "Use tea"}]'), ("a.txt", "Use tea"), ("a.md", "• Use tea")],
)
def test_the_format_is_detected(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert [claim.fields for claim in read_file(tmp_path / name).claims] == [{"text": "Use tea"}]
