"""Unsettled disagreements as a reader meets them: remarks on a memory, and pairs kept together in a search."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from engram.domain.kinds import Audience, Kind, Layer, Link, Origin, Scope, Status
from engram.domain.records import Memory
from engram.domain.sources import gives_way
from engram.recall.reading import Reading
from engram.recall.variety import Found
from engram.store import disputes, edges, inbox, memories
from engram.store.database import Connection
from engram.store.view import View, Where
from engram.text.shape import clip, one_line

BESIDE_RIVAL = "beside what it disagrees with"
_IN_USE = (Status.OPEN, Status.STALE)
_QUOTED_CHARS = 120


def rivals_of(db: Connection, view: View, found: Sequence[Memory], where: Where) -> dict[str, dict[int, Memory]]:
    """For each memory in use, those in use that contradict it and meet the condition, by row number."""
    ids = {each.id for each in found if each.status in _IN_USE}
    pairs = [(each.source, each.target) for each in edges.of(db, view, ids, Link.CONTRADICTS)]
    if not pairs:
        return {}
    live = view.without_shadowed(where.also(memories.LIVE))
    numbers = memories.numbers_among(db, live, {end for pair in pairs for end in pair})
    trusted = (each for each in memories.select(db, memories.with_ids(numbers)) if each.origin is not Origin.UNTRUSTED)
    others = {each.id: each for each in trusted}
    rivals: dict[str, dict[int, Memory]] = defaultdict(dict)
    for one, other in (*pairs, *((target, source) for source, target in pairs)):
        if one in ids and other in others:
            rivals[one][numbers[other]] = others[other]
    return dict(rivals)


def outranks(one: Memory, other: Memory) -> bool:
    """A project's memory wins over a global one, but not over an invariant, or a rule from a more trusted source."""
    if (one.scope, other.scope) != (Scope.PROJECT, Scope.GLOBAL) or other.layer is Layer.INVARIANT:
        return False
    return other.kind is not Kind.FEEDBACK or one.origin.trust >= other.origin.trust


def paired(db: Connection, view: View, where: Where, ranked: list[tuple[Memory, Found]]) -> list[tuple[Memory, Found]]:
    """Each hit with its rivals, at its own place and score: the newer first, unless the scopes decide."""
    if not (rivals := rivals_of(db, view, [memory for memory, _ in ranked], where)):
        return ranked
    matches = {memory.id: found for memory, found in ranked}
    strong = inbox.open_conflicts(db, list(rivals))
    placed: dict[str, tuple[Memory, Found]] = {}
    for memory, lead in ranked:
        if memory.id in placed:
            continue
        group = [(memory, lead)]
        for number, rival in rivals.get(memory.id, {}).items():
            own = matches.get(rival.id) or Found(number, None, {})
            group.append((rival, replace(own, parts=own.parts | {BESIDE_RIVAL: lead.score - own.score})))
        # A mere doubt must not put what the query never matched before its answer.
        doubts = [each for each in group[1:] if each[0].id not in matches and _is_doubt(memory, each[0], strong)]
        for each in (*_in_order([each for each in group if not any(each is doubt for doubt in doubts)]), *doubts):
            placed.setdefault(each[0].id, each)
    return list(placed.values())


def _is_doubt(one: Memory, other: Memory, strong: Collection[frozenset[str]]) -> bool:
    return one.scope is other.scope and frozenset((one.id, other.id)) not in strong


def _in_order(group: list[tuple[Memory, Found]]) -> list[tuple[Memory, Found]]:
    def yields(one: Memory, other: Memory) -> bool:
        if one.scope is other.scope and gives_way(one, other):
            return True
        return outranks(other, one) or (
            one.scope is Scope.PROJECT and other.project is None and not outranks(one, other)
        )

    newest_first = sorted(group, key=lambda pair: (pair[0].observed_at, pair[1].number), reverse=True)
    return sorted(newest_first, key=lambda pair: any(yields(pair[0], other) for other, _ in group))


def conflict_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
    visible = reading.view.memories()
    if reading.audience is Audience.GROUP:
        visible = visible.also("m.personal = 0")
    rivals = rivals_of(reading.db, reading.view, found, visible)
    strong = inbox.open_conflicts(reading.db, list(rivals)) if rivals else {}
    by_id = {each.id: each for each in found}
    for memory, others in rivals.items():
        for other in others.values():
            named = f"{other.id} ({reading.day(other.observed_at)})"
            if outranks(other, by_id[memory]):
                yield memory, f"In this project, {named} outranks it"
            elif outranks(by_id[memory], other):
                yield memory, f"In this project, it outranks the global {named}"
            elif other.scope is not by_id[memory].scope or frozenset((memory, other.id)) in strong:
                yield memory, f"Disagrees with {named}"
            elif not reading.is_briefing:
                yield memory, f"May disagree with {named}"


def dispute_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
    if reading.audience is Audience.GROUP:
        return
    in_use = {each.id: each for each in found if each.status in _IN_USE}
    for memory, (at, sentence) in disputes.latest(reading.db, reading.view, in_use).items():
        dates = f"Dated {reading.day(in_use[memory].observed_at)}, but on {reading.day(at)}"
        yield memory, f'{dates} the user said: "{clip(one_line(sentence), _QUOTED_CHARS)}"'
