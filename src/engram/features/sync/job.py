"""The job that keeps this machine's vaults current. It only writes notes: edits are taken by `sync`."""

import zlib
from functools import partial

from engram.db import jobs
from engram.db.database import marks
from engram.features.sync import register
from engram.features.sync.folders import refresh
from engram.features.sync.register import VAULT, Mirror
from engram.features.sync.store import snapshot
from engram.jobs import Work
from engram.runtime import Context

_STAMP = "vault: stamp"


def is_due(ctx: Context) -> bool:
    if not _vaults(ctx):
        return False
    stamp = _stamp(ctx)
    with ctx.runtime.database.read() as db:
        return stamp != jobs.cursor(db, ctx.caller.agent, _STAMP)


def keep_current(ctx: Context) -> Work:
    if not (vaults := _vaults(ctx)):
        return Work()
    stamp = _stamp(ctx)
    with register.locked():
        reports = [refresh(each, partial(snapshot, ctx)) for each in vaults]
    with ctx.runtime.database.write() as db:
        jobs.set_cursor(db, ctx.caller.agent, _STAMP, stamp)
    counts = {
        "notes written": sum(len(each.written) for each in reports),
        "notes removed": sum(len(each.removed) for each in reports),
    }
    return Work(counts, [line for each in reports for line in each.problems])


def _vaults(ctx: Context) -> list[Mirror]:
    """None for a token, which may see less than the vault's owner and has no say over this machine's files."""
    found = register.registered(ctx.runtime.name) if ctx.caller.holds_store else []
    return [each for each in found if each.sort == VAULT and each.agent == ctx.caller.agent]


def _stamp(ctx: Context) -> int:
    """Changes with what a vault shows, and not with each turn of the log."""
    with ctx.read() as (db, view):
        names = list(view.versions)
        among = f"namespace IN {marks(names)}"
        queries = (
            f"SELECT namespace, max(revision), count(*) FROM memories WHERE {among} GROUP BY 1 ORDER BY 1",
            f"SELECT count(*), max(source), max(target) FROM edges WHERE {among}",
            f"SELECT max(seq), count(undone_at) FROM journal WHERE {among}",
            f"SELECT count(answer) FROM inbox WHERE {among}",
            f"SELECT id, name, parent, size FROM branches WHERE {among} ORDER BY id",
        )
        return zlib.crc32(repr([db.rows(sql, names) for sql in queries]).encode())
