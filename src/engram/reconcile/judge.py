"""Says how a new statement relates to a stored one."""

from dataclasses import replace

from engram.domain.kinds import Kind
from engram.domain.settings import JudgeSettings
from engram.reconcile import statements
from engram.reconcile.contrast import Contrast
from engram.reconcile.features import features
from engram.reconcile.model import Weights, predict, shipped_weights
from engram.reconcile.notes import LONGEST_STATEMENT, judge_notes
from engram.reconcile.reading import read
from engram.reconcile.verdicts import Relation, Statement, Verdict

__all__ = ["Relation", "Statement", "Verdict", "judge"]

_DEFAULTS = JudgeSettings()


def judge(old: Statement, new: Statement, similarity: float | None, limits: JudgeSettings = _DEFAULTS) -> Verdict:
    """`similarity` is the cosine of the sentence vectors, or None without an encoder."""
    if old.text.rstrip(". ").split() == new.text.rstrip(". ").split():
        return Verdict(Relation.SAME, 1.0, "the same words")
    weights = shipped_weights()
    if max(len(old.text), len(new.text)) > LONGEST_STATEMENT:
        verdict = judge_notes(old, new, similarity, limits, lambda a, b: judge_texts(a, b, None, limits, weights))
    else:
        verdict = judge_texts(old.text, new.text, similarity, limits, weights)
    if verdict.relation is Relation.REPLACES and all(s.kind is Kind.EVENT and s.kind_stated for s in (old, new)):
        return Verdict(Relation.UNRELATED, 0.0, "both are events")
    return verdict


def judge_texts(old: str, new: str, similarity: float | None, limits: JudgeSettings, weights: Weights) -> Verdict:
    """For two short statements, with any weights."""
    pair = Contrast(read(old), read(new))
    if verdict := statements.ruled_out(pair):
        return verdict
    if similarity is None:
        limits = replace(
            limits,
            replaces=_stricter(limits.replaces),
            same=_stricter(limits.same),
            reworded=_stricter(limits.reworded),
        )
    odds = predict(features(pair, similarity), weights)
    return statements.folded(pair, odds, limits) or statements.disagreement(pair, odds, limits)


def _stricter(probability: float) -> float:
    return probability + (1 - probability) / 3
