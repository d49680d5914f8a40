"""Erasing: removes memories from every table, and what they said from the log.

Rows that name a memory go as their `Holding` says. A feature that makes words of its own out of memories or turns
adds a function to one of the hooks below.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Generic, ParamSpec, TypeVar

from engram.core.errors import StoreError
from engram.core.fields import TEXTS
from engram.core.kinds import Event, Role
from engram.core.records import Memory, Turn
from engram.db import disputes, entities, feed, memories, meta, turns
from engram.db.database import Connection, Corpus, chunks, new_id
from engram.db.fingerprints import Fingerprints, of_id
from engram.db.holdings import drop_with
from engram.db.view import Where, next_revision
from engram.language.shape import make_key
from engram.language.words import content_terms, spellings, stem, tokens
from engram.memories.drafts import has_generated_key
from engram.memories.echoes import BLANK, FEWEST_SHARED, Claim, blanked, claims_of
from engram.runtime import Context, every_holding
from engram.search import passages
from engram.search.index import Indexer, Item, document_of, items_numbered

logger = logging.getLogger("engram")
P = ParamSpec("P")
T = TypeVar("T")
SCRUB_DUE = "scrub_due"
_HOLDERS_CHECKED = 50
_ECHO_SHARE = 0.6  # logged sentences that share this much with a forgotten memory are blanked


@dataclass(frozen=True)
class Erasure:
    """What one erasure took from an agent's memory and log."""

    agent: str
    memories: list[Memory]
    turns: list[Turn]
    """Those whose text was changed."""
    claims: list[Claim]

    def is_echoed_by(self, text: str) -> bool:
        return bool(_without_echoes(text, self.claims)[1])


class Hook(Generic[P, T]):
    """A decorator. The functions that it is put on all run at one step of an erasure."""

    def __init__(self) -> None:
        self._functions: list[Callable[P, T]] = []

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        self._functions.append(function)
        return function

    def run(self, *args: P.args, **kwargs: P.kwargs) -> list[T]:
        every_holding()  # imports the features
        return [function(*args, **kwargs) for function in sorted(self._functions, key=lambda each: each.__module__)]


quoted_from_log: Hook[[Connection, list[Memory]], Iterable[tuple[str, str]]] = Hook()
"""Names the turns that these memories quote, each with the quoted words. Those are blanked too."""
when_erased: Hook[[Context, Connection, list[Memory]], None] = Hook()
"""The memories' own rows are gone, and the rows that go with them are still there."""
withdraws: Hook[[Connection, Erasure], Iterable[Memory]] = Hook()
"""Drops what was made of the forgotten words, and returns the memories that were. Those are erased too."""
after_erasing: Hook[[Context], None] = Hook()
"""The transaction is over."""


def erase(ctx: Context, db: Connection, doomed: list[Memory]) -> None:
    """The caller then owes `note_scrub_due` in this transaction, and `finish_erasing` after it."""
    agent = ctx.caller.agent
    begun = next_revision(db, agent)
    for memory in doomed:
        _blank_in_log(ctx, db, memory.text, _claims_in(memory), memory.source)
    for turn, quote in (each for some in quoted_from_log.run(db, doomed) for each in some):
        _blank_in_log(ctx, db, quote, claims_of(quote, _ECHO_SHARE), turn)
    _remove(ctx, db, doomed)
    rewritten = turns.select(db, Where("t.namespace = ? AND t.revision > ?", (agent, begun)))
    claims = [claim for each in doomed for claim in _claims_in(each)]
    _withdraw(ctx, db, Erasure(agent, doomed, rewritten, claims))


def revise(ctx: Context, db: Connection, before: Memory, after: Memory) -> None:
    """Give a memory other words in place, since a new version would keep the old one."""
    revision = next_revision(db, before.namespace)
    (number,) = memories.numbered(db, memories.with_ids([before.id]))
    fields = {name: getattr(after, name) for name in (*TEXTS, "data")}
    memories.change(db, before, revision, **fields, digest=memories.digest(after.text))
    passages.drop(db, Corpus.MEMORIES, before.namespace, [number])
    Indexer(ctx, [], embed=False).add(db, after, number, revision)
    entities.drop(db, number)
    entities.add(db, after, number)
    _drop_spellings(db, Corpus.MEMORIES, before)


def rewrite_turns(ctx: Context, db: Connection, namespace: str, texts: dict[int, str]) -> None:
    """Give these turns, by row number, another text, and withdraw what was made of them."""
    before = {number: turns.select(db, Where("t.seq = ?", (number,)))[0] for number in texts}
    for number, turn in before.items():
        _set_text(ctx, db, number, turn, texts[number])
    _withdraw(ctx, db, Erasure(namespace, [], list(before.values()), []))


def note_scrub_due(db: Connection) -> None:
    """With a new value each time, so that a scrub which began before this erasure cannot tick it off."""
    meta.put(db, SCRUB_DUE, new_id())


def scrub_if_due(ctx: Context) -> None:
    """Remove what erased rows left in the store's files."""
    database = ctx.runtime.database
    with database.read() as db:
        if not (due := meta.get(db, SCRUB_DUE)):
            return
    try:
        database.scrub()
        with database.write() as db:
            db.run("DELETE FROM meta WHERE name = ? AND value = ?", [SCRUB_DUE, due])
    except StoreError as error:
        raise StoreError(f"The memory is gone, but its bytes remain until you run forget again. {error}") from error


def finish_erasing(ctx: Context) -> None:
    """After the transaction: the file's bytes, the backups and the search server."""
    scrub_if_due(ctx)
    after_erasing.run(ctx)
    if ctx.runtime.mirror and not ctx.runtime.mirror.catch_up():
        logger.warning("Erased here, but Meilisearch has not yet dropped its copy. `engram meilisearch` makes sure.")


def _withdraw(ctx: Context, db: Connection, erasure: Erasure) -> None:
    derived = [each for some in withdraws.run(db, erasure) for each in some]
    versions = {old.id: old for each in derived for old in (*memories.earlier_versions(db, each), each)}
    _remove(ctx, db, list(versions.values()))


def _remove(ctx: Context, db: Connection, doomed: list[Memory]) -> None:
    ids = {each.id for each in doomed}
    # Read first, since the way from a successor to the version that gave it its key goes with them.
    handed_down = [
        (each.superseded_by, origin)
        for each in doomed
        if each.superseded_by and each.superseded_by not in ids
        for origin in (*memories.earlier_versions(db, each), each)
        if has_generated_key(origin)
    ]
    for memory in doomed:
        next_revision(db, memory.namespace)
        (number,) = memories.numbered(db, memories.with_ids([memory.id]))
        passages.drop(db, Corpus.MEMORIES, memory.namespace, [number])
        entities.drop(db, number)
        feed.record(db, Event.ERASED, [memory.id])
        db.run("DELETE FROM memories WHERE seq = ?", [number])
        Fingerprints(db, memory.namespace).add([memory.text, of_id(memory.id)])
    for memory in doomed:
        _drop_spellings(db, Corpus.MEMORIES, memory)
    for successor, origin in handed_down:
        _rekey(db, successor, origin)
    when_erased.run(ctx, db, doomed)
    drop_with(db, every_holding().values(), "memories", [each.id for each in doomed])


def _rekey(db: Connection, successor: str, gone: Memory) -> None:
    """A generated key is made of a memory's words, and the later versions that stay have inherited it."""
    if not (later := memories.select(db, memories.with_ids([successor]))):
        return
    latest = memories.latest_version(db, later[0])
    if content_terms(make_key(gone.title).replace("-", " ")) <= content_terms(f"{latest.title} {latest.text}"):
        return
    key = f"{make_key(latest.title)}-{new_id(4)}"
    for version in (*memories.earlier_versions(db, latest), latest):
        if version.key == gone.key:
            memories.change(db, version, next_revision(db, version.namespace), key=key)


def _claims_in(memory: Memory) -> list[Claim]:
    """Other talk has a trigger's words too, so an echo must hold them all, and "before a commit" is too common."""
    occasions = [each for each in claims_of(memory.trigger or "", 1) if len(each.terms) >= FEWEST_SHARED]
    return claims_of(f"{memory.text}\n{memory.why or ''}".strip(), _ECHO_SHARE) + occasions


def _blank_in_log(ctx: Context, db: Connection, said: str, claims: list[Claim], source: str | None) -> None:
    agent, terms = ctx.caller.agent, content_terms(said)
    source = (source or "").removeprefix("turn:")
    sources = turns.numbered(db, Where("t.namespace = ? AND ? IN (t.id, t.ref)", (agent, source))) if source else {}
    # Latest first, so that a reply is blanked in its own right before it is blanked as a reply.
    for number, turn in sorted({**_sharing_words(db, agent, claims), **sources}.items(), reverse=True):
        text, removed = _without_echoes(turn.text, claims)
        if number in sources:  # whatever in the source touches the claim goes; failing that, all of it
            text, more = _without_touching(text, terms)
            text, removed = (text, removed + more) if removed or more else (BLANK, [turn.text])
        if removed:
            _blank(ctx, db, number, turn, text, removed)
            if turn.role is Role.USER:
                _blank_in_reply(ctx, db, number, turn, terms)


def _blank_in_reply(ctx: Context, db: Connection, number: int, turn: Turn, terms: set[str]) -> None:
    """An assistant tends to confirm what it was told, in words of its own."""
    following = Where("t.namespace = ? AND t.session = ? AND t.seq > ?", (turn.namespace, turn.session, number))
    for reply_number, reply in turns.numbered(db, following, limit=1).items():
        text, removed = _without_touching(reply.text, terms)
        if removed and reply.role is Role.ASSISTANT:
            _blank(ctx, db, reply_number, reply, text, removed)


def _without_echoes(text: str, claims: list[Claim]) -> tuple[str, list[str]]:
    return blanked(text, lambda said: any(claim.is_echoed_by(said) for claim in claims))


def _without_touching(text: str, terms: set[str]) -> tuple[str, list[str]]:
    return blanked(text, lambda said: len(terms & content_terms(said)) >= (min(2, len(terms)) or 1))


def _sharing_words(db: Connection, agent: str, claims: list[Claim]) -> dict[int, Turn]:
    terms = {term for claim in claims for term in claim.terms}
    holders = {term: passages.holding(db, Corpus.TURNS, [agent], term) for term in terms}
    likely: set[int] = set()
    for claim in claims:
        shared = Counter(passage for term in claim.terms for passage in holders[term])
        likely.update(passage for passage, count in shared.items() if count >= claim.needed)
    return {number: each for number, each in _items(db, Corpus.TURNS, agent, likely).items() if isinstance(each, Turn)}


def _items(db: Connection, corpus: Corpus, namespace: str, found: Collection[int]) -> dict[int, Item]:
    items: dict[int, Item] = {}
    for some in chunks(list(found)):
        items.update(items_numbered(db, corpus, passages.items_holding(db, corpus, namespace, some)))
    return items


def _blank(ctx: Context, db: Connection, number: int, turn: Turn, text: str, removed: list[str]) -> None:
    Fingerprints(db, turn.namespace).add([turn.text, *removed])
    _set_text(ctx, db, number, turn, text)


def _set_text(ctx: Context, db: Connection, number: int, turn: Turn, text: str) -> None:
    revision = next_revision(db, turn.namespace)
    passages.drop(db, Corpus.TURNS, turn.namespace, [number])
    disputes.drop_in(db, turn.id)
    db.run("UPDATE turns SET text = ?, revision = ? WHERE seq = ?", [text, revision, number])
    Indexer(ctx, [], embed=False).add(db, items_numbered(db, Corpus.TURNS, [number])[number], number, revision)
    _drop_spellings(db, Corpus.TURNS, turn)


def _drop_spellings(db: Connection, corpus: Corpus, gone: Item) -> None:
    """Take out of the vocabulary the words that nothing else uses."""
    unused = []
    for word in _spellings(gone):
        holders = passages.holding(db, corpus, [gone.namespace], stem(word))[-_HOLDERS_CHECKED:]
        if not any(word in _spellings(item) for item in _items(db, corpus, gone.namespace, holders).values()):
            unused.append(word)
    passages.drop_words(db, corpus, gone.namespace, unused)


def _spellings(item: Item) -> set[str]:
    document = document_of(item)
    return spellings(tokens(f"{document.heading} {document.body}"))
