"""Notices a note that only repeats a file of the repository. It reads a few files and starts no process."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from engram.core.anchors import AnchorSort
from engram.core.plain_files import stamp
from engram.features.verify.checkout import inside
from engram.features.verify.names import anchors_in
from engram.language.foreign import language_of
from engram.language.words import content_terms

_FOLDERS = ("", "docs", "doc", ".github")
_DOCUMENT = re.compile(r"readme|contributing|.*\.(?:md|mdx|rst)", re.IGNORECASE)
_MOST_FILES = 40
_MOST_BYTES = 100_000
_LONGEST_NOTE = 600
_FEWEST_TERMS = 3
_BREAK = re.compile(r"(?<=[.!?])\s+|\n\s*(?:\n|[-*#|>]|\d+\. )")
_TURNS_THE_SENSE = re.compile(r"\b(?:not|no|never|without|cannot|before|after)\b|n['’]t\b|\d+")


class Documents:
    """A checkout's README, instruction files and manuals. One of these serves a batch of notes."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def saying(self, note: str) -> str | None:
        """The file, among these and those that the note names, that says every sentence of the note."""
        if len(note) > _LONGEST_NOTE or len(content_terms(note)) < _FEWEST_TERMS:
            return None
        if language_of(note):  # its negations would be missed
            return None
        named = [anchor.name for anchor in anchors_in(note) if anchor.sort is AnchorSort.PATH]
        claims = [claim for claim in _BREAK.split(note.lower()) if claim.strip()]
        for name, text in (self._texts | {name: self._text(name) for name in named}).items():
            if all(_says(text, claim.replace(name.lower(), " ")) for claim in claims):
                return name
        return None

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {name: self._text(name) for name in islice(self._names(), _MOST_FILES)}

    def _names(self) -> Iterator[str]:
        for folder in _FOLDERS:
            with suppress(OSError):
                names = sorted(filter(_DOCUMENT.fullmatch, os.listdir(self._root / folder)))  # noqa: PTH208
                yield from (f"{folder}/{name}".lstrip("/") for name in names)

    def _text(self, name: str) -> str:
        path = inside(self._root, name)
        return _read(path, stamp(str(path))) if path else ""


@lru_cache(4 * _MOST_FILES)
def _read(path: Path, _stamp: str) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_MOST_BYTES).decode(errors="replace").lower()
    return ""


def _says(text: str, claim: str) -> bool:
    """One sentence has all of the claim's words, numbers and negations, and is not mostly about something else."""
    terms = content_terms(claim)
    # A stem's last letter may differ from the word's.
    starts = sorted((term[:-1] or term for term in terms), key=len, reverse=True)
    if not starts or not all(start in text for start in starts):
        return False
    sense = set(_TURNS_THE_SENSE.findall(claim))
    for sentence in _BREAK.split(text):
        if all(start in sentence for start in starts) and sense == set(_TURNS_THE_SENSE.findall(sentence)):
            said = content_terms(sentence)
            if terms <= said and len(said) <= 3 * len(terms):
                return True
    return False
