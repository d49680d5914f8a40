"""The rows that count the LLM's calls, and its pause after a failure."""

import json
from datetime import UTC, datetime

from engram.domain.spend import Usage
from engram.domain.times import from_micros, to_micros
from engram.store.database import Connection

LONGEST_PAUSE_SECONDS = 86_400
LOCK = "#llm"
"""What a write takes so that the cap holds between agents. No namespace can have this name."""
_COUNTS = ("calls", "failures", "input_tokens", "output_tokens")


def day_of(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def add(db: Connection, namespace: str, day: str, purpose: str, **counts: int) -> None:
    sums = ", ".join(f"{name} = llm_usage.{name} + excluded.{name}" for name in _COUNTS)
    db.run(
        f"INSERT INTO llm_usage (namespace, day, purpose, {', '.join(_COUNTS)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        f" ON CONFLICT (day, namespace, purpose) DO UPDATE SET {sums}",
        [namespace, day, purpose, *(counts.get(name, 0) for name in _COUNTS)],
    )


def total(db: Connection, day: str) -> tuple[int, int]:
    """Calls and tokens."""
    calls, tokens = db.rows("SELECT sum(calls), sum(input_tokens + output_tokens) FROM llm_usage WHERE day = ?", [day])[
        0
    ]
    return int(calls or 0), int(tokens or 0)


def since(db: Connection, day: str, namespace: str | None) -> list[Usage]:
    rows = db.rows(
        f"SELECT day, purpose, {', '.join(f'sum({name})' for name in _COUNTS)} FROM llm_usage"
        " WHERE day >= ? AND namespace = coalesce(?, namespace) GROUP BY day, purpose ORDER BY day DESC, purpose",
        [day, namespace],
    )
    return [
        Usage(day=day, purpose=purpose, **dict(zip(_COUNTS, map(int, counts), strict=True)))
        for day, purpose, *counts in rows
    ]


def trouble(db: Connection, now: datetime) -> tuple[str | None, datetime | None]:
    """The last problem, and the end of the pause if one is on."""
    for (value,) in db.rows("SELECT value FROM meta WHERE name = 'llm_trouble'"):
        problem, until = json.loads(value)
        # One that ends further off than any lasts began under a wrong clock.
        return problem, from_micros(until) if 0 < until - to_micros(now) <= 2e6 * LONGEST_PAUSE_SECONDS else None
    return None, None


def note_trouble(db: Connection, problem: str, until: datetime) -> None:
    sql = "INSERT INTO meta (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    db.run(sql, ["llm_trouble", json.dumps([problem, to_micros(until)])])


def clear_trouble(db: Connection) -> None:
    db.run("DELETE FROM meta WHERE name = 'llm_trouble'")
