"""What the judge is given, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum

from engram.domain.kinds import Kind


class Relation(StrEnum):
    SAME = "same"
    EXTENDS = "extends"  # The new statement says all of the old one, and more.
    CONTAINED = "contained"  # The old one already says all of the new one.
    REPLACES = "replaces"
    CONFLICTS = "conflicts"
    UNRELATED = "unrelated"


@dataclass(frozen=True)
class Statement:
    text: str
    title: str = ""
    kind: Kind = Kind.FACT
    kind_stated: bool = False


@dataclass(frozen=True)
class Verdict:
    """`strength` runs from 0 to 1. `reason` quotes neither text, so it may outlive a `forget`."""

    relation: Relation
    strength: float
    reason: str


BOTH_TRUE = Verdict(Relation.UNRELATED, 0.0, "both can be true")
