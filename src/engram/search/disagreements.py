"""Unsettled disagreements as a reader meets them: remarks on a memory, and pairs kept together in a search."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from engram.core.kinds import Audience, Kind, Layer, Link, Origin, Scope, Status
from engram.core.memory_marks import gives_way
from engram.core.records import Memory
from engram.db import disputes, edges, inbox, memories
from engram.db.database import Connection
from engram.db.view import View, Where
from engram.language.shape import clip, one_line
from engram.search.hits import Found
from engram.search.notes import Reading

Ranked = list[tuple[Memory, Found]]
BESIDE_RIVAL = "beside what it disagrees with"
_IN_USE = (Status.OPEN, Status.STALE)
_TIES = (Link.CONTRADICTS, Link.AMENDS, Link.FOLLOWS)
_QUOTED_CHARS, _READ_CHARS = 120, 320
_BEARS_ON_THE_QUESTION = 0.2
"""What only may be a change needs this cosine with the question to go before its answer."""


class _Tied(NamedTuple):
    link: Link
    is_source: bool
    number: int
    memory: Memory


def rivals_of(db: Connection, view: View, found: Sequence[Memory], where: Where) -> dict[str, dict[int, Memory]]:
    """For each memory in use, those in use that contradict it and meet the condition, by row number."""
    tied = _tied(db, view, found, where, (Link.CONTRADICTS,))
    return {id_: {each.number: each.memory for each in others} for id_, others in tied.items()}


def _tied(
    db: Connection, view: View, found: Sequence[Memory], where: Where, links: Collection[Link]
) -> dict[str, list[_Tied]]:
    ids = {each.id for each in found if each.status in _IN_USE}
    if not (ties := [each for each in edges.of(db, view, ids) if each.link in links]):
        return {}
    live = view.without_shadowed(where.also(memories.LIVE))
    numbers = memories.numbers_among(db, live, {end for each in ties for end in (each.source, each.target)})
    trusted = (each for each in memories.select(db, memories.with_ids(numbers)) if each.origin is not Origin.UNTRUSTED)
    others = {each.id: each for each in trusted}
    tied: dict[str, list[_Tied]] = defaultdict(list)
    for source, link, target, _ in ties:
        for one, other in ((source, target), (target, source)):
            if one in ids and other in others:
                tied[one].append(_Tied(link, other == source, numbers[other], others[other]))
    return dict(tied)


def outranks(one: Memory, other: Memory) -> bool:
    """A project's memory wins over a global one, but not over an invariant, or a rule from a more trusted source."""
    if (one.scope, other.scope) != (Scope.PROJECT, Scope.GLOBAL) or other.layer is Layer.INVARIANT:
        return False
    return other.kind is not Kind.FEEDBACK or one.origin.trust >= other.origin.trust


def paired(db: Connection, view: View, where: Where, ranked: Ranked, cosine: Callable[[int], float | None]) -> Ranked:
    """Each hit with those that it is tied to, at its own place: the newer first, unless the scopes decide.

    `cosine` compares a row with the question.
    """
    if not (tied := _tied(db, view, [memory for memory, _ in ranked], where, _TIES)):
        return ranked
    # What changed a hit may have been changed in its turn.
    beyond = [each.memory for others in tied.values() for each in others if each.is_source]
    tied |= _tied(db, view, [each for each in beyond if each.id not in tied], where, _TIES)
    matches = {memory.id: found for memory, found in ranked}
    placed: dict[str, tuple[Memory, Found]] = {}
    for memory, lead in ranked:
        if memory.id in placed:
            continue
        group = {memory.id: (memory, lead)}
        near = _companions(memory, tied, matches)
        further = [it for each in near if _is_later(each, memory) for it in _companions(each.memory, tied, matches)[:1]]
        for each in (*near, *(it for it in further if _is_later(it, memory))):
            own = matches.get(each.memory.id) or Found(each.number, None, {})
            beside = replace(own, parts=own.parts | {BESIDE_RIVAL: lead.score - own.score})
            group.setdefault(each.memory.id, (each.memory, beside))
        rivals = [(memory, each.memory) for each in near if each.link is Link.CONTRADICTS]
        yielding = {_yielding(*pair) for pair in rivals}
        yielding |= {it.id for it, _ in group.values() if any(gives_way(it, other) for other, _ in group.values())}
        yielding |= {it.memory.id for it in (*near, *further) if _is_beside_the_point(it, memory, cosine)}
        newest_first = sorted(group.values(), key=lambda it: (it[0].observed_at, it[1].number), reverse=True)
        for pair in sorted(newest_first, key=lambda it: it[0].id in yielding):
            placed.setdefault(pair[0].id, pair)
    return list(placed.values())


def _is_beside_the_point(other: _Tied, hit: Memory, cosine: Callable[[int], float | None]) -> bool:
    """In a full store many guesses are wrong, and must not take the first place from the answer."""
    if other.link is not Link.FOLLOWS or not _is_later(other, hit):
        return False
    if (cosine(other.number) or 1) >= _BEARS_ON_THE_QUESTION:
        return False
    from engram.language.judge.contrast import Contrast
    from engram.language.judge.statements import read

    # The encoder does not know that "Kafka" answers "which queue?", or "swapped mypy for pyright" "which checker?".
    pair = Contrast(read(hit.text[:_READ_CHARS]), read(other.memory.text[:_READ_CHARS]))
    return not (pair.of_a_sort or (pair.new.change and pair.shared))


def _companions(memory: Memory, tied: dict[str, list[_Tied]], matches: dict[str, Found]) -> list[_Tied]:
    """The later ones first. Of mere guesses only the best each way, so that they cannot crowd out the answer."""

    def rank(each: _Tied) -> tuple[bool, float, int]:
        found = matches.get(each.memory.id)
        return _is_later(each, memory), found.score if found else 0, each.number

    others = sorted(tied.get(memory.id, ()), key=rank, reverse=True)
    guesses = {_is_later(each, memory): each for each in reversed(others) if each.link is Link.FOLLOWS}
    return [each for each in others if each.link is not Link.FOLLOWS or each in guesses.values()]


def _is_later(other: _Tied, memory: Memory) -> bool:
    then, own = other.memory.observed_at, memory.observed_at
    return then > own or (then == own and other.is_source)


def _yielding(one: Memory, other: Memory) -> str | None:
    """Of two that disagree across scopes, the id of the one that goes second."""
    if one.scope is other.scope:
        return None
    local, general = (one, other) if one.scope is Scope.PROJECT else (other, one)
    return general.id if outranks(local, general) else local.id


def conflict_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
    visible = reading.view.memories()
    if reading.audience is Audience.GROUP:
        visible = visible.also("m.personal = 0")
    tied = _tied(reading.db, reading.view, found, visible, (Link.CONTRADICTS, Link.AMENDS))
    asked = inbox.open_conflicts(reading.db, list(tied)) if tied else {}
    for memory in found:
        for tie in tied.get(memory.id, ()):
            other = tie.memory
            named = f"{other.id} ({reading.day(other.observed_at)})"
            if tie.link is Link.AMENDS:
                if tie.is_source and _is_later(tie, memory):
                    yield memory.id, f"Changed, at least in part, by {named}"
            elif outranks(other, memory):
                yield memory.id, f"In this project, {named} outranks it"
            elif outranks(memory, other):
                yield memory.id, f"In this project, it outranks the global {named}"
            elif other.scope is not memory.scope or frozenset((memory.id, other.id)) in asked:
                yield memory.id, f"Disagrees with {named}"
            elif not reading.is_briefing:
                yield memory.id, f"May disagree with {named}"


def dispute_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
    if reading.audience is Audience.GROUP:
        return
    in_use = {each.id: each for each in found if each.status in _IN_USE}
    for memory, (at, sentence) in disputes.latest(reading.db, reading.view, in_use).items():
        dates = f"Dated {reading.day(in_use[memory].observed_at)}, but on {reading.day(at)}"
        yield memory, f'{dates} the user said: "{clip(one_line(sentence), _QUOTED_CHARS)}"'
