"""Spots a user giving a stored correction again, which is often too curt or too cross to be distilled."""

import re
from collections.abc import Iterator
from functools import lru_cache

from engram.curate.significance import screen
from engram.domain.kinds import Origin, Role
from engram.domain.records import Turn
from engram.recall.rules import Rule
from engram.text.shape import sentences
from engram.write.quoting import own_words, sides

_AGAIN = re.compile(
    r"\b(?:i(?:['’]ve| have)? (?:already |just )?(?:said|told you|asked you)(?: before| already)?"
    r"|how many times(?: do i have to (?:tell you|say it))?|for the \w+ time|(?:once |yet )?again(?=[,:]))\b[,:]?",
    re.IGNORECASE,
)
_LASTING = re.compile(r"\b(?:always|never|stop|don['’]?t|do not)\b", re.IGNORECASE)
_LONGEST = 400
_sides_of_rule = lru_cache(2048)(sides)


def insisted_on(turn: Turn) -> Iterator[str]:
    """The user's sentences that sound like a rule or a reminder of one."""
    if turn.role is Role.USER and turn.origin is Origin.USER and not screen(turn):
        text = own_words(turn)
        for said in (text[start:end].strip() for start, end in sentences(text)):
            if len(said) <= _LONGEST and (says_again(said) or (_LASTING.search(said) and not said.endswith("?"))):
                yield said


def says_again(said: str) -> bool:
    return _AGAIN.search(said) is not None


def restated(said: str, rules: list[Rule], share: float) -> Rule | None:
    """The rule that asks for and forbids all that the sentence does, and little else."""
    wanted, unwanted = sides(_AGAIN.sub("", said))
    if (count := len(wanted | unwanted)) < 2:
        return None
    for rule in (each for each in rules if len(each.text) <= _LONGEST):
        asks, forbids = _sides_of_rule(rule.text)
        if wanted <= asks and unwanted <= forbids and count >= share * len(asks | forbids):
            return rule
    return None
