"""The real sessions and their lessons."""

import json
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import records

PEOPLE = "abcdef"


class Lesson(NamedTuple):
    id: str
    is_habit: bool
    is_major: bool
    said: frozenset[str]
    words: list[list[str]]
    ask: str

    def is_in(self, text: str) -> bool:
        return all(any(word in text.lower() for word in group) for group in self.words)


def lessons_of(data: Path, person: str) -> list[Lesson]:
    return [
        Lesson(it["id"], it["how"] == "habit", it["weight"] == "major", frozenset(it["said"]), it["words"], it["ask"])
        for it in records(data / "lessons.jsonl")
        if it["person"] == person and not it["replaced_by"]
    ]


def unpacked(data: Path, person: str, folder: Path) -> list[Path]:
    """The person's sessions, in order."""
    with tarfile.open(data / f"{person}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return sorted((folder / person).glob("*.jsonl"))


def users_turns(session: Path) -> Iterator[tuple[dict[str, Any], str]]:
    """Each record in the user's role, with its text. A tool's result has none."""
    for record in map(json.loads, session.read_text("utf-8").splitlines()):
        if record["type"] == "user" and not record.get("isSidechain"):
            content = record["message"]["content"]
            blocks = [{"text": content}] if isinstance(content, str) else content
            yield record, "\n".join(block["text"] for block in blocks if "text" in block)
