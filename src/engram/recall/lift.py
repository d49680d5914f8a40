"""Lifts the neighbours of the best hit: a little, only among the hits, and never above it."""

from dataclasses import replace

from engram.domain.kinds import Link, Origin
from engram.domain.records import Memory
from engram.recall.naming import Naming
from engram.recall.signals import Search
from engram.recall.variety import Found
from engram.store import edges, entities, memories

Ranked = list[tuple[Memory, Found]]
_ENTITIES_WEIGHED = 3
_JUST_BELOW = 0.999


def lifted(search: Search, ranked: Ranked) -> Ranked:
    """Takes and returns the hits best first."""
    lift = search.ctx.settings.graph.lift
    # With two hits there is nobody to overtake.
    if not lift or len(ranked) < 3 or ranked[0][0].origin is Origin.UNTRUSTED:
        return ranked
    (best, top), others = ranked[0], ranked[1:]
    near = edges.of(search.db, search.view, [best.id])
    linked = {edge.other(best.id) for edge in near if edge.link not in (Link.CONTRADICTS, Link.AMENDS, Link.FOLLOWS)}
    shared = _by_entities(search, top.number, {found.number for _, found in others})
    result = []
    for memory, found in others:
        closeness = 1.0 if memory.id in linked else shared.get(found.number, 0.0)
        gain = min(found.score * lift * closeness, top.score * _JUST_BELOW - found.score)
        is_lifted = gain > 0 and memory.origin is not Origin.UNTRUSTED
        result.append((memory, replace(found, parts=found.parts | {"neighbour": gain}) if is_lifted else found))
    return [ranked[0], *sorted(result, key=lambda pair: -pair[1].score)]


def _by_entities(search: Search, best: int, others: set[int]) -> dict[int, float]:
    """How close each is to the best hit: 1 if only those two name an entity, and less the more memories do."""
    named = entities.in_items(search.db, [best, *others])
    theirs = {key for each in named if each.item != best for key in (each.key, each.short) if key}
    if not theirs or not (own := [each for each in named if each.item == best]):
        return {}
    naming = Naming(search.db, search.view, search.view.memories().also(memories.CURRENT))
    theirs |= {entity for alias, (_, entity) in naming.given.items() if alias in theirs}
    theirs |= {alias for alias, (_, entity) in naming.given.items() if entity in theirs}
    most = search.ctx.settings.graph.most_holders(len(search.shelf))
    closeness: dict[int, float] = {}
    for mention in [each for each in own if each.key in theirs or each.short in theirs][:_ENTITIES_WEIGHED]:
        holders = naming.sharing(mention, most)
        for number in holders & others:
            closeness[number] = max(closeness.get(number, 0.0), min(2 / len(holders), 1.0))
    return closeness
