"""What an import reports, and what it tells the store about each file."""

from dataclasses import dataclass, field, fields
from typing import Any

from engram.core.records import Memory, Remembered


@dataclass(frozen=True, kw_only=True)
class ImportedFile:
    """One file of an import: what it was read as, its new and known memories, and its new turns of the log."""

    path: str
    format: str
    new: int = 0
    known: int = 0
    turns: int = 0
    agent: str | None = None
    """Whose memory it went to, if its folder named an agent."""


@dataclass(frozen=True, kw_only=True)
class Imported:
    """What an import did."""

    results: list[Remembered] = field(default_factory=list)
    forgotten: int = 0
    """How many claims were skipped because the user once erased them."""
    problems: list[str] = field(default_factory=list)
    """What could not be imported: the file, the line and the cause."""
    redacted: list[str] = field(default_factory=list)
    """The sorts of secret that were removed from the file."""
    skipped: list[str] = field(default_factory=list)
    """Boilerplate that was left out on purpose: the file, the line and the reason."""
    warnings: list[str] = field(default_factory=list)
    """What was stored, but not quite as it was written."""
    retired: list[Memory] = field(default_factory=list)
    """What was archived because its file no longer says it."""
    files: list[ImportedFile] = field(default_factory=list)
    captured: int = 0
    doubtful: int = 0
    """How many memories the gate made of the new turns, and how many it sent to the inbox."""
    dry_run: bool = False
    """Nothing was changed: this is what would happen."""


def combined(parts: list[Imported]) -> Imported:
    """Several imports as one."""
    merged: dict[str, Any] = {}
    for each in fields(Imported):
        values = [getattr(part, each.name) for part in parts]
        merged[each.name] = sum(values) if each.type in (int, bool) else [item for its in values for item in its]
        if each.type == list[str]:
            merged[each.name] = list(dict.fromkeys(merged[each.name]))
    merged |= {"redacted": sorted(merged["redacted"]), "dry_run": bool(merged["dry_run"])}
    return Imported(**merged)


@dataclass(frozen=True, kw_only=True)
class FileImport:
    """Where the drafts of an import come from, and how to store them."""

    path: str
    folder: str | None = None
    """The other files of this folder are as recent as this one, so it replaces none of their claims by inference."""
    namespace: str | None = None
    is_whole: bool = True
    """All of the file was read, so what it no longer says can be retired."""
    keys_replace: bool = True
    dry_run: bool = False
    written: dict[str, str] = field(default_factory=dict)
    """By a draft's text, the words as the file has them, where those differ. An earlier import may have stored them."""
