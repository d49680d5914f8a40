"""Reads a date that a file states, however it is spelled, and refuses to guess between two readings."""

import re
import warnings
from datetime import datetime

from engram.core.errors import InvalidInput

_HOURS_BEHIND = {"PST": 8, "PDT": 7, "MST": 7, "MDT": 6, "CST": 6, "CDT": 5, "EST": 5, "EDT": 4, "CET": -1, "CEST": -2}
_YEAR_FIRST = re.compile(r"(\d{4})[-_./年 ](\d{1,2})[-_./月 ](\d{1,2})(?!\d)日?")
_IN_NAME = re.compile(
    r"\d{4}[-_.]\d{1,2}[-_.]\d{1,2}(?!\d)|\d{8}(?!\d)|\d{1,2}[-_.]\d{1,2}[-_.]\d{4}"
    r"|(?:\d{1,2}[-_ ][a-z]{3,9}|[a-z]{3,9}[-_ ]\d{1,2}(?:st|nd|rd|th)?,?)[-_ ]\d{4}",
    re.IGNORECASE,
)
_LONGEST = 80


class AmbiguousDate(InvalidInput):
    """Its day and month could be either way round."""


def read_date(written: str) -> str:
    """In ISO 8601, with a zone only if it names one."""
    text = _YEAR_FIRST.sub(lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2} ", written.strip("[] "), count=1)
    for spelling in (written.strip(), text.strip()):
        try:
            return datetime.fromisoformat(spelling).isoformat()
        except ValueError:
            continue
    readings = _readings(text, is_year_first=bool(_YEAR_FIRST.search(written))) if len(text) <= _LONGEST else set()
    if len(readings) == 1:
        return readings.pop()
    if readings:
        raise AmbiguousDate(f"The date {written!r} can be read in two ways. Write it as in 2026-03-14.")
    raise InvalidInput(f"Cannot read {written[:_LONGEST]!r} as a date. Write it as in 2026-03-14T09:30.")


def date_in_name(stem: str) -> str | None:
    """The day that a file's name starts with."""
    try:
        return read_date(found[0].replace("_", "-")) if (found := _IN_NAME.match(stem)) else None
    except AmbiguousDate:
        raise
    except InvalidInput:
        return None


def _readings(text: str, *, is_year_first: bool) -> set[str]:
    from dateutil import parser

    zones = {name: -3600 * hours for name, hours in _HOURS_BEHIND.items()}

    def parsed(day_first: bool, default: str) -> str:
        return parser.parse(
            text, dayfirst=day_first, default=datetime.fromisoformat(default), tzinfos=zones
        ).isoformat()

    try:
        with warnings.catch_warnings(action="error"):  # an unknown zone is only a warning
            if parsed(False, "2000-01-01") != parsed(False, "2004-03-03"):  # the year, month or day is missing
                return set()
            return {parsed(day_first, "2000-01-01") for day_first in (False, not is_year_first)}
    except (ValueError, ArithmeticError, Warning):
        return set()
