"""What an erasure would take. It is carried out and rolled back, so the preview cannot differ from the deed."""

from collections.abc import Callable
from dataclasses import dataclass

from engram.core.checks import required_text
from engram.core.errors import NotAllowed
from engram.core.kinds import Event, Origin
from engram.core.records import Memory, Turn
from engram.db import feed, memories, turns
from engram.db.database import Connection, chunks
from engram.db.view import View, Where, next_revision
from engram.features.forgetting.forget import erase_with_versions, meant_by, selected
from engram.language.shape import sentences
from engram.runtime import Context, operation


@dataclass(frozen=True, kw_only=True)
class Blanked:
    turn: Turn
    sentences: list[str]
    """Those that it would lose."""


@dataclass(frozen=True, kw_only=True)
class Doomed:
    named: list[Memory]
    earlier: list[Memory]
    """What they replaced: their earlier versions, and the rules that a principle was made of."""
    derived: list[Memory]
    """The habits, handoffs and proposals that repeat their words."""
    log: list[Blanked]


class _RolledBack(Exception):
    pass


@operation(reads=True)
def preview_erasure(ctx: Context, ids: list[str]) -> Doomed:
    """All that `forget_many` would erase. It changes nothing."""
    return _previewed(ctx, lambda db, view: selected(ctx, db, view, ids))


@operation(reads=True)
def preview_forgetting(ctx: Context, what: str) -> Doomed:
    """The same for `forget`."""
    what = required_text(what, "id, key or text to forget", ctx.settings.store.max_text)
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can erase. `engram forget` asks them to.")
    return _previewed(ctx, lambda db, view: meant_by(db, view, what))


def _previewed(ctx: Context, choose: Callable[[Connection, View], list[Memory]]) -> Doomed:
    try:
        with ctx.write() as (db, view):
            named, begun = choose(db, view), next_revision(db, view.agent)
            for memory in named:
                ctx.caller.writable(memory.namespace)
            versions = erase_with_versions(ctx, db, named)
            gone = set(db.column(f"SELECT memory FROM {feed.UNSIGNED} AND event = ?", [str(Event.ERASED)]))
            rewritten = turns.select(db, Where("t.namespace = ? AND t.revision > ?", (view.agent, begun)))
            raise _RolledBack
    except _RolledBack:
        others, left = sorted(gone - {each.id for each in versions}), {each.id: each.text for each in rewritten}
    with ctx.read() as (db, _):
        derived = [each for some in chunks(others) for each in memories.select(db, memories.with_ids(some))]
        before = [turn for id_ in left for turn in turns.select(db, Where("t.id = ?", (id_,)))]
    return Doomed(
        named=named,
        earlier=[each for each in versions if each not in named],
        derived=derived,
        log=[Blanked(turn=each, sentences=_lost(each.text, left[each.id])) for each in before],
    )


def _lost(before: str, after: str) -> list[str]:
    had, kept = ([text[start:stop].strip() for start, stop in sentences(text)] for text in (before, after))
    return [each for each in had if each not in kept]
