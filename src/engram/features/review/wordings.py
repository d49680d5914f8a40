"""How a rule's wording has changed: whether it keeps growing, or goes back and forth."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from engram.core.kinds import Topic
from engram.core.records import Memory
from engram.db import journal, memories
from engram.db.database import Connection
from engram.features.review.principles import SOURCES
from engram.language.judge.statements import read

RETELLINGS = 2
# A few more words are no burden, however small the rule began.
_FEWEST_ADDED_CHARS = 50
_READ_CHARS = 1000
_GOES_BACK = re.compile(r"\b(?:(?:go|going|switch|move|change)\w* back|back to|revert to|after all)\b", re.IGNORECASE)
_GROWING_VERSIONS = 3  # a rule with this many wordings is growing,
_GROWTH = 1.5  # if the last is this many times as long as the first
_FEWEST_FLIPS = 2


def wordings(db: Connection, rule: Memory) -> list[Memory]:
    """The versions that changed its text, oldest first, since it was last consolidated."""
    chain, replaced = journal.versions_of(db, rule), rule.data.get(SOURCES)
    before = defaultdict(list)
    for each in reversed(chain):
        if not (isinstance(replaced, list) and each.id in replaced):
            before[each.superseded_by].append(each)
    found = [rule]
    for version in found:  # a version may have replaced both sides of a disagreement
        found += before.pop(version.id, [])
    runs = groupby(_in_order(found[::-1]), key=lambda each: memories.digest(each.text))
    return [list(run)[-1] for _, run in runs]


def story(db: Connection, rules: Sequence[Memory]) -> list[Memory]:
    """The first rule's wordings. If they show no trouble, with those of the next ones, which may retell it."""
    told = own = wordings(db, rules[0])
    for other in rules[1 : RETELLINGS + 1]:
        if not trouble(told):
            told = _in_order([*wordings(db, other), *told])
    return told if trouble(told) else own


def trouble(versions: list[Memory]) -> Topic | None:
    sizes = [len(each.text) for each in versions]
    lengthenings = sum(after > before for before, after in pairwise(sizes))
    least = max(_GROWTH * sizes[0], sizes[0] + _FEWEST_ADDED_CHARS)
    if lengthenings + 1 >= _GROWING_VERSIONS and sizes[-1] >= least:
        return Topic.GROWING
    return Topic.FLIPPING if flips(versions) >= _FEWEST_FLIPS else None


def flips(versions: list[Memory]) -> int:
    """A, B, A is two flips."""
    texts = [each.text[:_READ_CHARS] for each in versions]
    returns = sum(map(_goes_back, texts, texts[1:], texts[2:]))
    return returns + 1 if returns else 0


def _in_order(versions: list[Memory]) -> list[Memory]:
    return sorted(versions, key=lambda each: (each.observed_at, each.recorded_at))


def _goes_back(first: str, second: str, third: str) -> bool:
    """Whether the third wording sides with the first, where the second had departed from it."""
    a, b, c = map(_stance, (first, second, third))
    if not (dropped := a - b) or not b - c:
        return False
    if _GOES_BACK.search(third) and not _GOES_BACK.search(second):
        return True
    forbids = [any(negated for _, negated in each) for each in (a, b, c)]
    return forbids[0] == forbids[2] != forbids[1] or len(dropped & c) > len((b - a) & c)


def _stance(text: str) -> set[tuple[str, bool]]:
    """Each term, with whether it is denied."""
    return {(term.key, term.negated or term.given_up) for term in read(text).terms if term.negated or not term.light}
