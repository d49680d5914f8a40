"""Removes memories from every table, and what they said from the log."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from engram.core.fields import TEXTS
from engram.core.handoffs import SESSION, is_automatic
from engram.core.kinds import Event, Role, Status
from engram.core.memory_marks import is_habit
from engram.core.records import Memory, Turn
from engram.db import disputes, edges, entities, evidence, feed, inbox, journal, memories, repeats, turns
from engram.db import marks as db_marks
from engram.db.database import Connection, Corpus, chunks, marks, new_id
from engram.db.evidence import Stage
from engram.db.fingerprints import Fingerprints, of_id
from engram.db.view import Where, next_revision
from engram.features.items.items import blank_in_items
from engram.features.review.principles import without_sources
from engram.features.summaries import rows as summaries_rows
from engram.features.tree.changes import prune
from engram.language.shape import make_key, one_line
from engram.language.words import content_terms, spellings, stem, tokens
from engram.memories.drafts import has_generated_key
from engram.memories.echoes import BLANK, Claim, blanked, claims_of
from engram.runtime import Context
from engram.search import passages
from engram.search.index import Indexer, Item, document_of, items_numbered

# What forgetting does to summaries and evidence, and to the memories that were made of them.


def withdraw(db: Connection, agent: str, claims: list[Claim], rewritten: list[Turn]) -> list[Memory]:
    """Drop the points that may hold the claims, and return the derived memories that must go too.

    Points outlive their turns, so their own words are searched as well. An LLM's may draw on any turn that it read.
    """
    changed, sessions = {turn.id for turn in rewritten}, {turn.session for turn in rewritten}

    def echoes(text: str) -> bool:
        return bool(blanked(text, lambda said: any(claim.is_echoed_by(said) for claim in claims))[1])

    doomed = {
        number: point
        for number, point in summaries_rows.points(db, Where("namespace = ?", (agent,))).items()
        if point.turn in changed or (point.by_llm and point.session in sessions) or echoes(point.text)
    }
    summaries_rows.drop_points(db, doomed)
    changed |= {point.turn for point in doomed.values()}
    sourced = [
        each for some in chunks(list(changed)) for each in memories.select(db, summaries_rows.derived_from(some))
    ]
    handoffs = memories.select(db, Where("m.namespace = ? AND m.kind = 'handoff'", (agent,)))
    derived = [each for each in sourced if is_automatic(each) or each.status is Status.ARCHIVED]
    derived += [each for each in handoffs if is_automatic(each) and echoes(each.text)]
    derived += _withdraw_evidence(db, agent, rewritten, echoes)
    for each in derived:
        if is_automatic(each) and each.status in (Status.OPEN, Status.STALE):
            summaries_rows.reopen_handoff(db, agent, each.data[SESSION])
    return list({old.id: old for each in derived for old in (*memories.earlier_versions(db, each), each)}.values())


def _withdraw_evidence(
    db: Connection, agent: str, rewritten: list[Turn], echoes: Callable[[str], bool]
) -> list[Memory]:
    """Returns the habits that quote what is gone. The rest of their evidence may make them anew, in other words."""
    now = {each.id: one_line(each.text) for some in chunks(rewritten) for each in turns.select(db, _these(some))}
    found = evidence.select(db, Where("e.namespace = ?", (agent,)))
    gone = [each for each in found if each.text not in now.get(each.turn, each.text) or echoes(each.text)]
    evidence.drop(db, gone)
    habits = memories.select(db, Where("m.namespace = ? AND m.text LIKE ?", (agent, "%“%”%"))) if gone else []
    habits = [each for each in habits if is_habit(each) and any(f"“{it.text}”" in each.text for it in gone)]
    ids = [version.id for each in habits for version in (each, *memories.earlier_versions(db, each))]
    for habit in habits:
        if habit.status is not Status.OPEN:  # it was dropped or has a later version, and that still holds
            later = memories.latest_version(db, habit)
            own = evidence.supporting(db, [each.id for each in (habit, *memories.earlier_versions(db, habit))])
            if later not in habits:
                evidence.change(db, own, memory=later.id)
            elif later.status is Status.ARCHIVED:
                evidence.drop(db, own)
    evidence.change(db, evidence.supporting(db, ids), memory=None, stage=int(Stage.NEW))
    return habits


def _these(some: Sequence[Turn]) -> Where:
    return Where(f"t.id IN {marks(some)}", tuple(each.id for each in some))


# Removes memories from every table, and what they said from the log.

_HOLDERS_CHECKED = 50
_ECHO_SHARE = 0.6  # logged sentences that share this much with a forgotten memory are blanked


def erase(ctx: Context, db: Connection, doomed: list[Memory]) -> None:
    agent = ctx.caller.agent
    begun = next_revision(db, agent)
    support = evidence.supporting(db, [each.id for each in doomed])
    _remove(db, doomed)
    for principle, left in without_sources(db, doomed):
        revise(ctx, db, principle, left)
    for memory in doomed:
        _blank_in_log(ctx, db, memory)
    for quote in (each for each in support if any(f"“{each.text}”" in memory.text for memory in doomed)):
        _blank_in_log(ctx, db, replace(doomed[0], text=quote.text, why=None, source=f"turn:{quote.turn}"))
    evidence.drop(db, support)
    blank_in_items(db, agent, [text for each in doomed for text in (each.text, each.why) if text])
    rewritten = turns.select(db, Where("t.namespace = ? AND t.revision > ?", (agent, begun)))
    claims = [claim for each in doomed for claim in _claims(ctx, each)]
    _remove(db, withdraw(db, agent, claims, rewritten))


def _claims(ctx: Context, memory: Memory) -> list[Claim]:
    return claims_of(f"{memory.text}\n{memory.why or ''}".strip(), _ECHO_SHARE)


def _remove(db: Connection, doomed: list[Memory]) -> None:
    for memory in doomed:
        next_revision(db, memory.namespace)
        (number,) = memories.numbered(db, memories.with_ids([memory.id]))
        passages.drop(db, Corpus.MEMORIES, memory.namespace, [number])
        feed.record(db, Event.ERASED, [memory.id])
        db.run("DELETE FROM memories WHERE seq = ?", [number])
        db_marks.drop_about(db, memory.id)
        inbox.drop_about(db, [memory.id])
        journal.drop_about(db, memory.id)
        disputes.drop_about(db, memory.id)
        repeats.drop(db, memory.id)
        edges.drop_about(db, memory.id)
        entities.drop(db, number)
        summaries_rows.drop_sources(db, memory.id)
        Fingerprints(db, memory.namespace).add([memory.text, of_id(memory.id)])
    for memory in doomed:
        _drop_spellings(db, Corpus.MEMORIES, memory)
        _rekey_successors(db, memory)
        prune(db, memory)


def revise(ctx: Context, db: Connection, before: Memory, after: Memory) -> None:
    """In place, since a new version would keep the old one."""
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
    """Give these turns, by row number, another text, and withdraw what was derived from them."""
    before = {number: turns.select(db, Where("t.seq = ?", (number,)))[0] for number in texts}
    for number, turn in before.items():
        _set_text(ctx, db, number, turn, texts[number])
    _remove(db, withdraw(db, namespace, [], list(before.values())))


def blank_again(ctx: Context, db: Connection, is_forgotten: Callable[[str], bool]) -> None:
    """In a copy of the caller's log, blank the sentences that were blanked in the original."""
    texts = {}
    for rows in db.batches("SELECT seq, text FROM turns WHERE namespace = ?", [ctx.caller.agent], 500):
        for number, said in rows:
            text, removed = blanked(said, is_forgotten)
            if removed or is_forgotten(said):
                texts[number] = text if removed else BLANK
    rewrite_turns(ctx, db, ctx.caller.agent, texts)


def _rekey_successors(db: Connection, gone: Memory) -> None:
    """A generated key is made of a memory's words, and the later versions that stay have inherited it."""
    later = memories.select(db, memories.with_ids([gone.superseded_by])) if gone.superseded_by else []
    if not later or not has_generated_key(gone):
        return
    latest = memories.latest_version(db, later[0])
    if content_terms(make_key(gone.title).replace("-", " ")) <= content_terms(f"{latest.title} {latest.text}"):
        return
    key = f"{make_key(latest.title)}-{new_id(4)}"
    for version in (*memories.earlier_versions(db, latest), latest):
        if version.key == gone.key:
            memories.change(db, version, next_revision(db, version.namespace), key=key)


def _blank_in_log(ctx: Context, db: Connection, memory: Memory) -> None:
    agent = ctx.caller.agent
    claims = _claims(ctx, memory)
    source = (memory.source or "").removeprefix("turn:")
    sources = turns.numbered(db, Where("t.namespace = ? AND ? IN (t.id, t.ref)", (agent, source))) if source else {}
    suspects = {number: turn for number, turn in _sharing_words(db, agent, claims).items() if isinstance(turn, Turn)}
    terms = content_terms(memory.text)
    # Latest first, so that a reply is blanked in its own right before it is blanked as a reply.
    for number, turn in sorted({**suspects, **sources}.items(), reverse=True):
        text, removed = blanked(turn.text, lambda said: any(claim.is_echoed_by(said) for claim in claims))
        if number in sources:
            text, removed = _without_source(turn.text, text, removed, terms)
        if removed:
            _rewrite(ctx, db, number, turn, text, removed)
            if turn.role is Role.USER:
                _blank_in_reply(ctx, db, number, turn, terms)


def _blank_in_reply(ctx: Context, db: Connection, number: int, turn: Turn, terms: set[str]) -> None:
    """An assistant tends to confirm what it was told, in words of its own."""
    following = Where("t.namespace = ? AND t.session = ? AND t.seq > ?", (turn.namespace, turn.session, number))
    for reply_number, reply in turns.numbered(db, following, limit=1).items():
        text, removed = _without_touching(reply.text, terms)
        if removed and reply.role is Role.ASSISTANT:
            _rewrite(ctx, db, reply_number, reply, text, removed)


def _without_touching(text: str, terms: set[str]) -> tuple[str, list[str]]:
    return blanked(text, lambda said: len(terms & content_terms(said)) >= (min(2, len(terms)) or 1))


def _without_source(original: str, text: str, removed: list[str], terms: set[str]) -> tuple[str, list[str]]:
    """The turn is known to be the source, so whatever in it touches the claim goes; failing that, all of it."""
    text, more = _without_touching(text, terms)
    return (text, removed + more) if removed or more else (BLANK, [original])


def _sharing_words(db: Connection, agent: str, claims: list[Claim]) -> dict[int, Item]:
    terms = {term for claim in claims for term in claim.terms}
    holders = {term: passages.holding(db, Corpus.TURNS, [agent], term) for term in terms}
    likely: set[int] = set()
    for claim in claims:
        shared = Counter(passage for term in claim.terms for passage in holders[term])
        likely.update(passage for passage, count in shared.items() if count >= claim.needed)
    return _items(db, Corpus.TURNS, agent, likely)


def _items(db: Connection, corpus: Corpus, namespace: str, found: Collection[int]) -> dict[int, Item]:
    items: dict[int, Item] = {}
    for some in chunks(list(found)):
        items.update(items_numbered(db, corpus, passages.items_holding(db, corpus, namespace, some)))
    return items


def _rewrite(ctx: Context, db: Connection, number: int, turn: Turn, text: str, removed: list[str]) -> None:
    Fingerprints(db, turn.namespace).add([turn.text, *removed])
    _set_text(ctx, db, number, turn, text)


def _set_text(ctx: Context, db: Connection, number: int, turn: Turn, text: str) -> None:
    revision = next_revision(db, turn.namespace)
    passages.drop(db, Corpus.TURNS, turn.namespace, [number])
    disputes.drop_about(db, turn.id)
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
