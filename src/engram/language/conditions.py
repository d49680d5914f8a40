"""Reads what retires a memory. A condition is data: `str()` gives the one wording in which it is stored."""

import calendar
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import Enum
from functools import lru_cache

from engram.language.dates import find_period
from engram.language.paths import is_file_name, is_outside
from engram.language.words import NUMBER_WORDS, WEEKDAYS


class Awaits(Enum):
    DATE = "{}"
    MERGE = "branch {} is merged"
    FILE = "file {} exists"
    NO_FILE = "file {} is gone"
    MEMORY = "memory {} is resolved"
    JUDGEMENT = "{!s}"


@dataclass(frozen=True)
class Condition:
    awaits: Awaits
    subject: str

    def __str__(self) -> str:
        return self.awaits.value.format(self.subject)

    @property
    def needs_checkout(self) -> bool:
        return self.awaits in (Awaits.MERGE, Awaits.FILE, Awaits.NO_FILE)

    def ends_at(self, zone: tzinfo) -> datetime:
        """For a date. A day without a time lasts to its end."""
        if "T" in self.subject:
            return datetime.fromisoformat(self.subject)
        return datetime.combine(date.fromisoformat(self.subject) + timedelta(days=1), time(), zone)


_NAME = r"""[`'"]?([\w.][^\s`'"]*)[`'"]?"""
_IS = r"(?:is|gets|has been|was|has)"
_INTO = r"(?: (?:in|into|to|on) (?:main|master|trunk|the default branch))?"
_BRANCH = rf"(?:the )?(?:branch )?{_NAME}(?: branch)?"
_PATH = rf"(?:the )?(?:file |folder )?{_NAME}(?: file| folder)?"
_WORDINGS = [
    (Awaits.MERGE, rf"(?:merged|branch): ?{_NAME}"),
    (Awaits.MERGE, rf"{_BRANCH} (?:(?:{_IS} )?(?:merged|landed)|merges|lands){_INTO}"),
    (Awaits.MERGE, rf"(?:(?:we|I) merge|merge of|merged) {_BRANCH}{_INTO}"),
    (Awaits.FILE, rf"(?:exists|file): ?{_NAME}"),
    (Awaits.NO_FILE, rf"gone: ?{_NAME}"),
    (Awaits.NO_FILE, rf"{_PATH} (?:{_IS} (?:gone|deleted|removed)|no longer exists|disappears)"),
    (Awaits.FILE, rf"{_PATH} (?:exists|appears|{_IS} (?:created|added|there))"),
    (Awaits.MEMORY, rf"(?:resolved|memory): ?{_NAME}"),
    (Awaits.MEMORY, rf"(?:the )?(?:memory |task |blocker )?{_NAME} (?:{_IS} )?(?:resolved|done|closed|fixed)"),
]
_NO_BRANCH = re.compile(r"it|this|that|pr|mr|fix|patch|change|changes|branch|feature|everything|\d+", re.IGNORECASE)
_LEAD = re.compile(r"^(?:until|till|when|once|through) ", re.IGNORECASE)
_ISO = re.compile(r"[1-8]\d{3}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+(?:Z|[+-][\d:]+)?)?")
_COUNTS = {"a": 1, "an": 1} | {word: number for number, word in enumerate(NUMBER_WORDS) if number}
_HOURS = {"hour": 1, "day": 24, "week": 168, "month": 720}
_SPAN = re.compile(rf"(?:in |for )?(\d{{1,3}}|{'|'.join(_COUNTS)}) ({'|'.join(_HOURS)})s?(?: from now)?")
_NAMED_DAY = re.compile(r"\d\d?(?:st|nd|rd|th)? (?:of )?[a-z]+(?:,? \d{4})?|[a-z]+ \d\d?(?:st|nd|rd|th)?(?:,? \d{4})?")


def understand(wording: str, said_at: datetime) -> Condition:
    """`said_at` is in the speaker's time zone. What fits no pattern as a whole is left to judgement."""
    text = _LEAD.sub("", " ".join(wording.split())).removesuffix(".")
    if when := _iso(text.removeprefix("date:").strip(), said_at.tzinfo) or _spoken(text.lower(), said_at):
        return Condition(Awaits.DATE, when)
    for awaits, pattern in _WORDINGS:
        if (match := re.fullmatch(pattern, text, re.IGNORECASE)) and _fits(awaits, match[1], text):
            found = Condition(awaits, match[1].removeprefix("./"))
            return found if stored_condition(str(found)) == found else Condition(awaits, match[1])
    return Condition(Awaits.JUDGEMENT, wording)


@lru_cache(4096)
def stored_condition(until: str) -> Condition:
    if _iso(until, UTC) == until:
        return Condition(Awaits.DATE, until)
    for awaits in (Awaits.MERGE, Awaits.FILE, Awaits.NO_FILE, Awaits.MEMORY):
        if (match := re.fullmatch(awaits.value.format(_NAME), until)) and _fits(awaits, match[1], until):
            return Condition(awaits, match[1])
    return Condition(Awaits.JUDGEMENT, until)


def _fits(awaits: Awaits, name: str, text: str) -> bool:
    if awaits is Awaits.MERGE:
        return not _NO_BRANCH.fullmatch(name)
    if awaits is Awaits.MEMORY:
        return True
    is_called_one = re.search(r"\b(?:file|folder)\b|^\w+:", text) and name not in ("file", "folder")
    return not is_outside(name) and bool(is_called_one or "/" in name or is_file_name(name))


def _iso(text: str, zone: tzinfo | None) -> str | None:
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).isoformat() if ":" in text else text
    return None


def _spoken(text: str, now: datetime) -> str | None:
    if match := _SPAN.fullmatch(text):
        later = now + timedelta(hours=int(_COUNTS.get(match[1], match[1])) * _HOURS[match[2]])
        return later.isoformat(timespec="seconds") if match[2] == "hour" else later.date().isoformat()
    day = _day(re.sub(r"^(?:the )?(?:end of )?(?:the |this )?", "", text), now.date())
    return day.isoformat() if day else None


def _day(text: str, today: date) -> date | None:
    if (weekday := text.removeprefix("next ")) in WEEKDAYS:
        return today + timedelta(days=(WEEKDAYS.index(weekday) - today.weekday()) % 7 or 7)
    if _NAMED_DAY.fullmatch(text):
        # Periods are read as lying in the past, so the coming one is the latest as seen a year from now.
        period = find_period(text, today + timedelta(days=364))
        return period.first if period and period.span == (0, len(text)) else None
    sunday = today + timedelta(days=6 - today.weekday())
    return {
        **dict.fromkeys(("today", "tonight", "day"), today),
        "tomorrow": today + timedelta(days=1),
        "week": sunday,
        "next week": sunday + timedelta(days=7),
        "month": today.replace(day=calendar.monthrange(today.year, today.month)[1]),
        "year": today.replace(month=12, day=31),
    }.get(text)
