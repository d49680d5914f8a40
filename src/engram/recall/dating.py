"""Words such as "tomorrow" in a memory mean the day that they meant when it was said."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, tzinfo

from engram.domain.kinds import Kind, Type
from engram.domain.records import DATES, Memory
from engram.recall.reading import Reading
from engram.text.dates import Period, relative_dates


def dates_of(memory: Memory, zone: tzinfo) -> dict[str, str]:
    """As they were stored, or else by its own date. In a rule or a preference, "today" is any day."""
    if memory.type is Type.PROCEDURAL or memory.kind in (Kind.PREFERENCE, Kind.HANDOFF):
        return {}
    found, stored = relative_dates(memory.text, memory.observed_at.astimezone(zone).date()), memory.data.get(DATES)
    for words in found if isinstance(stored, dict) else ():
        with suppress(KeyError, ValueError, AttributeError):  # `data` is free-form
            found[words] = "/".join(str(date.fromisoformat(each)) for each in stored[words].split("/", 1))  # type: ignore[index]
    return found


def speaks_of(memory: Memory, period: Period, zone: tzinfo) -> bool | None:
    """None if it has no such words."""
    spans = [days.split("/") for days in dates_of(memory, zone).values()]
    return any(each[0] < str(period.end) and each[-1] >= str(period.first) for each in spans) if spans else None


def date_remarks(memory: Memory, zone: tzinfo) -> Iterator[str]:
    for words, days in dates_of(memory, zone).items():
        named = days.replace("/", " to ") if "/" in days else f"{date.fromisoformat(days):%A} {days}"
        yield f'"{words}" means {named}'


def date_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
    zone = reading.ctx.zone
    return ((memory.id, remark) for memory in found for remark in date_remarks(memory, zone))
