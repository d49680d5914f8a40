"""Finds the period that a text names, such as "last week", "in March" or "three days ago"."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta

from engram.language.words import MONTHS, NUMBER_WORDS, WEEKDAYS

_COUNTS = NUMBER_WORDS[1:13]
_SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365}
Groups = dict[str, str]
"""The parts of a match, by name and in lower case."""
_ONE_DAY = timedelta(days=1)

_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|{'|'.join(name[:3] for name in MONTHS)}|sept)\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|(?:a )?couple(?: of)?|(?:a )?few|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_TIME_WORD = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|the other day|(?:19|20)\d\d"
    rf"|(?:last|next|this|past) (?:night|morning|week|weekend|month|year|{'|'.join(_SEASON_STARTS)}"
    r"|(?:mon|tue|wed|thu|fri|sat|sun)\w*)"
    rf"|(?:\d+|few|{'|'.join(_COUNTS)}) {_UNIT}|{'|'.join(WEEKDAYS + [name for name in MONTHS if name != 'may'])})\b",
    re.IGNORECASE,
)
_SIDE = re.compile(r"\b(since|after|before|until) $", re.IGNORECASE)
_PART = r"(?P<part>early|mid|late|(?:start|beginning|middle|end|first week|last week) of)[ -]"
_LEAD = r"(?:(?P<lead>in|during|last|this|of) |(?<=since )|(?<=before )|(?<=after )|(?<=until ))"
_SEASON = rf"(?P<season>{'|'.join(_SEASON_STARTS)})"
_NEAR_DAY = (
    "day before yesterday|day after tomorrow|yesterday|tomorrow|last night|today|tonight"
    "|this (?:morning|afternoon|evening)"
)
# Not in code or a name, and not as in "the last week of the month".
_RELATIVE = re.compile(
    rf"(?<![\w`\"'./-])(?:{_NEAR_DAY}|{_COUNT} {_UNIT} ago"
    rf"|(?<!the )(?:last|this|next) (?:weekend|week|month|quarter|year|{'|'.join(WEEKDAYS)}))(?![\w`\"(/-]|\.\w)",
    re.IGNORECASE,
)
_RELATIVE_CUE = re.compile("day|night|morrow| ago|last |this |next ")  # far quicker to rule out
_ANY_CUE = re.compile(
    rf"\d|day|week|fortnight|month|quarter|year|night|morning|noon|evening|morrow|{'|'.join(_SEASON_STARTS)}"
    rf"|\b(?:{'|'.join(name[:3] for name in MONTHS)})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Period:
    """Whole local days, from `first` up to but not including `end`."""

    first: date
    end: date
    yearly: bool = False
    """No year was named: this is the latest such period, and an earlier year's may be meant."""
    span: tuple[int, int] = (0, 0)
    """Where the query names it."""

    def years_earlier(self, years: int) -> "Period":
        return replace(self, first=_add_months(self.first, -12 * years), end=_add_months(self.end, -12 * years))


def mentions_time(text: str) -> bool:
    """Whether a statement says when something happened."""
    return _TIME_WORD.search(text) is not None


def relative_dates(text: str, said_on: date) -> dict[str, str]:
    """The words whose meaning moves with the day, each with its day, or with its days as in 2026-03-02/2026-03-08."""
    found: dict[str, str] = {}
    if not _RELATIVE_CUE.search(text[:2000].lower()):
        return found
    for words in dict.fromkeys(match[0].lower() for match in _RELATIVE.finditer(text[:2000])):
        if period := find_period(words, said_on):
            found[words] = "/".join(dict.fromkeys(map(str, (period.first, period.end - _ONE_DAY))))
    return found


def find_period(query: str, today: date) -> Period | None:
    if not _ANY_CUE.search(query):
        return None
    for pattern, rule in _RULES:
        if match := re.search(rf"(?<![\w./]){pattern}(?![\w/]|[.-]\d)", query, re.IGNORECASE | re.ASCII):
            try:
                period = rule({name: text.lower() for name, text in match.groupdict().items() if text}, today)
            except (ValueError, OverflowError):  # such as 31 June
                continue
            return _opened(replace(period, span=match.span()), query, today)
    return None


def _opened(period: Period, query: str, today: date) -> Period:
    """Extend the period to one side if "since" or "before" leads it."""
    start, end = period.span
    if not (side := _SIDE.search(query, max(0, start - 8), start)):
        return period
    if side[1].lower() in ("since", "after"):
        return Period(period.first, today + _ONE_DAY, span=(side.start(), end))
    return Period(date(1970, 1, 2), period.first, span=(side.start(), end))


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, 1) + timedelta(days=day.day - 1)


def month_number(word: str) -> int:
    """From digits, a name or a name's first letters."""
    return int(word) if word.isdigit() else [name[:3] for name in MONTHS].index(word[:3].lower()) + 1


def _number(word: str) -> int:
    if word.isdigit():
        return int(word)
    return _COUNTS.index(word) + 1 if word in _COUNTS else 2 if "couple" in word else 3 if "few" in word else 1


def _dated(found: Groups, today: date, month: int, day: int = 1) -> date:
    if "year" in found:
        return date(int(found["year"]), month, day)
    return date(today.year - ((month, day) > (today.month, today.day)), month, day)


def _one_day(found: Groups, today: date) -> Period:
    day = _dated(found, today, month_number(found["month"]), int(found["day"]))
    return Period(day, day + _ONE_DAY, "year" not in found)


def _month(found: Groups, today: date) -> Period:
    first = _dated(found, today, month_number(found["month"]))
    if found.get("lead") == "last" and (first.year, first.month) == (today.year, today.month):
        first = _add_months(first, -12)
    part, end = found.get("part", ""), _add_months(first, 1)
    if part.startswith(("early", "start", "beginning", "first")):
        end = first + timedelta(days=10)
    elif part.startswith("mid"):
        first, end = first + timedelta(days=9), first + timedelta(days=21)
    elif part:
        first += timedelta(days=19)
    return Period(first, end, "year" not in found)


def _season(found: Groups, today: date) -> Period:
    first = _dated(found, today, _SEASON_STARTS[found["season"]])
    if found.get("lead") == "last" and _add_months(first, 3) > today:
        first = _add_months(first, -12)
    return Period(first, _add_months(first, 3), "year" not in found)


def _year(found: Groups, _today: date) -> Period:
    return Period(date(int(found["year"]), 1, 1), date(int(found["year"]) + 1, 1, 1))


def _near_day(found: Groups, today: date) -> Period:
    phrase = found["phrase"]
    ahead = 1 if "tomorrow" in phrase else -1 if phrase.endswith(("yesterday", "last night")) else 0
    day = today + timedelta(days=ahead * (2 if phrase.startswith("day") else 1))
    return Period(day, day + _ONE_DAY)


def _ago(found: Groups, today: date) -> Period:
    unit = _UNIT_DAYS[found["unit"]]
    middle = today - timedelta(days=_number(found["count"]) * unit)
    slack = timedelta(days=unit if re.search("few|couple", found["count"]) else unit // 2)
    return Period(middle - slack, middle + slack + _ONE_DAY)


def _trailing(found: Groups, today: date) -> Period:
    return Period(
        today - timedelta(days=_number(found.get("count", "a")) * _UNIT_DAYS[found["unit"]]), today + _ONE_DAY
    )


def _calendar(found: Groups, today: date) -> Period:
    back, unit = {"this": 0, "next": -1}.get(found["lead"], 1), found["unit"]
    if unit.startswith("week"):
        monday = today - timedelta(days=today.weekday() + 7 * back)
        return Period(monday + timedelta(days=5 * (unit == "weekend")), monday + timedelta(days=7))
    months = {"month": 1, "quarter": 3, "year": 12}[unit]
    first = _add_months(date(today.year, (today.month - 1) // months * months + 1, 1), -months * back)
    return Period(first, _add_months(first, months))


def _weekday(found: Groups, today: date) -> Period:
    ahead = (WEEKDAYS.index(found["weekday"]) - today.weekday()) % 7
    day = today + timedelta(days={"this": ahead, "next": ahead or 7}.get(found.get("lead", ""), ahead - 7))
    return Period(day, day + _ONE_DAY)


# The most specific come first. A bare month or year needs a lead-in: "may" and "2048" are seldom dates.
_RULES: list[tuple[str, Callable[[Groups, date], Period]]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)", _one_day),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _one_day),
    (rf"{_MONTH} {_DAY}(?:(?:, ?| ){_YEAR})?", _one_day),
    (rf"(?:{_PART})?{_MONTH},? (?:of )?{_YEAR}", _month),
    (rf"{_PART}{_MONTH}", _month),
    (rf"{_LEAD}{_MONTH}(?! (?:be|have|not)\b)", _month),
    (rf"{_SEASON} (?:of )?{_YEAR}", _season),
    (rf"(?P<lead>last|this|in the|during the|over the) {_SEASON}", _season),
    (rf"(?P<phrase>{_NEAR_DAY})", _near_day),
    (rf"{_COUNT} {_UNIT} (?:ago|back)", _ago),
    (rf"(?:last|past|previous) {_COUNT} {_UNIT}", _trailing),
    (rf"(?:past|(?:in|over|within|during) the last) {_UNIT}", _trailing),
    (r"(?P<lead>last|this|next|previous|past) (?P<unit>weekend|week|month|quarter|year)", _calendar),
    (rf"(?:(?P<lead>last|on|past|this|next) |(?<=since ))(?P<weekday>{'|'.join(WEEKDAYS)})", _weekday),
    (rf"{_LEAD}{_YEAR}", _year),
]
