"""The rules that someone has worded already, and how what the user says now stands to them."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from engram.core.kinds import Kind
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection
from engram.db.view import View
from engram.features.learning import sentences
from engram.features.learning.groups import subject_of
from engram.features.learning.reader import Reader
from engram.language.encoder import Floats
from engram.language.foreign import language_of
from engram.language.judge.unread import is_unreadable
from engram.language.words import stem
from engram.memories.quotes import sides

_MOST, _LONGEST = 500, 400
_ALIKE, _ALIKE_IN_ANY_WORDS = 0.6, 0.75
_AGAIN = re.compile(
    r"\b(?:i(?:'ve| have)? (?:already |just )?(?:said|told you|asked you)(?: before| already)?"
    r"|how many times(?: do i have to (?:tell you|say it))?|for the \w+ time|(?:once |yet )?again(?=[,:]))\b[,:]?",
    re.IGNORECASE,
)
_INSISTS = re.compile(r"\b(?:always|never|stop|don'?t|do not)\b", re.IGNORECASE)
_OF_CHANGE = {*map(stem, ("now", "anymore", "longer", "going", "forward", "ever", "actually", "need", "stop"))}


def rules_here(db: Connection, view: View) -> list[Memory]:
    where = view.unshadowed().also(f"{memories.LIVE} AND m.origin <> 'untrusted' AND length(m.text) <= {_LONGEST}")
    where = where.also("m.kind IN ('feedback', 'preference')")
    return memories.select(db, where, "m.importance DESC, m.seq DESC", _MOST)


def about(reader: Reader, rules: Iterable[Memory], words: Collection[str], vector: Floats) -> list[Memory]:
    """Those on the subject of a request or a habit, for it or against it, the closest first."""
    found = []
    for rule in rules:
        if shared := len(set(words).intersection(subject_of(rule.text))):
            likeness = float(reader.vector(rule.text) @ vector)
            if likeness >= (_ALIKE if 2 * shared >= len(words) else _ALIKE_IN_ANY_WORDS):
                found.append((likeness, rule))
    return [rule for _, rule in sorted(found, key=lambda pair: -pair[0])]


def opposed(one: str, other: str) -> bool:
    """Whether one mostly asks for what the other forbids."""
    if language_of(one) or language_of(other):
        return sentences.forbids(one) != sentences.forbids(other)
    (asks, forbids), (other_asks, other_forbids) = _sides(one), _sides(other)
    return len(asks & other_forbids | forbids & other_asks) > len(asks & other_asks | forbids & other_forbids)


def reversed_by(statement: str, rules: Iterable[Memory]) -> list[Memory]:
    """Those of which it says the opposite, and nothing else: a rule for another case leaves them standing."""
    asks, forbids = _sides(statement)
    opposite = (each for each in rules if _sides(each.text) == (forbids, asks) and asks != forbids)
    return [each for each in opposite if not (is_unreadable(statement) or is_unreadable(each.text))]


def restated(said: str, rules: Iterable[Memory], share: float) -> Memory | None:
    """The correction that a reminder gives again, often too curtly or too crossly to be a statement of its own."""
    if not (says_again(said) or (_INSISTS.search(said) and not said.endswith("?"))) or language_of(said):
        return None
    wanted, unwanted = _sides(_AGAIN.sub("", said))
    count = len(wanted | unwanted)
    for rule in rules:
        asks, forbids = _sides(rule.text)
        is_within = rule.kind is Kind.FEEDBACK and wanted <= asks and unwanted <= forbids
        if is_within and count >= max(2, share * len(asks | forbids)):
            return rule
    return None


def says_again(said: str) -> bool:
    return bool(_AGAIN.search(said))


@lru_cache(2048)
def _sides(text: str) -> tuple[set[str], set[str]]:
    asks, forbids = sides(text)
    return asks - _OF_CHANGE, forbids - _OF_CHANGE
