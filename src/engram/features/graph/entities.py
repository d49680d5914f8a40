"""The operations `list_entities` and `entity_page`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from engram.core.checks import checked_count, required_text
from engram.core.errors import Ambiguous, NotFound
from engram.core.kinds import Audience, Category, Kind, Status
from engram.core.records import Memory, Turn
from engram.db import entities, memories, turns
from engram.db.database import Connection, Corpus, marks
from engram.db.entities import Named
from engram.db.view import View, Where
from engram.features.graph.names import Naming
from engram.features.graph.neighbours import Entity, EntityPage, readable
from engram.language.entities import key_of, mentions
from engram.language.words import content_terms
from engram.runtime import Context, operation
from engram.search import passages

_MOST_READ = 2000
_NEWEST = "m.observed_at DESC, m.seq DESC"
_PREFERRING = re.compile(r"\b(?:prefers|likes|dislikes|loves|hates|enjoys|wants|favou?rite|would rather)\b")


@operation(reads=True)
def list_entities(
    ctx: Context, *, category: str | None = None, limit: int = 50, audience: str = "private"
) -> list[Entity]:
    """The people, repositories, packages, services and files that memories name, the most often named first."""
    only, limit = None if category is None else Category.parse(category), checked_count(limit, "limit")
    with ctx.read() as (db, view):
        among = readable(view, audience).also(memories.LATEST)
        naming, groups = Naming(db, view, among), defaultdict(list)
        for mention in entities.visible(db, among):
            groups[naming.main_key(mention.key)].append(mention)
        found = [_entity(naming, key, named, audience) for key, named in groups.items()]
    return sorted((e for e in found if only in (None, e.category)), key=lambda e: (-e.memories, e.name.lower()))[:limit]


@operation(reads=True)
def entity_page(ctx: Context, name: str, *, limit: int = 20, audience: str = "private") -> EntityPage:
    """The page of a person or a thing, by name or alias: preferences, facts, history and the last interaction.

    `limit` is for each list. A group is shown nothing personal, and nothing from the log.
    """
    limit = checked_count(limit, "limit")
    with ctx.read() as (db, view):
        among = readable(view, audience)
        naming = Naming(db, view, among.also(memories.LATEST))
        key, named = meant(db, naming, among.also(memories.LATEST), name)
        known = _entity(naming, key, named, "private")
        spellings = [known.name, *known.aliases]
        about = _memories_about(db, view, among, named, spellings)
        is_private = Audience.parse(audience) is Audience.PRIVATE
        last_turn = _last_turn(db, view, spellings) if is_private else None
        current = [each for each in about if each.status is not Status.SUPERSEDED]
        entity = _entity(naming, key, named, audience, len(current))
    history = [each for each in about if _is_past(each)]
    holding = [each for each in about if not _is_past(each)]
    return EntityPage(
        entity=entity,
        preferences=[each for each in holding if _is_preference(each)][:limit],
        facts=[each for each in holding if not _is_preference(each)][:limit],
        history=history[:limit],
        last_event=next((m for m in current if m.kind is Kind.EVENT and m.observed_at <= ctx.now), None),
        last_turn=last_turn,
    )


def meant(db: Connection, naming: Naming, among: Where, name: str) -> tuple[str, list[Named]]:
    """The key of the entity that has this name or alias, and its mentions."""
    key = naming.main_key(key_of(required_text(name, "name")))
    keys = {key, *(alias for alias, (_, entity) in naming.given.items() if entity == key)}
    found = entities.visible(db, among, keys)
    longer = tuple(sorted({each.name for each in found if each.short == key and naming.main_key(each.key) != key}))
    # A file in the top folder has no longer name to give.
    if len(longer) > 1 and not any(each.key == key and each.category is Category.FILE for each in found):
        raise Ambiguous(f"Several are called {name!r}. Give the full name: {', '.join(longer[:10])}.", longer)
    found = entities.visible(db, among, keys | {each.short for each in found if each.short})
    if named := [each for each in found if naming.main_key(each.key) == key]:
        return key, named
    raise NotFound(
        f"No current memory names {name!r}. See who and what is known with `engram entity`, or use `engram recall`."
    )


def _entity(naming: Naming, key: str, named: list[Named], audience: str, count: int | None = None) -> Entity:
    main = next((each for each in named if each.key == key), named[0])
    aliases = {each.key: each.name for each in named}
    if main.short and naming.main_key(main.short) == key:
        aliases.setdefault(
            main.short, main.name.split()[0] if main.category is Category.PERSON else main.name.split("/")[-1]
        )
    if Audience.parse(audience) is Audience.PRIVATE:  # a nickname may be personal
        aliases |= {alias: name for alias, (name, entity) in naming.given.items() if entity == key}
    others = tuple(sorted(name for alias, name in aliases.items() if alias != main.key))
    held = len({each.item for each in named}) if count is None else count
    return Entity(name=main.name, category=main.category, aliases=others, memories=held)


def _memories_about(db: Connection, view: View, among: Where, named: list[Named], names: list[str]) -> list[Memory]:
    """Once a name is known it is also looked for as text, which finds what extraction was too careful to take."""
    sure = {each.item for each in named[:_MOST_READ]}
    items = sure | _holding(db, Corpus.MEMORIES, list(view.versions), names)
    where = Where(f"m.seq IN {marks(items)}", tuple(items)).tested(among)
    found = memories.numbered(db, where, _NEWEST)
    about = (memory for item, memory in found.items() if item in sure or _names(memory.text, names))
    return [each for each in about if each.status is not Status.SUPERSEDED or _is_history(db, among, each)]


def _is_history(db: Connection, among: Where, earlier: Memory) -> bool:
    """It held for a time, unlike a restatement, and has not since been made personal or put away."""
    latest = memories.latest_version(db, earlier)
    return earlier.superseded_at != earlier.observed_at and bool(memories.numbers_among(db, among, [latest.id]))


def _last_turn(db: Connection, view: View, names: list[str]) -> Turn | None:
    said = view.turns().also("t.role IN ('user', 'assistant') AND t.origin <> 'untrusted'")
    newest, items = "t.at DESC, t.seq DESC", _holding(db, Corpus.TURNS, [view.agent], names)
    speakers = [*names, *(name.lower() for name in names)]
    spoken = turns.select(db, said.also(f"t.speaker IN {marks(speakers)}", *speakers), newest, 1)
    likely = turns.select(db, Where(f"t.seq IN {marks(items)}", tuple(items)).tested(said), newest)
    naming = next(([turn] for turn in likely if _names(turn.text, names)), [])
    return max([*spoken, *naming], key=lambda turn: turn.at, default=None)


def _holding(db: Connection, corpus: Corpus, namespaces: list[str], names: Collection[str]) -> set[int]:
    """The latest items that have all the words of any of the names."""
    found: set[int] = set()
    for terms in filter(None, map(content_terms, names)):
        found |= set.intersection(*(set(passages.holding(db, corpus, namespaces, term)) for term in terms))
    latest = sorted(found)[-_MOST_READ:]
    return {item for namespace in namespaces for item in passages.items_holding(db, corpus, namespace, latest)}


def _names(text: str, names: list[str]) -> bool:
    """Spelt exactly so, and not as a part of someone or something else's longer name."""
    keys = set(map(key_of, names))
    others = {each.short for each in mentions(text) if each.key not in keys}
    return any(key_of(name) not in others for name in _spelt_in(text, names))


def _spelt_in(text: str, names: list[str]) -> Iterator[str]:
    return (name for name in names if re.search(rf"(?<![\w/-]){re.escape(name)}(?![\w/-])", text))


def _is_past(memory: Memory) -> bool:
    return memory.status in (Status.SUPERSEDED, Status.RESOLVED) or memory.kind in (Kind.EVENT, Kind.DECISION)


def _is_preference(memory: Memory) -> bool:
    return memory.kind in (Kind.PREFERENCE, Kind.FEEDBACK) or bool(_PREFERRING.search(memory.text))
