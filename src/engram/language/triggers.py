"""Whether a prompt, at a moment, is what a trigger describes, such as "on weekdays after 5pm, when asked to deploy".

A trigger is one or more occasions. Each has a schedule of weekdays, dates and hours, and cases in words.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from engram.language.dates import month_number
from engram.language.words import MONTHS, WEAK_WORDS, WEEKDAYS, fold, tokens

_PARTS_OF_DAY = {"morning": (5, 12), "afternoon": (12, 18), "evening": (18, 23), "night": (22, 5)}
_HOUR, _DAWN, _MIDNIGHT = 60, 5 * 60, 24 * 60

_DAY = rf"(?:{'|'.join(WEEKDAYS)})s?"
_SHORT_DAY = r"(?:mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
_ANY_DAY = rf"(?:{_DAY}|{_SHORT_DAY})"
_MONTH = rf"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)})"
_NTH = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_YEARLY = rf"(?:(?:the )?{_NTH} (?:of )?{_MONTH}|{_MONTH} {_NTH})"
_ISO = r"\d{4}-\d\d-\d\d"
_TIME = r"(?:(?:1[0-2]|0?[1-9])(?::[0-5]\d)? ?[ap]m|(?:2[0-4]|[01]?\d):[0-5]\d|noon|midnight)"
_TO = r"(?: ?[-–] ?| (?:to|through|until|till) )"
_PART = "|".join(_PARTS_OF_DAY)
_OF_MONTH = r"of (?:the|each|every) month"
_LEAD = (
    r"(?:(?P<negated>except|not|never|unless it is|outside(?: of)?) )?(?:(?:on|every|each|in|during|at|from|the) ){0,5}"
)
_HINT = re.compile(rf"\d|day|weekend|noon|month|{_PART}|\b(?:{_SHORT_DAY}|{_MONTH})\b", re.IGNORECASE)
_LIST_GAP = re.compile(r"[ ,/]*+(?:and|or)?[ ,]*+", re.IGNORECASE)
_CACHED = 1000
_OCCASIONS = re.compile(r";|\.\s|,?\sor (?=when|if\b|asked\b|on request)", re.IGNORECASE)
_ALTERNATIVES = re.compile(r",|\bor\b|\s-\s", re.IGNORECASE)
_FRAMING = re.compile(r"\b(?:the user|whenever|this skill|(?:every|each) day|daily(?=\W*$))\b", re.IGNORECASE)


class Span(NamedTuple):
    """A stretch of one cycle, both ends included. One that ends before it starts wraps round."""

    cycle: str
    first: Any
    last: Any
    label: str
    is_negated: bool = False

    def holds(self, now: datetime) -> bool:
        value = _POSITIONS[self.cycle](now)
        if self.first <= self.last:
            return bool(self.first <= value <= self.last)
        return bool(value >= self.first or value <= self.last)

    @property
    def group(self) -> str:
        return self.cycle if self.cycle in ("week", "day") else "date"


_POSITIONS: dict[str, Callable[[datetime], Any]] = {
    "week": datetime.weekday,
    "day": lambda now: now.hour * _HOUR + now.minute,
    "month": lambda now: now.day,
    "month's end": lambda now: (now + timedelta(days=1)).day,
    "year": lambda now: (now.month, now.day),
    "calendar": lambda now: now.date().isoformat(),
}


@dataclass(frozen=True)
class Schedule:
    spans: tuple[Span, ...]
    rest: str
    """The trigger without them."""

    def holds(self, now: datetime) -> bool:
        """One of its weekdays, one of its dates and one of its hours, where it names any. `now` is local."""
        if any(span.holds(now) for span in self.spans if span.is_negated):
            return False
        return {span.group for span in self._wanted} == {span.group for span in self._wanted if span.holds(now)}

    def is_named_in(self, other: "Schedule") -> bool:
        return not self._wanted.isdisjoint(other._wanted)

    @cached_property
    def _wanted(self) -> frozenset[Span]:
        return frozenset(span for span in self.spans if not span.is_negated)

    def __str__(self) -> str:
        return ", ".join("not " * span.is_negated + span.label for span in self.spans)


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


def schedule_of(text: str) -> Schedule:
    rest, found = " ".join(text.split()), list[tuple[int, int, Span]]()
    said = rest
    for pattern, read in _readers() if _HINT.search(rest) else ():
        for match in (matches := list(pattern.finditer(rest))):
            span = read(*match.groups()[1:])
            span = span._replace(is_negated=span.is_negated != bool(match["negated"]))
            found.append((match.start(), match.end(), span))
        if matches:
            rest = pattern.sub(lambda match: " " * len(match[0]), rest)
    return Schedule(tuple(_with_lists_negated(said, sorted(found))), " ".join(rest.split()))


def _with_lists_negated(said: str, found: list[tuple[int, int, Span]]) -> Iterator[Span]:
    """In "except Fridays and Saturdays", the exception covers both."""
    negated_group, previous_end = None, 0
    for start, end, span in found:
        goes_on = span.group == negated_group and bool(_LIST_GAP.fullmatch(said[previous_end:start]))
        negated_group, previous_end = span.group if span.is_negated or goes_on else None, end
        yield span._replace(is_negated=negated_group is not None)


def _weekdays(first: str, last: str | None = None) -> Span:
    start, end = ([day[:3] for day in WEEKDAYS].index(name[:3].lower()) for name in (first, last or first))
    return Span("week", start, end, WEEKDAYS[start].title() + (f" to {WEEKDAYS[end].title()}" if last else ""))


def _dates(first: str, last: str | None = None) -> Span:
    return Span("calendar", first, last or first, f"{first} to {last}" if last else first)


def _yearly(first: str, last: str | None = None) -> Span:
    start, end = _month_and_day(first), _month_and_day(last or first)
    labels = dict.fromkeys(f"{day} {MONTHS[month - 1].title()}" for month, day in (start, end))
    return Span("year", start, end, " to ".join(labels))


def _month_and_day(text: str) -> tuple[int, int]:
    month = re.findall(rf"\b{_MONTH}\b", text, re.IGNORECASE)[0]
    return month_number(month), _digits(text)


def _month(name: str) -> Span:
    month = month_number(name)
    return Span("year", (month, 1), (month, 31), MONTHS[month - 1].title())


def _monthly(nth: str) -> Span:
    day = 1 if nth.lower() == "first" else _digits(nth)
    return Span("month", day, day, f"day {day} of the month")


def _digits(text: str) -> int:
    return int(re.findall(r"\d+", text)[0])


def _minutes(text: str) -> int:
    text = text.lower()
    if text in ("noon", "midnight"):
        return 12 * _HOUR if text == "noon" else 0
    hour, minute = map(int, [*re.findall(r"\d+", text), "0"][:2])
    if text.endswith("m"):
        hour = hour % 12 + 12 * text.endswith("pm")
    return (hour * _HOUR + minute) % _MIDNIGHT


def _window(start: int, end: int) -> Span:
    label = " to ".join(f"{each // _HOUR:02}:{each % _HOUR:02}" for each in (start, end % _MIDNIGHT or _MIDNIGHT))
    return Span("day", start, (end - 1) % _MIDNIGHT, label)


def _hours(first: str, last: str) -> Span:
    """A bare hour, as in "2-4pm" or "9-5pm", is the last such one before the end."""
    end = _minutes(last)
    if not first.isdecimal():
        return _window(_minutes(first), end)
    morning = int(first) % 12 * _HOUR
    return _window(min(morning, morning + 12 * _HOUR, key=lambda start: (end - start - 1) % _MIDNIGHT), end)


def _part_of_day(name: str) -> Span:
    start, end = _PARTS_OF_DAY[name.lower().removesuffix("s")]
    return _window(start * _HOUR, end * _HOUR)


# The more specific first: each takes its words out of the text.
_FORMS: tuple[tuple[str, Callable[..., Span]], ...] = (
    (rf"between ({_ISO}) and ({_ISO})", _dates),
    (rf"({_ISO}){_TO}({_ISO})", _dates),
    (rf"(?:until|till) ({_ISO})", lambda last: Span("calendar", "", last, f"until {last}")),
    (rf"(?:from|since) ({_ISO})", lambda first: Span("calendar", first, "9999", f"from {first}")),
    (rf"before ({_ISO})", lambda first: Span("calendar", first, "9999", f"from {first}", is_negated=True)),
    (rf"after ({_ISO})", lambda last: Span("calendar", "", last, f"until {last}", is_negated=True)),
    (rf"({_ISO})", _dates),
    (rf"between ({_TIME}|\d\d?) and ({_TIME})", _hours),
    (rf"({_TIME}|\d\d?){_TO}({_TIME})", _hours),
    (rf"(?:after|past|from) ({_TIME})", lambda start: _window(_minutes(start), 0 if _minutes(start) else _DAWN)),
    (rf"(?:before|until|till) ({_TIME})", lambda end: _window(0, _minutes(end))),
    (rf"(?:at|around) ({_TIME})", lambda start: _window(_minutes(start), _minutes(start) + _HOUR)),
    (rf"between ({_YEARLY}) and ({_YEARLY})", _yearly),
    (rf"({_YEARLY})(?:{_TO}({_YEARLY}))?", _yearly),
    (rf"(?:in|during|every|each) ({'|'.join(MONTHS)})", _month),
    (rf"(?:last day|end) {_OF_MONTH}", lambda: Span("month's end", 1, 1, "the last day of the month")),
    (rf"({_NTH}|first)(?: day)? {_OF_MONTH}", _monthly),
    (rf"((?:{_PART})s|(?:(?<=the )|(?<=at )|(?<=every )|(?<=each )|(?<=day ))(?:{_PART}))", _part_of_day),
    (rf"({_ANY_DAY}){_TO}({_ANY_DAY})", _weekdays),
    (rf"({_DAY}|(?-i:Mon|Tues?|Wed|Thu|Thurs|Fri|Sat|Sun)|(?:(?<=on )|(?<=every )){_SHORT_DAY})", _weekdays),
    (r"(?:week|work|working |business )days?", lambda: _weekdays("Monday", "Friday")),
    (r"weekends?", lambda: _weekdays("Saturday", "Sunday")),
)


@cache
def _readers() -> list[tuple[re.Pattern[str], Callable[..., Span]]]:
    """Compiled on first need, since most triggers name no time."""
    # As ASCII, ignoring case does not let a dotless i stand for an i.
    whole = r"(?<![\w/.:-])(?a:{}{})(?![\w/-]|[.:]\w)"
    return [(re.compile(whole.format(_LEAD, form), re.IGNORECASE), read) for form, read in _FORMS]
