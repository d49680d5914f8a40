"""Reads Markdown as one memory per claim, each with the headings above it as its context."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from engram.domain.kinds import Kind
from engram.files import markdown_wording as wording
from engram.files.boilerplate import why_boilerplate
from engram.files.claims import Claim, Problem, Reading
from engram.files.frontmatter import split_frontmatter
from engram.files.markdown_blocks import Block, Shape, parse_blocks
from engram.files.markdown_passages import Passage, group_passages
from engram.text.frame import without_instruction_block
from engram.text.secrets import PRIVATE_TEXT, redact

_NOTE_KINDS = {"user": Kind.PERSON} | {kind.value: kind for kind in Kind if kind is not Kind.IDENTITY}
_FILE_NAME = re.compile(r"(?i)^[\w.-]++(?<=\.md)(?:$|\s++[-–—:]\s++)")
_STATEMENT_WORDS = 4
# Headings are repeated in every claim below them, so their length multiplies.
_MAX_HEADING_CHARACTERS = 200


def read_markdown(text: str) -> Reading:
    """Split a document into claims. A note with `name` and `description` or `type` in its frontmatter is one claim."""
    # A private span or a key block can cross claims, and no piece of it would be recognised afterwards.
    clean, redacted = redact(without_instruction_block(text), keep_lines=True)
    reading = Reading(redacted=redacted)
    if PRIVATE_TEXT in redacted and clean.count("\n") < text.count("\n"):
        message = "<private> is never closed, so the rest of the file was left out. Close it with </private>."
        reading.problems.append(Problem(clean.count("\n") + 1, message))
    entries, body = split_frontmatter(clean)
    if "name" in entries and entries.keys() & {"description", "type", "metadata"}:
        reading.claims = [_note(entries, body)]
    else:
        for claim in _document(entries, body):
            if why := why_boilerplate(claim.fields["text"]):
                reading.skipped.append(Problem(claim.first_line, why))
            else:
                reading.claims.append(claim)
        _tell_twins_apart(reading.claims)
    return reading


def _note(entries: dict[str, Any], body: str) -> Claim:
    name, description = _line(entries["name"]), _line(entries.get("description", ""))
    metadata = entries.get("metadata")
    note_type = _line(entries.get("type") or (metadata.get("type", "") if isinstance(metadata, dict) else ""))
    fields = _fields(body.strip() or description or name, _NOTE_KINDS.get(note_type.lower()), description, entries)
    if " " in name:  # Otherwise it is a file name, and a title made from the text reads better.
        fields["title"] = name
    return Claim(fields, 1, max(body.rstrip().count("\n") + 1, 1))


def _document(entries: dict[str, Any], body: str) -> Iterator[Claim]:
    subject = _line(entries.get("title") or entries.get("description") or "")[:_MAX_HEADING_CHARACTERS]
    lead_ins: dict[int, str] = {}  # By a heading's line: the sentence that introduces its subsections.
    for headings, blocks in _sections(parse_blocks(body)):
        names = [name for heading in headings if (name := _name_of(heading))]
        kind = next(filter(None, map(wording.kind_of_heading, reversed(names))), None)
        path = [part for above in headings for part in (_name_of(above), lead_ins.get(above.first_line))]
        if headings and blocks[-1].shape is Shape.PROSE and wording.is_lead_in(blocks[-1].text):
            lead_in = wording.plain(wording.last_sentence(blocks[-1].text))
            lead_ins[headings[-1].first_line] = lead_in[-_MAX_HEADING_CHARACTERS:]
        for passage in group_passages(blocks, names[-1] if names else "", kind):
            context = " > ".join(dict.fromkeys(filter(None, [subject, *path, passage.lead_in])))
            told = passage.kind or (Kind.SKILL if passage.is_commands else None)
            fields = _fields(_text_of(passage, names), told, context, entries)
            yield Claim(fields, passage.blocks[0].first_line, passage.blocks[-1].last_line)


def _tell_twins_apart(claims: list[Claim]) -> None:
    """The same words under two headings are two rules, and the store would take the second for a repeat."""
    placed = {(claim.fields["text"], _context_of(claim)) for claim in claims}
    places = Counter(text for text, _ in placed)
    for claim in claims:
        if places[claim.fields["text"]] > 1 and (context := _context_of(claim)):
            claim.fields["text"] = f"{context}: {claim.fields['text']}"


def _context_of(claim: Claim) -> str:
    return str(claim.fields.get("data", {}).get("context", ""))


def _sections(blocks: list[Block]) -> Iterator[tuple[list[Block], list[Block]]]:
    """Yield each run of blocks with the headings above it."""
    headings: list[Block] = []
    body: list[Block] = []
    for block in [*blocks, Block(Shape.HEADING, "", 0, 0)]:
        if block.shape is not Shape.HEADING or len(block.text) > _MAX_HEADING_CHARACTERS:
            body.append(_as_prose(block) if block.shape is Shape.HEADING else block)
            continue
        if any(part.shape is not Shape.BREAK for part in body):
            yield headings, body
        elif headings and block.level <= headings[-1].level and _is_statement(headings[-1]):
            yield headings[:-1], [_as_prose(headings[-1])]
        headings, body = [*(above for above in headings if above.level < block.level), block], []


def _as_prose(heading: Block) -> Block:
    return Block(Shape.PROSE, heading.text, heading.first_line, heading.last_line)


def _is_statement(heading: Block) -> bool:
    """With nothing under it, "Never push to main" is a rule and "Open questions" is an empty section."""
    return wording.word_count(heading.text) >= _STATEMENT_WORDS or not wording.is_fragment(heading.text)


def _name_of(heading: Block) -> str:
    name = wording.plain(heading.text)
    return _FILE_NAME.sub("", name) if heading.level == 1 else name


def _text_of(passage: Passage, headings: list[str]) -> str:
    return f"{headings[-1]}:\n{passage.text}" if passage.is_bare and headings else passage.text


def _fields(text: str, kind: Kind | None, context: str, entries: dict[str, Any]) -> dict[str, Any]:
    text, why = wording.split_why(text)
    data = {name: value for name, value in {"context": context, "frontmatter": entries}.items() if value}
    globs = _line(entries.get("globs") or entries.get("paths") or "")
    trigger = globs and f"working on {globs}"
    optional = {"kind": kind and kind.value, "why": why, "trigger": trigger, "at": _date(entries), "data": data}
    return {"text": text} | {name: value for name, value in optional.items() if value}


def _date(entries: dict[str, Any]) -> str:
    """Only ISO 8601 is free of doubt. Any other spelling stays in `data` as it was written."""
    written = _line(entries.get("date") or entries.get("created") or "")
    try:
        return datetime.fromisoformat(written).isoformat()
    except ValueError:
        return ""


def _line(value: object) -> str:
    return " ".join((", ".join(map(str, value)) if isinstance(value, list) else str(value)).split())
