"""Says how a new statement relates to a stored one."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from engram.domain.kinds import Kind
from engram.domain.tuning import JudgeSettings
from engram.reconcile import folding, statements
from engram.reconcile.alignment import Meanings, aligned, probed
from engram.reconcile.contrast import Contrast
from engram.reconcile.features import features
from engram.reconcile.model import Evidence, Odds, Sight, shipped_networks
from engram.reconcile.notes import LONGEST_STATEMENT, judge_notes
from engram.reconcile.reading import read
from engram.reconcile.verdicts import Relation, Statement, Verdict

__all__ = ["Relation", "Statement", "Verdict", "judge", "prepare"]

_DEFAULTS = JudgeSettings()


def judge(
    old: Statement,
    new: Statement,
    similarity: float | None,
    limits: JudgeSettings = _DEFAULTS,
    meanings: Meanings | None = None,
) -> Verdict:
    """`similarity` is the cosine of the sentence vectors, or None without an encoder. `meanings` looks closer."""
    if old.text.rstrip(". ").split() == new.text.rstrip(". ").split():
        return Verdict(Relation.SAME, 1.0, "the same words")
    if max(len(old.text), len(new.text)) > LONGEST_STATEMENT:
        verdict = judge_notes(old, new, similarity, limits, lambda a, b: _judge_texts(a, b, None, limits, None))
    else:
        verdict = _judge_texts(old.text, new.text, similarity, limits, meanings)
    if verdict.relation is Relation.REPLACES and all(s.kind is Kind.EVENT and s.kind_stated for s in (old, new)):
        return Verdict(Relation.UNRELATED, 0.0, "both are events")
    return verdict


def prepare(old: str, new: str, similarity: float | None, limits: JudgeSettings, meanings: Meanings) -> None:
    """Does ahead of time the encoding that `judge` will ask for."""
    is_short = max(len(old), len(new)) <= LONGEST_STATEMENT
    if is_short and old != new and _at_a_glance(old, new, similarity, limits) is None:
        meanings(old)
        meanings(new)


def gather(old: str, new: str, similarity: float | None, meanings: Meanings | None) -> Evidence:
    pair = Contrast(read(old), read(new))
    if meanings is None:
        return Evidence(Sight.WORDS if similarity is None else Sight.COSINE, features(pair, similarity), np.zeros(0))
    before, after = meanings(old), meanings(new)
    found = features(pair, float(before.vector @ after.vector)) | aligned(pair, before, after)
    return Evidence(Sight.VECTORS, found, probed(pair, before, after))


def decide(pair: Contrast, odds: Odds, sight: Sight, limits: JudgeSettings) -> Verdict:
    """For two short statements that no rule has ruled out."""
    if sight is not Sight.VECTORS:
        # Only the vectors can vouch for words that the rules cannot place.
        limits = replace(limits, surely_replaces=1.0, paraphrased=1.0)
    if sight is Sight.WORDS:
        stricter = {name: _stricter(getattr(limits, name)) for name in ("replaces", "same", "reworded")}
        limits = replace(limits, **stricter)
    return folding.folded(pair, odds, limits) or statements.disagreement(pair, odds, limits)


def _judge_texts(
    old: str, new: str, similarity: float | None, limits: JudgeSettings, meanings: Meanings | None
) -> Verdict:
    if verdict := _at_a_glance(old, new, similarity, limits):
        return verdict
    pair = Contrast(read(old), read(new))
    evidence = gather(old, new, similarity, meanings)
    return decide(pair, shipped_networks()[evidence.sight].predict(evidence), evidence.sight, limits)


@lru_cache(maxsize=64)
def _at_a_glance(old: str, new: str, similarity: float | None, limits: JudgeSettings) -> Verdict | None:
    """Most look-alikes are plainly something else, and are not worth encoding again."""
    pair = Contrast(read(old), read(new))
    if verdict := statements.ruled_out(pair, similarity):
        return verdict
    if similarity is None or similarity >= limits.look_closer:
        return None
    odds = shipped_networks()[Sight.COSINE].predict(Evidence(Sight.COSINE, features(pair, similarity), np.zeros(0)))
    verdict = decide(pair, odds, Sight.COSINE, limits)
    is_plain = (1 - odds.both) * pair.focus < limits.dismissed
    return verdict if verdict.relation is Relation.UNRELATED and is_plain else None


def _stricter(probability: float) -> float:
    return probability + (1 - probability) / 3
