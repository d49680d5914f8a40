"""What came from a file before, and what an edit of that file does to it.

A memory's `source` is its file and lines. Once the file no longer says it, the source ends with `REMOVED`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from engram.core.fields import DETAILS
from engram.core.kinds import IN_USE, Origin, Status
from engram.core.memory_marks import REMOVED
from engram.core.records import Memory
from engram.db import journal, memories
from engram.db.database import Connection
from engram.db.view import View, Where, next_revision
from engram.features.importing.rows import starting_with, was_updated
from engram.language.judge.coverage import differ_in_case
from engram.memories.drafts import Candidate
from engram.memories.versions import Versions
from engram.runtime import Context

RETIRED = "retired"
_PLACE = re.compile(rf"(.+):(\d+)(?:-\d+)?(?:{re.escape(REMOVED)})?", re.DOTALL)
_DETAILS = ("kind", "layer", "key", "title", *(name for name in DETAILS if name != "until"))
_UPDATED = ("kind", "type", "domain", "layer", "title", *DETAILS, "personal", "importance", "confidence")
# Out of 100. A wrong pair only joins two histories: the old claim ends and the new one holds either way.
_ALIKE = 60
_ALIKE_IN_PLACE = 35
_COMPARED_CHARS = 1000
_LIKEST = 5


def file_of(memory: Memory) -> str | None:
    place = _PLACE.fullmatch(memory.source or "")
    return place[1] if place else None


def is_removed(memory: Memory) -> bool:
    return (memory.source or "").endswith(REMOVED)


class Earlier:
    """The versions that one file gave. Matching only reads; what writes needs `enter` first."""

    def __init__(self, db: Connection, view: View, file: str, namespaces: set[str], written: Mapping[str, str]) -> None:
        self._db, self._written = db, written
        found = memories.select(db, starting_with(view.memories(), f"{file}:"))
        self._all = [each for each in found if file_of(each) == file and each.namespace in namespaces]
        self._by_words: dict[tuple[str, str], list[Memory]] = defaultdict(list)
        for memory in self._all:
            self._by_words[_words(memory)].append(memory)
        self._still_said: set[str] = set()
        self._placed: set[str] = set()

    def enter(self, db: Connection, versions: Versions) -> None:
        self._db, self._versions = db, versions

    def spellings(self, memory: Memory) -> list[str]:
        """The texts under which the claim may have been stored."""
        written = self._written.get(memory.text)
        return [memory.text, written, f"{memory.context}: {written}"] if written else [memory.text]

    def unchanged(self, candidate: Candidate) -> Memory | None:
        """The version that this very claim gave last time. However it reads now, one that is out of use stays so."""
        said = [each for each in self._with_words(candidate) if not is_removed(each)]
        same = [each for each in said if agrees(candidate, each)]
        if not (same or "key" in candidate.stated or any(each.status in IN_USE for each in said)):
            same = said
        self._still_said.update(each.id for each in said if same and (each in same or each.status is Status.SUPERSEDED))
        return same[-1] if same else None

    def in_place(self, version: Memory, candidate: Candidate) -> Memory:
        """With its lines brought up to date."""
        is_first = version.id not in self._placed  # a file may say it twice
        self._placed.add(version.id)
        self._still_said.add(version.id)
        if is_first and version.source != candidate.memory.source and file_of(candidate.memory):
            return self._moved(version, candidate.memory.source)
        return version

    def updates(self, current: Memory) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields and the data that were set with `update`, which no later reading of the file takes back."""
        chain = [*(each for each in memories.earlier_versions(self._db, current) if each.key == current.key), current]
        steps = [(old, new) for old, new in pairwise(chain) if was_updated(self._db, old.id, new.id)]
        names = {name for old, new in steps for name in _UPDATED if getattr(old, name) != getattr(new, name)}
        keys = {key for old, new in steps for key in new.data if old.data.get(key) != new.data[key]}
        return {name: getattr(current, name) for name in names}, {
            key: current.data[key] for key in keys & {*current.data}
        }

    def reworked(self, candidate: Candidate) -> Memory | None:
        """The current version with these words, where only its heading, reason or trigger was edited."""
        return next((each for each in self._with_words(candidate) if self._is_replaceable(each)), None)

    def was_removed(self, candidate: Candidate) -> bool:
        return any(map(is_removed, self._with_words(candidate)))

    def restore(self, ctx: Context, candidate: Candidate) -> Memory | None:
        """Bring back what was retired, now that this file or another says it again."""
        home = Where("m.namespace = ? AND m.digest = ? AND m.status = 'archived'", _words(candidate.memory))
        for memory in memories.select(
            self._db, home.also("m.project = ?", self._versions.project_of(candidate.memory))
        ):
            if is_removed(memory) and memory.origin is Origin.IMPORT:
                self._still_said.add(memory.id)
                self._versions.begin()
                restored = self._versions.change(self._moved(memory, candidate.memory.source), status=Status.OPEN)
                self._versions.record(ctx, "restored", "its file says it again", [restored])
                return restored
        return None

    def predecessors(self, new: list[Candidate]) -> dict[str, Memory]:
        """By a new claim's id, the memory that it is an edit of, which someone may have corrected since."""
        from rapidfuzz import fuzz, process

        said = {words for each in new for words in self._all_words(each.memory)}
        gone = [each for each in self._all if self._is_replaceable(each) and _words(each) not in said]
        own = {each.id for each in self._all} - self._still_said
        gone = [each for each in gone if all(other.id in own for other in self._said_elsewhere(each))]
        gone += [each for each in self._all if _words(each) not in said and self.correction_of(each)]
        fresh = [each.memory for each in new if not (each.replaces or self.reworked(each)) and "key" not in each.stated]
        texts, scored = [each.text[:_COMPARED_CHARS] for each in fresh], []
        for old in gone:
            for _, score, number in process.extract(
                old.text[:_COMPARED_CHARS], texts, scorer=fuzz.ratio, limit=_LIKEST
            ):
                least = _ALIKE_IN_PLACE if _is_in_place_of(fresh[number], old) else _ALIKE
                if score >= least and fresh[number].namespace == old.namespace:
                    scored.append((score - least, fresh[number].id, old))
        pairs: dict[str, Memory] = {}
        taken: set[str] = set()
        for _, new_id, old in sorted(scored, key=lambda each: -each[0]):
            if new_id not in pairs and old.id not in taken:
                pairs[new_id] = old
                taken.add(old.id)
        return pairs

    def correction_of(self, claim: Memory) -> Memory | None:
        """What the user or an agent put in the place of a claim of this file."""
        if claim.status is not Status.SUPERSEDED or claim.origin is not Origin.IMPORT or claim.id in self._still_said:
            return None
        latest = memories.latest_version(self._db, claim)
        is_corrected = latest.origin is not Origin.IMPORT and _words(latest) != _words(claim)
        return latest if is_corrected and latest.status in IN_USE else None

    def retire_rest(self, ctx: Context, replaced: set[str], *, is_whole: bool) -> Iterator[Memory | None]:
        """Archive what no file says any more, in steps. A file that was read in part only tells what it replaced."""
        gone = defaultdict(list)
        for memory in self._all:
            is_gone = memory.id not in self._still_said and memory.origin is not Origin.USER and not is_removed(memory)
            if is_gone and (is_whole or memory.id in replaced):
                gone[memories.latest_version(self._db, memory).id].append(memory.id)
                yield None
        for holder, versions in gone.items():
            for now in memories.select(self._db, memories.with_ids(versions)):
                self._moved(now, f"{(now.source or '').removesuffix(REMOVED)}{REMOVED}")
            for now in memories.select(self._db, memories.with_ids([holder])):
                yield None if holder in replaced else self._retired(ctx, now)  # a dry run has rolled those back

    def _retired(self, ctx: Context, holder: Memory) -> Memory | None:
        if not is_removed(holder) or holder.status not in IN_USE or holder.origin is Origin.USER:
            return None
        if others := self._said_elsewhere(holder):
            if twin := next((each for each in others if _words(each) == _words(holder) and file_of(each)), None):
                self._moved(holder, twin.source)
            return None
        self._versions.begin()
        retired = self._versions.change(holder, status=Status.ARCHIVED)
        self._versions.record(ctx, RETIRED, "its file no longer says it", [retired])
        return retired

    def _said_elsewhere(self, holder: Memory) -> list[Memory]:
        merged = [each for each in memories.earlier_versions(self._db, holder) if _words(each) == _words(holder)]
        repeats = [*journal.restatements(self._db, [holder.id]), *merged]
        return [each for each in repeats if each.origin.trust >= holder.origin.trust and not is_removed(each)]

    def _is_replaceable(self, memory: Memory) -> bool:
        """What the user has said in person no longer depends on the file."""
        is_current = memory.status is not Status.SUPERSEDED and not is_removed(memory)
        return is_current and memory.origin is Origin.IMPORT and memory.id not in self._still_said

    def _with_words(self, candidate: Candidate) -> list[Memory]:
        new = candidate.memory
        found = [each for words in self._all_words(new) for each in self._by_words.get(words, [])]
        found = [each for each in found if "scope" not in candidate.stated or each.scope is new.scope]
        return [each for each in found if each.origin.trust >= new.origin.trust]

    def _all_words(self, memory: Memory) -> list[tuple[str, str]]:
        return list(dict.fromkeys((memory.namespace, memories.digest(text)) for text in self.spellings(memory)))

    def _moved(self, memory: Memory, source: str | None) -> Memory:
        """Outside the journal: where a claim stands in its file is no decision to undo."""
        memories.change(self._db, memory, next_revision(self._db, memory.namespace), source=source)
        return replace(memory, source=source)


def _words(memory: Memory) -> tuple[str, str]:
    return memory.namespace, memories.digest(memory.text)


def agrees(candidate: Candidate, old: Memory) -> bool:
    new = candidate.memory
    if _words(new) != _words(old) or new.text.count("\n") != old.text.count("\n"):
        return False
    names = [name for name in (*_DETAILS, "personal", "importance") if name in candidate.stated]
    if (
        old.origin is Origin.UNTRUSTED or old.status is Status.SUPERSEDED
    ):  # neither keeps the key and layer it asked for
        names = [name for name in names if name not in ("key", "layer")]
    same_data = all(old.data.get(name) == value for name, value in new.data.items() if name != "frontmatter")
    same_details = all(getattr(new, name) == getattr(old, name) for name in names)
    return same_data and same_details and not differ_in_case(old.text, new.text)


def _is_in_place_of(new: Memory, old: Memory) -> bool:
    lines = [place[2] for each in (new, old) if (place := _PLACE.fullmatch(each.source or ""))]
    return len(lines) == 2 and lines[0] == lines[1] and (new.context == old.context or lines[0] == "1")
