"""The operation `log_past`: turns from a transcript, less those that the log has or once had."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby

from engram.core.errors import InvalidInput
from engram.core.kinds import Role
from engram.core.requests import Entry
from engram.core.times import DAY, to_micros
from engram.db.database import Connection
from engram.memories.log import log
from engram.runtime import Context, operation

EVENT_PREFIX = "transcript:"
"""How the `event` of an imported turn starts, which tells it from one that was logged as it happened."""
ROUGH_PREFIX = f"{EVENT_PREFIX}~"
"""The same for a turn whose time is known only roughly. It is left out if hooks logged any of its session."""
# A hook and its client do not stamp an event at quite the same moment.
_SKEW = 30 * 1_000_000
_LIVE, _IMPORTED = "coalesce(event, '') NOT LIKE ?", f"{EVENT_PREFIX}%"


@dataclass(frozen=True, kw_only=True)
class LoggedPast:
    """What became of a batch of past turns."""

    turns: int
    known: int
    hooked: int


@dataclass(frozen=True, kw_only=True)
class ImportedTranscript:
    path: str
    client: str
    """A client's name, as `engram setup` takes it, or "markdown"."""
    turns: int = 0
    """How many turns are new in the log."""
    known: int = 0
    """Turns that an earlier import logged."""
    hooked: int = 0
    """Turns from a time when hooks were logging the session."""
    kept: int = 0
    """Memories that the gate made."""
    doubtful: int = 0
    """Claims that the gate sent to the review inbox."""
    problems: list[str] = field(default_factory=list)
    """What could not be imported: the file, the line and the cause."""
    skipped: list[str] = field(default_factory=list)
    """What was left out on purpose, and why."""
    warnings: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    """The sorts of secret that were removed."""


@operation()
def log_past(ctx: Context, entries: list[Entry], dry_run: bool, follow_new: bool = False) -> LoggedPast:
    """`follow_new`: earlier turns of the same file were new, so these cannot have been logged and have expired."""
    if not all(isinstance(each.event, str) and each.event.startswith(EVENT_PREFIX) for each in entries):
        raise InvalidInput(f"A past turn needs an event that starts with {EVENT_PREFIX!r}. Use `log` for others.")
    new: list[Entry] = []
    counts = Counter[str]()
    with ctx.read() as (db, _):
        for name, group in groupby(entries, lambda entry: entry.session):
            session = _Session(ctx, db, name)
            for entry in group:
                if session.has(entry) or (not (follow_new or new) and session.has_expired(entry)):
                    counts["known"] += 1
                elif session.was_hooked(entry):
                    counts["hooked"] += 1
                else:
                    new.append(entry)
    logged = LoggedPast(turns=len(new), known=counts["known"], hooked=counts["hooked"])
    if new and not dry_run:
        log(replace(ctx, on_result=lambda db, _: ctx.conclude(db, logged)), new, False)
    return logged


class _Session:
    def __init__(self, ctx: Context, db: Connection, name: str) -> None:
        self._ctx, self._db, self._key = ctx, db, [ctx.caller.agent, name]
        sql = f"SELECT min(at), max(at) FROM turns WHERE namespace = ? AND session = ? AND {_LIVE}"
        self._first, self._last = db.rows(sql, [*self._key, _IMPORTED])[0]
        sql = "SELECT max(last_at) FROM session_progress WHERE namespace = ? AND session = ?"
        self._logged_until = db.value(sql, self._key)

    def has(self, entry: Entry) -> bool:
        return bool(self._db.rows("SELECT 1 FROM turns WHERE namespace = ? AND event = ?", [self._key[0], entry.event]))

    def has_expired(self, entry: Entry) -> bool:
        """A turn that retention has deleted must not come back with every import."""
        upkeep, at = self._ctx.settings.upkeep, self._moment(entry)
        limits = (upkeep.said_days, upkeep.tool_days if entry.role == Role.TOOL else 0)
        is_expired = any(days and at < to_micros(self._ctx.now) - days * DAY for days in limits)
        return is_expired and self._logged_until is not None and at <= self._logged_until

    def was_hooked(self, entry: Entry) -> bool:
        """All from the hooks' first turn to their last: a gap in between is a pause, which the user meant."""
        if self._first is None:
            return False
        at = self._moment(entry)
        if self._first <= at <= self._last or (entry.event or "").startswith(ROUGH_PREFIX):
            return True
        # In any session, since a fork starts with copies of turns that were logged under its parent's name.
        sql = f"SELECT 1 FROM turns WHERE namespace = ? AND role = ? AND at BETWEEN ? AND ? AND text = ? AND {_LIVE}"
        return bool(self._db.rows(sql, [self._key[0], entry.role, at - _SKEW, at + _SKEW, entry.text, _IMPORTED]))

    def _moment(self, entry: Entry) -> int:
        return to_micros(self._ctx.time(self._ctx.now if entry.at is None else entry.at, "at"))
