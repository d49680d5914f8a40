"""Where a session turns to another subject."""

import re

from engram.curate.points import Exchange, exchanges
from engram.domain.records import Turn
from engram.text.words import content_terms, index_terms, tokens

_ANNOUNCED = re.compile(
    r"\W*(?:(?:ok(?:ay)?|right|so|now|anyway|thanks|great|let's|a|an)\W+)*(?:unrelated|separately"
    r"|on (?:another|a different|an unrelated) (?:note|topic|subject)"
    r"|(?:new|different|another|separate|change of) (?:topic|subject|task)"
    r"|(?:switch|chang)(?:e|ing)? (?:gears|topics?|subjects?)|(?:park|shelve) (?:this|that|it)|moving on)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(r"\b(?:it|this|that|these|those|them|they|also|too|again|still|instead)\b", re.IGNORECASE)
_WINDOW = 4
_FEWEST_TERMS = 5
_READ_CHARS = 2000


def first_shift(turns: list[Turn]) -> Turn | None:
    """The first prompt that says so, or that shares no word with the talk before it and does not point back."""
    talk = exchanges(turns)
    for index, exchange in enumerate(talk[1:], 1):
        if exchange.prompt and _shifts(exchange.prompt.text[:_READ_CHARS], talk[max(index - _WINDOW, 0) : index]):
            return exchange.prompt
    return None


def _shifts(prompt: str, before: list[Exchange]) -> bool:
    if _ANNOUNCED.match(prompt):
        return True
    terms = content_terms(prompt)
    if len(before) == 1 or len(terms) < _FEWEST_TERMS or _REFERS_BACK.search(prompt) or "\n" in prompt.strip():
        return False
    earlier = " ".join(turn.text[:_READ_CHARS] for each in before for turn in each.turns)
    return terms.isdisjoint(index_terms(tokens(earlier)))
