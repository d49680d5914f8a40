"""Summaries, and the rows behind them: each session's progress, its points, and the turns behind derived memories."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from engram.core.kinds import Choice, Origin
from engram.core.times import from_micros, to_micros
from engram.db.database import Connection, marks
from engram.db.holdings import Holding, Kept, Words, declare
from engram.db.view import View, Where

_ONE = "namespace = ? AND project = ? AND session = ?"
_MARK = "CASE WHEN s.compacted_at > s.ended_at THEN s.compacted_at ELSE coalesce(s.ended_at, s.compacted_at, 0) END"
_PROGRESS = (
    f"SELECT p.namespace, p.project, p.session, p.worktree, p.last_turn, p.last_at, p.summarised, p.handed, {_MARK},"
    " p.marked_at FROM session_progress p LEFT JOIN sessions s ON s.namespace = p.namespace AND s.session = p.session"
)
# Summarising never ends unless `last_turn` agrees with the log.
_LAST_TURN = (
    "max(summarised, (SELECT coalesce(max(seq), 0) FROM turns t"
    " WHERE t.namespace = s.namespace AND t.session = s.session AND t.project = s.project))"
)


class Aspect(Choice):
    ASKED = "asked"
    DECIDED = "decided"
    OUTCOME = "outcome"
    PARKED = "parked"
    """It was still open when the topic changed."""
    BLOCKED = "blocked"
    NEXT = "next"


@dataclass(frozen=True, kw_only=True)
class Point:
    aspect: Aspect
    text: str
    session: str
    turn: str
    at: datetime
    origin: Origin
    weight: float
    by_llm: bool = False

    def __str__(self) -> str:
        return f"{self.aspect.capitalize()}: {self.text}"


@dataclass(frozen=True, kw_only=True)
class Summary:
    name: str
    """The session, or the period: 2026-03-18, 2026-W12 or 2026-03."""
    points: list[Point]

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.points))

    @property
    def origin(self) -> Origin:
        """The lowest of its sources."""
        return min((each.origin for each in self.points), key=lambda origin: origin.trust, default=Origin.AGENT)

    def __str__(self) -> str:
        return self.text


class Progress(NamedTuple):
    namespace: str
    project: str
    session: str
    worktree: str | None
    last_turn: int
    last_at: int
    summarised: int
    handed: int
    mark: int
    """When it last ended or was compacted,"""
    marked_at: int
    """and the last such mark that was acted on."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.namespace, self.project, self.session

    @property
    def turns(self) -> Where:
        return Where("t.namespace = ? AND t.project = ? AND t.session = ?", self.key)

    @property
    def points(self) -> Where:
        return Where(_ONE, self.key)


def progress(db: Connection, where: Where) -> list[Progress]:
    return [Progress(*row) for row in db.rows(f"{_PROGRESS} WHERE {where.sql} ORDER BY p.last_at", where.parameters)]


def unfinished(db: Connection, namespace: str, marked_since: int) -> list[Progress]:
    """Those with turns that are not summarised, or a recent mark that was not acted on."""
    ours = Where("p.namespace = ?", (namespace,))
    behind = progress(db, ours.also("p.summarised < p.last_turn"))
    marked = progress(db, ours.also(f"p.last_at > ? AND {_MARK} > p.marked_at", marked_since))
    return list(dict.fromkeys(behind + marked))


def advance(db: Connection, session: Progress, **columns: int) -> None:
    changes = ", ".join(f"{name} = ?" for name in columns)
    db.run(f"UPDATE session_progress SET {changes} WHERE {_ONE}", [*columns.values(), *session.key])


def visible(view: View) -> Where:
    return view.own("summary_points")


def points(db: Connection, where: Where) -> dict[int, Point]:
    """By row number, oldest first."""
    columns = "seq, aspect, text, session, turn, at, origin, weight, by_llm"
    rows = db.rows(f"SELECT {columns} FROM summary_points WHERE {where.sql} ORDER BY at, seq", where.parameters)
    return {
        number: Point(
            aspect=Aspect(aspect),
            text=text,
            session=session,
            turn=turn,
            at=from_micros(at),
            origin=Origin(origin),
            weight=weight,
            by_llm=bool(by_llm),
        )
        for number, aspect, text, session, turn, at, origin, weight, by_llm in rows
    }


def add_points(db: Connection, session: Progress, new: Iterable[Point]) -> None:
    db.run_many(
        "INSERT INTO summary_points (namespace, project, session, turn, at, aspect, origin, weight, by_llm, text)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (*session.key, p.turn, to_micros(p.at), str(p.aspect), str(p.origin), p.weight, int(p.by_llm), p.text)
            for p in new
        ],
    )


def drop_points(db: Connection, numbers: Iterable[int]) -> None:
    db.run_many("DELETE FROM summary_points WHERE seq = ?", [(number,) for number in numbers])


def record_sources(db: Connection, namespace: str, memory: str, sources: Sequence[Point]) -> None:
    record_turns(db, namespace, memory, {each.turn for each in sources})


def record_turns(db: Connection, namespace: str, memory: str, turn_ids: Collection[str]) -> None:
    rows = [(namespace, memory, turn) for turn in turn_ids]
    db.run_many("INSERT INTO derivations (namespace, memory, turn) VALUES (?, ?, ?)", rows)


def derived_from(turn_ids: Collection[str]) -> Where:
    return Where(f"m.id IN (SELECT memory FROM derivations WHERE turn IN {marks(turn_ids)})", tuple(turn_ids))


def reopen_handoff(db: Connection, namespace: str, session: str) -> None:
    """It is written again, from the points that are left."""
    db.run(
        "UPDATE session_progress SET handed = 0, marked_at = 0 WHERE namespace = ? AND session = ?",
        [namespace, session],
    )


declare(
    Holding(
        "session_progress",
        Kept.EXPORTED,
        turn_numbers=("last_turn", "summarised", "handed"),
        mend=f"UPDATE session_progress AS s SET last_turn = {_LAST_TURN} WHERE last_turn <> {_LAST_TURN}",
    ),
    Holding(
        "summary_points",
        Kept.EXPORTED,
        Words("summaries", "seq", ("text",), is_remade=True),
        outlives=("turn",),
        checks={"aspect": Aspect, "origin": Origin},
    ),
    Holding("derivations", Kept.EXPORTED, goes_with={"memory": "memories"}, outlives=("turn",)),
)
