"""How a rule's wording has changed: whether it keeps growing, or goes back and forth."""

import re

from engram.domain.kinds import Topic
from engram.domain.records import Memory
from engram.domain.settings import ReviewSettings
from engram.store import journal, memories
from engram.store.database import Connection
from engram.write.consolidating import SOURCES

# A rule that fits a line or two is no burden, however small it began.
_SHORT_CHARS = 160
_NEARLY_THE_SAME = 0.6


def wordings(db: Connection, rule: Memory) -> list[Memory]:
    """The versions that changed its text, oldest first, since it was last consolidated."""
    chain, replaced = journal.versions_of(db, rule), rule.data.get(SOURCES)
    before = {each.superseded_by: each for each in chain if not (isinstance(replaced, list) and each.id in replaced)}
    found, version = [rule], rule
    while earlier := before.get(version.id):
        if memories.digest(earlier.text) != memories.digest(version.text):
            found.append(earlier)
        version = earlier
    return found[::-1]


def trouble(versions: list[Memory], settings: ReviewSettings) -> Topic | None:
    first, last = len(versions[0].text), len(versions[-1].text)
    if len(versions) >= settings.versions and last >= max(settings.growth * first, _SHORT_CHARS):
        return Topic.GROWING
    return Topic.FLIPPING if flips(versions) >= settings.flips else None


def flips(versions: list[Memory]) -> int:
    """A, B, A is two flips. A version goes back if it is more like the one before last than either is like the last."""
    words = [set(re.findall(r"\w+", each.text.casefold())) for each in versions]
    returns = sum(
        _likeness(a, c) > max(_likeness(a, b), _likeness(b, c), _NEARLY_THE_SAME)
        for a, b, c in zip(words, words[1:], words[2:], strict=False)
    )
    return returns + 1 if returns else 0


def _likeness(some: set[str], others: set[str]) -> float:
    return len(some & others) / max(len(some | others), 1)
