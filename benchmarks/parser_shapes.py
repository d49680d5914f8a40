"""Each of Engram's parsers as a function of text, and hostile texts for it."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.exponents import Family, Read
from engram import EngramError
from engram.clients.common.jsonc import Dialect, Source
from engram.clients.common.textfile import Malformed
from engram.core.kinds import Origin, Role
from engram.core.records import Turn
from engram.core.settings import HookSettings
from engram.features.briefing.wording import plain
from engram.features.exporting.archive import Archive
from engram.features.importing.dates import read_date
from engram.features.importing.reader import read_file
from engram.features.importing.transcripts.reading import Transcript
from engram.features.learning import reader, sentences
from engram.features.rules import check
from engram.features.summaries import points
from engram.features.sync import vault_notes
from engram.features.verify import names
from engram.hooks import events
from engram.hooks.events import Sender
from engram.language import conditions, dates, entities, shape, triggers, words
from engram.language.frontmatter import read_note
from engram.language.judge.verdict import Statement, judge
from engram.language.rules import concerns, shell
from engram.language.secrets import redact
from engram.language.triggers import schedule_of
from engram.memories.classifier import classify
from engram.memories.markdown import links_in
from engram.search import query
from engram.setup import block

NOW = datetime(2026, 3, 18, 12, tzinfo=UTC)
_RUNS = ("a", "1", " ", "\n", " \n", "a§ ", "a§. ", "A", "a.", "a-", "/", "\\", '"', "`", "*", "(", "[", "<", "語")
_CLAUDE = '{"type":"user","sessionId":"s","uuid":"u","message":{"content":"'
_CODEX = '{"type":"session_meta","payload":{"id":"'
_CODEX_TURN = '{"type":"response_item","payload":{"type":"message","role":"user","content":"a§"}}\n'
_PROMPT = '{"hook_event_name":"UserPromptSubmit","prompt":"'
_TOOL = '{"hook_event_name":"PostToolUse","tool_name":"'


def _shapes(*hostile: str | tuple[str, ...], inside: tuple[str, str] = ("x", "x")) -> list[Family]:
    """Runs of common characters, and then the parser's own. A lone string is repeated."""
    runs = [json.dumps(each)[1:-1].replace("\\u00a7", "§") for each in _RUNS] if inside[0].startswith("{") else _RUNS
    own = [("", each, "x") if isinstance(each, str) else each for each in hostile]
    return [Family(parts) for parts in (*((inside[0], each, inside[1]) for each in runs), *own)]


def _in_file(name: str, read: Callable[[Path], object]) -> Read:
    """The file is written below the working folder."""

    def read_written(text: str) -> None:
        (path := Path(name).absolute()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        path.with_name("note.md").touch()
        read(path)

    return read_written


def _claims(path: Path) -> None:
    """Written out, since a value that every claim shares is stored with each."""
    reading = read_file(path)
    for claim in (*reading.claims, *reading.turns):
        json.dumps(claim.fields, default=str)


def _hook(text: str) -> None:
    if event := events.parse(text.encode(), Sender(*["x"] * len(Sender._fields)), 0):
        events.records_of(event, ["secrets"], HookSettings().turn_chars)


def _vault_note(text: str) -> None:
    vault_notes.without_traces(text, ["a"])
    note = read_note(text, "note.md")
    vault_notes.extra_in(note)
    links_in(note)
    for name in ("title", "why"):
        note.text(name)


def _capture(text: str) -> None:
    said = {"id": "t", "session": "s", "text": text, "at": NOW, "origin": Origin.USER}
    rest = dict.fromkeys(Turn.__dataclass_fields__.keys() - said.keys() - {"role"})
    turns = [Turn(role=role, **said, **rest) for role in (Role.USER, Role.ASSISTANT, Role.TOOL)]
    reader.answer_in(replace(turns[0], text="B"), turns[1:2])
    sentences.corrects(text)
    points.extract(turns[:2])
    for each in sentences.sentences_in(text):
        _ = each.could_stand, each.is_declared_lasting, sentences.requests_in(each.text), sentences.permits(each.text)


def _trigger(text: str) -> None:
    triggers.Prompt(text.replace("until", "since"), NOW).strength(text, 0.5)


def _names(text: str) -> None:
    names.anchors_in(text)
    entities.mentions(text)
    concerns.concerns_of(text)


def _sentences(text: str) -> None:
    words.index_terms(words.tokens(text))
    shape.passages(text, 800)
    shape.make_key(shape.make_title(text))
    shape.canonical(text)
    classify(text)
    plain(text, 400)


def _judged(text: str) -> None:
    judge(Statement(f"We use npm. {text}"), Statement(f"We now use pnpm. {text[::-1]}"), 0.9)


def _refusing(read: Read) -> Read:
    def read_or_refuse(text: str) -> None:
        with suppress(EngramError, Malformed):
            read(text)

    return read_or_refuse


_MARKDOWN = (
    *("- a§\n", "# a§\n", "> ", "- ", "> a\n", "> ```\na\n", "> # a\nb\n", "- # a\nb\n", "```\n", "|a", "a\n=\n"),
    *("<!-- a b -->", "<!--", "<a>\n", "a:\n\n- b\n\n", "it a\n\n", "**Why:** a\n", "1. a\n```\nb\n```\n", "[a]("),
    *("<!-- engram:begin -->", "a|b\n", "- a\n-|-\n"),
    ("a\n**Why:** b", "\n ", "x"),
    ("```\na\nwhy: b", "\n\xa0", "x"),
    ("|", "a", "|b|\n|-|-|\n", "|c§|d|\n", ""),
    ("", "|a", "|\n", "|-", "|\n", "|c§|\n", ""),
    ("# ", "a ", "\n", "- Never use b§.\n", ""),
    ("", "a ", ":\n", "- Never use b§.\n", ""),
    ("---\nglobs: ", "a,", "\n---\n", "Never use b§.\n\n", ""),
    ("---\n", "a§: b\n", "---\n", "Never use b§.\n\n", ""),
)
_FRONT = (
    *(("---\na: ", each, "\n---\nx") for each in ("[", "{a: ", "- ", "? ", "&a ", "[a], ", "\n b", "\n\n#")),
    ("---\n", "a§: b\n", "---\nx"),
    ("---\ndate: ", "1 ", "\n---\nx"),
    ("---\n", "#\n", "date: x\n---\nx"),
    ("---\na: b\n", "-\n", "z: y\ndate: x\n---\nx"),
    "---\n",
)
_PARSERS: dict[str, tuple[Read, list[Family]]] = {
    "queries": (lambda text: query.parse(text, NOW.date()), _shapes("last ", "in may ", "--a ")),
    "words and sentences": (_sentences, _shapes("aA", "a/", "e.g. ", "\u0301", "a\u0301\u0316", "```\n", "- ", "# ")),
    "dates in queries": (
        lambda text: (dates.find_period(text, NOW.date()), dates.mentions_time(text)),
        _shapes("31 june ", "last ", "1 ", "last mon", "a few "),
    ),
    "dates in files": (read_date, _shapes("2026-", "1 ", "1:", inside=("2026-03-14", ""))),
    "schedules": (
        schedule_of,
        _shapes("monday ", "on ", "the ", "9-5pm ", ("not monday", " ", "x friday"), ("1 ", "on ", "x")),
    ),
    "triggers": (_trigger, _shapes("daily ", "a§, ", "monday; ", "until 2020-01-01 ", "a§ or ")),
    "conditions": (
        lambda text: conditions.stored_condition(str(conditions.understand(text, NOW))),
        _shapes("the ", ("file ", "a/", " exists"), ("", "a.", " is gone"), ("2026-03-14T09:", "1", "x")),
    ),
    "shell commands": (
        lambda text: list(shell.commands_in(text)),
        _shapes("<<a ", "<<a\n", "'", '"\\', "sudo ", "sh -c ", "a=b ", ("<<", "a", ""), ("<<a\n", "\n", "x")),
    ),
    "plans and diffs": (
        check.read_work,
        _shapes("--- a\n", "`a§` ", "git a§ ", ("@@ -1 +1 @@\n", "+a§\n", ""), ("diff --git ", "a b/", "")),
    ),
    "paths, names and commands": (_names, _shapes("--aa ", "`a` ", "`a§.py` ", "git push ", "a@", "a::", "Ann ")),
    "redaction": (
        redact,
        _shapes(
            *("<private>", "</private>", "<private ", "password=", "password: '", "my password is ", "token=`", "://"),
            *("://a:", "sk-", "eyJ", "-----BEGIN PRIVATE KEY-----", "cookie: a=b; ", "mysql ", "4111 ", "bearer "),
            *("password=a1b2c3d4e ", "authorization: ", "<password>", "PASSWORD '", "curl -u a:", "\\ndp.pt."),
            ("", "<pri", "", "<private></private>vate>", ""),
            inside=("key ", "x"),
        ),
    ),
    "Markdown": (_in_file("notes/topic.md", _claims), _shapes(*_MARKDOWN)),
    "front matter": (_in_file("notes/topic.md", _claims), _shapes(*_FRONT, inside=("---\na: ", "\n---\nx"))),
    "indexes of notes": (_in_file("notes/MEMORY.md", _claims), _shapes("- [a](note.md)\n", inside=("- [a](", "x"))),
    ".memory files": (
        _in_file(".memory/long.md", _claims),
        _shapes(
            "## a§\ntitle: b\n",
            ("## a\n", "title: b\n", ""),
            ("## a\ntitle: b\n", "### c\nd\n", ""),
            inside=("## a\ntitle", "x"),
        ),
    ),
    "JSON entries": (
        _in_file("entries/facts.json", _claims),
        _shapes(
            *('{"text":"a§"}\n', "{\n", '{"items":['),
            ("[", '{"text":"a§"},\n', "]"),
            ('{"name":"', "a", '","observations":[', '"b§",', '"c"]}'),
            ('{"name":"a","entityType":"', "a", '","observations":[', '"b§",', '"c"]}'),
            ('{"type":"relational","person":"a","x":"', "a", '","history":[', '"b§",', '"c"]}'),
            ("{", '"x":{"items":[1]},', '"items":[]}'),
            ("[{'text':", "'a' ", "}]"),
            inside=('{"text":"', '"}'),
        ),
    ),
    "vault notes": (
        _vault_note,
        _shapes(
            *("[[", "[[a/", "<<<<<<< a\n", "- [[a]]"),
            *(("---\nrelates: [[", each, "\n---\nx") for each in ("a", "a/", "a|", "[[a]]")),
            *(("---\ntitle:\n ", each, "\n---\nx") for each in ("[", "- ", "a\n ")),
            ("---\na", " ", "b\n---\nx"),
            ("---\n", "a§: b\n", "---\nx"),
            inside=("---\ntitle: '", "'\n---\nx"),
        ),
    ),
    "exports": (
        _in_file("export.jsonl", lambda path: list(Archive(path))),
        _shapes(('{"engram_export":1}\n', '{"table":"a"}\n', ""), inside=('{"engram_export":1}\n{"a":"', '"}')),
    ),
    "transcripts": (
        _in_file("session.jsonl", lambda path: list(Transcript(path, HookSettings(never_log=("a",))).turns())),
        _shapes(
            *((_CLAUDE, each, '"}}') for each in ("<ide_a>", "<ide_a§>", "<command-name>", "<system-reminder>")),
            (_CLAUDE + "<command-name>", "</command-name><command-args>", '"}}'),
            (_CLAUDE + 'a"}}\n', "{\n", ""),
            ('{\n"sessionId":"s","projectHash":"p"}', "\n{x", ""),
            ('{\n"sessionId":"s","projectHash":"p"}', '\n{"a":', ""),
            (_CODEX, "a", '"}}\n', _CODEX_TURN, ""),
            (_CODEX + 's","cwd":"', "/a", '"}}\n', _CODEX_TURN, ""),
            (
                '{"type":"user","sessionId":"s","uuid":"',
                "u",
                '","message":{"content":[',
                '{"type":"tool_result"},',
                "1]}}",
            ),
            inside=(_CLAUDE, '"}}'),
        ),
    ),
    "hook payloads": (
        _hook,
        _shapes(
            *((_PROMPT, each, '"}') for each in ("<hook_context>", "<engram-briefing>\\n", "&lt;")),
            (_PROMPT + 'a","cwd":"', "/a", '"}'),
            (_TOOL + "mcp_plugin_", "a_", '"}'),
            (_TOOL + 'Bash","tool_input":{"command":"', "engram ", '"}}'),
            (_TOOL + 'Bash","error":', "[", "1", "]", "}"),
            (_TOOL + 'apply_patch","cwd":"', "/a", '","tool_input":{"command":"', "*** Add File: a§\\n", '"}}'),
            inside=(_PROMPT, '"}'),
        ),
    ),
    "JSON with comments": (
        lambda text: Source(text, Dialect.JSON5).root(),
        _shapes(
            *(('{"a":[', each, "]}") for each in ("/*", "//\n", "1,", "[1,],", "{a:1},", "'a',", "[")),
            ('{"a":', "[", "", "1,", "/**/1"),
            inside=('{"a":"', '",}'),
        ),
    ),
    "instruction blocks": (
        lambda text: (block.ids_in(text), block.without_block(text)),
        _shapes(
            "<!-- engram:begin -->\n",
            ("<!-- engram:begin -->\n", "- a [b]\n \n", "x\n<!-- engram:end -->"),
            inside=("<!-- engram:begin -->\n- ", "x\n<!-- engram:end -->"),
        ),
    ),
    "the judge": (_judged, _shapes("from ", "changed ", "if ", "1 ", "a§, ", "```", "We use a§. ")),
    "capture": (
        _capture,
        _shapes("<aaa>", "```\n", "a:\n", "a:\n- b\n", "ok ", "btw ", "$ a\n", "# a", ("# a", " ", "x"), "if ", "a, "),
    ),
}
PARSERS = {name: (_refusing(read), families) for name, (read, families) in _PARSERS.items()}
