"""Reads Markdown as one memory per claim, each with the headings above it as its context."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from engram.core.errors import InvalidInput
from engram.core.fields import DETAILS, FIELDS
from engram.core.kinds import Kind
from engram.features.importing import markdown_wording as wording
from engram.features.importing.claims import SHARED_CHARS, Claim, LineCounter, Problem, Reading, tell_twins_apart
from engram.features.importing.dates import read_date
from engram.features.importing.markdown_blocks import MAX_HEADING_CHARACTERS, Block, Shape, parse_blocks
from engram.features.importing.markdown_options import as_said_of_option, ending_of
from engram.features.importing.markdown_passages import Passage, group_passages
from engram.language.frame import without_instruction_block
from engram.language.frontmatter import split_frontmatter
from engram.language.secrets import PRIVATE_TEXT, redact
from engram.language.shape import clip
from engram.language.wrapping import unwrapped

_NOTE_KINDS = {"user": Kind.PERSON} | {kind.value: kind for kind in Kind if kind is not Kind.IDENTITY}
_FILE_NAME = re.compile(r"(?i)^[\w.-]++(?<=\.md)(?:$|\s++[-–—:]\s++)")
_SECTION = re.compile(r"\n#{1,6} ")
# The files that a rule is for, as Cursor, Claude Code, Copilot and Kiro name them.
_GLOBS = ("globs", "paths", "applyto", "filematchpattern")
# Pictures and other files that Markdown carries as `data:` URLs.
_TYPE = r"data:[\w.+-]{1,40}+/[\w.+-]{1,80}+(?:;[\w=.-]{1,40}+){0,4}+,"
_DATA = r"[\w+/=%-]"
_BASE64 = rf"{_DATA}++(?:\n[ \t]*+(?:{_DATA}{{40,}}+|{_DATA}++(?=[)\"'>])))*+"
_EMBEDDED = re.compile(
    rf"!\[[^\[\]\n]{{0,300}}+\]\(<?{_TYPE}(?:[^()]++|\([^()]*+\))*+\)"
    rf"|\[[^\[\]\n]{{1,300}}+\]:[ \t]*+<?{_TYPE}\S*+"
    rf"|<img\s[^<>]{{0,500}}?{_TYPE}[^<>]*+>"
    # A short one in a sentence is an example.
    rf"|{_TYPE}(?={_DATA}{{60}}){_BASE64}",
    re.IGNORECASE,
)


def read_markdown(text: str, subject: str = "") -> Reading:
    """Split a document into claims. A note with `name` and `description` or `type` in its frontmatter is one claim.

    `subject` is what the file's name or place says it is about.
    """
    clean, reading = cleaned(text)
    entries, body = split_frontmatter(clean)
    if "name" in entries and entries.keys() & {"description", "type", "metadata"} and "applyto" not in entries:
        reading.claims = [note := _note(entries, body)]
        if "key" not in note.fields:
            note.written, note.fields["text"] = note.text, unwrapped(note.text).replace("\xa0", " ")
    else:
        for claim in _document(entries, parse_blocks(body, reading), subject, ending_of(entries, body)):
            if why := wording.why_boilerplate(claim.text):
                reading.skipped.append(Problem(claim.first_line, why))
            else:
                reading.claims.append(claim)
        tell_twins_apart(reading.claims)
        if entries and reading.claims:
            reading.claims[0].add_data(frontmatter=entries)
        reading.skipped.sort(key=lambda each: each.line)
    return _dated(reading, entries, clean)


def read_whole(text: str, subject: str = "") -> Reading:
    """Read a file as one claim, however it is laid out."""
    clean, reading = cleaned(text)
    entries, body = split_frontmatter(clean)
    if body.strip() or entries.get("description"):
        reading.claims = [_note(entries, body, subject)]
    return _dated(reading, entries, clean)


def cleaned(text: str) -> tuple[str, Reading]:
    """The text without secrets, embedded files and Engram's own block, and a reading that says what was removed."""
    # A private span or a key block can cross claims, and no piece of it would be recognised afterwards.
    text, embedded = without_embedded(text)
    clean, redacted = redact(without_instruction_block(text), keep_lines=True)
    reading = Reading(redacted=redacted, skipped=[Problem(line, "It is an embedded file.") for line in embedded])
    if PRIVATE_TEXT in redacted and clean.count("\n") < text.count("\n"):
        message = "<private> is never closed, so the rest of the file was left out. Close it with </private>."
        reading.problems.append(Problem(clean.count("\n") + 1, message))
    return clean, reading


def without_embedded(text: str) -> tuple[str, list[int]]:
    """The text, whose other lines keep their numbers, and the line of each file that was in it."""
    counter, lines = LineCounter(text), []

    def removed(found: re.Match[str]) -> str:
        lines.append(counter.line_at(found.start()))
        return "data:…" * (found[0][0] in "dD") + "\n" * found[0].count("\n")

    return _EMBEDDED.sub(removed, text) if "data:" in text else text, lines


def _dated(reading: Reading, entries: dict[str, Any], text: str) -> Reading:
    if name := next((name for name in ("date", "created") if name in entries), None):
        try:
            at = read_date(_line(entries[name]))
        except InvalidInput as error:
            entry = re.search(rf"(?im)^[^\w\n]*+{name}\b", text)
            line = text.count("\n", 0, entry.end() if entry else 0) + 1
            reading.warnings.append(Problem(line, f"{error} The memories are dated today."))
        else:
            for claim in reading.claims:
                claim.fields["at"] = at
    return reading


def _note(entries: dict[str, Any], body: str, subject: str = "") -> Claim:
    name, description = _line(entries.get("name", "")), _line(entries.get("description", ""))
    metadata = entries.get("metadata")
    note_type = _line(entries.get("type") or (metadata.get("type", "") if isinstance(metadata, dict) else ""))
    kind = _NOTE_KINDS.get(note_type.lower())
    is_exported = "key" in entries and _line(entries.get("kind", "")) in list(Kind)
    text = (body if is_exported else "\n".join(map(str.rstrip, body.split("\n")))).strip()
    fields = _fields(text or description or name, kind, description or subject, entries)
    if "why" in fields and _SECTION.search(text) and not " ".join(text.split()).endswith(fields["why"]):
        fields["text"] = text  # the reason is that of one section, not of the whole
        del fields["why"]
    if " " in name:  # Otherwise it is a file name, and a title made from the text reads better.
        fields["title"] = name
    if is_exported:
        fields = _as_exported(fields, entries)
    return Claim(fields, 1, max(body.rstrip().count("\n") + 1, 1))


def _as_exported(fields: dict[str, Any], entries: dict[str, Any]) -> dict[str, Any]:
    """A note that Engram wrote has a memory's own fields, and its title as the description."""
    names = ("key", "kind", "layer", *(name for name in DETAILS if name != "why"))
    own = {name: FIELDS[name].read(_line(entries[name])) for name in names if name in entries}
    title = {"title": _line(entries["description"])} if own["kind"] != Kind.SKILL and "description" in entries else {}
    context = {"data": {"context": _line(entries["context"])}} if "context" in entries else {}
    kept = {name: value for name, value in fields.items() if name != "data"}
    return kept | own | title | context | {"personal": _line(entries.get("personal", "")).lower() == "true"}


def _document(entries: dict[str, Any], parsed: list[Block], subject: str, ended: str) -> Iterator[Claim]:
    if any(subject.lower() in block.text.lower() for block in parsed[:1] if block.shape is Shape.HEADING):
        subject = ""
    subject = _line(entries.get("title") or entries.get("description") or subject)[:MAX_HEADING_CHARACTERS]
    if len(str(entries)) > SHARED_CHARS:
        entries = {name: clip(_line(entries[name]), SHARED_CHARS) for name in _GLOBS if name in entries}
    lead_ins: dict[int, str] = {}  # By a heading's line: the sentence that introduces its subsections.
    for headings, blocks in _sections(parsed):
        names = [name for heading in headings if (name := _name_of(heading))]
        kind = next(filter(None, map(wording.kind_of_heading, reversed(names))), None)
        path = [part for above in headings for part in (_name_of(above), lead_ins.get(above.first_line))]
        if headings and blocks[-1].shape is Shape.PROSE and wording.is_lead_in(blocks[-1].text):
            lead_in = wording.plain(wording.last_sentence(blocks[-1].text))
            lead_ins[headings[-1].first_line] = lead_in[-MAX_HEADING_CHARACTERS:]
        for passage in group_passages(blocks, names[-1] if names else "", kind):
            context = " > ".join(dict.fromkeys(filter(None, [subject, *path, passage.lead_in])))
            heading = f"{names[-1]}:\n" if passage.is_bare and names else ""
            told = passage.kind or (Kind.SKILL if passage.is_commands else None)
            text, told = as_said_of_option(heading + passage.text, told, _labels(passage, subject, names, ended))
            written = wording.split_why(heading + passage.written)[0]
            lines = passage.blocks[0].first_line, passage.blocks[-1].last_line
            yield Claim(_fields(text, told, context, entries), *lines, written)


def _labels(passage: Passage, subject: str, headings: list[str], ended: str) -> list[str]:
    """All that stands above a passage and may name an option. A decision that has ended says so before its title."""
    above = [*filter(None, [subject, *headings, passage.option, *passage.lead_in.split(" > ")])]
    if ended:
        above = above[bool(subject and headings) :]
        above[:1] = [": ".join([ended, *above[:1]])]
    return list(dict.fromkeys(above))


def _sections(blocks: list[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """Yield each run of blocks with the headings above it."""
    headings: list[Block] = []
    body: list[Block] = []
    for block in [*blocks, Block(Shape.HEADING, "", 0, 0)]:
        if block.shape is not Shape.HEADING or len(block.text) > MAX_HEADING_CHARACTERS:
            body.append(replace(block, shape=Shape.PROSE) if block.shape is Shape.HEADING else block)
            continue
        if any(part.shape is not Shape.BREAK for part in body):
            yield headings, body
        elif headings and block.level <= headings[-1].level and wording.is_statement(headings[-1].text):
            yield headings[:-1], [replace(headings[-1], shape=Shape.PROSE)]
        headings, body = [*(above for above in headings if above.level < block.level), block], []


def _name_of(heading: Block) -> str:
    name = wording.plain(heading.text)
    return _FILE_NAME.sub("", name) if heading.level == 1 else name


def _fields(text: str, kind: Kind | None, context: str, entries: dict[str, Any]) -> dict[str, Any]:
    text, why = wording.split_why(text)
    data = {name: value for name, value in {"context": context, "frontmatter": entries}.items() if value}
    globs = _line(next(filter(None, map(entries.get, _GLOBS)), ""))
    trigger = f"working on {globs}" if globs.strip("*/") else ""
    optional = {"kind": kind and kind.value, "why": why, "trigger": trigger, "data": data}
    return {"text": text} | {name: value for name, value in optional.items() if value}


def _line(value: object) -> str:
    return " ".join((", ".join(map(str, value)) if isinstance(value, list) else str(value)).split())
