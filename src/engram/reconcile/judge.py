"""Says how a new statement relates to a stored one."""

from engram.reconcile.verdicts import Relation, Statement, Verdict

__all__ = ["Relation", "Statement", "Verdict", "judge"]


def judge(old: Statement, new: Statement, similarity: float | None) -> Verdict:
    """`similarity` is the cosine of the sentence vectors, or None without an encoder."""
    before, after = (s.text.casefold().rstrip(".").split() for s in (old, new))
    if before == after:
        return Verdict(Relation.SAME, 1.0, "the same words")
    if len(before) > 2 and before[:-1] == [word for word in after[:-1] if word != "now"]:
        if "now" in after:
            return Verdict(Relation.REPLACES, 0.9, "the same subject with a changed value")
        return Verdict(Relation.CONFLICTS, 0.5, "the same subject with another value")
    return Verdict(Relation.UNRELATED, 0.0, "both can be true")
