"""Whether a prompt, at a moment, is what a trigger describes."""

import re
from datetime import datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

from engram.text.lexicon import WEAK_WORDS
from engram.text.schedules import Schedule, schedule_of
from engram.text.words import fold, tokens

_CACHED = 1000
_OCCASIONS = re.compile(r";|\.\s|,?\sor (?=when|if\b|asked\b|on request)", re.IGNORECASE)
_ALTERNATIVES = re.compile(r",|\bor\b|\s-\s", re.IGNORECASE)
_FRAMING = re.compile(r"\b(?:the user|whenever|this skill|(?:every|each) day|daily(?=\W*$))\b", re.IGNORECASE)


class Occasion(NamedTuple):
    """One clause of a trigger. Its schedule binds only its own cases."""

    schedule: Schedule
    cases: tuple[frozenset[str], ...]


class Prompt:
    def __init__(self, text: str, now: datetime) -> None:
        """`now` is in the user's zone."""
        self._text, self._words, self._now = text, telling(text), now

    def strength(self, trigger: str, share: float) -> int | None:
        """How many words of the trigger's best case it holds: 0 if the time alone is the match, None if nothing is."""
        counts = []
        for schedule, cases in filter(self._is_timely, occasions(trigger)):
            counts += [len(case & self._words) for case in cases if len(case & self._words) >= share * len(case)]
            if schedule.spans and not cases and schedule.holds(self._now):
                counts.append(0)
        return max(counts, default=None)

    def is_untimely_for(self, trigger: str) -> bool:
        return not all(map(self._is_timely, occasions(trigger)))

    @cached_property
    def _schedule(self) -> Schedule:
        return schedule_of(self._text)

    def _is_timely(self, occasion: Occasion) -> bool:
        """Asking for "the Friday report" counts on any day."""
        return occasion.schedule.holds(self._now) or occasion.schedule.is_named_in(self._schedule)


@lru_cache(_CACHED)
def occasions(trigger: str) -> tuple[Occasion, ...]:
    """Beside longer cases, a lone word is only the rest of a list, unless a schedule narrows it."""
    schedules = [schedule_of(part) for part in _OCCASIONS.split(trigger) if part.strip()] or [schedule_of("")]
    found = [Occasion(each, _cases(each.rest)) for each in schedules]
    if not any(len(case) > 1 for each in found for case in each.cases):
        return tuple(found)
    return tuple(
        Occasion(schedule, tuple(case for case in cases if len(case) > 1) or (cases if schedule.spans else ()))
        for schedule, cases in found
    )


def schedule_in_words(trigger: str | None) -> str | None:
    return "; ".join(str(each.schedule) for each in occasions(trigger or "") if each.schedule.spans) or None


def telling(text: str) -> frozenset[str]:
    return frozenset(each.term for each in tokens(text) if not each.stop and fold(each.surface) not in WEAK_WORDS)


def _cases(text: str) -> tuple[frozenset[str], ...]:
    return tuple(case for part in _ALTERNATIVES.split(_FRAMING.sub(" ", text)) if (case := telling(part)))
