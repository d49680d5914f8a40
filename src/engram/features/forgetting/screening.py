"""Holds what an earlier version stored to today's rules: its secrets go, and what was off the record.

The store is screened before its first read. The backups are left as they were until the user says so, since they are
the way back from an upgrade.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from engram.core.caller import Caller
from engram.core.checks import with_strings
from engram.core.errors import NotAllowed
from engram.core.kinds import Origin, Role
from engram.core.records import Turn
from engram.core.times import system_clock
from engram.db import meta, turns
from engram.db.database import WHOLE_STORE, Connection
from engram.db.view import Where
from engram.features.forgetting.blanks import Edit, Holder, apply_edit, holders
from engram.features.forgetting.copies import own_backups, purge_backups
from engram.language.off_record import Reach, reach_of
from engram.language.secrets import REDACTED, redact, redact_data, secrets_in
from engram.memories.erasure import finish_erasing, note_scrub_due, rewrite_turns, scrub_if_due
from engram.memories.off_record import WITHHELD, Aside, last_exchange
from engram.runtime import SCREENING_DUE, Context, Runtime, operation

LEFT_IN_COPIES = "screened_rows"


def screen_store(runtime: Runtime) -> None:
    ctx = Context(runtime, Caller(agent="upgrade"), system_clock())
    if _screen(ctx) and not runtime.is_copy:
        scrub_if_due(ctx)


def screen_log(ctx: Context, db: Connection) -> None:
    """Withholds what was off the record in the caller's own log."""
    sessions = {each for each in _sessions_with_asides(db) if each[0] == ctx.caller.agent}
    if _apply(ctx, db, Edit(str), [], sessions):
        note_scrub_due(db)


def _screen(ctx: Context) -> int:
    """Returns how many rows changed. The long search comes before the write, which others would wait for."""
    with ctx.runtime.database.read() as db:
        edit, found = _secrets(db)
        sessions = _sessions_with_asides(db)
    with ctx.write(shared=[WHOLE_STORE]) as (db, _):
        if changed := _apply(ctx, db, edit, found, sessions):
            meta.put(db, LEFT_IN_COPIES, str(changed))
            note_scrub_due(db)
        meta.drop(db, SCREENING_DUE)
    return changed


@operation()
def erase_secrets(ctx: Context) -> int:
    """From the store and its backups, bytes and all. Returns how many backups there are."""
    ctx.caller.require_store("Erasing stored secrets")
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can erase stored secrets. They can run `engram doctor --erase-secrets`.")
    _screen(ctx)
    purge_backups(ctx, lambda copy, db: _apply(copy, db, *_secrets(db), _sessions_with_asides(db)))
    finish_erasing(ctx)
    with ctx.runtime.database.write() as db:
        meta.drop(db, LEFT_IN_COPIES)
    return len(own_backups(ctx))


def _secrets(db: Connection) -> tuple[Edit, list[Holder]]:
    """A secret that one row gives away is removed from those too that repeat it without a telling word."""
    values: set[str] = set()

    def noting(text: str) -> str:
        if (left := redact(text)[0]) != text:
            values.update(secrets_in(text))
        return left

    found = holders(db, Edit(noting, data=lambda data: redact_data(data)[0]), None)
    known = re.compile("|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)")

    def without_known(text: str) -> str:
        return known.sub(REDACTED, text)

    found += holders(db, Edit(without_known), None) if values else []
    edit = Edit(
        lambda text: without_known(redact(text)[0]) or REDACTED,
        data=lambda data: with_strings(redact_data(data)[0], without_known),
    )
    return edit, list(dict.fromkeys(found))


def _sessions_with_asides(db: Connection) -> set[tuple[str, str]]:
    batches = db.batches(
        "SELECT namespace, session, text FROM turns WHERE role = 'user' AND text <> ?", [WITHHELD], 500
    )
    return {(name, it) for rows in batches for name, it, text in rows if reach_of(text) not in (Reach.NONE, Reach.BACK)}


def _apply(ctx: Context, db: Connection, edit: Edit, found: list[Holder], sessions: set[tuple[str, str]]) -> int:
    apply_edit(ctx, db, edit, found)
    changed = len(found)
    for namespace, session in sorted(sessions):
        said = turns.numbered(db, Where("t.namespace = ? AND t.session = ?", (namespace, session)))
        numbers = {turn.id: number for number, turn in said.items()}
        texts = {numbers[id_]: text for id_, text in _withheld(Aside(session), list(said.values()))}
        rewrite_turns(ctx, db, namespace, texts)
        changed += len(texts)
    return changed


def _withheld(aside: Aside, said: list[Turn]) -> Iterator[tuple[str, str]]:
    earlier: list[Turn] = []
    for turn in said:
        if (text := aside.kept(turn, lambda: earlier)) != turn.text:
            yield turn.id, text
        if turn.role is Role.USER and aside.reach is Reach.LAST:
            yield from ((each.id, WITHHELD) for each in last_exchange(earlier))
        earlier.append(replace(turn, text=text))
