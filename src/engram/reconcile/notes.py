"""Judges pairs in which a text is a long note. A note makes many claims, so one changed claim never replaces it."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from engram.domain.tuning import JudgeSettings
from engram.reconcile import grammar
from engram.reconcile.reading import sentences
from engram.reconcile.verdicts import BOTH_TRUE, Relation, Statement, Verdict
from engram.text.words import content_terms

LONGEST_STATEMENT = 320
_OPENING = 400
_CLAIMS_COMPARED = 2


class _Note(NamedTuple):
    claims: dict[str, frozenset[str]]
    """Each sentence, and its terms."""
    run: str
    """The sentences in order, each between line breaks."""
    terms: frozenset[str]
    refers_back: bool


@lru_cache(maxsize=256)
def _note(text: str) -> _Note:
    found = [" ".join(each.split()).rstrip(".") for each in sentences(text)]
    claims = {each: frozenset(content_terms(each)) for each in found}
    refers_back = bool(grammar.REFERENCE.search(text[:_OPENING].lower()))
    return _Note(claims, "\n".join(["", *found, ""]), frozenset[str]().union(*claims.values()), refers_back)


def judge_notes(
    old: Statement,
    new: Statement,
    similarity: float | None,
    limits: JudgeSettings,
    judge: Callable[[str, str], Verdict],
) -> Verdict:
    """`judge` compares two sentences."""
    before, after = _note(old.text), _note(new.text)
    if after.run.startswith(before.run):
        relation = Relation.SAME if before.run == after.run else Relation.EXTENDS
        return Verdict(relation, 0.9, "it repeats every sentence of the stored note")
    if before.run.startswith(after.run) and not grammar.CHANGE.search(old.text.lower()):
        return Verdict(Relation.CONTAINED, 0.9, "the stored note already says this")
    wording = _overlap(before.terms, after.terms)
    titles = _overlap(_note(old.title).terms, _note(new.title).terms)
    closeness = (2 * wording + titles + (3 * wording if similarity is None else similarity)) / 3
    if after.refers_back or _note(new.title).refers_back:
        if closeness >= limits.note_replaces and similarity is not None:
            return Verdict(Relation.REPLACES, min(closeness, 1.0), "it says that it replaces a note on this subject")
        if closeness >= limits.note_referred:
            return Verdict(Relation.CONFLICTS, min(closeness, 1.0), "it says that it revises a note, perhaps this one")
    if _disagree(before, after, judge):
        return Verdict(Relation.CONFLICTS, 0.6, "a sentence of one disagrees with a sentence of the other")
    if closeness >= limits.note_conflicts and min(len(old.text), len(new.text)) > LONGEST_STATEMENT:
        return Verdict(Relation.CONFLICTS, min(closeness, 1.0) / 2, "it may be a later version of the same note")
    return BOTH_TRUE


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def _disagree(before: _Note, after: _Note, judge: Callable[[str, str], Verdict]) -> bool:
    """Tries only the first few sentences that are new, which keeps the cost linear."""
    fresh = [claim for claim in after.claims if claim not in before.claims and len(claim) <= LONGEST_STATEMENT]
    gone = [claim for claim in before.claims if claim not in after.claims and len(claim) <= LONGEST_STATEMENT]
    for claim in fresh[:_CLAIMS_COMPARED] if gone else ():
        overlap, nearest = max((_overlap(before.claims[each], after.claims[claim]), each) for each in gone)
        if overlap >= 0.4 and judge(nearest, claim).relation is Relation.REPLACES:
            return True
    return False
