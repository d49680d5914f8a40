"""The operation `log`."""

from collections import Counter
from dataclasses import replace
from itertools import groupby

from engram.core import limits
from engram.core.checks import checked_count, checked_list, optional_text, required_text
from engram.core.errors import InvalidInput
from engram.core.kinds import Origin, Role
from engram.core.records import Session, Turn
from engram.core.requests import Entry, When
from engram.core.times import DAY, from_micros, to_micros
from engram.core.transcripts import EVENT_PREFIX, LoggedPast
from engram.db import memories, projects, turns
from engram.db.database import Connection, marks, new_id
from engram.db.fingerprints import Fingerprints
from engram.db.holdings import Holding, Kept, declare
from engram.db.view import Where, next_revision
from engram.language.frame import without_frames
from engram.language.secrets import REDACTED, without_suspects
from engram.memories import erasure
from engram.memories.disputes import check_turns
from engram.memories.drafts import Redactor, origin_of
from engram.memories.echoes import without_forgotten
from engram.memories.off_record import WITHHELD, Asides
from engram.runtime import Context, operation
from engram.search.index import Indexer

_ORIGINS = {
    Role.USER: Origin.USER,
    Role.ASSISTANT: Origin.AGENT,
    Role.SYSTEM: Origin.AGENT,
    Role.TOOL: Origin.UNTRUSTED,
}
_PROMPTS_ECHOED = 3
_ALL_PRIVATE = "[private]"
_ALL_INJECTED = "[briefing]"


@operation()
def log(ctx: Context, entries: list[Entry], embed: bool = True) -> list[Turn]:
    entries = checked_list(entries, "items", limits.BATCH_ITEMS)
    prepared = [(_turn(ctx, entry), optional_text(entry.event, "event")) for entry in entries]
    indexer = Indexer(ctx, [turn for turn, _ in prepared], embed)
    logged, added = [], {}
    with ctx.write(shared=()) as (db, view):
        revision, project = next_revision(db, view.agent), projects.name_of(db, view.agent, view.project)
        forgotten, asides = Fingerprints(db, view.agent), Asides(ctx, db)
        for turn, event in prepared:
            if event and (seen := turns.select(db, Where("t.namespace = ? AND t.event = ?", (view.agent, event)))):
                logged.append(seen[0])
                continue
            text = without_forgotten(asides.kept(_without_echoed_secrets(db, turn)), forgotten)
            stored = replace(turn, text=text, project=project)
            number = turns.insert(db, stored, view.project, revision, event)
            indexer.add(db, stored, number, revision)
            added[number] = stored
            logged.append(stored)
        turns.note_sessions(db, view, ctx.caller.worktree, added)
        check_turns(db, view, logged)
        if asides.taken_back:
            logged = _take_back(ctx, db, asides, logged)
        ctx.conclude(db, logged)
    indexer.finish()
    if asides.taken_back:
        erasure.finish_erasing(ctx)
    return logged


def _without_echoed_secrets(db: Connection, turn: Turn) -> Turn:
    if turn.role is Role.USER or (left := without_suspects(turn.text)) == turn.text:
        return turn
    prompts = Where("t.namespace = ? AND t.session = ? AND t.role = 'user'", (turn.namespace, turn.session))
    had_secret = any(REDACTED in each.text for each in turns.select(db, prompts, "t.seq DESC", _PROMPTS_ECHOED))
    return replace(turn, text=left) if had_secret else turn


def _take_back(ctx: Context, db: Connection, asides: Asides, logged: list[Turn]) -> list[Turn]:
    """What an agent saved of those exchanges goes with them."""
    agent, gone = ctx.caller.agent, set[str]()
    for aside, said in (each for each in asides.taken_back if each[1]):
        since = Where("m.namespace = ? AND m.recorded_at >= ?", (agent, to_micros(said[0].at)))
        sources = {f"turn:{each.id}" for each in said}
        saved = [
            each
            for each in memories.select(db, since)
            if each.source in sources or (each.origin is Origin.AGENT and aside.is_touched_by(each.text))
        ]
        gone |= (ids := {each.id for each in said})
        Fingerprints(db, agent).add(each.text for each in said if aside.is_touched_by(each.text))
        numbers = turns.numbered(db, Where(f"t.id IN {marks(ids)}", tuple(ids)))
        erasure.rewrite_turns(ctx, db, agent, dict.fromkeys(numbers, WITHHELD))
        erasure.erase(ctx, db, memories.select(db, memories.with_ids([each.id for each in saved])))
    erasure.note_scrub_due(db)
    return [replace(each, text=WITHHELD) if each.id in gone else each for each in logged]


def _turn(ctx: Context, entry: Entry) -> Turn:
    clean, role, limit = Redactor(), Role.parse(entry.role), ctx.settings.store.max_text
    text = without_frames(required_text(entry.text, "text", limit)).strip() or _ALL_INJECTED
    return Turn(
        id=new_id(12),
        text=clean.optional(text, "text", limit) or _ALL_PRIVATE,
        session=clean.required(entry.session, "session"),
        role=role,
        speaker=clean.optional(entry.speaker, "speaker"),
        at=ctx.time(ctx.now if entry.at is None else entry.at, "at"),
        ref=clean.optional(entry.ref, "ref"),
        project=None,
        namespace=ctx.caller.agent,
        origin=origin_of(ctx, entry.origin, _ORIGINS[role]).capped_at(_ORIGINS[role]),
        redacted=tuple(clean.labels),
    )


# The operation `log_past`: turns from a transcript, less those that the log has or once had.

# A hook and its client do not stamp an event at quite the same moment.
_SKEW = 30 * 1_000_000
_LIVE, _IMPORTED = "coalesce(event, '') NOT LIKE ?", f"{EVENT_PREFIX}%"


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
        if self._first <= at <= self._last:
            return True
        # In any session, since a fork starts with copies of turns that were logged under its parent's name.
        sql = f"SELECT 1 FROM turns WHERE namespace = ? AND role = ? AND at BETWEEN ? AND ? AND text = ? AND {_LIVE}"
        return bool(self._db.rows(sql, [self._key[0], entry.role, at - _SKEW, at + _SKEW, entry.text, _IMPORTED]))

    def _moment(self, entry: Entry) -> int:
        return to_micros(self._ctx.time(self._ctx.now if entry.at is None else entry.at, "at"))


# Marks on sessions, which say that a handoff is due.

_COLUMNS = {"compacted": "compacted_at", "ended": "ended_at"}


@operation()
def mark_session(ctx: Context, session: str, mark: str, *, client: str | None = None, at: When | None = None) -> None:
    """Note that a session was "compacted" or has "ended", which makes its handoff due.

    The latest mark of each sort stands, in whatever order they arrive.
    """
    if not isinstance(mark, str) or mark not in _COLUMNS:
        raise InvalidInput(f"A session cannot be marked {mark!r}. Use one of: {', '.join(_COLUMNS)}.")
    clean, column = Redactor(), _COLUMNS[mark]
    names = [clean.required(session, "session"), clean.optional(client, "client")]
    moment = to_micros(ctx.time(ctx.now if at is None else at, "at"))
    with ctx.write(shared=()) as (db, view):
        db.run(
            f"INSERT INTO sessions (namespace, session, client, {column}) VALUES (?, ?, ?, ?)"
            f" ON CONFLICT (namespace, session) DO UPDATE SET {column} = excluded.{column}"
            f" WHERE coalesce(sessions.{column} < excluded.{column}, TRUE)",
            [view.agent, *names, moment],
        )


@operation(reads=True)
def marked_sessions(ctx: Context, *, limit: int = 20) -> list[Session]:
    """The sessions that were marked, the latest first."""
    with ctx.read() as (db, view):
        rows = db.rows(
            "SELECT session, client, compacted_at, ended_at FROM sessions WHERE namespace = ? ORDER BY"
            " CASE WHEN compacted_at > ended_at THEN compacted_at ELSE coalesce(ended_at, compacted_at) END DESC"
            " LIMIT ?",
            [view.agent, checked_count(limit, "limit")],
        )
    return [
        Session(id=name, client=client, compacted_at=cut and from_micros(cut), ended_at=end and from_micros(end))
        for name, client, cut, end in rows
    ]


declare(Holding("sessions", Kept.EXPORTED))
