"""The rows of background jobs: who holds each, how it last went, and how far it has read."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from engram.core.times import from_micros, system_clock, to_micros
from engram.db.database import Connection
from engram.db.holdings import Holding, Kept, declare

_ONE = "namespace = ? AND name = ?"
# A lease that ends further off than any lease lasts was taken under a clock that has since been set back.
_IS_FREE = "(leased_until IS NULL OR leased_until <= ? OR leased_until > ?)"


@dataclass(frozen=True, kw_only=True)
class JobState:
    job: str
    namespace: str
    ran_at: datetime | None = None
    """When it last finished its work."""
    failures: int = 0
    """In a row."""
    failed_at: datetime | None = None
    error: str | None = None
    is_running: bool = False


def states(db: Connection, namespace: str, lease: timedelta) -> dict[str, JobState]:
    rows = db.rows(
        f"SELECT name, ran_at, failures, failed_at, error, {_IS_FREE} FROM jobs WHERE namespace = ? ORDER BY name",
        [*_bounds(lease), namespace],
    )
    return {
        name: JobState(
            job=name,
            namespace=namespace,
            ran_at=None if ran_at is None else from_micros(ran_at),
            failures=failures,
            failed_at=None if failed_at is None else from_micros(failed_at),
            error=error,
            is_running=not is_free,
        )
        for name, ran_at, failures, failed_at, error, is_free in rows
    }


def take(db: Connection, namespace: str, name: str, worker: str, lease: timedelta) -> bool:
    """Take the job's lease or extend it. Leases go by the machine's clock, since workers' own clocks may differ."""
    db.run("INSERT INTO jobs (namespace, name, failures) VALUES (?, ?, 0) ON CONFLICT DO NOTHING", [namespace, name])
    sql = f"UPDATE jobs SET worker = ?, leased_until = ? WHERE {_ONE} AND (worker = ? OR {_IS_FREE})"
    return bool(db.run(sql, [worker, to_micros(system_clock() + lease), namespace, name, worker, *_bounds(lease)]))


def release(db: Connection, state: JobState, worker: str) -> None:
    times = [None if each is None else to_micros(each) for each in (state.ran_at, state.failed_at)]
    db.run(
        "UPDATE jobs SET worker = NULL, leased_until = NULL, ran_at = ?, failed_at = ?, failures = ?, error = ?"
        f" WHERE {_ONE} AND worker = ?",
        [*times, state.failures, state.error, state.namespace, state.job, worker],
    )


def cursor(db: Connection, namespace: str, name: str) -> int:
    """How far a job has read: a turn's number, a position in the feed or a time. 0 at first."""
    rows = db.rows(f"SELECT position FROM cursors WHERE {_ONE}", [namespace, name])
    return int(rows[0][0]) if rows else 0


def set_cursor(db: Connection, namespace: str, name: str, position: int) -> None:
    """Call it in the transaction that stores the work, so that a crash loses both or neither."""
    db.run(
        "INSERT INTO cursors (namespace, name, position) VALUES (?, ?, ?)"
        " ON CONFLICT (namespace, name) DO UPDATE SET position = excluded.position",
        [namespace, name, position],
    )


def _bounds(lease: timedelta) -> tuple[int, int]:
    now = system_clock()
    return to_micros(now), to_micros(now + 2 * lease)


declare(
    Holding("jobs", Kept.LIVE),
    # Other cursors are row numbers. These tell which shipped skills the user edited or removed.
    Holding("cursors", Kept.EXPORTED, exported_if="substr(name, 1, 6) = 'skill:'"),
)
