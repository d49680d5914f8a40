"""Flags memories that a later turn of the user's disagrees with. It goes by keywords, so hooks need no model."""

from collections.abc import Iterator, Sequence
from itertools import islice

from engram.core.kinds import IN_USE, Kind, Origin, Role
from engram.core.memory_marks import is_habit
from engram.core.records import Memory, Turn
from engram.core.times import to_micros
from engram.db import disputes, journal, memories, turns
from engram.db.database import Connection, Corpus, marks
from engram.db.view import View, Where
from engram.language.judge.statements import is_claim
from engram.language.judge.verdict import DISAGREEING, Relation, Statement, judge
from engram.language.shape import sentences
from engram.language.typed import typed
from engram.memories.inference import STRONG
from engram.memories.lookalikes import MIN_SHARED, shared_part, sharing_words, stored_postings, telling_terms

_MOST_CHECKED = 200
_COMPARED = 4
_READ_CHARS = 4000
_LONGEST_SENTENCE = 300
_FEWEST_TERMS = 2
_NEVER_DISPUTED = (Kind.EVENT, Kind.HANDOFF)
_MOST_SENTENCES = 8  # of a user's turn, that are checked against memories


def check_turns(db: Connection, view: View, logged: Sequence[Turn]) -> None:
    """Of a long batch, the latest turns."""
    said = sorted((each for each in logged if each.origin is Origin.USER), key=lambda each: each.at)[-_MOST_CHECKED:]
    if not said or not db.rows("SELECT 1 FROM memories LIMIT 1"):
        return
    postings = stored_postings(db, Corpus.MEMORIES, list(view.versions))
    for turn in said:
        earlier = view.memories().also(f"{memories.LIVE} AND m.observed_at <= ?", to_micros(turn.at))
        for start, stop, terms in _assertions(turn):
            if numbers := sharing_words(db, Corpus.MEMORIES, postings, terms, earlier, _COMPARED):
                for memory in memories.select(db, Where(f"m.seq IN {marks(numbers)}", tuple(numbers))):
                    _compare(db, memory, turn, start, stop)


def check_backdated(db: Connection, view: View, stored: Sequence[Memory]) -> None:
    """A memory with an old date may arrive after the turn that disagrees with it."""
    backdated = [each for each in stored if each.status in IN_USE and each.observed_at < each.recorded_at]
    users = view.turns().also("t.role = ? AND t.origin = ?", str(Role.USER), str(Origin.USER))
    if not backdated or not turns.select(db, users, "t.at DESC", 1):
        return
    postings = stored_postings(db, Corpus.TURNS, [view.agent])
    for memory in backdated[-_MOST_CHECKED:]:
        later = users.also("t.at > ?", to_micros(memory.observed_at))
        if numbers := sharing_words(db, Corpus.TURNS, postings, telling_terms(memory.text), later, _COMPARED):
            for turn in turns.select(db, Where(f"t.seq IN {marks(numbers)}", tuple(numbers)), "t.at, t.seq"):
                for start, stop, _ in _assertions(turn):
                    _compare(db, memory, turn, start, stop)


def _assertions(turn: Turn) -> Iterator[tuple[int, int, frozenset[str]]]:
    """The sentences in which the user states something in their own words."""
    own = _plain(typed(turn.text))
    spans = (
        (start, stop, terms)
        for start, stop in sentences(turn.text[:_READ_CHARS])
        if stop - start <= _LONGEST_SENTENCE
        and _plain(sentence := turn.text[start:stop]) in own
        and len(terms := telling_terms(sentence)) >= _FEWEST_TERMS
        and is_claim(sentence)
    )
    return islice(spans, _MOST_SENTENCES)


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").split())


def _compare(db: Connection, memory: Memory, turn: Turn, start: int, stop: int) -> None:
    sentence = turn.text[start:stop].strip()
    if memory.kind in _NEVER_DISPUTED or is_habit(memory) or memory.source == f"turn:{turn.id}":
        return
    if shared_part(telling_terms(sentence), telling_terms(memory.text)) < MIN_SHARED:
        return
    verdict = judge(Statement(memory.text, memory.title, memory.kind), Statement(sentence), None)
    if verdict.relation in (Relation.SAME, Relation.EXTENDS):
        disputes.drop_until(db, turn.namespace, memory.id, turn.at)
    elif (
        verdict.relation in DISAGREEING
        and verdict.strength >= STRONG
        and not any(each.observed_at > turn.at for each in journal.restatements(db, [memory.id]))
    ):
        disputes.add(db, memory.id, turn, start, stop)
