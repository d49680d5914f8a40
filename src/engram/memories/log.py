"""The operation `log`: turns enter the log, less secrets and what is forgotten or off the record."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from engram.core import limits
from engram.core.checks import checked_list, optional_text, required_text
from engram.core.kinds import Origin, Role
from engram.core.records import Turn
from engram.core.requests import Entry, When, from_mappings
from engram.core.times import to_micros
from engram.db import memories, projects, turns
from engram.db.database import Connection, marks, new_id
from engram.db.fingerprints import Fingerprints
from engram.db.view import Where, next_revision
from engram.handle import Handle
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
    """Log all of these turns or none. One whose `event` was logged before is returned as it was stored."""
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


def log_many(memory: Handle, items: Iterable[Mapping[str, Any]], *, embed: bool = True) -> list[Turn]:
    """Log all of these or none. `embed` is as in `remember_many`."""
    return memory.run(log, _keepable(memory, from_mappings(Entry, items)), embed)


def record_exchange(
    memory: Handle,
    prompt: str,
    reply: str | None,
    *,
    session: str,
    speaker: str | None = None,
    at: When | None = None,
    ref: str | None = None,
) -> list[Turn]:
    """Log a prompt and its reply, if any, together. An exchange with the same session and `ref` is logged once."""
    is_silent = reply is None or (isinstance(reply, str) and not reply.strip())
    said = {"user": prompt} if is_silent else {"user": prompt, "assistant": reply or ""}
    ref = optional_text(ref, "ref")
    entries = [
        Entry(
            text=text,
            session=session,
            role=role,
            speaker=speaker if role == "user" else None,
            at=at,
            ref=ref,
            event=ref and _event(session, ref, role),
        )
        for role, text in said.items()
    ]
    return memory.run(log, _keepable(memory, entries), True)


def log_one(
    memory: Handle,
    text: str,
    *,
    session: str,
    role: str = "user",
    speaker: str | None = None,
    at: When | None = None,
    ref: str | None = None,
    origin: str | None = None,
) -> Turn:
    """Add a turn to the log. `ref` is the caller's own id for it: returned, never indexed."""
    entry = Entry(text=text, session=session, role=role, speaker=speaker, at=at, ref=ref, origin=origin)
    return memory.run(log, _keepable(memory, [entry]), True)[0]


def _keepable(memory: Handle, entries: list[Entry]) -> list[Entry]:
    """The hooks act for their senders, and have judged each event where and when it happened."""
    is_from_hooks = not memory.owns_backend and all(each.event for each in entries)
    if is_from_hooks or not (why := memory.why_not_kept()):
        return entries
    logging.getLogger("engram").warning("The text was not logged: %s.", why)
    return [replace(each, text="[not logged]") for each in entries]


def _event(*parts: str) -> str:
    return f"exchange:{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"
