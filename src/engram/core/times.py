"""Instants: as callers give them, and as the store keeps them (microseconds since 1970, UTC)."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from engram.core.errors import InvalidInput

Clock = Callable[[], datetime]
DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def system_clock() -> datetime:
    return datetime.now(UTC)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def parse_time(value: object, name: str, zone: tzinfo) -> datetime:
    """A `datetime`, a date or ISO 8601 text, in UTC. One with no zone is taken as local to `zone`."""
    try:
        moment = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
        if isinstance(moment, date):
            exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
            if 1000 < exact.year < 9000:
                return (exact if exact.tzinfo else exact.replace(tzinfo=zone)).astimezone(UTC)
    except ValueError:
        pass
    raise InvalidInput(f"Cannot read {value!r} as the time for {name}. Use ISO 8601, as in 2026-03-14T09:30.")


def through(value: object) -> object:
    """For what held at a time: a day with no hour stands for its end."""
    with suppress(ValueError):
        day = date.fromisoformat(value.strip()) if isinstance(value, str) else value
        if isinstance(day, date) and not isinstance(day, datetime):
            return datetime.combine(day, time.max) if 1000 < day.year < 9000 else value
    return value


def zone_named(name: str) -> tzinfo:
    """A zone by its IANA name, or by an offset such as +02:00."""
    try:
        if name.startswith(("+", "-")):
            return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
        return UTC if name == "UTC" else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise InvalidInput(f"Unknown time zone {name!r}. Use a name such as Europe/Berlin.") from None


def local_zone_name() -> str:
    """This machine's zone, by name if it has one, so that a server can follow its daylight saving."""
    import os
    import warnings

    import tzlocal

    try:
        with warnings.catch_warnings(action="ignore"):
            name = os.environ.get("TZ", "").lstrip(":") or tzlocal.get_localzone_name()
        zone_named(name or "")
    except (LookupError, ValueError, OSError):
        return datetime.now().astimezone().strftime("%z")
    return name
