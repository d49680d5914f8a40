"""The operation `log`."""

from dataclasses import replace

from engram.domain import limits
from engram.domain.checks import checked_list, optional_text, required_text
from engram.domain.kinds import Origin, Role
from engram.domain.records import Turn
from engram.domain.requests import Entry
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store import projects, summaries, turns
from engram.store.database import new_id
from engram.store.fingerprints import Fingerprints
from engram.store.view import Where, next_revision
from engram.text.frame import without_frames
from engram.write.disputing import check_turns
from engram.write.drafting import Redactor, origin_of
from engram.write.echoes import without_forgotten

_ORIGINS = {
    Role.USER: Origin.USER,
    Role.ASSISTANT: Origin.AGENT,
    Role.SYSTEM: Origin.AGENT,
    Role.TOOL: Origin.UNTRUSTED,
}
_ALL_PRIVATE = "[private]"
_ALL_INJECTED = "[briefing]"


def log(ctx: Context, entries: list[Entry], embed: bool) -> list[Turn]:
    entries = checked_list(entries, "items", limits.BATCH_ITEMS)
    prepared = [(_turn(ctx, entry), optional_text(entry.event, "event")) for entry in entries]
    indexer = Indexer(ctx, [turn for turn, _ in prepared], embed)
    logged, added = [], {}
    with ctx.write(shared=()) as (db, view):
        revision, project = next_revision(db, view.agent), projects.name_of(db, view.agent, view.project)
        forgotten = Fingerprints(db, view.agent)
        for turn, event in prepared:
            if event and (seen := turns.select(db, Where("t.namespace = ? AND t.event = ?", (view.agent, event)))):
                logged.append(seen[0])
                continue
            stored = replace(turn, text=without_forgotten(turn.text, forgotten), project=project)
            number = turns.insert(db, stored, view.project, revision, event)
            indexer.add(db, stored, number, revision)
            added[number] = stored
            logged.append(stored)
        summaries.note_turns(db, view, ctx.caller.worktree, added)
        check_turns(ctx, db, view, logged)
        ctx.conclude(db, logged)
    indexer.finish()
    return logged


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
