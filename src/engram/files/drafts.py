"""From files to the drafts and log entries that an import stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from engram.domain import limits
from engram.domain.checks import storable
from engram.domain.requests import Draft, Entry, from_mapping
from engram.files.claims import Claim, Problem, Reading
from engram.files.detect import Source


@dataclass(frozen=True)
class FileDrafts:
    """Each draft with its place in the file. The last fields are those of `Imported`."""

    name: str
    drafts: list[tuple[str, Draft]]
    entries: list[Entry]
    problems: list[str]
    skipped: list[str]
    warnings: list[str]
    redacted: list[str]


def drafts_from(source: Source, reading: Reading, options: Mapping[str, Any]) -> FileDrafts:
    """What a claim says of itself outranks the caller's options, and those outrank what its file suggests."""
    name = storable(str(source.path))
    layers = (reading.defaults, {"namespace": source.namespace}, options)
    given = {key: value for layer in layers for key, value in layer.items() if value is not None}

    def place(claim: Claim) -> str:
        return f"{name}:{claim.first_line}" + (f"-{claim.last_line}" if claim.last_line > claim.first_line else "")

    def notices(found: list[Problem]) -> list[str]:
        return [f"{name}:{each.line}: {each.message}" for each in found]

    drafts = [(place(each), _draft({"source": place(each), **given, **each.fields})) for each in reading.claims]
    entries = [
        Entry(**each.fields, ref=place(each)[-limits.NAME_CHARS :], origin=given.get("origin"))
        for each in reading.turns
    ]
    said = map(notices, (reading.problems, reading.skipped, reading.warnings))
    return FileDrafts(name, drafts, entries, next(said), next(said), next(said), reading.redacted)


def _draft(fields: dict[str, Any]) -> Draft:
    if fields.get("kind") == "identity" and fields.get("scope") == "project":
        fields.setdefault("layer", "long")  # an invariant holds everywhere
    return from_mapping(Draft, fields)
